#include "graphkit/graph/model/editor.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "graphkit/graph/formats/frontend.h"
#include "graphkit/graph/model/names.h"
#include "graphkit/graph/model/node_rules.h"
#include "graphkit/graph/model/references.h"
#include "graphkit/graph/model/save.h"
#include "graphkit/graph/model/storage.h"
#include "graphkit/graph/model/topology.h"
#include "graphkit/kernels/base/suggest.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit {

// The main graph, which has no name and no header, or a function. A removed node keeps its id.
struct internal::EditedGraph : Function {
  std::string Where() const {
    return name.empty() ? model.name() : Cat(model.name(), ": function ", Quote(name));
  }
  std::string Where(NodeId id) const { return Cat(Where(), ": ", Describe(body.node(id))); }

  Model model;  // Keeps `meta` alive.
  const MetaGraph* meta;
  // Only these and their edges are checked, so that a fault elsewhere does not block an edit.
  std::set<NodeId> changed;
  std::set<NodeId> rewired;  // By ReplaceUses(), which leaves their attrs as they were.
};

using internal::EditedGraph;

struct ModelEditor::State {
  absl::StatusOr<std::shared_ptr<EditedGraph>> FindGraph(absl::string_view function) const {
    if (const auto found = graphs.find(function); found != graphs.end()) return found->second;
    std::vector<absl::string_view> names;
    names.reserve(graphs.size());
    for (const auto& [name, graph] : graphs) names.push_back(name);
    return NotFound(main().Where(), ": there is no function ", Quote(function),
                    DidYouMean(function, names));
  }
  const EditedGraph& main() const { return *graphs.begin()->second; }

  std::map<absl::string_view, std::shared_ptr<EditedGraph>> graphs;
  proto::MetaGraphDef header;
  std::vector<SignatureTensor> signature_tensors;  // They point into `header`.
  NodePlaces named_nodes;
};

namespace {

// TensorFlow's rule.
bool IsNodeName(absl::string_view name) {
  const auto can_start = [](char c) { return absl::ascii_isalnum(c) || c == '.'; };
  const auto can_follow = [&](char c) { return can_start(c) || absl::StrContains("_-/>", c); };
  return !name.empty() && can_start(name[0]) && std::ranges::all_of(name, can_follow);
}

absl::Status ExpectOpNode(const Node& node) {
  GRAPHKIT_REQUIRE(node.role == Node::Role::kOp,
                   "the arguments and results of a function are fixed");
  return absl::OkStatus();
}

// TensorFlow 2's loader rebuilds a model from its functions and its objects, and takes only
// constants from the main graph.
absl::Status ExpectEditsCount(const EditedGraph& graph) {
  GRAPHKIT_REQUIRE(!graph.name.empty() || !graph.meta->header().has_object_graph_def(),
                   "tf.saved_model.load would ignore an edit to the main graph of a TensorFlow 2 "
                   "model; edit the functions that it calls");
  return absl::OkStatus();
}

// The signature of `op`, if a node of `graph` can have that op and these attrs.
absl::StatusOr<const proto::OpDef*> CheckNewOp(const EditedGraph& graph, absl::string_view op,
                                               const AttrList& attrs) {
  const proto::OpDef* signature = graph.meta->FindOpSignature(op);
  if (signature == nullptr) return NotFound("there is no op or function ", Quote(op));
  // TensorFlow may fold, merge or drop the calls of such a function.
  GRAPHKIT_REQUIRE(!signature->is_stateful() || graph.header == nullptr ||
                       graph.header->signature().is_stateful(),
                   Printable(op), " is stateful, and the function is declared not to be");
  std::set<absl::string_view> names;
  for (const auto& [name, value] : attrs) {
    GRAPHKIT_REQUIRE(names.insert(name).second, "attr ", Quote(name), " is given twice");
    GRAPHKIT_RETURN_IF_ERROR(CheckAttr(*graph.meta, op, name, value));
  }
  return signature;
}

// Whether loading gave this negative port to an output whose position it could not tell.
bool IsNamedPort(const EditedGraph& graph, Endpoint tensor) {
  const Function* loaded = graph.meta->FindFunction(graph.name);
  return loaded != nullptr && std::ranges::any_of(loaded->body.nodes(), [&](const Node& user) {
           return std::ranges::count(user.inputs, tensor) > 0;
         });
}

// Marks the nodes of `tensors` and all that they depend on, within one round of any loop.
std::vector<bool> Upstream(const EditedGraph& graph, std::vector<Endpoint> tensors) {
  std::vector<bool> seen(graph.body.size());
  while (!tensors.empty()) {
    const NodeId id = tensors.back().node;
    tensors.pop_back();
    const Node& node = graph.body.node(id);
    if (seen[id] || Frontend::Of(*graph.meta).MeaningOf(node.op).is_back_edge) continue;
    seen[id] = true;
    tensors.insert(tensors.end(), node.inputs.begin(), node.inputs.end());
    for (const NodeId control : node.controls) tensors.push_back({.node = control});
  }
  return seen;
}

absl::Status ExpectNoCycle(const EditedGraph& graph, NodeId id,
                           const std::vector<Endpoint>& inputs) {
  GRAPHKIT_REQUIRE(!Upstream(graph, inputs)[id], graph.Where(id), ": would depend on itself");
  return absl::OkStatus();
}

absl::Status CheckEdits(const EditedGraph& graph) {
  const auto is_changed = [&](Endpoint input) { return graph.changed.contains(input.node); };
  // Edges come second, since a faulty node would make those from it look wrong. But an output that
  // does not exist leaves attrs unset, and is the better message.
  for (const NodeId id : graph.changed) {
    for (int slot = 0; const Endpoint input : graph.body.node(id).inputs) {
      GRAPHKIT_RETURN_IF_ERROR(OutputDType(*graph.meta, graph.body, input).status(),
                               graph.Where(id), ": input ", slot);
      ++slot;
    }
    GRAPHKIT_RETURN_IF_ERROR(CheckNode(*graph.meta, graph.body, graph.body.node(id)),
                             graph.Where(id));
  }
  for (NodeId id = 0; id < graph.body.size(); ++id) {
    const Node& node = graph.body.node(id);
    if (graph.changed.contains(id) || graph.rewired.contains(id) ||
        std::ranges::any_of(node.inputs, is_changed))
      GRAPHKIT_RETURN_IF_ERROR(CheckEdges(*graph.meta, graph.body, node), graph.Where(id));
  }
  return absl::OkStatus();
}

absl::Status CheckSignatureTensor(const EditedGraph& main, const SignatureTensor& tensor) {
  const auto [name, port] = SplitTensorName(*tensor.name);
  const NodeId id = main.body.Find(name);
  // Without a dtype, it names a node to run.
  if (tensor.dtype == DType::kInvalid || !(main.changed.contains(id) || main.rewired.contains(id)))
    return absl::OkStatus();
  GRAPHKIT_ASSIGN_OR_RETURN(const DType dtype,
                            OutputDType(*main.meta, main.body, {.node = id, .port = port}));
  GRAPHKIT_REQUIRE(dtype == DType::kInvalid || Dereferenced(dtype) == Dereferenced(tensor.dtype),
                   Describe(main.body.node(id)), " gives ", dtype, ", but must give ",
                   tensor.dtype);
  return absl::OkStatus();
}

// TensorFlow refuses a graph whose recorded shapes are wrong, and infers those that are absent. It
// cannot infer what a call returns, so a call that was not edited keeps its shapes.
Graph WithoutStaleShapes(const EditedGraph& edited) {
  Graph graph = edited.body;
  const Fanout fanout(graph);
  std::vector<bool> seen(graph.size());
  std::vector<NodeId> pending(edited.changed.begin(), edited.changed.end());
  pending.insert(pending.end(), edited.rewired.begin(), edited.rewired.end());
  while (!pending.empty()) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (seen[id]) continue;
    seen[id] = true;
    if (!edited.changed.contains(id) &&
        !Frontend::Of(*edited.meta).BodiesOf(*edited.meta, graph, graph.node(id)).empty())
      continue;
    RemoveAttr(graph, id, "_output_shapes");
    for (const Use use : fanout.of(id)) {
      if (use.slot != Use::kControl) pending.push_back(use.consumer);
    }
  }
  return graph;
}

// If the model lists the signatures of its ops, the list gains this one.
void DeclareOp(const MetaGraph& meta, const proto::OpDef& op, proto::MetaGraphDef& header) {
  const auto& listed = header.meta_info_def().stripped_op_list().op();
  if (listed.empty() || meta.FindFunction(op.name()) != nullptr) return;
  for (const proto::OpDef& known : listed) {
    if (known.name() == op.name()) return;
  }
  *header.mutable_meta_info_def()->mutable_stripped_op_list()->add_op() = op;
}

}  // namespace

const Node& NodeRef::node() const { return graph_->body.node(id_); }
absl::string_view NodeRef::function() const { return graph_->name; }
absl::string_view NodeRef::name() const { return node().name; }
absl::string_view NodeRef::op() const { return node().op; }
absl::string_view NodeRef::device() const { return node().device; }
Node::Role NodeRef::role() const { return node().role; }
TensorRef NodeRef::output(int32_t port) const { return {*this, port}; }

std::vector<TensorRef> NodeRef::inputs() const {
  std::vector<TensorRef> inputs;
  for (const Endpoint input : node().inputs)
    inputs.emplace_back(NodeRef(graph_, input.node), input.port);
  return inputs;
}

std::vector<NodeRef> NodeRef::control_inputs() const {
  std::vector<NodeRef> controls;
  for (const NodeId id : node().controls) controls.push_back({graph_, id});
  return controls;
}

std::vector<NodeRef> NodeRef::users() const {
  std::vector<NodeRef> users;
  for (NodeId id = 0; id < graph_->body.size(); ++id) {
    const Node& user = graph_->body.node(id);
    if (std::ranges::count(user.inputs, id_, &Endpoint::node) > 0 ||
        std::ranges::count(user.controls, id_) > 0)
      users.push_back({graph_, id});
  }
  return users;
}

std::vector<std::string> NodeRef::attr_names() const {
  std::vector<std::string> names;
  for (const Attr& attr : node().attrs) names.emplace_back(attr.name);
  return names;
}

absl::StatusOr<AttrData> NodeRef::ReadAttr(absl::string_view name, absl::string_view kind) const {
  GRAPHKIT_ASSIGN_OR_RETURN(
      AttrData value, AttrOrDefault(*graph_->meta, graph_->body, node(), name), graph_->Where(id_));
  GRAPHKIT_REQUIRE(kind.empty() || value.Settle(kind), graph_->Where(id_), ": attr ", Quote(name),
                   " is of kind ", value.kind(), ", not ", kind);
  return value;
}

ModelEditor::ModelEditor(std::unique_ptr<State> state) : state_(std::move(state)) {}
ModelEditor::ModelEditor(ModelEditor&& other) noexcept = default;
ModelEditor& ModelEditor::operator=(ModelEditor&& other) noexcept = default;
ModelEditor::~ModelEditor() = default;

absl::StatusOr<ModelEditor> ModelEditor::Create(const Model& model) {
  GRAPHKIT_RETURN_IF_ERROR(internal::ExpectTensorFlow(model, "edited"));
  GRAPHKIT_REQUIRE(model.kind() != ModelKind::kCheckpoint, model.name(),
                   ": a checkpoint has no graph to edit");
  GRAPHKIT_RETURN_IF_ERROR(ExpectNothingSkipped(model));
  GRAPHKIT_ASSIGN_OR_RETURN(const MetaGraph* meta, model.MainGraph());
  GRAPHKIT_REQUIRE(meta->FindFunction("") == nullptr, model.name(), ": a function has no name");
  auto state = std::make_unique<State>();
  const auto add = [&](const Function& function) {
    const auto graph = std::make_shared<EditedGraph>(EditedGraph{function, model, meta});
    state->graphs[graph->name] = graph;
  };
  add({.body = meta->graph()});
  for (const Function& function : meta->functions()) add(function);
  state->header = meta->header();
  state->signature_tensors = SignatureTensors(state->header);
  state->named_nodes = NodesNamedByMetadata(*meta);
  return ModelEditor(std::move(state));
}

std::vector<NodeRef> ModelEditor::Nodes() const {
  std::vector<NodeRef> nodes;
  for (const auto& [name, graph] : state_->graphs) {
    for (NodeId id = 0; id < graph->body.size(); ++id) {
      if (graph->body.node(id).role == Node::Role::kOp) nodes.push_back({graph, id});
    }
  }
  return nodes;
}

absl::StatusOr<NodeRef> ModelEditor::Find(absl::string_view function,
                                          absl::string_view name) const {
  GRAPHKIT_ASSIGN_OR_RETURN(const auto graph, state_->FindGraph(function));
  if (const NodeId id = graph->body.Find(name); id != kNoNode && !IsMissing(graph->body.node(id)))
    return NodeRef(graph, id);
  std::vector<absl::string_view> names;
  for (const Node& node : graph->body.nodes()) {
    if (node.role == Node::Role::kOp || node.role == Node::Role::kArgument)
      names.push_back(node.name);
  }
  return NotFound(graph->Where(), ": there is no node ", Quote(name), DidYouMean(name, names));
}

absl::StatusOr<NodeRef> ModelEditor::Find(absl::string_view name) const {
  const EditedGraph& main = state_->main();
  GRAPHKIT_ASSIGN_OR_RETURN(const NodePlace place, FindNode(*main.meta, name), main.Where());
  return Find(place.function != nullptr ? place.function->name : "",
              place.graph(*main.meta).node(place.id).name);
}

absl::Status ModelEditor::ExpectEditable(const NodeRef& node, bool sets_attr) const {
  GRAPHKIT_REQUIRE(state_->FindGraph(node.function()).value_or(nullptr) == node.graph_,
                   node.graph_->Where(node.id_), ": belongs to another editor");
  GRAPHKIT_REQUIRE(!IsMissing(node.node()), node.graph_->Where(node.id_), ": is not in the graph");
  if (sets_attr && Frontend::Of(*node.graph_->meta).MeaningOf(node.op()).is_constant)
    return absl::OkStatus();
  return WithContext(ExpectEditsCount(*node.graph_), node.graph_->Where(node.id_));
}

absl::StatusOr<std::vector<Endpoint>> ModelEditor::Resolve(const EditedGraph& graph,
                                                           const std::vector<TensorRef>& tensors) {
  std::vector<Endpoint> endpoints;
  for (const auto& [source, port] : tensors) {
    const Node& node = source.node();
    if (source.graph_.get() != &graph) {
      return Invalid("cannot use ", Describe(node), ", which is in ",
                     source.function() == graph.name ? "another editor"
                     : source.function().empty()     ? "the main graph"
                                                     : Cat("function ", Quote(source.function())));
    }
    GRAPHKIT_REQUIRE(node.role == Node::Role::kOp || node.role == Node::Role::kArgument,
                     "cannot use ", Describe(node), ", which is ",
                     IsMissing(node) ? "not in the graph" : "a result of the function");
    endpoints.push_back({.node = source.id_, .port = port});
    GRAPHKIT_REQUIRE(port >= 0 || IsNamedPort(graph, endpoints.back()), Describe(node),
                     " has no output ", port);
  }
  return endpoints;
}

absl::StatusOr<NodeRef> ModelEditor::AddNode(absl::string_view function, absl::string_view name,
                                             absl::string_view op,
                                             const std::vector<TensorRef>& inputs,
                                             const AttrValues& attrs) {
  GRAPHKIT_ASSIGN_OR_RETURN(const auto graph, state_->FindGraph(function));
  const std::string where = Cat(graph->Where(), ": new ", Describe({.name = name, .op = op}));
  GRAPHKIT_RETURN_IF_ERROR(ExpectEditsCount(*graph), where);
  GRAPHKIT_REQUIRE(IsNodeName(name), where,
                   ": a name has letters, digits and dots, and after the first also _ - / >");
  GRAPHKIT_REQUIRE(graph->body.Find(name) == kNoNode, where, ": the name is taken");
  GRAPHKIT_ASSIGN_OR_RETURN(const proto::OpDef* signature, CheckNewOp(*graph, op, attrs), where);
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Endpoint> sources, Resolve(*graph, inputs), where);

  const NodeId id = graphkit::AddNode(graph->body, name, op, sources);
  SetAndInferAttrs(*graph->meta, graph->body, id, attrs);
  DeclareOp(*graph->meta, *signature, state_->header);
  graph->changed.insert(id);
  return NodeRef(graph, id);
}

absl::Status ModelEditor::RemoveNode(const NodeRef& node) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectEditable(node));
  EditedGraph& graph = *node.graph_;
  const std::string where = Cat(graph.Where(node.id_), ": cannot be removed");
  GRAPHKIT_RETURN_IF_ERROR(ExpectOpNode(node.node()), where);
  const std::vector<NodeRef> users = node.users();
  GRAPHKIT_REQUIRE(users.empty(), where, ": ", Describe(users[0].node()), " uses it");
  for (const Node& other : graph.body.nodes()) {
    const auto groups = AttrAs<std::vector<std::string>>(graph.body, other, "_class");
    GRAPHKIT_REQUIRE(!groups || &other == &node.node() ||
                         std::ranges::count(*groups, Cat("loc:@", node.name())) == 0,
                     where, ": ", Describe(other), R"( names it in the attr "_class")");
  }
  for (const SignatureTensor& tensor : state_->signature_tensors) {
    GRAPHKIT_REQUIRE(!graph.name.empty() || SplitTensorName(*tensor.name).first != node.name(),
                     where, ": ", tensor.place, " names it");
  }
  const auto named = state_->named_nodes.find({graph.name, std::string(node.name())});
  GRAPHKIT_REQUIRE(named == state_->named_nodes.end(), where, ": ", named->second, " names it");

  // Renaming frees the name for a new node.
  graph.body.Rename(node.id_, FreeName(graph.body, Cat(node.name(), " (removed)")));
  graph.body.node(node.id_) = {.name = node.name(), .op = node.op(), .role = Node::Role::kMissing};
  graph.changed.erase(node.id_);
  return absl::OkStatus();
}

absl::Status ModelEditor::ChangeOp(const NodeRef& node, absl::string_view op,
                                   const AttrValues& attrs) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectEditable(node));
  EditedGraph& graph = *node.graph_;
  const std::string where = graph.Where(node.id_);
  GRAPHKIT_RETURN_IF_ERROR(ExpectOpNode(node.node()), where);
  GRAPHKIT_ASSIGN_OR_RETURN(const proto::OpDef* signature, CheckNewOp(graph, op, attrs), where);
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Attr> carried,
                            CarryAttrs(*graph.meta, graph.body, node.node(), *signature), where);

  // The other fields describe the types of the old op's results.
  const absl::string_view other_fields = op == node.op() ? node.node().other_fields : "";
  graphkit::ChangeOp(graph.body, node.id_, op);
  graph.body.node(node.id_).other_fields = other_fields;
  for (const Attr& attr : carried) SetEncodedAttr(graph.body, node.id_, attr.name, attr.encoded);
  SetAndInferAttrs(*graph.meta, graph.body, node.id_, attrs);
  DeclareOp(*graph.meta, *signature, state_->header);
  graph.changed.insert(node.id_);
  return absl::OkStatus();
}

absl::Status ModelEditor::SetAttr(const NodeRef& node, absl::string_view name,
                                  const AttrData& value) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectEditable(node, /*sets_attr=*/true));
  EditedGraph& graph = *node.graph_;
  GRAPHKIT_RETURN_IF_ERROR(ExpectOpNode(node.node()), graph.Where(node.id_));
  GRAPHKIT_RETURN_IF_ERROR(CheckAttr(*graph.meta, node.op(), name, value), graph.Where(node.id_));
  graphkit::SetAttr(graph.body, node.id_, name, value);
  if (!absl::StartsWith(name, "_")) graph.changed.insert(node.id_);
  return absl::OkStatus();
}

absl::Status ModelEditor::RemoveAttr(const NodeRef& node, absl::string_view name) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectEditable(node));
  EditedGraph& graph = *node.graph_;
  GRAPHKIT_RETURN_IF_ERROR(ExpectOpNode(node.node()), graph.Where(node.id_));
  // Fine if it is at its default already, but a misspelt name is an error.
  if (node.node().FindAttr(name) == nullptr) return node.attr(name).status();
  graphkit::RemoveAttr(graph.body, node.id_, name);
  if (!absl::StartsWith(name, "_")) graph.changed.insert(node.id_);
  return absl::OkStatus();
}

absl::Status ModelEditor::SetInputs(const NodeRef& node, const std::vector<TensorRef>& inputs) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectEditable(node));
  EditedGraph& graph = *node.graph_;
  const std::string where = graph.Where(node.id_);
  const bool is_op = node.role() == Node::Role::kOp;
  const int64_t fixed = node.role() == Node::Role::kResult ? 1 : 0;
  GRAPHKIT_REQUIRE(is_op || std::ssize(inputs) == fixed, where, ": takes ", Plural(fixed, "input"));
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Endpoint> sources, Resolve(graph, inputs), where);
  GRAPHKIT_RETURN_IF_ERROR(ExpectNoCycle(graph, node.id_, sources));

  graph.body.node(node.id_).inputs.assign(sources.begin(), sources.end());
  if (is_op) SetAndInferAttrs(*graph.meta, graph.body, node.id_, {});
  (is_op ? graph.changed : graph.rewired).insert(node.id_);
  return absl::OkStatus();
}

absl::Status ModelEditor::SetControlInputs(const NodeRef& node,
                                           const std::vector<NodeRef>& controls) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectEditable(node));
  EditedGraph& graph = *node.graph_;
  const std::string where = graph.Where(node.id_);
  const int64_t fixed = node.role() == Node::Role::kControlResult ? 1 : 0;
  GRAPHKIT_REQUIRE(node.role() == Node::Role::kOp || std::ssize(controls) == fixed, where,
                   ": takes ", Plural(fixed, "control input"));
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Endpoint> sources,
                            Resolve(graph, {controls.begin(), controls.end()}), where);
  GRAPHKIT_RETURN_IF_ERROR(ExpectNoCycle(graph, node.id_, sources));

  auto& ids = graph.body.node(node.id_).controls;
  ids.clear();
  for (const Endpoint source : sources) ids.push_back(source.node);
  return absl::OkStatus();
}

absl::Status ModelEditor::ReplaceUses(const TensorRef& from, const TensorRef& to) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectEditable(from.node));
  EditedGraph& graph = *from.node.graph_;
  const std::string where = graph.Where(from.node.id_);
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Endpoint> ends, Resolve(graph, {from, to}), where);
  for (const Endpoint end : ends)
    GRAPHKIT_RETURN_IF_ERROR(OutputDType(*graph.meta, graph.body, end).status(), where);

  const std::vector<bool> upstream = Upstream(graph, {ends[1]});
  for (NodeId id = 0; id < graph.body.size(); ++id) {
    for (Endpoint& input : graph.body.node(id).inputs) {
      if (input != ends[0] || upstream[id] || id == ends[1].node) continue;
      input = ends[1];
      graph.rewired.insert(id);
    }
  }
  for (const SignatureTensor& tensor : state_->signature_tensors) {
    if (!graph.name.empty() || !tensor.is_output ||
        SplitTensorName(*tensor.name) != std::pair(from.node.name(), from.port))
      continue;
    *tensor.name = graph.body.TensorName(ends[1]);
    graph.rewired.insert(ends[1].node);
  }
  return absl::OkStatus();
}

absl::StatusOr<Model> ModelEditor::Finish() const {
  const EditedGraph& main = state_->main();
  for (const auto& [name, graph] : state_->graphs) GRAPHKIT_RETURN_IF_ERROR(CheckEdits(*graph));
  for (const SignatureTensor& tensor : state_->signature_tensors)
    GRAPHKIT_RETURN_IF_ERROR(CheckSignatureTensor(main, tensor), main.Where(), ": ", tensor.place);
  const auto apply = [&](const MetaGraph& meta, Graph& graph, std::vector<Function>& functions,
                         proto::MetaGraphDef& header) {
    if (&meta != main.meta) return;
    graph = WithoutStaleShapes(main);
    for (Function& function : functions)
      function.body = WithoutStaleShapes(*state_->graphs.at(function.name));
    header = state_->header;
  };
  GRAPHKIT_ASSIGN_OR_RETURN(const Model edited,
                            Frontend::Of(main.model).Rewrite(main.model, apply));
  return internal::Storage::MarkEdited(edited);
}

}  // namespace graphkit
