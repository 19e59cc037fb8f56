#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "graphkit/graph/exec/frame.h"
#include "graphkit/graph/ops/core/placement.h"
#include "graphkit/graph/ops/core/resources.h"
#include "graphkit/graph/passes/pipeline.h"
#include "graphkit/kernels/common/weight_cache.h"

namespace graphkit {

struct SessionOptions;
// Null for the CPU.
absl::StatusOr<std::unique_ptr<Placer>> PlacerFor(const SessionOptions& options);

// What all the plans of one Session share.
struct Executor {
  const MetaGraph& meta;
  Inference level;
  bool fuses;
  bool only_onednn = false;
  int max_plans;
  bool initializes = false;
  Resources& resources;
  std::unique_ptr<Placer> placer;  // Null without a GPU.
  WeightCache weights;
};

// A step that runs a function, or the body of a TensorFlow 1 loop.
struct CallSite {
  absl::string_view node;
  const Attrs& attrs;
  const Program* loop_body;
};

// A program, with a plan for each set of argument shapes that it has lately been run with. It is a
// Session's request, a function, or the body of a loop. Thread-safe.
class Subroutine {
 public:
  Subroutine(Executor& executor, Program program);
  ~Subroutine();

  Executor& executor() const { return executor_; }
  // Such as "while/body/". It tells this one's nodes from those of the same name elsewhere.
  const std::string& scope() const { return scope_; }

  // Arguments are contiguous and aligned. Results are as Frame::Run gives them.
  absl::StatusOr<Tensors> Run(Tensors arguments, const RunState& state);

  // What this one runs for `function`, or for the loop body if `site` has one. It must not outlive
  // this one. Those of `constants` that have data are built into its plans, until a call passes
  // something else in their place: so a loop's weights are packed, and its counter is not.
  absl::StatusOr<std::shared_ptr<Subroutine>> Callee(const CallSite& site,
                                                     const FunctionName& function,
                                                     Tensors constants, const StopCondition& stop);

 private:
  struct Variant;

  // The program with all inferred and folded that holds for any shapes. It is made when a request
  // meets its second set of shapes, so that the weights of one that never does are not kept.
  struct Groundwork {
    Program program;
    int64_t epoch;
    std::vector<std::shared_ptr<const void>> pins;  // Of its constants.
  };

  absl::StatusOr<std::shared_ptr<Variant>> FindVariant(const Tensors& arguments,
                                                       const RunOptions& options);
  bool Generalizes() const;
  absl::Status LayGroundwork(int64_t epoch, const RunOptions& options);
  Tensors FeedsFor(const Tensors& arguments);
  absl::StatusOr<Plan> MakePlan(const Tensors& feeds, const Shapes& items,
                                const RunOptions& options) const;

  Executor& executor_;
  const Program program_;
  Subroutine* caller_ = nullptr;
  FunctionName function_;
  std::string scope_;
  std::timed_mutex mutex_;  // It is held while a plan is made.
  Tensors constants_;
  std::optional<Groundwork> groundwork_;
  std::list<std::shared_ptr<Variant>> variants_;  // The most recently used first.
};

}  // namespace graphkit
