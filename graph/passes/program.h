// What the passes work on: a copy of a graph, cut down to one request, with all that is known about
// each node. Prune() makes one, and pipeline.h lists the passes that then ready it for a plan.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "graphkit/graph/formats/tensorflow/functions.h"
#include "graphkit/graph/model/meta_graph.h"
#include "graphkit/graph/ops/core/call.h"
#include "graphkit/graph/ops/core/rules.h"

namespace graphkit {

struct Program;

struct Step {
  enum class Kind : uint8_t {
    kFeed,      // The caller gives its one output.
    kConstant,  // `outputs` have their values.
    kStatic,    // A kernel or a view, whose rule has seen all that it needs.
    kDynamic,   // Any other.
  };

  // Of a step that has not been folded. A feed, a constant and a copy have the default ones.
  OpTraits traits() const {
    return call.op != nullptr && kind != Kind::kConstant ? call.op->traits : OpTraits();
  }
  // Strings and variants own memory, so they cannot live in the arena, and such a step runs as a
  // dynamic one.
  bool gives_owners() const {
    return std::ranges::count(call.output_dtypes, DType::kString) > 0 || MovesVariants(call);
  }

  Kind kind = Kind::kDynamic;
  Call call;
  Tensors outputs;
  std::optional<Kernel> kernel;  // The last pass picks it, for a static step.
  Device* device = nullptr;      // Where that kernel runs. The outputs say where they lie.
  // The step is skipped when this value is dead. Its node is kNoNode if the step always runs.
  Endpoint guard;
  std::shared_ptr<const Program> loop_body;
};

struct Program {
  struct Feed {
    NodeId node;
    std::optional<Spec> accepts;
    Shape item = Shape::UnknownRank();  // If it is a list: what all its items are known to be.
  };

  // These three are for use after inference. The second is null unless the value is known.
  const Tensor* value(Endpoint endpoint) const {
    return &steps[endpoint.node].outputs[endpoint.port];
  }
  const Tensor* constant(Endpoint endpoint) const;
  absl::InlinedVector<const Tensor*, 4> InputsOf(NodeId id) const;

  // The node is not in `order` yet. Invalidates references to nodes and steps.
  NodeId Add(Node node, Step step = {});
  // Sets `order` to all that the fetches and the targets need.
  void Order();
  // Takes nodes that they no longer need out of `order`, and out of the graph's edges.
  void Sweep();
  // After Sweep(), numbers the nodes anew without those that it took out.
  void Compact();

  Graph graph;
  std::vector<Step> steps;    // By NodeId.
  std::vector<NodeId> order;  // Of execution. Once guards are added, it replaces control edges.
  std::vector<Feed> feeds;
  std::vector<Endpoint> fetches;
  std::vector<NodeId> targets;  // Run for their effect.
  bool is_bound = false;        // Whether Infer() has given each step its call.
};

// Visits the nodes that running `program` can reach, each once: its own, and those of its loops and
// of the functions that it refers to. Feeds and calls by name are left out.
void ForEachReachableOp(const MetaGraph& meta, const Program& program,
                        absl::FunctionRef<void(const Node&, bool is_nested)> visit);

}  // namespace graphkit
