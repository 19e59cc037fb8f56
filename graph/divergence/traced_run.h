#pragma once

#include "graphkit/graph/diff/run_diff.h"
#include "graphkit/graph/exec/stepper.h"

namespace graphkit::divergence {

// One model's run, which goes only as far as it is asked to and keeps only live values.
class TracedRun {
 public:
  static absl::StatusOr<TracedRun> Start(const Model& model, const SessionOptions& options,
                                         const RunOptions& limits, const Feeds& feeds,
                                         const std::vector<std::string>& fetches);

  Stepper& stepper() const { return *stepper_; }
  const Program& program() const { return stepper_->program(); }
  const Node& node(NodeId id) const { return program().graph.node(id); }
  // That of a tensor among the feeds.
  NodeId FeedNode(const std::string& tensor) const { return feed_nodes_.at(tensor); }

  // Whether it is a weight, or follows from weights alone. Those all have their values from the
  // start.
  bool IsConstant(NodeId id) const { return is_constant_[id]; }
  // Whether it can be run a second time, to no other effect.
  bool CanRepeat(NodeId id) const;

  // Runs the steps up to `id`, if that has not been done.
  absl::Status AdvanceTo(NodeId id);
  const Tensors& values(NodeId id) const { return values_[id]; }
  const Tensor& value(Endpoint endpoint) const { return values_[endpoint.node][endpoint.port]; }
  // A node's values go when all its users have run, and each Hold() has had its Release().
  void Hold(NodeId id) { ++uses_[id]; }
  void Release(NodeId id);

  // As a Session takes it.
  std::string TensorName(Endpoint tensor) const;
  // Its name in the model's file: "function/node" where the program has "call/node".
  std::string SourceName(NodeId id) const;
  const std::optional<RunDiff::NonFinite>& first_non_finite() const { return first_non_finite_; }

 private:
  explicit TracedRun(std::unique_ptr<Stepper> stepper);
  absl::Status FindConstants();
  absl::Status Execute(NodeId id);

  std::unique_ptr<Stepper> stepper_;
  std::map<std::string, NodeId> feed_nodes_;
  bool has_writes_ = false;
  std::vector<bool> is_constant_, is_done_;  // These four are by NodeId.
  std::vector<int> uses_;
  std::vector<Tensors> values_;
  size_t position_ = 0;  // In the program's order.
  std::optional<RunDiff::NonFinite> first_non_finite_;
};

}  // namespace graphkit::divergence
