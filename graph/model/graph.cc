#include "graphkit/graph/model/graph.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "graphkit/kernels/base/suggest.h"

namespace graphkit {

const Attr* Node::FindAttr(absl::string_view attr_name) const {
  const auto* found = std::ranges::lower_bound(attrs, attr_name, std::less{}, &Attr::name);
  return found != attrs.end() && found->name == attr_name ? found : nullptr;
}

std::string Describe(const Node& node) {
  return Cat("node ", Quote(node.name), " (", Printable(node.op), ")");
}

NodeId Graph::Find(absl::string_view name) const {
  const auto found = ids_.find(name);
  return found == ids_.end() ? kNoNode : found->second;
}

absl::StatusOr<Endpoint> Graph::FindTensor(absl::string_view name) const {
  const auto [node_name, port] = SplitTensorName(name);
  if (const NodeId id = Find(node_name); id != kNoNode) return Endpoint{.node = id, .port = port};
  std::vector<absl::string_view> names;
  names.reserve(nodes_.size());
  for (const Node& node : nodes_) names.push_back(node.name);
  return NotFound("there is no node ", Quote(node_name), DidYouMean(node_name, names));
}

std::string Graph::TensorName(Endpoint endpoint, bool terse) const {
  const absl::string_view name = node(endpoint.node).name;
  return terse && endpoint.port == 0 ? std::string(name) : Cat(name, ":", PortName(endpoint.port));
}

NodeId Graph::Add(Node node) {
  const NodeId id = size();
  if (node.role != Node::Role::kResult && node.role != Node::Role::kControlResult) {
    ids_.try_emplace(node.name, id);
  }
  nodes_.push_back(std::move(node));
  return id;
}

void Graph::Reserve(size_t nodes) {
  nodes_.reserve(nodes);
  ids_.reserve(nodes);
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
