#include "graphkit/graph/passes/program.h"

#include <ranges>
#include <set>

#include "graphkit/graph/formats/tensorflow/functions.h"
#include "graphkit/graph/model/topology.h"
#include "graphkit/graph/ops/registry.h"

namespace graphkit {

const Tensor* Program::constant(Endpoint endpoint) const {
  return steps[endpoint.node].kind == Step::Kind::kConstant ? value(endpoint) : nullptr;
}

absl::InlinedVector<const Tensor*, 4> Program::InputsOf(NodeId id) const {
  absl::InlinedVector<const Tensor*, 4> inputs;
  for (const Endpoint input : graph.node(id).inputs) inputs.push_back(value(input));
  return inputs;
}

NodeId Program::Add(Node node, Step step) {
  const NodeId id = graph.Add(std::move(node));
  steps.resize(graph.size());
  steps[id] = std::move(step);
  return id;
}

void Program::Order() {
  std::vector<NodeId> roots;
  roots.reserve(fetches.size() + targets.size());
  for (const Endpoint fetch : fetches) roots.push_back(fetch.node);
  roots.insert(roots.end(), targets.begin(), targets.end());
  order = DependencyOrder(graph, roots);
  steps.resize(graph.size());
}

void Program::Sweep() {
  std::vector<bool> live(graph.size(), false);
  for (const Endpoint fetch : fetches) live[fetch.node] = true;
  for (const NodeId id : targets) live[id] = true;
  for (const Feed& feed : feeds) live[feed.node] = true;
  for (const NodeId id : std::views::reverse(order)) {
    if (!live[id]) continue;
    for (const Endpoint input : graph.node(id).inputs) live[input.node] = true;
    if (steps[id].guard.node != kNoNode) live[steps[id].guard.node] = true;
  }
  std::erase_if(order, [&](NodeId id) { return !live[id]; });
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (live[id]) continue;
    graph.node(id).inputs.clear();
    graph.node(id).controls.clear();
    if (!steps[id].outputs.empty() || steps[id].call.op != nullptr) steps[id] = {};
  }
}

void Program::Compact() {
  const auto old = std::make_shared<const Graph>(std::exchange(graph, {}));
  graph.Retain(old);
  std::vector<Step> old_steps = std::exchange(steps, {});
  std::vector<NodeId> ids(old->size(), kNoNode);
  const auto keep = [&](NodeId& id) {
    if (ids[id] == kNoNode) ids[id] = Add(old->node(id), std::move(old_steps[id]));
    id = ids[id];
  };
  std::ranges::for_each(order, keep);
  std::ranges::for_each(feeds, keep, &Feed::node);
  std::ranges::for_each(fetches, keep, &Endpoint::node);
  std::ranges::for_each(targets, keep);
  for (NodeId id = 0; id < graph.size(); ++id) {
    graph.node(id).controls.clear();  // The order stands in for them.
    for (Endpoint& input : graph.node(id).inputs) input.node = ids[input.node];
    if (NodeId& guard = steps[id].guard.node; guard != kNoNode) guard = ids[guard];
  }
}

void ForEachReachableOp(const MetaGraph& meta, const Program& program,
                        absl::FunctionRef<void(const Node&, bool)> visit) {
  std::set<const Function*> seen;
  std::vector<const Function*> functions;
  const auto visit_node = [&](const Graph& graph, const Node& node, bool is_nested) {
    if (node.role == Node::Role::kOp && meta.FindFunction(node.op) == nullptr)
      visit(node, is_nested);
    for (const FunctionName& name : FunctionsOf(meta, graph, node)) {
      const Function* function = meta.FindFunction(name.name);
      if (function != nullptr && seen.insert(function).second) functions.push_back(function);
    }
  };
  for (std::vector<const Program*> programs = {&program}; !programs.empty();) {
    const Program& next = *programs.back();
    programs.pop_back();
    for (const NodeId id : next.order) {
      const Step& step = next.steps[id];
      if (step.loop_body != nullptr) {
        programs.push_back(step.loop_body.get());
      } else if (step.kind != Step::Kind::kFeed) {
        visit_node(next.graph, next.graph.node(id), &next != &program);
      }
    }
  }
  while (!functions.empty()) {
    const Graph& body = functions.back()->body;
    functions.pop_back();
    std::vector<NodeId> roots = NodesWithRole(body, Node::Role::kResult);
    std::ranges::copy(EffectsOf(body, FindSignature), std::back_inserter(roots));
    for (const NodeId id : DependencyOrder(body, roots)) visit_node(body, body.node(id), true);
  }
}

}  // namespace graphkit
