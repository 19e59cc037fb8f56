#include "graphkit/graph/passes/fuse/bags.h"

#include "graphkit/graph/ops/array/gather.h"
#include "graphkit/graph/passes/fuse/rewriter.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {
namespace {

// Nothing unless it is a constant of one element.
std::optional<int64_t> AxisAt(const Program& program, Endpoint axis) {
  const Tensor* value = program.constant(axis);
  return value != nullptr && value->size() == 1 ? std::optional(ToInts(*value)[0]) : std::nullopt;
}

bool GathersRows(const Program& program, NodeId id) {
  const Step& step = program.steps[id];
  const Endpoints& inputs = program.graph.node(id).inputs;
  if (step.traits().kind != OpKind::kGather || step.traits().expand != nullptr) return false;
  const Tensor& table = *program.value(inputs[0]);
  return table.dtype() == DType::kFloat32 && table.rank() == 2 &&
         program.value(inputs[1])->rank() > 0 &&
         step.call.attrs.GetOr<int64_t>("batch_dims", 0) == 0 &&
         (inputs.size() == 2 || AxisAt(program, inputs[2]) == 0);
}

}  // namespace

void FuseBags(Program& program) {
  const Rewriter rewriter(program);
  for (const NodeId id : program.order) {
    const std::optional<Use> use = GathersRows(program, id) ? rewriter.SoleUse(id) : std::nullopt;
    if (!use) continue;
    const Node& gather = program.graph.node(id);
    Node& mean = program.graph.node(use->consumer);
    Step& step = program.steps[use->consumer];
    if (step.traits().kind != OpKind::kMean || step.call.attrs.Get<bool>("keep_dims") ||
        step.guard != program.steps[id].guard)
      continue;
    const std::optional<int64_t> axis = AxisAt(program, mean.inputs[1]);
    if (axis != -2 && axis != program.value(gather.inputs[1])->rank() - 1) continue;
    step.call = program.steps[id].call;
    step.call.op = &EmbeddingBagOp();
    mean.op = step.call.name = EmbeddingBagOp().name;
    mean.name = gather.name;  // Only the gather can fail.
    mean.inputs = {gather.inputs[0], gather.inputs[1]};
  }
  program.Sweep();
}

}  // namespace graphkit
