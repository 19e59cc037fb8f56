#pragma once

#include <map>
#include <string>
#include <vector>

#include "graphkit/graph/model/model.h"
#include "graphkit/graph/model/topology.h"

namespace graphkit {
namespace proto {
class AssetFileDef;
}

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

// The same for the whole graph, from the saver's restore ops: those in the graph (TensorFlow 1), or
// in the function that it calls (TensorFlow 2).
std::map<NodeId, std::vector<SavedTensor>> RestoredState(const MetaGraph& meta);

// Of that, the key of each variable. A part of a partitioned variable has the key of the whole.
std::map<NodeId, std::string> RestoredVariables(const MetaGraph& meta);

// The function that a (Stateful)PartitionedCall or a direct call runs, or null.
const Function* CalledFunction(const MetaGraph& meta, const Node& node);

// The tensors that the init op is fed the paths of assets through.
std::vector<proto::AssetFileDef> AssetsOf(const proto::MetaGraphDef& header);

// The nodes that a loader runs once the variables are restored.
std::vector<std::string> InitOps(const Model& model, const MetaGraph& meta);

// Whether its inputs are a table, and keys and values to put in it.
bool FillsTable(const Node& node);

// "dense/Relu" for "StatefulPartitionedCall_1/dense/Relu", as inlining names it.
std::string WithoutCalls(absl::string_view name);

}  // namespace graphkit
