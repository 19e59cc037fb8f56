#include "graphkit/graph/diff/normalize_graph.h"

#include <algorithm>

#include "graphkit/graph/diff/counters.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/topology.h"
#include "graphkit/kernels/base/locality.h"
#include "re2/re2.h"

namespace graphkit::diff {

GraphElements::GraphElements(const MetaGraph& meta, const DiffOptions& options, ElementId scope,
                             NormalForm& form)
    : meta_(meta),
      options_(options),
      scope_(scope),
      form_(form),
      labeler_(meta, options, form),
      top_{.graph = &meta.graph(), .scope = scope},
      control_role_(form.InternRole("control")) {}

absl::Status GraphElements::AddAll(const Plumbing& plumbing) {
  for (const std::string& pattern : options_.ignore_nodes) {
    ignored_.push_back(std::make_shared<RE2>(pattern, RE2::Quiet));
    GRAPHKIT_REQUIRE(ignored_.back()->ok(), "the pattern ", Quote(pattern),
                     " is wrong: ", Printable(ignored_.back()->error()));
  }
  table_constants_ = FindTableConstants(meta_);

  // Any node may call any function, so they all have an element first.
  std::vector<const Function*> functions;
  for (const Function& function : meta_.functions()) {
    if (options_.like_tensorflow || plumbing.functions.contains(&function)) continue;
    const std::optional<std::string> stem = StripFunctionName(function.name);
    functions.push_back(&function);
    functions_[&function] = form_.Add({.scope = scope_,
                                       .name = stem ? form_.Retain(*stem) : function.name,
                                       .source_name = function.name});
  }
  GRAPHKIT_RETURN_IF_ERROR(AddBody(plumbing.nodes, top_));
  for (const Function* function : functions) {
    const ElementId id = functions_[function];
    GRAPHKIT_ASSIGN_OR_RETURN(const Labelled labelled, labeler_.LabelFunction(*function),
                              "function ", Quote(function->name));
    form_.SetLabel(id, labelled.label);
    ConnectReferences(id, labelled);
    Body body{.graph = &function->body, .scope = id};
    GRAPHKIT_RETURN_IF_ERROR(AddBody({}, body), "function ", Quote(function->name));
    ConnectParameters(body);
  }
  return absl::OkStatus();
}

// With their order on the function, one new argument does not change all those after it.
void GraphElements::ConnectParameters(const Body& body) {
  int arguments = 0;
  int results = 0;
  for (NodeId id = 0; id < body.graph->size(); ++id) {
    const Node::Role role = body.graph->node(id).role;
    if (role != Node::Role::kArgument && role != Node::Role::kResult) continue;
    const std::string place =
        role == Node::Role::kArgument ? Cat("argument ", arguments++) : Cat("result ", results++);
    form_.Connect(body.scope, body.elements[id], form_.InternRole(place));
  }
}

// Elements are numbered in dataflow order, but made in the file's, which is how memory is laid out.
absl::Status GraphElements::AddBody(const std::vector<bool>& plumbing, Body& body) {
  const Graph& graph = *body.graph;
  std::vector<bool> kept(graph.size(), false);
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph.node(id);
    if (!plumbing.empty() && plumbing[id]) {
      form_.Omit(Noise::kPlumbing, Mix(id, Digest::Of(node.name).low));
    } else if (IsIgnored(node, body)) {
      if (!ignored_.empty())
        form_.Omit(Noise::kChosenNodes, Digest::Of(node.name).Then(form_.model().name()).low);
      body.bypasses[id] = {};
    } else {
      // A missing node gets an element only if something that is kept needs it.
      kept[id] = node.role != Node::Role::kMissing;
    }
  }

  body.elements.assign(graph.size(), kNoElement);
  form_.Reserve(graph.size());
  for (const NodeId id : DataflowOrder(graph)) {
    if (kept[id]) {
      body.elements[id] = form_.Add({.scope = body.scope});
    } else if (body.bypasses.contains(id) && !graph.node(id).inputs.empty()) {
      body.bypasses.at(id) = body.Resolve(graph.node(id).inputs[0]);
    }
  }
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (id + 8 < graph.size()) body.Prefetch(id + 8, form_);
    if (!kept[id]) continue;
    GRAPHKIT_RETURN_IF_ERROR(DescribeNode(id, body));
    ConnectNode(id, body);
  }
  return absl::OkStatus();
}

void GraphElements::Body::Prefetch(NodeId id, const NormalForm& form) const {
  if (elements[id] != kNoElement) form.Prefetch(elements[id]);
  for (const Endpoint input : graph->node(id).inputs) __builtin_prefetch(&elements[input.node]);
}

Endpoint GraphElements::Body::Resolve(Endpoint source) const {
  const auto bypass = bypasses.empty() ? bypasses.end() : bypasses.find(source.node);
  return bypass == bypasses.end() ? source : bypass->second;
}

absl::Status GraphElements::DescribeNode(NodeId id, Body& body) {
  const Node& node = body.graph->node(id);
  GRAPHKIT_ASSIGN_OR_RETURN(const Labelled* labelled,
                            labeler_.LabelNode(node, table_constants_.contains(&node)));
  form_.Set(body.elements[id], {.label = labelled->label,
                                .scope = body.scope,
                                .position = node.role == Node::Role::kOp ? id : kNoNode,
                                .name = NameOf(node, body),
                                .source_name = node.name});
  ConnectReferences(body.elements[id], *labelled);
  return absl::OkStatus();
}

void GraphElements::ConnectNode(NodeId id, Body& body) {
  const Node& node = body.graph->node(id);
  const ElementId from = body.elements[id];
  for (size_t slot = 0; slot < node.inputs.size(); ++slot)
    ConnectInput(from, InputRole(slot), node.inputs[slot], body);

  auto controls = node.controls;
  std::ranges::sort(controls, {}, [&](NodeId control) { return body.graph->node(control).name; });
  controls.erase(std::ranges::unique(controls).begin(), controls.end());
  for (const NodeId control : controls) {
    if (options_.ignore_control_edges) {
      form_.Omit(Noise::kControlEdges,
                 Digest::Of(node.name).Then(body.graph->node(control).name).low);
    } else if (!body.bypasses.contains(control)) {
      ConnectInput(from, control_role_, {.node = control}, body);
    }
  }
}

void GraphElements::ConnectInput(ElementId from, RoleId role, Endpoint source, Body& body) {
  source = body.Resolve(source);
  if (source.node == kNoNode) return;
  if (body.elements[source.node] == kNoElement) {
    if (body.graph->node(source.node).role != Node::Role::kMissing) return;
    body.elements[source.node] = form_.Add({.scope = body.scope});
    GRAPHKIT_CHECK(DescribeNode(source.node, body).ok());
  }
  if (source.port != 0)
    role = form_.InternRole(std::string(form_.role(role).name), body.graph->PortName(source.port));
  form_.Connect(from, body.elements[source.node], role);
}

void GraphElements::ConnectReferences(ElementId from, const Labelled& labelled) {
  for (const auto& [role, function] : labelled.functions) {
    if (const auto found = functions_.find(function); found != functions_.end())
      form_.Connect(from, found->second, role);
  }
  if (labelled.table.empty()) return;
  const auto [table, is_new] = tables_.try_emplace(labelled.table);
  if (is_new) {
    table->second = form_.Add({.label = form_.AddLabel({.kind = Kind::kAnonymous, .op = "table"}),
                               .scope = scope_,
                               .name = "table",
                               .source_name = form_.Retain(Cat("table ", labelled.table))});
  }
  form_.Connect(from, table->second, form_.InternRole("table"));
}

bool GraphElements::IsIgnored(const Node& node, const Body& body) const {
  const bool is_control_result = node.role == Node::Role::kControlResult;
  if (is_control_result && options_.ignore_control_edges) return true;
  const Node& named = is_control_result ? body.graph->node(node.controls[0]) : node;
  if (ignored_.empty() || named.role != Node::Role::kOp) return false;
  const std::string name(named.name);
  const std::string full =
      body.scope == scope_ ? name : Cat(form_.element(body.scope).source_name, "/", name);
  return std::ranges::any_of(ignored_, [&](const auto& pattern) {
    return RE2::PartialMatch(name, *pattern) || RE2::PartialMatch(full, *pattern);
  });
}

absl::string_view GraphElements::NameOf(const Node& node, const Body& body) {
  if (options_.like_tensorflow) return node.name;
  const bool is_parameter = node.role == Node::Role::kArgument || node.role == Node::Role::kResult;
  // A control result is known by the node that it waits for.
  const absl::string_view name =
      node.role == Node::Role::kControlResult ? body.graph->node(node.controls[0]).name : node.name;
  std::optional<std::string> stripped =
      is_parameter ? StripParameterName(name, TypeAttr(node, "T") == DType::kResource)
                   : StripNodeName(name);
  return stripped ? form_.Retain(*std::move(stripped)) : name;
}

RoleId GraphElements::InputRole(size_t slot) {
  while (input_roles_.size() <= slot)
    input_roles_.push_back(form_.InternRole(Cat("input ", input_roles_.size())));
  return input_roles_[slot];
}

bool GraphElements::ConnectToTensor(ElementId from, absl::string_view role,
                                    absl::string_view tensor) {
  const auto [name, port] = SplitTensorName(tensor);
  const NodeId id = meta_.graph().Find(name);
  if (id == kNoNode) return false;
  if (!top_.elements.empty() && !top_.bypasses.contains(id))
    ConnectInput(from, form_.InternRole(role), {.node = id, .port = port}, top_);
  return true;
}

bool GraphElements::ConnectToFunction(ElementId from, absl::string_view role,
                                      absl::string_view name) {
  const Function* function = meta_.FindFunction(name);
  if (function != nullptr)
    ConnectReferences(from, {.functions = {{form_.InternRole(role), function}}});
  return function != nullptr;
}

}  // namespace graphkit::diff
