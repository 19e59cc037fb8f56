#pragma once

#include <string>
#include <vector>

#include "graphkit/graph/formats/tensorflow/functions.h"
#include "graphkit/kernels/base/stop_condition.h"

namespace graphkit {

// Replaces calls by copies of their functions' bodies. The node "dense" in the function that the
// node "call" runs becomes "call/dense", and "call" itself becomes an IdentityN of the results that
// waits for the function's side effects. What comes out is still a graph that TensorFlow accepts.
//
// A call from within its own function stays, as a StatefulPartitionedCall.
class Inliner {
 public:
  static constexpr NodeId kMaxAddedNodes = 2'000'000;
  static constexpr int64_t kMaxAddedNameBytes = 512 << 20;

  // `graph` is `meta`'s own, or the body of one of its functions. Both must outlive this object.
  // It leaves the calls for which `spares` holds.
  Inliner(const MetaGraph& meta, Graph& graph, OpFinder find_op,
          bool (*spares)(const Node& call) = nullptr);

  // Inlines the calls that `roots` depend on, to any depth. Errors name the node.
  absl::Status InlineBefore(absl::Span<const NodeId> roots, const StopCondition& stop = {});

  // As Graph::FindTensor, but also finds "call/dense", by inlining the calls on the way.
  absl::StatusOr<Endpoint> FindTensor(absl::string_view name);

  // Whether the node comes from within a call that TensorFlow compiles with XLA.
  bool IsUnderXla(NodeId id) const {
    return id < std::ssize(site_of_) && sites_[site_of_[id]].is_under_xla;
  }

 private:
  // A call that has been inlined.
  struct Site {
    std::string function;
    int parent;
    int depth;
    bool is_under_xla = false;
  };

  std::optional<FunctionName> TargetToInline(const Graph& graph, const Node& node) const;
  // How many nodes a call comes to, up to just over the limit: a refusal need not build them.
  NodeId ExpandedSize(absl::string_view name, int depth);
  absl::Status InlineIfCall(NodeId id);
  void Inline(NodeId id, const Graph& body, int site);
  // Returns the node that the body's sources must wait for, or kNoNode.
  NodeId PassArguments(NodeId id, const Graph& body, std::vector<Endpoint>& ids);

  const MetaGraph& meta_;
  Graph& graph_;
  const OpFinder find_op_;
  bool (*const spares_)(const Node&);
  const NodeId original_size_;
  int64_t name_bytes_ = 0;
  bool has_dead_values_;
  std::vector<Site> sites_ = {{.parent = -1, .depth = 0}};
  std::vector<int> site_of_;  // By NodeId.
  absl::flat_hash_map<const Function*, NodeId> expanded_sizes_;
};

// The name that a node has in the model's file: "function/node" where an Inliner made "call/node".
// `within` is the function into whose body it was inlined, or null for the main graph.
std::string NameBeforeInlining(const MetaGraph& meta, const Function* within,
                               absl::string_view name);

}  // namespace graphkit
