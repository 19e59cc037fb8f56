// How the rest of a graph is wired once DiffOptions::ignore_nodes has left some nodes out.
#pragma once

#include <vector>

#include "graphkit/graph/formats/op_meaning.h"
#include "graphkit/graph/model/meta_graph.h"

namespace graphkit::diff {

// Answers for the graph or for one function body. An answer can still name a node that is left out,
// where its users' wiring cannot be told without it. The caller then keeps a stand-in for it, which
// has its inputs and nothing else.
class Bypass {
 public:
  // `order` is the dataflow order, and `left_out` goes by NodeId. `graph` is one of `meta`'s, and
  // must outlive this object.
  Bypass(const MetaGraph& meta, const Graph& graph, absl::Span<const NodeId> order,
         std::vector<bool> left_out);

  bool IsLeftOut(NodeId id) const { return left_out_[id]; }

  // What a user of `tensor` reads instead: input k for output k of an identity of a list, and the
  // first input for any other op's first output. Its node is kNoNode if there is no such input.
  Endpoint Source(Endpoint tensor) const;

  // The control inputs of a node that has these edges, in no order and without repeats: those that
  // are kept, and what it waited for through the nodes that are left out.
  std::vector<NodeId> Controls(absl::Span<const Endpoint> inputs,
                               absl::Span<const NodeId> controls) const;

 private:
  // The kept nodes that one that is left out waits for.
  struct Waits {
    void Add(const Waits& other);

    std::vector<NodeId> stated;  // By control edges. These always count.
    // By data edges. These count only for a user that does not depend on them anyway.
    std::vector<NodeId> implied;
  };

  size_t InputsPassedOn(NodeId id) const;
  std::vector<Endpoint> FindSources(NodeId id) const;
  Waits FindWaits(NodeId user) const;
  const Waits& WaitsOf(NodeId id) const;
  void AddControlEdge(NodeId control, Waits& waits) const;
  void AddSourcesOf(NodeId id, std::vector<NodeId>& nodes) const;
  void DropAncestors(std::vector<NodeId> descendants, std::vector<NodeId>& nodes) const;

  const Graph& graph_;
  const std::vector<bool> left_out_;
  std::vector<OpMeaning> meanings_;
  std::vector<NodeId> rank_;          // The place in dataflow order.
  std::vector<bool> follows_effect_;  // The node has an effect, or depends on one that has.
  // Of the nodes that are left out. There is a source for each output that can be bypassed.
  absl::flat_hash_map<NodeId, std::vector<Endpoint>> sources_;
  absl::flat_hash_map<NodeId, Waits> waits_;
};

}  // namespace graphkit::diff
