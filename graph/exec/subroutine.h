#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "graphkit/graph/exec/frame.h"
#include "graphkit/graph/ops/placement.h"
#include "graphkit/graph/ops/resources.h"
#include "graphkit/graph/passes/infer.h"
#include "graphkit/kernels/cpu/weight_cache.h"

namespace graphkit {

struct SessionOptions;
// Null for the CPU.
absl::StatusOr<std::unique_ptr<Placer>> PlacerFor(const SessionOptions& options);

// What all the plans of one Session share.
struct Executor {
  const MetaGraph& meta;
  Inference level;
  bool fuses;
  int max_plans;
  Resources& resources;
  std::unique_ptr<Placer> placer;  // Null without a GPU.
  cpu::WeightCache weights;
};

// A program, with a plan for each set of argument shapes that it has lately been run with. It is a
// Session's request, a function, or the body of a loop. Thread-safe.
class Subroutine {
 public:
  Subroutine(Executor& executor, Program program);
  ~Subroutine();

  Executor& executor() const { return executor_; }

  // Arguments are contiguous and aligned. Results are as Frame::Run gives them.
  absl::StatusOr<Tensors> Run(Tensors arguments, const RunState& state);

  // What this one runs for `function`, or for `loop_body` if that is not null. It must not outlive
  // this one. Those of `constants` that have data are built into its plans, until a call passes
  // something else in their place: so a loop's weights are packed, and its counter is not.
  absl::StatusOr<std::shared_ptr<Subroutine>> Callee(const FunctionName& function,
                                                     const Program* loop_body, Tensors constants);

 private:
  struct Variant;

  absl::StatusOr<std::shared_ptr<Variant>> FindVariant(const Tensors& arguments);
  bool Generalizes() const;
  Tensors FeedsFor(const Tensors& arguments);
  absl::StatusOr<Plan> MakePlan(const Tensors& feeds, const Shapes& items) const;

  Executor& executor_;
  const Program program_;
  Subroutine* caller_ = nullptr;
  FunctionName function_;
  std::mutex mutex_;
  Tensors constants_;
  std::list<std::shared_ptr<Variant>> variants_;  // The most recently used first.
};

}  // namespace graphkit
