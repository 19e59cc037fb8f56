#pragma once

#include <string>
#include <vector>

#include "graphkit/graph/model/meta_graph.h"
#include "graphkit/graph/passes/program.h"

namespace graphkit {

// What a run is given and asked for. Names are tensors ("x", "x:1"), or nodes for targets.
struct Request {
  std::vector<NamedTensor> feeds;
  std::vector<std::string> fetches;
  std::vector<std::string> targets;
};

// Keeps what the fetches and targets need, which stops at the feeds. Fails, naming the node, for an
// unknown name, a feed that a placeholder does not accept, a dangling input, ops without a kernel
// (all of them at once), a placeholder that is not fed, or a cycle.
absl::StatusOr<Program> Prune(const MetaGraph& meta, const Request& request);

}  // namespace graphkit
