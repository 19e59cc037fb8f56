#include "graphkit/graph/passes/simplify.h"

#include "graphkit/graph/ops/registry.h"
#include "graphkit/kernels/device/scalar_functions.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {
namespace {

bool IsOne(const Tensor* x) {
  return x != nullptr && x->dtype() == DType::kFloat32 && x->size() == 1 &&
         x->ToVector<float>()[0] == 1;
}

// What `endpoint` is equal to; or else itself.
Endpoint Origin(const Program& program, Endpoint endpoint) {
  const Step& step = program.steps[endpoint.node];
  const Node& node = program.graph.node(endpoint.node);
  if (step.kind == Step::Kind::kConstant || step.kind == Step::Kind::kFeed) return endpoint;
  if (internal::ForwardsInputs(*step.call.op)) return node.inputs[endpoint.port];
  if (step.kind != Step::Kind::kStatic) return endpoint;
  const auto if_alike = [&](Endpoint source) {
    return program.value(source)->spec() == program.value(endpoint)->spec() ? source : endpoint;
  };
  if (step.call.op->is_view()) return if_alike(node.inputs[endpoint.port]);
  if (step.traits().kind == OpKind::kTranspose && program.constant(node.inputs[1]) != nullptr) {
    const Dims order = ToInts(*program.constant(node.inputs[1]));
    if (order.empty() || (order[0] == 0 && std::ranges::is_sorted(order)))
      return if_alike(node.inputs[0]);
  }
  for (int slot = 0; slot < 2 && step.traits().function == ScalarFunction::kMul; ++slot) {
    if (IsOne(program.constant(node.inputs[slot]))) return if_alike(node.inputs[1 - slot]);
  }
  return endpoint;
}

}  // namespace

void BypassIdentities(Program& program) {
  // One hop is enough, because the order has dealt with the step's own inputs already.
  const auto bypass = [&](Endpoint& endpoint) { endpoint = Origin(program, endpoint); };
  for (const NodeId id : program.order)
    std::ranges::for_each(program.graph.node(id).inputs, bypass);
  std::ranges::for_each(program.fetches, bypass);
  program.Sweep();
}

}  // namespace graphkit
