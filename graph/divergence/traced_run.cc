#include "graphkit/graph/divergence/traced_run.h"

#include <cmath>

#include "absl/strings/match.h"
#include "graphkit/graph/divergence/measure.h"
#include "graphkit/graph/formats/tensorflow/functions.h"
#include "graphkit/graph/formats/tensorflow/inline.h"
#include "graphkit/graph/lower/lower.h"
#include "graphkit/graph/ops/core/node_traits.h"
#include "graphkit/graph/ops/registry.h"

namespace graphkit::divergence {

TracedRun::TracedRun(std::unique_ptr<Stepper> stepper)
    : stepper_(std::move(stepper)),
      is_constant_(program().graph.size()),
      is_done_(is_constant_),
      uses_(is_constant_.size()),
      values_(is_constant_.size()) {
  ForEachReachableOp(stepper_->meta(), program(), [&](const Node& each, bool /*is_nested*/) {
    const Op* op = FindOp(each.op);
    has_writes_ = has_writes_ || (op != nullptr && op->effect == Effect::kWritesVariable) ||
                  KindOf(each) == OpKind::kTableUpdate || KindOf(each) == OpKind::kTensorArray;
  });
  for (const NodeId id : program().order) {
    for (const Endpoint input : node(id).inputs) Hold(input.node);
    if (const NodeId guard = program().steps[id].guard.node; guard != kNoNode) Hold(guard);
  }
}

absl::StatusOr<TracedRun> TracedRun::Start(const Model& model, const SessionOptions& options,
                                           const RunOptions& limits, const Feeds& feeds,
                                           const std::vector<std::string>& fetches) {
  Request request = {.fetches = fetches};
  Tensors fed;
  for (const auto& [name, value] : feeds) {
    request.feeds.push_back(name);
    fed.push_back(value);
  }
  GRAPHKIT_ASSIGN_OR_RETURN(auto stepper, Stepper::Make(model, options, request, fed, limits));
  TracedRun run(std::move(stepper));
  for (size_t i = 0; i < fed.size(); ++i)
    run.values_[run.feed_nodes_[request.feeds[i]] = run.program().feeds[i].node] = {fed[i]};
  GRAPHKIT_RETURN_IF_ERROR(run.FindConstants());
  return run;
}

absl::Status TracedRun::FindConstants() {
  std::vector<bool> is_fetched(program().graph.size());
  for (const Endpoint fetch : program().fetches) is_fetched[fetch.node] = true;
  for (const NodeId id : program().order) {
    const Step& step = program().steps[id];
    if (step.kind == Step::Kind::kFeed || step.guard.node != kNoNode || is_fetched[id]) continue;
    const Effect effect = step.call.op->effect;
    is_constant_[id] = (effect == Effect::kNone || effect == Effect::kNamesResource ||
                        (effect == Effect::kReadsVariable && !has_writes_)) &&
                       std::ranges::all_of(node(id).inputs,
                                           [&](Endpoint input) { return IsConstant(input.node); });
    if (!IsConstant(id)) continue;
    Hold(id);
    GRAPHKIT_RETURN_IF_ERROR(Execute(id));
  }
  return absl::OkStatus();
}

bool TracedRun::CanRepeat(NodeId id) const {
  const Step& step = program().steps[id];
  const bool runs_others = step.loop_body != nullptr ||
                           !FunctionsOf(stepper_->meta(), program().graph, node(id)).empty();
  return step.call.op->effect == Effect::kNone || step.call.op->effect == Effect::kReadsVariable ||
         (runs_others && !has_writes_);
}

absl::Status TracedRun::AdvanceTo(NodeId id) {
  while (!is_done_[id]) {
    const NodeId next = program().order[position_++];
    if (!is_done_[next]) GRAPHKIT_RETURN_IF_ERROR(Execute(next));
  }
  return absl::OkStatus();
}

absl::Status TracedRun::Execute(NodeId id) {
  const Step& step = program().steps[id];
  is_done_[id] = true;
  if (step.guard.node != kNoNode && value(step.guard).is_null()) {
    values_[id] = Tensors(step.outputs.size());
  } else if (step.kind == Step::Kind::kConstant) {
    values_[id] = step.outputs;
  } else if (step.kind != Step::Kind::kFeed) {
    absl::InlinedVector<const Tensor*, 4> inputs;
    for (const Endpoint input : node(id).inputs) inputs.push_back(&value(input));
    // Weights are seldom aligned in their file, and a copy of them all would be kept.
    const bool forwards = internal::ForwardsInputs(*step.call.op) && IsConstant(id);
    for (size_t i = 0; forwards && i < step.outputs.size(); ++i) values_[id].push_back(*inputs[i]);
    if (!forwards) {
      GRAPHKIT_ASSIGN_OR_RETURN(values_[id], stepper_->Evaluate(id, inputs));
    }
  }
  // A constant may well hold an infinity, for a mask or a bound.
  for (const Tensor& output : values_[id]) {
    if (first_non_finite_ || IsConstant(id)) break;
    if (const std::optional<double> found = FirstNonFinite(output))
      first_non_finite_ = {.node = SourceName(id),
                           .op = std::string(OpInFile(node(id).op)),
                           .is_nan = std::isnan(*found)};
  }
  for (const Endpoint input : node(id).inputs) Release(input.node);
  if (step.guard.node != kNoNode) Release(step.guard.node);
  if (uses_[id] == 0) values_[id].clear();
  return absl::OkStatus();
}

void TracedRun::Release(NodeId id) {
  if (--uses_[id] == 0) values_[id].clear();
}

std::string TracedRun::TensorName(Endpoint tensor) const {
  const auto fed =
      std::ranges::find(feed_nodes_, tensor.node, &decltype(feed_nodes_)::value_type::second);
  return fed != feed_nodes_.end() ? fed->first : program().graph.TensorName(tensor);
}

std::string TracedRun::SourceName(NodeId id) const {
  return NameBeforeInlining(stepper_->meta(), nullptr, node(id).name);
}

}  // namespace graphkit::divergence
