// What the passes work on: a copy of the graph, cut down to one request, with all that is known
// about each node. A Session runs them in this order:
//
//   Prune -> Infer -> BypassIdentities -> FuseConvolutions
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graphkit/graph/model/graph.h"
#include "graphkit/graph/ops/call.h"

namespace graphkit {

struct Step {
  enum class Kind : uint8_t {
    kFeed,      // The caller gives its one output.
    kConstant,  // `outputs` have their values.
    kStatic,    // `outputs` are abstract.
    kDynamic,   // The shapes depend on data, and `outputs` is empty.
  };

  Kind kind = Kind::kDynamic;
  Call call;
  Tensors outputs;
  std::optional<Kernel> fused;  // Stands in for `call`.
};

struct Program {
  // Null for the output of a dynamic step.
  const Tensor* value(Endpoint endpoint) const;
  // Null unless the value is known.
  const Tensor* constant(Endpoint endpoint) const;

  // Takes nodes that no fetch or target needs any more out of `order`, and out of the graph's
  // edges.
  void Sweep();

  Graph graph;
  std::vector<Step> steps;    // By NodeId.
  std::vector<NodeId> order;  // Of execution. Control edges are settled by it, and are gone.
  std::vector<std::pair<NodeId, Spec>> feeds;
  std::vector<Endpoint> fetches;
  std::vector<NodeId> targets;  // Run for their effect.
};

}  // namespace graphkit
