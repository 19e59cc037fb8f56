// From a graph or a function to a Program that is ready for inference.
#pragma once

#include <string>
#include <vector>

#include "graphkit/graph/passes/program.h"
#include "graphkit/kernels/base/stop_condition.h"

namespace graphkit {

// What a run is given and asked for. Names are tensors ("x", "x:1"), or nodes for targets.
struct Request {
  friend bool operator==(const Request&, const Request&) = default;

  std::vector<std::string> feeds;
  std::vector<std::string> fetches;
  std::vector<std::string> targets;
};

// Keeps what the fetches and targets need, which stops at the feeds. Fails, naming the node, for an
// unknown name, a dangling input, ops without a kernel (all of them at once), a placeholder that is
// not fed, or a cycle that is not a loop.
absl::StatusOr<Program> Prune(const MetaGraph& meta, const Request& request,
                              const StopCondition& stop = {});

// The same for a function of `meta`. Its arguments are the feeds, and its results the fetches.
absl::StatusOr<Program> Prune(const MetaGraph& meta, const FunctionName& function,
                              const StopCondition& stop, bool is_under_xla = false);

}  // namespace graphkit
