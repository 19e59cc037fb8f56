#include "graphkit/graph/formats/tensorflow/inline.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "graphkit/graph/formats/tensorflow/functions.h"
#include "graphkit/graph/formats/tensorflow/saver.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/proto/graph.pb.h"

namespace graphkit {
namespace {

using Role = Node::Role;

constexpr const char* kXla = "_XlaMustCompile";

bool MustCompile(const Function& function) {
  const auto found = function.header->attr().find(kXla);
  return found != function.header->attr().end() && found->second.b();
}

bool HasDeadValues(const Graph& graph) {
  return HasFrames(graph) || std::ranges::any_of(graph.nodes(), [](const Node& node) {
           return node.op == "Switch" || node.op == "RefSwitch";
         });
}

std::vector<DType> DTypesOf(const Graph& body, Role role) {
  std::vector<DType> dtypes;
  for (const NodeId id : NodesWithRole(body, role))
    dtypes.push_back(TypeAttr(body.node(id), "T").value_or(DType::kInvalid));
  return dtypes;
}

}  // namespace

Inliner::Inliner(const MetaGraph& meta, Graph& graph, OpFinder find_op, bool (*spares)(const Node&))
    : meta_(meta),
      graph_(graph),
      find_op_(find_op),
      spares_(spares),
      original_size_(graph.size()),
      has_dead_values_(!meta.functions().empty() && HasDeadValues(graph)),
      site_of_(graph.size(), 0) {}

absl::Status Inliner::InlineBefore(absl::Span<const NodeId> roots, const StopCondition& stop) {
  std::vector<bool> seen;
  for (std::vector<NodeId> pending(roots.begin(), roots.end()); !pending.empty();) {
    const NodeId id = pending.back();
    pending.pop_back();
    seen.resize(graph_.size());
    if (seen[id]) continue;
    seen[id] = true;
    GRAPHKIT_RETURN_IF_ERROR(stop.Check());
    GRAPHKIT_RETURN_IF_ERROR(InlineIfCall(id));
    const Node& node = graph_.node(id);
    for (const Endpoint input : node.inputs) pending.push_back(input.node);
    pending.insert(pending.end(), node.controls.begin(), node.controls.end());
  }
  return absl::OkStatus();
}

absl::StatusOr<Endpoint> Inliner::FindTensor(absl::string_view name) {
  for (size_t slash = name.find('/'); slash != absl::string_view::npos;
       slash = name.find('/', slash + 1)) {
    if (graph_.LocateTensor(name).node != kNoNode) break;
    if (const NodeId id = graph_.Find(name.substr(0, slash)); id != kNoNode)
      GRAPHKIT_RETURN_IF_ERROR(InlineIfCall(id));
  }
  return graph_.FindTensor(name);
}

std::optional<FunctionName> Inliner::TargetToInline(const Graph& graph, const Node& node) const {
  std::optional<FunctionName> target = CallTarget(meta_, graph, node);
  return target && spares_ != nullptr && spares_(node) ? std::nullopt : target;
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than kMaxCallDepth.
NodeId Inliner::ExpandedSize(absl::string_view name, int depth) {
  const Function* function = meta_.FindFunction(name);
  if (function == nullptr || depth > kMaxCallDepth) return 0;
  // While it is being counted it counts as nothing, since a recursive call stays.
  if (const auto [known, is_new] = expanded_sizes_.try_emplace(function, 0); !is_new)
    return known->second;
  NodeId size = 0;
  for (const Node& node : function->body.nodes()) {
    if (node.role != Role::kOp) continue;
    const std::optional<FunctionName> target = TargetToInline(function->body, node);
    size =
        1 + std::min(size + (target ? ExpandedSize(target->name, depth + 1) : 0), kMaxAddedNodes);
  }
  return expanded_sizes_[function] = size;
}

absl::Status Inliner::InlineIfCall(NodeId id) {
  const std::optional<FunctionName> target = TargetToInline(graph_, graph_.node(id));
  if (!target) return absl::OkStatus();
  const std::string context = Describe(graph_.node(id));
  GRAPHKIT_ASSIGN_OR_RETURN(const Graph body, Instantiate(meta_, *target, find_op_), context);
  const std::vector<DType> arguments = DTypesOf(body, Role::kArgument);
  GRAPHKIT_REQUIRE(arguments.size() == graph_.node(id).inputs.size(), context, ": function ",
                   Quote(target->name), " takes ", Plural(std::ssize(arguments), "argument"),
                   ", but is given ", graph_.node(id).inputs.size());

  site_of_.resize(graph_.size());
  const int parent = site_of_[id];
  for (int site = parent; site > 0; site = sites_[site].parent) {
    if (sites_[site].function != target->name) continue;
    ChangeOp(graph_, id, "StatefulPartitionedCall",
             {{"f", *target}, {"Tin", arguments}, {"Tout", DTypesOf(body, Role::kResult)}});
    return absl::OkStatus();
  }
  for (const Node& node : body.nodes())
    name_bytes_ += graph_.node(id).name.size() + node.name.size();
  if (sites_[parent].depth == kMaxCallDepth || name_bytes_ > kMaxAddedNameBytes ||
      graph_.size() - original_size_ > kMaxAddedNodes - ExpandedSize(target->name, 0)) {
    return absl::ResourceExhaustedError(
        Cat("function ", Quote(target->name), ": calls nest deeper than ", kMaxCallDepth,
            ", or expand to over ", FormatCount(kMaxAddedNodes), " nodes or ",
            FormatBytes(kMaxAddedNameBytes), " of names"));
  }
  sites_.push_back({.function = target->name,
                    .parent = parent,
                    .depth = sites_[parent].depth + 1,
                    .is_under_xla = sites_[parent].is_under_xla ||
                                    AttrAs<bool>(graph_, graph_.node(id), kXla) == true ||
                                    MustCompile(*meta_.FindFunction(target->name))});
  Inline(id, body, static_cast<int>(sites_.size()) - 1);
  return absl::OkStatus();
}

// The body can read the call's inputs directly, unless it must wait for the call's control inputs,
// or be dead when the call is.
NodeId Inliner::PassArguments(NodeId id, const Graph& body, std::vector<Endpoint>& ids) {
  const Node call = graph_.node(id);
  const bool waits = has_dead_values_ || !call.controls.empty();
  auto awaited = call.controls;
  for (size_t i = 0; const NodeId argument : NodesWithRole(body, Role::kArgument)) {
    ids[argument] = call.inputs[i++];
    if (!waits) continue;
    const Node& declared = body.node(argument);
    const NodeId copy =
        AddNode(graph_, Cat(call.name, "/", declared.name), "Identity", {ids[argument]},
                {{"T", TypeAttr(declared, "T").value_or(DType::kInvalid)}});
    graph_.node(copy).controls = call.controls;
    ids[argument] = {.node = copy};
    awaited.push_back(copy);
  }
  if (awaited.empty()) return kNoNode;
  const NodeId start = AddNode(graph_, Cat(call.name, "/start"), "NoOp", {});
  graph_.node(start).controls = std::move(awaited);
  return start;
}

void Inliner::Inline(NodeId id, const Graph& body, int site) {
  const std::string prefix = Cat(graph_.node(id).name, "/");
  std::vector<Endpoint> ids(body.size());
  const NodeId start = PassArguments(id, body, ids);
  const NodeId first = graph_.size();
  CopyNodes(body, prefix, graph_, ids);
  site_of_.resize(graph_.size(), site);
  has_dead_values_ = has_dead_values_ || HasDeadValues(body);
  for (NodeId copy = first; copy < graph_.size(); ++copy) {
    Node& node = graph_.node(copy);
    if (start != kNoNode && node.inputs.empty() && node.controls.empty())
      node.controls.push_back(start);
    // Two copies of one loop are two loops.
    if (const auto frame = StringAttr(node, "frame_name"))
      SetAttr(graph_, copy, "frame_name", prefix + *frame);
  }

  const std::vector<DType> results = DTypesOf(body, Role::kResult);
  results.empty() ? ChangeOp(graph_, id, "NoOp")
                  : ChangeOp(graph_, id, "IdentityN", {{"T", results}});
  Node& call = graph_.node(id);
  call.inputs.clear();
  for (const NodeId result : NodesWithRole(body, Role::kResult))
    call.inputs.push_back(Copied(ids, body.node(result).inputs[0]));
  call.controls.clear();
  if (start != kNoNode) call.controls.push_back(start);
  for (const NodeId effect : EffectsOf(body, find_op_)) call.controls.push_back(ids[effect].node);
}

std::string NameBeforeInlining(const MetaGraph& meta, const Function* within,
                               absl::string_view name) {
  const Graph* graph = within != nullptr ? &within->body : &meta.graph();
  for (size_t slash = name.find('/');
       graph->Find(name) == kNoNode && slash != absl::string_view::npos;) {
    const NodeId call = graph->Find(name.substr(0, slash));
    const Function* function = call == kNoNode ? nullptr : CalledFunction(meta, graph->node(call));
    if (function != nullptr) {
      within = function;
      graph = &function->body;
      name.remove_prefix(slash + 1);
    }
    slash = name.find('/', function != nullptr ? 0 : slash + 1);
  }
  return within != nullptr ? Cat(within->name, "/", name) : std::string(name);
}

}  // namespace graphkit
