#pragma once

#include <map>
#include <memory>
#include <vector>

#include "graphkit/graph/exec/plan.h"
#include "graphkit/graph/exec/run_options.h"
#include "graphkit/kernels/base/stop_condition.h"
#include "graphkit/kernels/device/backend.h"

namespace graphkit {

class Subroutine;

inline StopCondition StopConditionOf(const RunOptions& options) {
  return {.deadline = options.deadline, .cancel = options.cancel};
}

// What a run passes down to the functions that it calls.
struct RunState {
  const RunOptions& options;
  int depth = 0;
};

// The memory in which a plan runs. It serves one run at a time, and any number in turn.
class Frame : private Environment {
 public:
  // `plan` is one of `owner`'s. Both must outlive the frame.
  static absl::StatusOr<std::unique_ptr<Frame>> Make(const Plan& plan, Subroutine& owner);
  ~Frame() override;

  // Feeds are contiguous and aligned, and fit the specs that the plan was made for. Each result
  // keeps its memory alive, or is null if it is dead. Errors name the node, and after one the frame
  // must not be used again.
  absl::StatusOr<Tensors> Run(Tensors feeds, const RunState& state);

 private:
  // What an instruction that is evaluated keeps from one run to the next.
  struct Memo {
    std::string name;  // The node's, within the scope of the frame's owner.
    Workspace::Prepared prepared;
    std::map<FunctionName, std::shared_ptr<Subroutine>> callees;
  };

  // A CUDA Graph of the repeatable instructions from one position up to `end`.
  struct Recording {
    const Instruction* end = nullptr;
    gpu::Recording graph;  // Its `replay` is null until an attempt succeeds.
    int attempts = 0;
  };

  Frame(const Plan& plan, Subroutine& owner);
  absl::Status Advance(const Instruction& instruction, bool profiles);
  void Record(const Instruction& first, Recording& recording);
  StepProfile ProfileOf(const Instruction& instruction) const;
  absl::Status Execute(const Instruction& instruction);
  absl::Status Evaluate(const Instruction& instruction);
  absl::StatusOr<Tensors> TakeResults(Tensors room);
  Memo& CurrentMemo() const { return *memos_[current_ - plan_.instructions.data()]; }

  Resources& resources() const override;
  absl::string_view node_name() const override;
  bool IsLastUse(int input) const override;
  absl::StatusOr<Tensors> RunFunction(const FunctionName& function, Tensors arguments) override;

  const Plan& plan_;
  Subroutine& owner_;
  Device* const device_;
  std::shared_ptr<std::byte> arena_;
  std::shared_ptr<std::byte> device_arena_;
  std::vector<Tensor> values_;                // By SlotId.
  std::vector<std::unique_ptr<Memo>> memos_;  // By instruction, made on demand.
  Scratch scratch_;
  // For repeatable instructions alone, so that it stops growing once all have run.
  Scratch device_scratch_{device_};
  bool has_run_ = false;
  std::map<const Instruction*, Recording> recordings_;
  // The stretch of repeatable instructions that the run is in: its end, and whether it is done.
  const Instruction* stretch_end_ = nullptr;
  bool is_replayed_ = false;
  const RunState* state_ = nullptr;
  const Instruction* current_ = nullptr;
  // Members only so that their memory is reused.
  std::vector<const Tensor*> inputs_;
  std::vector<const Tensor*> outputs_;
};

}  // namespace graphkit
