#pragma once

#include <map>
#include <string>

#include "graphkit/graph/model/meta_graph.h"

namespace graphkit {

// The checkpoint key that each variable node of the graph is restored from, found by reading the
// saver's restore ops: those in the graph (TensorFlow 1), or in the function that it calls
// (TensorFlow 2). A part of a partitioned variable has the key of the whole.
std::map<NodeId, std::string> RestoredVariables(const MetaGraph& meta);

// The function that a (Stateful)PartitionedCall or a direct call runs, or null.
const Function* CalledFunction(const MetaGraph& meta, const Node& node);

// The arguments of a function, in order.
std::vector<NodeId> ArgumentsOf(const Function& function);

}  // namespace graphkit
