#include "graphkit/graph/passes/pick_kernels.h"

#include "graphkit/graph/ops/nn/fused.h"
#include "graphkit/graph/passes/place.h"

namespace graphkit {

absl::Status PickKernels(Program& program, const PassContext& context) {
  if (context.placer != nullptr)
    GRAPHKIT_RETURN_IF_ERROR(Place(program, *context.placer, context.weights, context.stop));
  const KernelChoice choice = {.weights = context.weights, .only_onednn = context.only_onednn};
  for (const NodeId id : program.order) {
    Step& step = program.steps[id];
    if (step.kind != Step::Kind::kStatic || step.kernel || step.call.op->is_view() ||
        step.gives_owners())
      continue;
    GRAPHKIT_RETURN_IF_ERROR(context.stop.Check());
    GRAPHKIT_ASSIGN_OR_RETURN(step.kernel,
                              IsFused(step.call)
                                  ? PrepareFused(step.call, choice)
                                  : step.call.Prepare(program.InputsOf(id), step.outputs),
                              Describe(program.graph.node(id)));
  }
  return absl::OkStatus();
}

}  // namespace graphkit
