#pragma once

#include <map>
#include <string>
#include <vector>

#include "graphkit/graph/model/meta_graph.h"
#include "graphkit/graph/model/topology.h"

namespace graphkit {

inline bool IsVariable(const Node& node) {
  return node.op == "VarHandleOp" || node.op == "VariableV2" || node.op == "Variable";
}

// The name under which the node shares a variable, a table or a queue with others: its shared_name,
// or for some ops its own name in the place of that. Empty if it shares nothing.
std::string SharedNameOf(const Node& node);

struct SavedTensor {
  friend auto operator<=>(const SavedTensor&, const SavedTensor&) = default;

  std::string key;
  std::string slice;  // As a saver spells it, for a part of a partitioned variable.
};

// What the restore ops among `nodes` read for each node that they restore: the value of a variable,
// or the keys and the values of a table.
std::map<NodeId, std::vector<SavedTensor>> RestoredTensors(const Graph& graph,
                                                           absl::Span<const NodeId> nodes);

// The checkpoint key that each variable node of the graph is restored from, found by reading the
// saver's restore ops: those in the graph (TensorFlow 1), or in the function that it calls
// (TensorFlow 2). A part of a partitioned variable has the key of the whole.
std::map<NodeId, std::string> RestoredVariables(const MetaGraph& meta);

// The function that a (Stateful)PartitionedCall or a direct call runs, or null.
const Function* CalledFunction(const MetaGraph& meta, const Node& node);

// "dense/Relu" for "StatefulPartitionedCall_1/dense/Relu", as inlining names it.
std::string WithoutCalls(absl::string_view name);

}  // namespace graphkit
