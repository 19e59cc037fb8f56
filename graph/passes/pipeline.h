// The passes that ready a pruned Program for a plan. They run once for each set of feed shapes.
#pragma once

#include "graphkit/graph/ops/core/placement.h"
#include "graphkit/graph/passes/infer.h"
#include "graphkit/kernels/common/weight_cache.h"

namespace graphkit {

struct PassContext {
  const Tensors& feeds;  // As for Infer().
  Inference level = Inference::kValues;
  bool fuses = true;
  bool only_onednn = false;
  Placer* placer = nullptr;  // Null without a GPU.
  WeightCache& weights;
  StopCondition stop;
  // Checks the program after each pass, and gives an Internal error that names a pass at fault.
  bool verifies = false;
};

struct Pass {
  absl::string_view name;
  bool (*applies)(const PassContext&);
  absl::Status (*run)(Program&, const PassContext&);
};

// In order. After the last, each static step that computes has its kernel.
absl::Span<const Pass> Pipeline();

// Those of `passes` that apply. Errors name the node.
absl::Status RunPasses(const PassContext& context, Program& program,
                       absl::Span<const Pass> passes = Pipeline());

}  // namespace graphkit
