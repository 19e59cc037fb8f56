// Nodes with one shared_name stand for one variable, table or queue. Where normalising drops a part
// of such a name, which nodes have it in common must still count.
#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "graphkit/graph/diff/options.h"
#include "graphkit/graph/model/meta_graph.h"

namespace graphkit::diff {

struct Sharing {
  std::string resource;  // The same for the nodes that share one.
  // Some node of the group is named like the resource, so a rename of that node renames them all.
  bool follows_a_node = false;
};

// The nodes, in the graph or in a function, whose labels would not tell what they share. The
// function that `counts` is given is null for the graph.
absl::flat_hash_map<const Node*, Sharing> FindSharing(
    const MetaGraph& meta, const DiffOptions& options,
    absl::FunctionRef<bool(const Node&, const Function*)> counts);

}  // namespace graphkit::diff
