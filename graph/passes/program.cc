#include "graphkit/graph/passes/program.h"

#include <ranges>

namespace graphkit {

const Tensor* Program::value(Endpoint endpoint) const {
  const Step& step = steps[endpoint.node];
  return step.kind == Step::Kind::kDynamic ? nullptr : &step.outputs[endpoint.port];
}

const Tensor* Program::constant(Endpoint endpoint) const {
  return steps[endpoint.node].kind == Step::Kind::kConstant ? value(endpoint) : nullptr;
}

void Program::Sweep() {
  std::vector<bool> live(graph.size(), false);
  for (const Endpoint fetch : fetches) live[fetch.node] = true;
  for (const NodeId id : targets) live[id] = true;
  for (const auto& [id, spec] : feeds) live[id] = true;
  for (const NodeId id : std::views::reverse(order)) {
    if (!live[id]) continue;
    for (const Endpoint input : graph.node(id).inputs) live[input.node] = true;
  }
  std::erase_if(order, [&](NodeId id) { return !live[id]; });
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (live[id]) continue;
    graph.node(id).inputs.clear();
    graph.node(id).controls.clear();
    steps[id] = {};
  }
}

}  // namespace graphkit
