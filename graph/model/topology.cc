#include "graphkit/graph/model/topology.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "graphkit/graph/model/meta_graph.h"
#include "graphkit/kernels/base/locality.h"

namespace graphkit {
namespace {

// Depth-first search that emits a node once its inputs are out.
class PostOrder {
 public:
  // The walk jumps about, so it gets a copy of the edges in which a step costs one cache miss.
  explicit PostOrder(const Graph& graph) : graph_(graph), seen_(graph.size()), used_(graph.size()) {
    ReserveLarge(few_, graph.size());
    for (const Node& node : graph.nodes()) {
      for (const Endpoint input : node.inputs) used_[input.node] = true;
      for (const NodeId control : node.controls) used_[control] = true;
      FewSources& few = few_.emplace_back(FewSources{kNoNode, kNoNode});
      if (node.inputs.size() > few.size() || !node.controls.empty()) {
        few[0] = kMany;
      } else {
        std::ranges::transform(node.inputs, few.begin(), &Endpoint::node);
      }
    }
  }

  void Visit(NodeId root) {
    Push(root);
    while (!stack_.empty()) {
      const auto [id, expanded] = stack_.back();
      stack_.pop_back();
      if (expanded) {
        order_.push_back(id);
      } else if (!seen_[id]) {
        Expand(id);
      }
    }
  }

  bool is_used(NodeId id) const { return used_[id]; }
  bool has_seen(NodeId id) const { return seen_[id]; }
  std::vector<NodeId> Take() { return std::move(order_); }

 private:
  using FewSources = std::array<NodeId, 2>;
  static constexpr NodeId kMany = -2;

  void Push(NodeId id) {
    if (id == kNoNode || seen_[id]) return;
    PrefetchLine(&few_[id]);
    stack_.emplace_back(id, false);
  }

  // Pushes in reverse, so that data inputs come first and in order, then controls by name.
  void Expand(NodeId id) {
    seen_[id] = true;
    stack_.emplace_back(id, true);
    if (few_[id][0] != kMany) {
      Push(few_[id][1]);
      Push(few_[id][0]);
      return;
    }
    const Node& node = graph_.node(id);
    auto controls = node.controls;
    std::ranges::sort(controls, std::greater{}, [&](NodeId c) { return graph_.node(c).name; });
    for (const NodeId control : controls) Push(control);
    for (size_t i = node.inputs.size(); i-- > 0;) Push(node.inputs[i].node);
  }

  const Graph& graph_;
  std::vector<FewSources> few_;
  std::vector<bool> seen_;
  std::vector<bool> used_;
  std::vector<std::pair<NodeId, bool>> stack_;
  std::vector<NodeId> order_;
};

}  // namespace

Fanout::Fanout(const Graph& graph) : starts_(graph.size() + 2, 0) {
  for (const Node& node : graph.nodes()) {
    for (const Endpoint input : node.inputs) ++starts_[input.node + 2];
    for (const NodeId control : node.controls) ++starts_[control + 2];
  }
  // Shifted by one, each start serves as the cursor of its node, and ends up as the next's start.
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  uses_.resize(starts_.back());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph.node(id);
    for (int32_t slot = 0; slot < std::ssize(node.inputs); ++slot) {
      uses_[starts_[node.inputs[slot].node + 1]++] = {.consumer = id, .slot = slot};
    }
    for (const NodeId control : node.controls) {
      uses_[starts_[control + 1]++] = {.consumer = id, .slot = Use::kControl};
    }
  }
}

std::vector<NodeId> DependencyOrder(const Graph& graph, absl::Span<const NodeId> roots) {
  PostOrder order(graph);
  for (const NodeId root : roots) order.Visit(root);
  return order.Take();
}

std::vector<NodeId> DataflowOrder(const Graph& graph) {
  PostOrder order(graph);
  const auto visit_by_name = [&](auto wanted) {
    std::vector<NodeId> ids;
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (wanted(id)) ids.push_back(id);
    }
    std::ranges::sort(
        ids, {}, [&](NodeId id) { return std::pair(graph.node(id).name, graph.node(id).role); });
    for (const NodeId id : ids) order.Visit(id);
  };
  visit_by_name([&](NodeId id) { return !order.is_used(id); });
  visit_by_name([&](NodeId id) { return !order.has_seen(id); });  // Cycles that lead nowhere.
  return order.Take();
}

std::vector<NodeId> ArgumentsOf(const Function& function) {
  std::vector<NodeId> arguments;
  for (NodeId id = 0; id < function.body.size(); ++id) {
    if (function.body.node(id).role == Node::Role::kArgument) arguments.push_back(id);
  }
  return arguments;
}

}  // namespace graphkit
