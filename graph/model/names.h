// Finding a node by any name that a report or a message prints for it.
//
// The node "c2/Relu" of the function "f", which the node "call" runs, answers to "f/c2/Relu", to
// "call/c2/Relu", and to any end of those that no other node has, such as "c2/Relu". The key of a
// signature may come first, to look only at what that signature calls. A layer, such as "c2",
// stands for its result. These are for names that a person typed; one that a model stores must be
// whole.
#pragma once

#include "graphkit/graph/model/meta_graph.h"

namespace graphkit {

struct NodePlace {
  friend auto operator<=>(const NodePlace&, const NodePlace&) = default;

  const Graph& graph(const MetaGraph& meta) const {
    return function != nullptr ? function->body : meta.graph();
  }

  const Function* function = nullptr;  // Null for the main graph.
  NodeId id = kNoNode;
};

// Both look first at what the signature `key` calls, or by default "serving_default". They give
// NotFound if no node fits, and InvalidArgument if several do.

absl::StatusOr<NodePlace> FindNode(const MetaGraph& meta, absl::string_view name,
                                   absl::string_view key = "");

// The name with all of its calls, and with the port that it was given: what a run can feed or
// fetch.
absl::StatusOr<std::string> PathToTensor(const MetaGraph& meta, absl::string_view name,
                                         absl::string_view key = "");

// The one node of `graph` whose name is or ends with `name`.
absl::StatusOr<Endpoint> FindTensorByEnd(const Graph& graph, absl::string_view name);

}  // namespace graphkit
