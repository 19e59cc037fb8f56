// Walks over a Graph. None recurses, so depth is no concern.
#pragma once

#include <vector>

#include "graphkit/graph/model/graph.h"

namespace graphkit {

struct Function;

// One use of a node: as data input `slot` of `consumer`, or as its control input.
struct Use {
  static constexpr int32_t kControl = -1;

  NodeId consumer;
  int32_t slot;
};

// The edges of a graph in the forward direction, as they were at construction.
class Fanout {
 public:
  explicit Fanout(const Graph& graph);

  absl::Span<const Use> of(NodeId id) const {
    return {uses_.data() + starts_[id], starts_[id + 1] - starts_[id]};
  }

 private:
  std::vector<size_t> starts_;
  std::vector<Use> uses_;
};

// `roots` and all that they depend on, each node after its inputs and directly before its first
// use where possible. A cycle is cut at the edge that closes it.
std::vector<NodeId> DependencyOrder(const Graph& graph, absl::Span<const NodeId> roots);

// Every node, in an order of that kind that does not depend on the order in the file.
std::vector<NodeId> DataflowOrder(const Graph& graph);

// The arguments of a function, in order.
std::vector<NodeId> ArgumentsOf(const Function& function);

}  // namespace graphkit
