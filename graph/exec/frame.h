#pragma once

#include <vector>

#include "graphkit/graph/exec/plan.h"
#include "graphkit/graph/exec/run_options.h"

namespace graphkit {

// The memory in which a plan runs. It serves one run at a time, and any number in turn.
class Frame {
 public:
  // `plan` must outlive the frame.
  static absl::StatusOr<Frame> Make(const Plan& plan);

  // Feeds are contiguous and aligned, and have the specs that the plan was made for. The results
  // are new tensors. Errors name the node.
  absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const Tensor> feeds,
                                          const RunOptions& options);

 private:
  explicit Frame(const Plan& plan) : plan_(&plan) {}
  absl::Status Execute(const Instruction& instruction);

  const Plan* plan_;
  std::shared_ptr<std::byte> arena_;
  std::vector<Tensor> values_;  // By SlotId.
  Scratch scratch_;
  // Members only so that their memory is reused.
  std::vector<const Tensor*> inputs_;
  std::vector<const Tensor*> outputs_;
};

}  // namespace graphkit
