#include "graphkit/graph/diff/normalize/bypass.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "graphkit/graph/formats/frontend.h"
#include "graphkit/graph/model/topology.h"
#include "graphkit/proto/op.pb.h"

namespace graphkit::diff {
namespace {

// Whether it can matter that the node runs, apart from its value. An unknown op is taken to.
bool HasEffect(const MetaGraph& meta, const Node& node, OpMeaning meaning) {
  if (node.inputs.empty() || meaning.only_reads) return false;
  const proto::OpDef* signature = meta.FindOpSignature(node.op);
  return signature == nullptr || signature->is_stateful() ||
         std::ranges::any_of(signature->input_arg(), &proto::OpDef::ArgDef::is_ref);
}

// The chosen nodes, each after those of them that it uses. That holds even on a loop, as long as
// one of its nodes is not chosen.
std::vector<NodeId> OrderAmong(const Graph& graph, const std::vector<bool>& chosen) {
  Graph part;
  std::vector<NodeId> ids;
  absl::flat_hash_map<NodeId, NodeId> places;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!chosen[id]) continue;
    places[id] = part.Add({.name = graph.node(id).name});
    ids.push_back(id);
  }
  for (NodeId place = 0; place < part.size(); ++place) {
    const Node& node = graph.node(ids[place]);
    for (const Endpoint input : node.inputs) {
      if (chosen[input.node]) part.node(place).inputs.push_back({.node = places[input.node]});
    }
    for (const NodeId control : node.controls) {
      if (chosen[control]) part.node(place).controls.push_back(places[control]);
    }
  }
  std::vector<NodeId> order = DataflowOrder(part);
  for (NodeId& place : order) place = ids[place];
  return order;
}

void SortAndDropRepeats(std::vector<NodeId>& items) {
  std::ranges::sort(items);
  items.erase(std::ranges::unique(items).begin(), items.end());
}

}  // namespace

void Bypass::Waits::Add(const Waits& other) {
  stated.insert(stated.end(), other.stated.begin(), other.stated.end());
  implied.insert(implied.end(), other.implied.begin(), other.implied.end());
}

Bypass::Bypass(const MetaGraph& meta, const Graph& graph, absl::Span<const NodeId> order,
               std::vector<bool> left_out)
    : graph_(graph),
      left_out_(std::move(left_out)),
      meanings_(graph.size()),
      rank_(graph.size()),
      follows_effect_(graph.size(), false) {
  const Frontend& frontend = Frontend::Of(meta);
  const auto follows = [&](NodeId id) -> bool { return follows_effect_[id]; };
  for (NodeId rank = 0; const NodeId id : order) {
    const Node& node = graph.node(id);
    meanings_[id] = frontend.MeaningOf(node.op);
    rank_[id] = rank++;
    follows_effect_[id] = std::ranges::any_of(node.inputs, follows, &Endpoint::node) ||
                          std::ranges::any_of(node.controls, follows) ||
                          (!left_out_[id] && HasEffect(meta, node, meanings_[id]));
  }

  const std::vector<NodeId> bypassed = OrderAmong(graph, left_out_);
  for (const NodeId id : bypassed) sources_.emplace(id, FindSources(id));
  for (const NodeId id : bypassed) waits_.emplace(id, FindWaits(id));
}

size_t Bypass::InputsPassedOn(NodeId id) const {
  const size_t inputs = graph_.node(id).inputs.size();
  return meanings_[id].is_identity_of_list ? inputs : std::min<size_t>(1, inputs);
}

std::vector<Endpoint> Bypass::FindSources(NodeId id) const {
  std::vector<Endpoint> sources(std::max<size_t>(1, InputsPassedOn(id)));
  for (size_t slot = 0; slot < InputsPassedOn(id); ++slot)
    sources[slot] = Source(graph_.node(id).inputs[slot]);
  return sources;
}

Bypass::Waits Bypass::FindWaits(NodeId user) const {
  const Node& node = graph_.node(user);
  Waits waits;
  for (const NodeId control : node.controls) AddControlEdge(control, waits);
  // A check or a print may look at any value, and that alone is no dependency worth keeping.
  const auto imply = [&](NodeId id) {
    if (meanings_[user].is_identity || follows_effect_[id]) waits.implied.push_back(id);
  };
  for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
    const NodeId input = node.inputs[slot].node;
    if (!left_out_[input]) imply(input);
    std::ranges::for_each(WaitsOf(input).implied, imply);
    for (const NodeId id : WaitsOf(input).stated)
      slot < InputsPassedOn(user) ? waits.stated.push_back(id) : imply(id);
  }
  SortAndDropRepeats(waits.stated);
  SortAndDropRepeats(waits.implied);
  // Along a chain of prints, the list would grow by one with each.
  if (waits.implied.size() > 1) {
    std::vector<NodeId> earlier;
    for (const NodeId id : waits.implied) AddSourcesOf(id, earlier);
    DropAncestors(std::move(earlier), waits.implied);
  }
  return waits;
}

const Bypass::Waits& Bypass::WaitsOf(NodeId id) const {
  static const Waits* const none = new Waits;
  const auto found = waits_.find(id);
  return found == waits_.end() ? *none : found->second;
}

void Bypass::AddControlEdge(NodeId control, Waits& waits) const {
  // A branch's pivot stays, since a control edge cannot say which output of a switch it follows.
  const NodeId source = Source({.node = control}).node;
  const bool is_pivot =
      meanings_[control].is_identity && source != kNoNode && meanings_[source].is_switch;
  if (!left_out_[control] || is_pivot) {
    waits.stated.push_back(control);
  } else {
    waits.Add(WaitsOf(control));
  }
}

Endpoint Bypass::Source(Endpoint tensor) const {
  if (!left_out_[tensor.node]) return tensor;
  const auto found = sources_.find(tensor.node);
  if (found == sources_.end()) return {};  // It is on a loop that is left out as a whole.
  const std::vector<Endpoint>& sources = found->second;
  // In a function, the output of an unknown op has a name for a port, which ends in its index.
  const int32_t port =
      tensor.port < 0 ? SplitTensorName(graph_.PortName(tensor.port)).second : tensor.port;
  return port < std::ssize(sources) ? sources[port] : tensor;
}

std::vector<NodeId> Bypass::Controls(absl::Span<const Endpoint> inputs,
                                     absl::Span<const NodeId> controls) const {
  Waits waits;
  for (const Endpoint input : inputs) waits.Add(WaitsOf(input.node));
  for (const NodeId control : controls) AddControlEdge(control, waits);
  if (!waits.implied.empty()) {
    std::vector<NodeId> needed = waits.stated;
    for (const Endpoint input : inputs) needed.push_back(Source(input).node);
    DropAncestors(std::move(needed), waits.implied);
    std::ranges::copy(waits.implied, std::back_inserter(waits.stated));
  }
  SortAndDropRepeats(waits.stated);
  return std::move(waits.stated);
}

void Bypass::AddSourcesOf(NodeId id, std::vector<NodeId>& nodes) const {
  // A loop's back edge leads to a later round, which the node does not wait for.
  const auto add = [&](NodeId source) {
    if (source != kNoNode && !meanings_[source].is_back_edge) nodes.push_back(source);
  };
  for (const Endpoint input : graph_.node(id).inputs) add(Source(input).node);
  for (const NodeId control : graph_.node(id).controls) {
    if (!left_out_[control]) add(control);
  }
}

// Takes out of `nodes` those that are among `descendants`, or that one of them depends on.
void Bypass::DropAncestors(std::vector<NodeId> descendants, std::vector<NodeId>& nodes) const {
  const NodeId earliest = rank_[std::ranges::min(nodes, {}, [&](NodeId id) { return rank_[id]; })];
  absl::flat_hash_set<NodeId> seen;
  while (!descendants.empty()) {
    const NodeId id = descendants.back();
    descendants.pop_back();
    if (id != kNoNode && rank_[id] >= earliest && seen.insert(id).second)
      AddSourcesOf(id, descendants);
  }
  std::erase_if(nodes, [&](NodeId id) { return seen.contains(id); });
}

}  // namespace graphkit::diff
