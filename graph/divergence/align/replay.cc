#include "graphkit/graph/divergence/align/replay.h"

#include <set>

#include "graphkit/graph/ops/registry.h"
#include "graphkit/kernels/base/throwing.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit::divergence {
namespace {

constexpr int64_t kMostKeptBytes = int64_t{96} << 20;

}  // namespace

Replay::Replay(const TracedRun& run, const Numerics& numerics)
    : run_(run),
      numerics_(numerics),
      places_(run.program().graph.size(), -1),
      outputs_(places_.size()),
      entries_(places_.size()) {
  std::set<Endpoint> used(run.program().fetches.begin(), run.program().fetches.end());
  for (const NodeId id : run.program().order) {
    if (run.IsConstant(id)) continue;
    places_[id] = static_cast<int>(order_.size());
    order_.push_back(id);
    used.insert(node(id).inputs.begin(), node(id).inputs.end());
    if (step(id).kind == Step::Kind::kFeed)
      entries_[id] = {.is_known = true, .is_pinned = true, .values = run.values(id)};
  }
  for (const Endpoint tensor : used) outputs_[tensor.node].push_back(tensor);
  // What has an effect runs once, and in its order.
  for (const NodeId id : order_) {
    if (entries_[id].is_pinned || step(id).kind == Step::Kind::kConstant) continue;
    entries_[id].is_pinned =
        !run.CanRepeat(id) || step(id).call.op->effect == Effect::kReadsVariable;
    if (entries_[id].is_pinned) ComputeWithAncestors(id);
  }
}

std::vector<Endpoint> Replay::SourcesOf(NodeId id) const {
  std::vector<Endpoint> sources;
  if (const Op* op = step(id).call.op;
      op != nullptr && (op->ignores_values || op->traits.kind == OpKind::kShape))
    return sources;
  std::ranges::copy_if(node(id).inputs, std::back_inserter(sources),
                       [&](Endpoint input) { return !run_.IsConstant(input.node); });
  return sources;
}

bool Replay::IsLayer(NodeId id) const {
  return std::ranges::any_of(node(id).inputs, [&](Endpoint input) {
    if (!run_.IsConstant(input.node)) return false;
    const Tensor& value = run_.value(input);
    const bool is_weight =
        IsFloat(value.dtype()) || (IsInteger(value.dtype()) && SizeOf(value.dtype()) == 1);
    return is_weight &&
           std::ranges::count_if(value.shape().dims(), [](int64_t size) { return size > 1; }) > 1;
  });
}

bool Replay::OnlyMoves(NodeId id) const {
  const Op* op = step(id).call.op;
  return op != nullptr &&
         (op->is_view() || op->traits.moves_elements || internal::ForwardsInputs(*op));
}

Tensor Replay::Value(Endpoint tensor) {
  if (IsComputed(tensor) && !entries_[tensor.node].is_known) ComputeWithAncestors(tensor.node);
  Tensor value = Lookup(tensor);
  Trim();
  return value;
}

Tensor Replay::Real(Endpoint tensor) {
  const Tensor value = Value(tensor);
  const DType dtype = value.dtype();
  if (!IsFloat(dtype) && !IsInteger(dtype) && dtype != DType::kBool) return {};
  const Quantizer* quantizer = IsInteger(dtype) ? QuantizerOf(tensor) : nullptr;
  return Take(quantizer != nullptr ? quantizer->Decode(value) : Cast(value, DType::kFloat32));
}

Tensor Replay::Stored(Endpoint tensor, const Tensor& real, DType dtype) const {
  const Quantizer* quantizer = IsInteger(dtype) ? QuantizerOf(tensor) : nullptr;
  return Take(Cast(quantizer != nullptr ? Take(quantizer->Encode(real)) : real, dtype));
}

void Replay::Replace(Endpoint tensor, std::function<Tensor()> make) {
  replaced_.erase(tensor);
  if (make != nullptr) replaced_[tensor].make = std::move(make);
  std::set<NodeId> stale;
  for (int at = place(tensor.node) + 1; at <= furthest_; ++at) {
    const NodeId id = order_[at];
    const auto is_stale = [&](Endpoint input) {
      return input == tensor || (stale.contains(input.node) && !replaced_.contains(input));
    };
    if (entries_[id].is_pinned || std::ranges::none_of(NeedsOf(id), is_stale)) continue;
    stale.insert(id);
    Forget(id);
  }
}

void Replay::RestoreAll() {
  replaced_.clear();
  for (const NodeId id : order_) Forget(id);
  furthest_ = -1;
}

std::vector<Endpoint> Replay::NeedsOf(NodeId id) const {
  std::vector<Endpoint> needs(node(id).inputs.begin(), node(id).inputs.end());
  if (step(id).guard.node != kNoNode) needs.push_back(step(id).guard);
  return needs;
}

void Replay::ComputeWithAncestors(NodeId id) {
  std::set<int> missing = {place(id)};
  for (std::vector<NodeId> pending = {id}; !pending.empty();) {
    const std::vector<Endpoint> needs = NeedsOf(pending.back());
    pending.pop_back();
    for (const Endpoint need : needs) {
      if (!IsComputed(need)) continue;
      ++entries_[need.node].holds;
      if (!entries_[need.node].is_known && missing.insert(place(need.node)).second)
        pending.push_back(need.node);
    }
  }
  for (const int at : missing) {
    Trim();
    Compute(order_[at]);
    for (const Endpoint need : NeedsOf(order_[at])) entries_[need.node].holds -= IsComputed(need);
  }
}

void Replay::Compute(NodeId id) {
  Entry& entry = entries_[id];
  const Step& own = step(id);
  if (own.guard.node != kNoNode && Lookup(own.guard).is_null()) {
    entry.values = Tensors(own.outputs.size());
  } else if (own.kind == Step::Kind::kConstant) {
    entry.values = own.outputs;
  } else {
    Tensors inputs;
    for (const Endpoint input : node(id).inputs) inputs.push_back(Lookup(input));
    entry.values = Take(run_.stepper().Evaluate(id, RefsTo(inputs)));
  }
  entry.is_known = true;
  int64_t bytes = 0;
  for (const Tensor& value : entry.values) bytes += value.is_null() ? 0 : value.byte_size();
  Touch(id, bytes);
  furthest_ = std::max(furthest_, place(id));
  ++work_;
}

Tensor Replay::Lookup(Endpoint tensor) {
  const auto found = replaced_.find(tensor);
  if (found == replaced_.end()) {
    if (run_.IsConstant(tensor.node)) return run_.value(tensor);
    Touch(tensor.node, 0);
    return entries_[tensor.node].values[tensor.port];
  }
  Tensor& value = found->second.value;
  const bool is_new = value.is_null();
  if (is_new) value = found->second.make();
  Touch(tensor.node, is_new ? value.byte_size() : 0);
  return value;
}

void Replay::Touch(NodeId id, int64_t more_bytes) {
  Entry& entry = entries_[id];
  if (entry.is_pinned) return;
  if (entry.in_recent) recent_.erase(*entry.in_recent);
  entry.in_recent = recent_.insert(recent_.end(), id);
  entry.bytes += more_bytes;
  bytes_ += more_bytes;
}

void Replay::Forget(NodeId id) {
  Entry& entry = entries_[id];
  if (!entry.in_recent) return;
  recent_.erase(*entry.in_recent);
  bytes_ -= entry.bytes;
  entry = {.holds = entry.holds};
  for (auto each = replaced_.lower_bound({.node = id});
       each != replaced_.end() && each->first.node == id; ++each)
    each->second.value = {};
}

// A few stay whatever their size, or a model with huge tensors would start again for each.
void Replay::Trim() {
  constexpr size_t kLeastKept = 8;
  for (auto oldest = recent_.begin();
       bytes_ > kMostKeptBytes && recent_.size() > kLeastKept && oldest != recent_.end();) {
    if (const NodeId id = *oldest++; entries_[id].holds == 0) Forget(id);
  }
}

}  // namespace graphkit::divergence
