// The variables and tables of a served graph (served.h).
#pragma once

#include <set>

#include "graphkit/graph/model/model.h"

namespace graphkit {

// What a caller must run before `needed` if no loader does: the nodes that fill its tables, and
// those that assign to its variables that no checkpoint restores.
std::vector<NodeId> FindInitializers(const MetaGraph& meta, bool has_checkpoint, const Graph& graph,
                                     absl::Span<const NodeId> needed);

// Gives each of the `needed` nodes that is restored from the checkpoint its kStoredAttr, and makes
// constants of the variables that are only read. If some state is left whose values cannot be told,
// returns a new node that stands for all of the checkpoint that nothing claims; else kNoNode.
NodeId AttachStoredValues(const MetaGraph& meta, const std::optional<Checkpoint>& checkpoint,
                          absl::Span<const Function* const> functions,
                          absl::Span<const NodeId> needed, const std::set<NodeId>& fed,
                          Graph& graph);

}  // namespace graphkit
