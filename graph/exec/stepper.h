#pragma once

#include "graphkit/graph/exec/session.h"
#include "graphkit/graph/exec/subroutine.h"
#include "graphkit/graph/passes/prune.h"

namespace graphkit {

// Runs a model one step at a time, as eager mode does, on whatever inputs its caller chooses. Calls
// are inlined. A loop or an If is one step. Not thread-safe.
class Stepper : private Environment {
 public:
  // Of `options`, only those for the device and the checkpoint count. Of `run`, only the deadline
  // and the flag to cancel do, and they hold for the init op and for every later step.
  static absl::StatusOr<std::unique_ptr<Stepper>> Make(const Model& model,
                                                       const SessionOptions& options,
                                                       const Request& request, const Tensors& feeds,
                                                       const RunOptions& run = {});

  const Model& model() const { return model_; }
  const MetaGraph& meta() const { return executor_.meta; }
  const Program& program() const { return program_; }

  // For a step that is neither a feed nor a constant. Results are on the CPU, or null if dead.
  absl::StatusOr<Tensors> Evaluate(NodeId id, TensorRefs inputs);

 private:
  Stepper(Model model, const MetaGraph& meta, Program program, std::unique_ptr<Placer> placer,
          const RunOptions& run);

  Resources& resources() const override { return executor_.resources; }
  absl::string_view node_name() const override { return program_.graph.node(current_).name; }
  bool IsLastUse(int /*input*/) const override { return false; }
  absl::StatusOr<Tensors> RunFunction(const FunctionName& function, Tensors arguments) override;

  const Model model_;
  const Program program_;
  const RunOptions run_;
  Resources resources_;
  Executor executor_;
  Subroutine caller_{executor_, {}};
  Scratch scratch_;
  NodeId current_ = kNoNode;
  std::map<FunctionName, std::shared_ptr<Subroutine>> callees_;  // Of the current step.
};

}  // namespace graphkit
