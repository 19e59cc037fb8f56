#include "graphkit/graph/model/graph.h"

#include <algorithm>
#include <array>
#include <bit>

#include "absl/hash/hash.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "graphkit/kernels/base/locality.h"
#include "graphkit/kernels/base/suggest.h"

namespace graphkit {
namespace {

// A lookup misses the cache at its slot, at its node and at that node's name. Taken in batches, the
// misses of each kind overlap.
constexpr size_t kBatch = 32;

uint32_t HashOf(absl::string_view name) {
  return static_cast<uint32_t>(absl::Hash<absl::string_view>{}(name));
}

}  // namespace

const Attr* Node::FindAttr(absl::string_view attr_name) const {
  const auto* found = std::ranges::lower_bound(attrs, attr_name, std::less{}, &Attr::name);
  return found != attrs.end() && found->name == attr_name ? found : nullptr;
}

std::string Describe(const Node& node) {
  return Cat("node ", Quote(node.name), " (", Printable(node.op), ")");
}

// The slot that holds `name`, or the empty one where it belongs.
size_t Graph::Probe(absl::string_view name, uint32_t hash) const {
  for (size_t at = hash;; ++at) {
    const Slot& slot = slots_[at &= slots_.size() - 1];
    if (slot.node == kNoNode || (slot.hash == hash && nodes_[slot.node].name == name)) return at;
  }
}

NodeId Graph::Find(absl::string_view name) const { return slots_[Probe(name, HashOf(name))].node; }

std::vector<NodeId> Graph::FindAll(absl::Span<const absl::string_view> names) const {
  std::vector<NodeId> ids(names.size());
  std::array<uint32_t, kBatch> hashes{};
  const size_t mask = slots_.size() - 1;
  for (size_t start = 0; start < names.size() && !nodes_.empty(); start += kBatch) {
    const size_t count = std::min(kBatch, names.size() - start);
    NodeId* batch = &ids[start];
    for (size_t i = 0; i < count; ++i) {
      hashes[i] = HashOf(names[start + i]);
      __builtin_prefetch(&slots_[hashes[i] & mask]);
    }
    for (size_t i = 0; i < count; ++i) {
      size_t at = hashes[i] & mask;
      while (slots_[at].node != kNoNode && slots_[at].hash != hashes[i]) at = (at + 1) & mask;
      batch[i] = std::max(slots_[at].node, 0);
      __builtin_prefetch(&nodes_[batch[i]]);
    }
    for (size_t i = 0; i < count; ++i) Prefetch(nodes_[batch[i]].name);
    for (size_t i = 0; i < count; ++i) batch[i] = slots_[Probe(names[start + i], hashes[i])].node;
  }
  return nodes_.empty() ? std::vector(names.size(), kNoNode) : std::move(ids);
}

Endpoint Graph::LocateTensor(absl::string_view name) const {
  if (own_names_ != nullptr) {
    if (const auto found = own_names_->by_name.find(name); found != own_names_->by_name.end())
      return found->second;
    if (const NodeId id = Find(name); id != kNoNode) return {.node = id};
  }
  const auto [node_name, port] = SplitTensorName(name);
  return {.node = Find(node_name), .port = port};
}

absl::StatusOr<Endpoint> Graph::FindTensor(absl::string_view name) const {
  if (const Endpoint tensor = LocateTensor(name); tensor.node != kNoNode) return tensor;
  std::vector<absl::string_view> names;
  for (const auto& [tensor, own_name] : own_names()) names.push_back(own_name);
  if (!names.empty()) return NotFound("there is no tensor ", Quote(name), DidYouMean(name, names));
  const absl::string_view node_name = SplitTensorName(name).first;
  names.reserve(nodes_.size());
  for (const Node& node : nodes_) names.push_back(node.name);
  return NotFound("there is no node ", Quote(node_name), DidYouMean(node_name, names));
}

std::string Graph::TensorName(Endpoint endpoint, bool terse) const {
  for (const auto& [tensor, own_name] : OwnNamesOf(endpoint.node)) {
    if (tensor == endpoint) return std::string(own_name);
  }
  const absl::string_view name = node(endpoint.node).name;
  return terse && endpoint.port == 0 ? std::string(name) : Cat(name, ":", PortName(endpoint.port));
}

const Graph::TensorNames& Graph::own_names() const {
  static const TensorNames& none = *new TensorNames;
  return own_names_ != nullptr ? own_names_->sorted : none;
}

absl::Span<const Graph::TensorNames::value_type> Graph::OwnNamesOf(NodeId id) const {
  if (own_names_ == nullptr) return {};
  const auto run = std::ranges::equal_range(own_names_->sorted, id, {},
                                            [](const auto& entry) { return entry.first.node; });
  return {std::to_address(run.begin()), run.size()};
}

void Graph::SetOwnNames(TensorNames names) {
  auto index = std::make_shared<OwnNames>();
  for (const auto& [tensor, name] : names) index->by_name.try_emplace(name, tensor);
  std::ranges::stable_sort(names, {}, &TensorNames::value_type::first);
  index->sorted = std::move(names);
  own_names_ = std::move(index);
}

NodeId Graph::Add(Node node) {
  nodes_.push_back(std::move(node));
  IndexNames(size() - 1);
  return size() - 1;
}

void Graph::Rename(NodeId id, std::string name) {
  nodes_[id].name = Retain(std::move(name));
  ++stale_slots_;
  IndexNames(size());
  const uint32_t hash = HashOf(nodes_[id].name);
  slots_[Probe(nodes_[id].name, hash)] = {.hash = hash, .node = id};
}

NodeId Graph::Assign(std::vector<Node> nodes) {
  GRAPHKIT_CHECK(nodes_.empty());
  nodes_ = std::move(nodes);
  return IndexNames(0);
}

// Enters the nodes from `first` on, or all of them if the table has to grow.
NodeId Graph::IndexNames(NodeId first) {
  if (const size_t needed = std::bit_ceil(2 * (nodes_.size() + stale_slots_));
      needed > slots_.size()) {
    stale_slots_ = 0;
    slots_.clear();
    ReserveLarge(slots_, needed);
    slots_.resize(needed);
    first = 0;
  }
  NodeId duplicate = kNoNode;
  std::array<uint32_t, kBatch> hashes{};
  for (size_t start = first; start < nodes_.size(); start += kBatch) {
    const absl::Span<const Node> batch = nodes().subspan(start, kBatch);
    for (size_t i = 0; i < batch.size(); ++i) {
      hashes[i] = HashOf(batch[i].name);
      __builtin_prefetch(&slots_[hashes[i] & (slots_.size() - 1)]);
    }
    for (size_t i = 0; i < batch.size(); ++i) {
      if (batch[i].role == Node::Role::kResult || batch[i].role == Node::Role::kControlResult)
        continue;
      const auto id = static_cast<NodeId>(start + i);
      Slot& slot = slots_[Probe(batch[i].name, hashes[i])];
      if (slot.node == kNoNode) slot = {.hash = hashes[i], .node = id};
      if (slot.node != id && duplicate == kNoNode) duplicate = id;
    }
  }
  return duplicate;
}

void Graph::Retain(std::shared_ptr<const void> owner) {
  if (owners_.use_count() != 1) {
    owners_ = std::make_shared<std::vector<std::shared_ptr<const void>>>(1, owners_);
  }
  owners_->push_back(std::move(owner));
}

absl::string_view Graph::Retain(std::string text) {
  Bytes bytes = Bytes::Own(std::move(text));
  Retain(std::move(bytes.owner));
  return bytes.view;
}

int32_t Graph::AddNamedPort(absl::string_view name) {
  port_names_.push_back(name);
  return -static_cast<int32_t>(port_names_.size());
}

std::string Graph::PortName(int32_t port) const {
  return port >= 0 ? std::to_string(port) : std::string(port_names_[-port - 1]);
}

std::pair<absl::string_view, int32_t> SplitTensorName(absl::string_view name) {
  size_t digits = name.size();
  while (digits > 0 && absl::ascii_isdigit(name[digits - 1])) --digits;
  int32_t port = 0;
  if (digits < 2 || name[digits - 1] != ':' || !absl::SimpleAtoi(name.substr(digits), &port)) {
    return {name, 0};
  }
  return {name.substr(0, digits - 1), port};
}

}  // namespace graphkit
