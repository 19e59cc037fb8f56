#include "graphkit/graph/formats/tensorflow/functions.h"

#include <algorithm>

#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/formats/tensorflow/op_signatures.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/proto/graph.pb.h"

namespace graphkit {
namespace {

using proto::AttrValue;
using proto::NameAttrList;

// NOLINTNEXTLINE(misc-no-recursion): protobuf's parser has bounded the depth.
absl::Status Substitute(const NameAttrList& given, AttrValue& value) {
  if (value.value_case() == AttrValue::kPlaceholder) {
    const auto found = given.attr().find(value.placeholder());
    GRAPHKIT_REQUIRE(found != given.attr().end(), "the call does not give the attr ",
                     Quote(value.placeholder()));
    value = found->second;
  } else if (value.has_func()) {
    for (auto& [name, inner] : *value.mutable_func()->mutable_attr())
      GRAPHKIT_RETURN_IF_ERROR(Substitute(given, inner));
  }
  return absl::OkStatus();
}

absl::Status FillInAttrs(const proto::OpDef& signature, absl::string_view encoded, Graph& body) {
  NameAttrList given;
  GRAPHKIT_REQUIRE(ParseBinary(encoded, given), "its attrs are damaged");
  for (const proto::OpDef::AttrDef& def : signature.attr()) {
    if (def.has_default_value()) given.mutable_attr()->insert({def.name(), def.default_value()});
  }
  for (NodeId id = 0; id < body.size(); ++id) {
    for (const Attr& attr : absl::Span<const Attr>(body.node(id).attrs)) {
      if (TensorInAttr(attr.encoded)) continue;
      GRAPHKIT_ASSIGN_OR_RETURN(AttrValue value, ParseAttr(attr.encoded), Describe(body.node(id)));
      GRAPHKIT_RETURN_IF_ERROR(Substitute(given, value), Describe(body.node(id)));
      SetEncodedAttr(body, id, attr.name, body.Retain(SerializeBinary(value)));
    }
  }
  return absl::OkStatus();
}

// Loading leaves an output's name in place where it cannot tell the position: for a registered op,
// or when the size of a list is an open attr.
absl::Status ResolvePort(const MetaGraph& meta, const Graph& body, OpFinder find_op,
                         Endpoint& input) {
  const Node& source = body.node(input.node);
  const std::string name = body.PortName(input.port);
  const proto::OpDef* signature = meta.FindOpSignature(source.op);
  if (signature == nullptr) signature = find_op(source.op);
  if (signature == nullptr && !IsMissing(source))
    return Unimplemented(Describe(source), ": the op is unknown");
  const auto [output, index] = SplitTensorName(name);
  const auto port = signature != nullptr ? OutputPort(*signature, source, output, index) : 0;
  GRAPHKIT_REQUIRE(port, Describe(source), ": has no output ", Quote(name));
  input.port = *port;
  return absl::OkStatus();
}

absl::StatusOr<Graph> Instantiate(const MetaGraph& meta, const Function& function,
                                  absl::string_view attrs, OpFinder find_op) {
  Graph body = function.body;
  if (!function.header->signature().attr().empty())
    GRAPHKIT_RETURN_IF_ERROR(FillInAttrs(function.header->signature(), attrs, body));
  for (NodeId id = 0; id < body.size(); ++id) {
    Node& node = body.node(id);
    GRAPHKIT_REQUIRE(node.role != Node::Role::kResult || node.inputs.size() == 1,
                     "nothing is returned as ", Quote(node.name));
    for (Endpoint& input : node.inputs) {
      if (input.port < 0) GRAPHKIT_RETURN_IF_ERROR(ResolvePort(meta, body, find_op, input));
    }
  }
  return body;
}

}  // namespace

std::optional<FunctionName> CallTarget(const MetaGraph& meta, const Graph& graph,
                                       const Node& node) {
  if (node.op == "PartitionedCall" || node.op == "StatefulPartitionedCall")
    return AttrAs<FunctionName>(graph, node, "f");
  const Function* function = meta.FindFunction(node.op);
  if (function == nullptr) return std::nullopt;
  NameAttrList given;
  for (const proto::OpDef::AttrDef& def : function->header->signature().attr()) {
    if (const Attr* attr = node.FindAttr(def.name()))
      (*given.mutable_attr())[def.name()] = ParseAttr(attr->encoded).value_or(AttrValue());
  }
  return FunctionName{.name = function->name, .attrs = SerializeBinary(given)};
}

std::vector<FunctionName> FunctionsOf(const MetaGraph& meta, const Graph& graph, const Node& node) {
  if (auto target = CallTarget(meta, graph, node)) return {*std::move(target)};
  auto functions = AttrAs<std::vector<FunctionName>>(graph, node, "branches")
                       .value_or(std::vector<FunctionName>());
  for (const char* name : {"then_branch", "else_branch", "cond", "body"}) {
    if (auto function = AttrAs<FunctionName>(graph, node, name))
      functions.push_back(*std::move(function));
  }
  return functions;
}

absl::StatusOr<Graph> Instantiate(const MetaGraph& meta, const FunctionName& name,
                                  OpFinder find_op) {
  const Function* function = meta.FindFunction(name.name);
  if (function == nullptr) return NotFound("there is no function ", Quote(name.name));
  GRAPHKIT_ASSIGN_OR_RETURN(Graph body, Instantiate(meta, *function, name.attrs, find_op),
                            "function ", Quote(name.name));
  return body;
}

bool HasFrames(const Graph& graph) {
  return std::ranges::any_of(
      graph.nodes(), [](const Node& node) { return node.op == "Enter" || node.op == "RefEnter"; });
}

std::vector<NodeId> NodesWithRole(const Graph& body, Node::Role role) {
  std::vector<NodeId> ids;
  for (NodeId id = 0; id < body.size(); ++id) {
    if (body.node(id).role == role) ids.push_back(id);
  }
  return ids;
}

std::vector<NodeId> EffectsOf(const Graph& body, OpFinder find_op) {
  std::vector<NodeId> effects;
  for (const NodeId id : NodesWithRole(body, Node::Role::kControlResult))
    effects.push_back(body.node(id).controls[0]);
  if (!effects.empty()) return effects;
  // A stateful node within a TensorFlow 1 loop runs only as far as the loop's results need it.
  if (HasFrames(body)) return effects;
  for (const NodeId id : NodesWithRole(body, Node::Role::kOp)) {
    const proto::OpDef* signature = find_op(body.node(id).op);
    if (signature != nullptr && signature->is_stateful()) effects.push_back(id);
  }
  return effects;
}

}  // namespace graphkit
