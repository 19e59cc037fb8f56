#include "graphkit/graph/diff/tensorflow/plumbing.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/match.h"
#include "graphkit/graph/diff/tensorflow/counters.h"
#include "graphkit/graph/formats/tensorflow/saver.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/stored_tensor.h"
#include "graphkit/graph/model/topology.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit::diff {
namespace {

NodeId FindNodeOf(const Graph& graph, absl::string_view tensor) {
  return graph.Find(SplitTensorName(tensor).first);
}

// The nodes that signatures, collections, assets and objects name.
std::vector<bool> NamedNodes(const MetaGraph& meta) {
  std::vector<bool> named(meta.graph().size(), false);
  const auto note = [&](absl::string_view tensor) {
    if (const NodeId id = FindNodeOf(meta.graph(), tensor); id != kNoNode) named[id] = true;
  };
  for (const auto& [key, signature] : meta.signatures()) {
    for (const auto& [name, tensor] : signature.inputs) note(tensor.name);
    for (const auto& [name, tensor] : signature.outputs) note(tensor.name);
  }
  for (const auto& [key, collection] : meta.header().collection_def())
    std::ranges::for_each(collection.node_list().value(), note);
  for (const auto& asset : meta.header().asset_file_def()) note(asset.tensor_info().name());
  for (const auto& object : meta.header().object_graph_def().nodes())
    note(object.constant().operation());
  return named;
}

bool IsHousekeeping(const Node& node) {
  return node.op == "VarHandleOp" || node.op == "ReadVariableOp" ||
         node.op == "VarIsInitializedOp" || node.op == "AssignVariableOp";
}

// The value of a string constant that has a "_temp_<hash>" in it.
std::optional<std::string> TempNameOf(const Node& node) {
  constexpr size_t kMaxPathBytes = 8192;
  const Attr* value = node.op == "Const" ? node.FindAttr("value") : nullptr;
  if (value == nullptr || value->encoded.size() > kMaxPathBytes ||
      !absl::StrContains(value->encoded, "_temp_"))
    return std::nullopt;
  const absl::StatusOr<StoredTensor> constant =
      StoredTensor::Decode({.view = TensorInAttr(value->encoded).value_or("")});
  if (!constant.ok() || constant->spec.dtype != DType::kString || constant->stored.size() != 1)
    return std::nullopt;
  const std::string& text = constant->stored.data<std::string>()[0];
  return StripTempName(text) ? std::optional(text) : std::nullopt;
}

bool IsOneOf(absl::string_view op, std::initializer_list<absl::string_view> ops) {
  return std::ranges::count(ops, op) > 0;
}

// Whether all that becomes of the node's value is the name of a checkpoint's file.
bool OnlyNamesCheckpoints(const Graph& graph, const Fanout& fanout, NodeId start) {
  bool reaches_saver = false;
  std::set<NodeId> seen;
  for (std::vector<NodeId> pending = {start}; !pending.empty();) {
    const absl::Span<const Use> uses = fanout.of(pending.back());
    pending.pop_back();
    if (uses.empty()) return false;  // It is there to be fetched.
    for (const auto [id, slot] : uses) {
      const absl::string_view op = graph.node(id).op;
      if (slot == Use::kControl) continue;
      if (slot == 0 && IsOneOf(op, {"MergeV2Checkpoints", "Save", "SaveSlices", "SaveV2"})) {
        reaches_saver = true;
      } else if (!IsOneOf(op, {"Add", "AddV2", "Identity", "Pack", "Select", "SelectV2",
                               "ShardedFilename", "StringJoin"})) {
        return false;
      } else if (seen.insert(id).second) {
        pending.push_back(id);
      }
    }
  }
  return reaches_saver;
}

}  // namespace

Plumbing FindPlumbing(const MetaGraph& meta) {
  if (!meta.header().has_object_graph_def()) return {};
  const Graph& graph = meta.graph();
  const proto::SaverDef& saver = meta.header().saver_def();
  Plumbing plumbing{.nodes = std::vector<bool>(graph.size(), false)};
  for (const NodeId id :
       {FindNodeOf(graph, saver.save_tensor_name()), FindNodeOf(graph, saver.restore_op_name())}) {
    const Function* function = id == kNoNode ? nullptr : CalledFunction(meta, graph.node(id));
    if (function == nullptr || !absl::StrContains(function->name, "_traced_")) continue;
    plumbing.nodes[id] = true;
    plumbing.functions.insert(function);
  }

  // Users before what they use.
  const std::vector<bool> named = NamedNodes(meta);
  const Fanout fanout(graph);
  const std::vector<NodeId> order = DataflowOrder(graph);
  for (const NodeId id : std::views::reverse(order)) {
    const absl::Span<const Use> uses = fanout.of(id);
    if (!named[id] && (!uses.empty() || IsHousekeeping(graph.node(id))) &&
        std::ranges::all_of(uses, [&](Use use) { return plumbing.nodes[use.consumer]; })) {
      plumbing.nodes[id] = true;
    }
  }
  return plumbing;
}

std::set<const Node*> FindTableConstants(const MetaGraph& meta) {
  struct Place {
    const Function* function;  // Null for the graph.
    NodeId node;
  };
  const auto graph_of = [&](const Function* function) -> const Graph& {
    return function != nullptr ? function->body : meta.graph();
  };
  std::vector<const Function*> scopes = {nullptr};
  for (const Function& function : meta.functions()) scopes.push_back(&function);

  std::vector<Place> pending;
  for (const Function* scope : scopes) {
    for (const Node& node : graph_of(scope).nodes()) {
      for (size_t i = 1; FillsTable(node) && i < node.inputs.size(); ++i)
        pending.push_back({scope, node.inputs[i].node});
    }
  }
  if (pending.empty()) return {};
  std::multimap<const Function*, Place> calls;
  for (const Function* scope : scopes) {
    for (NodeId id = 0; id < graph_of(scope).size(); ++id)
      calls.emplace(CalledFunction(meta, graph_of(scope).node(id)), Place{scope, id});
  }

  // Back through identities and casts, and from an argument out to what each caller passes.
  std::set<const Node*> reached;
  while (!pending.empty()) {
    const auto [function, id] = pending.back();
    pending.pop_back();
    const Node& node = graph_of(function).node(id);
    if (!reached.insert(&node).second) continue;
    if ((node.op == "Identity" || node.op == "Cast") && !node.inputs.empty())
      pending.push_back({function, node.inputs[0].node});
    if (node.role != Node::Role::kArgument) continue;
    const size_t index = id - ArgumentsOf(*function)[0];
    for (auto [call, end] = calls.equal_range(function); call != end; ++call) {
      const auto& passed = graph_of(call->second.function).node(call->second.node).inputs;
      if (index < passed.size()) pending.push_back({call->second.function, passed[index].node});
    }
  }
  return reached;
}

std::set<const Node*> FindSaverTempNames(const MetaGraph& meta) {
  std::set<const Node*> found;
  const auto search = [&](const Graph& graph) {
    std::optional<Fanout> fanout;
    std::vector<bool> named;
    for (NodeId id = 0; id < graph.size(); ++id) {
      const std::optional<std::string> text = TempNameOf(graph.node(id));
      if (!text) continue;
      if (!fanout) {
        fanout.emplace(graph);
        named = &graph == &meta.graph() ? NamedNodes(meta) : std::vector(graph.size(), false);
      }
      if (!named[id] && (fanout->of(id).empty() ? TensorFlowIgnoresString(*text)
                                                : OnlyNamesCheckpoints(graph, *fanout, id)))
        found.insert(&graph.node(id));
    }
  };
  search(meta.graph());
  for (const Function& function : meta.functions()) search(function.body);
  return found;
}

}  // namespace graphkit::diff
