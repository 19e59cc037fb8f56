#pragma once

#include "graphkit/graph/model/topology.h"
#include "graphkit/graph/passes/program.h"

namespace graphkit {

using Endpoints = decltype(Node::inputs);

// What every fusion needs: to know which values may vanish, and to put one step in place of
// several. Uses are those that there were at the start. A pass ends with Program::Sweep(), which
// removes the steps that nothing needs any more.
class Rewriter {
 public:
  explicit Rewriter(Program& program);

  const Program& program() const { return program_; }
  absl::Span<const Use> uses(NodeId id) const { return fanout_.of(id); }
  // Whether the caller asks for its value, or for it to run.
  bool IsObserved(NodeId id) const { return is_observed_[id]; }
  // Nothing if it is observed, or has no use or several.
  std::optional<Use> SoleUse(NodeId id) const;
  // Whether it is a static step that is not yet part of a fusion, and of whose outputs only the
  // first is needed.
  bool CanFuse(NodeId id) const;

  // Makes the last of `nodes` the fused op `call`, which gives the same first output from `inputs`.
  // The nodes are in the order in which they ran.
  void Replace(absl::Span<const NodeId> nodes, Call call, Endpoints inputs);

 private:
  Program& program_;
  const Fanout fanout_;
  std::vector<bool> is_observed_;
  std::vector<bool> is_ruled_out_;
};

}  // namespace graphkit
