#include "graphkit/graph/diff/normalize/normalize_graph.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "graphkit/graph/model/topology.h"
#include "graphkit/kernels/base/locality.h"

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

absl::Status GraphElements::AddAll(bool is_whole) {
  GRAPHKIT_ASSIGN_OR_RETURN(ignored_, Patterns::Compile(options_.ignore_nodes));
  const Plumbing plumbing = form_.dialect().Survey(*this, is_whole);
  const int64_t kept_before = form_.node_count() - form_.left_out_count();
  const int64_t left_out_before = form_.left_out_count();

  // Any node may call any function, so they all have an element first.
  std::vector<const Function*> functions;
  for (const Function& function : meta_.functions()) {
    if (options_.like_tensorflow || plumbing.functions.contains(&function)) continue;
    const std::optional<std::string> stem = form_.dialect().StemOfFunction(function.name);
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
    Body body{.graph = &function->body, .function = function, .scope = id};
    GRAPHKIT_RETURN_IF_ERROR(AddBody({}, body), "function ", Quote(function->name));
    ConnectParameters(body);
  }
  if (const int64_t left_out = form_.left_out_count() - left_out_before;
      left_out > 0 && form_.node_count() - form_.left_out_count() == kept_before) {
    return absl::FailedPreconditionError(Cat("every node (", FormatCount(left_out), ") matches ",
                                             ignored_, ", so nothing is left to compare"));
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
  const std::vector<NodeId> order = DataflowOrder(graph);
  const std::vector<bool> kept = ChooseNodes(plumbing, order, body);
  body.elements.assign(graph.size(), kNoElement);
  form_.Reserve(graph.size());
  for (const NodeId id : order) {
    if (kept[id]) body.elements[id] = form_.Add({.scope = body.scope});
  }
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (id + 8 < graph.size()) body.Prefetch(id + 8, form_);
    if (!kept[id]) continue;
    GRAPHKIT_RETURN_IF_ERROR(DescribeNode(id, body));
    ConnectNode(id, body);
  }
  if (body.bypass && !options_.ignore_control_edges) AddInheritedControlResults(body);
  ConnectStandIns(body);
  return absl::OkStatus();
}

// Returns which nodes get an element, and prepares the way around those that the options leave out.
std::vector<bool> GraphElements::ChooseNodes(const std::vector<bool>& plumbing,
                                             absl::Span<const NodeId> order, Body& body) {
  const Graph& graph = *body.graph;
  std::vector<bool> kept(graph.size(), false);
  std::vector<bool> left_out(graph.size(), false);
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph.node(id);
    if (!plumbing.empty() && plumbing[id]) {
      form_.Omit(Noise::kPlumbing, Mix(id, Digest::Of(node.name).low));
    } else if (node.role == Node::Role::kControlResult) {
      kept[id] =
          !options_.ignore_control_edges && !IsIgnored(graph.node(node.controls[0]), body.function);
    } else if (IsIgnored(node, body.function)) {
      form_.Omit(Noise::kChosenNodes, Digest::Of(node.name).Then(form_.model().name()).low);
      form_.CountNodes(1, 1);
      left_out[id] = true;
    } else {
      // A missing node gets an element only if something that is kept needs it.
      kept[id] = node.role != Node::Role::kMissing;
      if (node.role == Node::Role::kOp) form_.CountNodes(1, 0);
    }
  }
  if (!ignored_.empty() && std::ranges::count(left_out, true) > 0)
    body.bypass.emplace(meta_, graph, order, std::move(left_out));
  return kept;
}

void GraphElements::Body::Prefetch(NodeId id, const NormalForm& form) const {
  if (elements[id] != kNoElement) form.Prefetch(elements[id]);
  for (const Endpoint input : graph->node(id).inputs) PrefetchLine(&elements[input.node]);
}

absl::Status GraphElements::DescribeNode(NodeId id, Body& body) {
  const Node& node = body.graph->node(id);
  GRAPHKIT_ASSIGN_OR_RETURN(const Labelled* labelled, labeler_.LabelNode(node));
  form_.Set(body.elements[id], {.label = labelled->label,
                                .scope = body.scope,
                                .position = node.role == Node::Role::kOp ? id : kNoNode,
                                .name = NameOf(node, body),
                                .source_name = node.name});
  ConnectReferences(body.elements[id], *labelled);
  if (const auto names = body.graph->OwnNamesOf(id); !names.empty()) {
    const std::string listed = absl::StrJoin(names, ", ", [&](std::string* out, const auto& entry) {
      const std::string name =
          form_.dialect().StemOfNode(entry.second).value_or(std::string(entry.second));
      *out += absl::StrContains(name, ", ") || absl::StartsWith(name, "\"") ? Quote(name) : name;
    });
    if (listed != form_.element(body.elements[id]).name)
      form_.SetTensorNames(body.elements[id], listed);
  }
  return absl::OkStatus();
}

void GraphElements::ConnectNode(NodeId id, Body& body) {
  const Node& node = body.graph->node(id);
  const ElementId from = body.elements[id];
  for (size_t slot = 0; slot < node.inputs.size(); ++slot)
    ConnectInput(from, InputRole(slot), node.inputs[slot], body);

  auto controls = node.controls;
  if (body.bypass && !options_.ignore_control_edges) {
    const std::vector<NodeId> awaited = body.bypass->Controls(node.inputs, node.controls);
    controls.assign(awaited.begin(), awaited.end());
  }
  std::ranges::sort(controls, {}, [&](NodeId control) { return body.graph->node(control).name; });
  controls.erase(std::ranges::unique(controls).begin(), controls.end());
  for (const NodeId control : controls) {
    if (options_.ignore_control_edges) {
      form_.Omit(Noise::kControlEdges,
                 Digest::Of(node.name).Then(body.graph->node(control).name).low);
    } else {
      ConnectTo(from, control_role_, {.node = control}, body);
    }
  }
}

// One stand-in can need another.
void GraphElements::ConnectStandIns(Body& body) {
  while (!body.unconnected_stand_ins.empty()) {
    for (const NodeId id : std::exchange(body.unconnected_stand_ins, {})) ConnectNode(id, body);
  }
}

// A function that waited for a node that is left out still waits for what that node did.
void GraphElements::AddInheritedControlResults(Body& body) {
  std::vector<Endpoint> results;
  std::vector<NodeId> awaited;
  const Node* example = nullptr;
  for (const Node& node : body.graph->nodes()) {
    if (node.role == Node::Role::kResult)
      std::ranges::copy(node.inputs, std::back_inserter(results));
    if (node.role != Node::Role::kControlResult) continue;
    awaited.push_back(node.controls[0]);
    example = &node;
  }
  if (example == nullptr) return;
  // The results have inherited their own waits already.
  for (Endpoint& result : results) result = body.bypass->Source(result);
  std::erase_if(results, [](Endpoint result) { return result.node == kNoNode; });
  std::ranges::sort(awaited);
  for (const NodeId id : body.bypass->Controls(results, awaited)) {
    if (!body.IsLeftOut(id) && std::ranges::binary_search(awaited, id)) continue;
    const Node& node = body.graph->node(id);
    const ElementId result = form_.Add({.label = labeler_.LabelNode(*example).value()->label,
                                        .scope = body.scope,
                                        .name = NameOf(node, body),
                                        .source_name = node.name});
    ConnectTo(result, control_role_, {.node = id}, body);
  }
}

void GraphElements::ConnectInput(ElementId from, RoleId role, Endpoint source, Body& body) {
  if (body.bypass) source = body.bypass->Source(source);
  if (source.node != kNoNode) ConnectTo(from, role, source, body);
}

void GraphElements::ConnectTo(ElementId from, RoleId role, Endpoint source, Body& body) {
  ElementId& to = body.elements[source.node];
  if (to == kNoElement && body.IsLeftOut(source.node)) {
    to = form_.Add({.label = form_.AddLabel({.kind = Kind::kAnonymous, .op = "left out"}),
                    .scope = body.scope,
                    .name = "left out",
                    .source_name = body.graph->node(source.node).name});
    body.unconnected_stand_ins.push_back(source.node);
  } else if (to == kNoElement) {
    if (body.graph->node(source.node).role != Node::Role::kMissing) return;
    to = form_.Add({.scope = body.scope});
    GRAPHKIT_CHECK(DescribeNode(source.node, body).ok());
  }
  if (source.port != 0)
    role = form_.InternRole(std::string(form_.role(role).name), body.graph->PortName(source.port));
  form_.Connect(from, to, role);
}

void GraphElements::ConnectToResource(ElementId from, absl::string_view kind,
                                      const std::string& name) {
  const auto [resource, is_new] = resources_.try_emplace({kind, name});
  if (is_new) {
    resource->second = form_.Add({.label = form_.AddLabel({.kind = Kind::kAnonymous, .op = kind}),
                                  .scope = scope_,
                                  .name = kind,
                                  .source_name = form_.Retain(Cat(kind, " ", name))});
  }
  form_.Connect(from, resource->second, form_.InternRole(kind));
}

void GraphElements::ConnectReferences(ElementId from, const Labelled& labelled) {
  for (const auto& [role, function] : labelled.functions) {
    if (const auto found = functions_.find(function); found != functions_.end())
      form_.Connect(from, found->second, role);
  }
  if (labelled.shared) ConnectToResource(from, labelled.shared->first, labelled.shared->second);
}

bool GraphElements::IsIgnored(const Node& node, const Function* function) const {
  if (ignored_.empty() || node.role != Node::Role::kOp) return false;
  return ignored_.Match(node.name) ||
         (function != nullptr && ignored_.Match(Cat(function->name, "/", node.name)));
}

absl::string_view GraphElements::NameOf(const Node& node, const Body& body) {
  if (options_.like_tensorflow) return node.name;
  const bool is_parameter = node.role == Node::Role::kArgument || node.role == Node::Role::kResult;
  // A control result is known by the node that it waits for.
  const absl::string_view name =
      node.role == Node::Role::kControlResult ? body.graph->node(node.controls[0]).name : node.name;
  std::optional<std::string> stripped =
      is_parameter ? form_.dialect().StemOfParameter(node) : form_.dialect().StemOfNode(name);
  return stripped ? form_.Retain(*std::move(stripped)) : name;
}

RoleId GraphElements::InputRole(size_t slot) {
  while (input_roles_.size() <= slot)
    input_roles_.push_back(form_.InternRole(Cat("input ", input_roles_.size())));
  return input_roles_[slot];
}

bool GraphElements::ConnectToTensor(ElementId from, absl::string_view role,
                                    absl::string_view tensor) {
  const Endpoint source = meta_.graph().LocateTensor(tensor);
  const NodeId id = source.node;
  if (id == kNoNode) return false;
  if (top_.elements.empty()) return true;
  ConnectInput(from, form_.InternRole(role), source, top_);
  if (top_.IsLeftOut(id) && !options_.ignore_control_edges) {
    for (const NodeId control : top_.bypass->Controls({source}, {}))
      ConnectTo(from, control_role_, {.node = control}, top_);
  }
  ConnectStandIns(top_);
  return true;
}

bool GraphElements::IsLeftOut(absl::string_view tensor) const {
  const NodeId id = meta_.graph().LocateTensor(tensor).node;
  return id != kNoNode && top_.IsLeftOut(id);
}

bool GraphElements::ConnectToFunction(ElementId from, absl::string_view role,
                                      absl::string_view name) {
  const Function* function = meta_.FindFunction(name);
  if (function != nullptr)
    ConnectReferences(from, {.functions = {{form_.InternRole(role), function}}});
  return function != nullptr;
}

}  // namespace graphkit::diff
