#include "graphkit/graph/passes/fuse/rewriter.h"

#include "graphkit/graph/ops/nn/fused.h"

namespace graphkit {

Rewriter::Rewriter(Program& program)
    : program_(program),
      fanout_(program.graph),
      is_observed_(program.graph.size(), false),
      is_ruled_out_(program.graph.size(), false) {
  const auto note_use = [&](Endpoint used) {
    if (used.port > 0) is_ruled_out_[used.node] = true;
  };
  for (const NodeId id : program.order)
    std::ranges::for_each(program.graph.node(id).inputs, note_use);
  std::ranges::for_each(program.fetches, note_use);
  for (const Endpoint fetch : program.fetches) is_observed_[fetch.node] = true;
  for (const NodeId target : program.targets) is_observed_[target] = true;
}

std::optional<Use> Rewriter::SoleUse(NodeId id) const {
  return !IsObserved(id) && uses(id).size() == 1 ? std::optional(uses(id)[0]) : std::nullopt;
}

bool Rewriter::CanFuse(NodeId id) const {
  const Step& step = program_.steps[id];
  return !is_ruled_out_[id] && step.kind == Step::Kind::kStatic && !step.outputs.empty();
}

void Rewriter::Replace(absl::Span<const NodeId> nodes, Call call, Endpoints inputs) {
  std::string label;
  for (const NodeId id : nodes) {
    label +=
        Cat(label.empty() ? "" : "+", LabelOf(program_.graph.node(id).op, program_.steps[id].call));
    is_ruled_out_[id] = true;
  }
  Node& node = program_.graph.node(nodes.back());
  Step& step = program_.steps[nodes.back()];
  step.outputs.resize(1);
  call.attrs.Add("shape", step.outputs[0].shape());
  call.attrs.Add("fused_ops", std::move(label));
  node.op = call.name;
  node.inputs = std::move(inputs);
  step.call = std::move(call);
}

}  // namespace graphkit
