// Changing the nodes of a Graph. The graph keeps alive whatever it is given.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/attr_data.h"
#include "graphkit/graph/model/graph.h"

namespace graphkit {

using AttrList = std::vector<std::pair<std::string, AttrData>>;

// `wanted` if no node has that name, else the first free one of wanted_1, wanted_2 and so on.
std::string FreeName(const Graph& graph, absl::string_view wanted);

// Adds a node called FreeName(name). Invalidates references to nodes.
NodeId AddNode(Graph& graph, absl::string_view name, absl::string_view op,
               absl::Span<const Endpoint> inputs, const AttrList& attrs = {});

// Gives a node another op, and `attrs` in place of all that it had. Its name, device and edges
// stay.
void ChangeOp(Graph& graph, NodeId id, absl::string_view op, const AttrList& attrs = {});

void SetAttr(Graph& graph, NodeId id, absl::string_view name, const AttrData& value);
// `encoded` must be memory that the graph retains.
void SetEncodedAttr(Graph& graph, NodeId id, absl::string_view name, absl::string_view encoded);
void RemoveAttr(Graph& graph, NodeId id, absl::string_view name);

// The value of a node's attr. Nothing if it is absent, damaged or not a T.
template <typename T>
std::optional<T> AttrAs(const Graph& graph, const Node& node, absl::string_view name) {
  const Attr* attr = node.FindAttr(name);
  if (attr == nullptr) return std::nullopt;
  absl::StatusOr<AttrData> data = DecodeAttr(graph, *attr);
  if (!data.ok() || !data->Settle(AttrData(T{}).kind())) return std::nullopt;
  return std::get<T>(*std::move(data));
}

// Copies the nodes of `source` that are ops into `graph`, each called FreeName(prefix + its name).
// `ids` has an entry for each node of `source`. For a node that is not to be copied, such as an
// argument, it says which tensor stands in; the others are filled in.
void CopyNodes(const Graph& source, absl::string_view prefix, Graph& graph,
               std::vector<Endpoint>& ids);

// Where `endpoint` of the source is after CopyNodes.
inline Endpoint Copied(const std::vector<Endpoint>& ids, Endpoint endpoint) {
  return {.node = ids[endpoint.node].node, .port = ids[endpoint.node].port + endpoint.port};
}

}  // namespace graphkit
