// Finding and instantiating the functions that nodes refer to.
#pragma once

#include <optional>
#include <vector>

#include "graphkit/graph/model/attr_data.h"
#include "graphkit/graph/model/meta_graph.h"

namespace graphkit {

// No chain of calls is followed further than this.
inline constexpr int kMaxCallDepth = 200;

// Knows the ops that a model does not declare. Null for one that it does not know either.
using OpFinder = const proto::OpDef* (*)(absl::string_view op);

// What a (Stateful)PartitionedCall or a direct call runs. Nothing for any other node.
std::optional<FunctionName> CallTarget(const MetaGraph& meta, const Graph& graph, const Node& node);

// That, or the branches of an If or a Case, or the condition and the body of a While.
std::vector<FunctionName> FunctionsOf(const MetaGraph& meta, const Graph& graph, const Node& node);

// The function's body, with the attrs that it leaves open filled in. Each result has one input.
absl::StatusOr<Graph> Instantiate(const MetaGraph& meta, const FunctionName& name,
                                  OpFinder find_op);

// Whether it has TensorFlow 1's loops, whose nodes run once in each round.
bool HasFrames(const Graph& graph);

// Arguments and results come in their order.
std::vector<NodeId> NodesWithRole(const Graph& body, Node::Role role);

// The nodes of a body that must run even if no result needs them: those that the function lists,
// or if it lists none, its stateful ones.
std::vector<NodeId> EffectsOf(const Graph& body, OpFinder find_op);

}  // namespace graphkit
