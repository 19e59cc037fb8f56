#include "graphkit/graph/diff/plumbing.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/match.h"
#include "graphkit/graph/model/saver.h"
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

bool FillsTable(const Node& node) {
  return absl::StartsWith(node.op, "LookupTableImport") ||
         absl::StartsWith(node.op, "LookupTableInsert") || node.op == "InitializeTable" ||
         node.op == "InitializeTableV2";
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

}  // namespace graphkit::diff
