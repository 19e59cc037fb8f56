#include "graphkit/graph/model/edit.h"

#include <algorithm>

namespace graphkit {
namespace {

void ReplaceAttrs(Graph& graph, NodeId id, std::vector<Attr> attrs) {
  std::ranges::sort(attrs, std::less{}, &Attr::name);
  const auto kept = std::make_shared<const std::vector<Attr>>(std::move(attrs));
  graph.node(id).attrs = *kept;
  graph.Retain(kept);
}

void ReplaceAttrs(Graph& graph, NodeId id, const AttrList& attrs) {
  std::vector<Attr> encoded;
  encoded.reserve(attrs.size());
  for (const auto& [name, value] : attrs)
    encoded.push_back({.name = graph.Retain(name), .encoded = graph.Retain(EncodeAttr(value))});
  ReplaceAttrs(graph, id, std::move(encoded));
}

std::vector<Attr> AttrsBut(const Node& node, absl::string_view name) {
  std::vector<Attr> attrs(node.attrs.begin(), node.attrs.end());
  std::erase_if(attrs, [&](const Attr& attr) { return attr.name == name; });
  return attrs;
}

}  // namespace

std::string FreeName(const Graph& graph, absl::string_view wanted) {
  std::string name(wanted);
  for (int64_t number = 1; graph.Find(name) != kNoNode; ++number) name = Cat(wanted, "_", number);
  return name;
}

NodeId AddNode(Graph& graph, absl::string_view name, absl::string_view op,
               absl::Span<const Endpoint> inputs, const AttrList& attrs) {
  const NodeId id = graph.Add({.name = graph.Retain(FreeName(graph, name)),
                               .op = graph.Retain(std::string(op)),
                               .inputs = {inputs.begin(), inputs.end()}});
  ReplaceAttrs(graph, id, attrs);
  return id;
}

void ChangeOp(Graph& graph, NodeId id, absl::string_view op, const AttrList& attrs) {
  graph.node(id).op = graph.Retain(std::string(op));
  graph.node(id).other_fields = {};
  ReplaceAttrs(graph, id, attrs);
}

void SetAttr(Graph& graph, NodeId id, absl::string_view name, const AttrData& value) {
  SetEncodedAttr(graph, id, name, graph.Retain(EncodeAttr(value)));
}

void SetEncodedAttr(Graph& graph, NodeId id, absl::string_view name, absl::string_view encoded) {
  std::vector<Attr> attrs = AttrsBut(graph.node(id), name);
  attrs.push_back({.name = graph.Retain(std::string(name)), .encoded = encoded});
  ReplaceAttrs(graph, id, std::move(attrs));
}

void RemoveAttr(Graph& graph, NodeId id, absl::string_view name) {
  if (graph.node(id).FindAttr(name) != nullptr)
    ReplaceAttrs(graph, id, AttrsBut(graph.node(id), name));
}

void CopyNodes(const Graph& source, absl::string_view prefix, Graph& graph,
               std::vector<Endpoint>& ids) {
  graph.Retain(source.Share({}).owner);
  const NodeId first = graph.size();
  for (NodeId id = 0; id < source.size(); ++id) {
    Node node = source.node(id);
    if (ids[id].node != kNoNode || (node.role != Node::Role::kOp && !IsMissing(node))) continue;
    node.name = graph.Retain(FreeName(graph, Cat(prefix, node.name)));
    ids[id].node = graph.Add(std::move(node));
  }
  for (NodeId id = first; id < graph.size(); ++id) {
    for (Endpoint& input : graph.node(id).inputs) input = Copied(ids, input);
    for (NodeId& control : graph.node(id).controls) control = ids[control].node;
  }
}

}  // namespace graphkit
