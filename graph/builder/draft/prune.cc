#include "graphkit/graph/builder/draft/prune.h"

#include <algorithm>
#include <set>

#include "graphkit/graph/model/topology.h"

namespace graphkit::internal {
namespace {

// An init op is mostly a group of steps, one for each table, and each may stay or go on its own.
std::vector<NodeId> Ungrouped(const Graph& graph, std::vector<NodeId> pending) {
  std::set<NodeId> seen;
  std::vector<NodeId> steps;
  for (size_t i = 0; i < pending.size(); ++i) {
    const Node& node = graph.node(pending[i]);
    if (!seen.insert(pending[i]).second) continue;
    if (node.op == "NoOp") {
      pending.insert(pending.end(), node.controls.begin(), node.controls.end());
    } else {
      steps.push_back(pending[i]);
    }
  }
  return steps;
}

// `marked`, and the nodes that compute something from one of them.
std::vector<bool> Downstream(const Graph& graph, std::vector<bool> marked) {
  for (const NodeId id : DataflowOrder(graph)) {
    for (const Endpoint input : graph.node(id).inputs)
      marked[id] = marked[id] || marked[input.node];
  }
  return marked;
}

// Adds the handles of the resources that are needed, and the steps that prepare them. A step that
// is given no handle may name its resource in a function, so it stays.
void AddImportedRoots(const Draft& draft, const std::vector<bool>& needed,
                      std::vector<NodeId>& roots) {
  const Graph& graph = draft.graph();
  const Imported& imported = draft.imported;
  std::set<std::string> names;
  for (const ImportedResource& resource : imported.resources) {
    if (needed[resource.handle] || resource.is_named_in_function) names.insert(resource.name);
  }
  std::vector<bool> is_handle(graph.size(), false);
  std::vector<bool> is_kept(graph.size(), false);
  for (const ImportedResource& resource : imported.resources) {
    is_handle[resource.handle] = true;
    is_kept[resource.handle] = names.contains(resource.name);
    if (is_kept[resource.handle] && !needed[resource.handle]) roots.push_back(resource.handle);
  }
  if (imported.init_ops.empty()) return;
  const std::vector<bool> takes_handle = Downstream(graph, std::move(is_handle));
  const std::vector<bool> takes_kept = Downstream(graph, std::move(is_kept));
  for (const NodeId step : imported.init_ops) {
    if (!needed[step] && (takes_kept[step] || !takes_handle[step])) roots.push_back(step);
  }
}

}  // namespace

void PruneTo(std::vector<NodeId> roots, Draft& draft) {
  const Graph& graph = draft.graph();
  Imported& imported = draft.imported;
  imported.init_ops = Ungrouped(graph, imported.init_ops);
  std::vector<bool> needed;
  // One variable's initial value may read another.
  for (size_t seen = roots.size() + 1; seen != roots.size();) {
    seen = roots.size();
    needed.assign(graph.size(), false);
    for (const NodeId id : DependencyOrder(graph, roots)) needed[id] = true;
    for (const VariableNodes& variable : draft.variables) {
      if (needed[variable.handle] && !(needed[variable.initializer] && needed[variable.read]))
        roots.insert(roots.end(), {variable.initializer, variable.read});
    }
    AddImportedRoots(draft, needed, roots);
  }
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!needed[id]) draft.Remove(id);
  }
  const auto is_gone = [&](const auto& resource) { return !needed[resource.handle]; };
  std::erase_if(draft.variables, is_gone);
  std::erase_if(imported.resources, is_gone);
  std::erase_if(imported.init_ops, [&](NodeId id) { return !needed[id]; });
  std::erase_if(imported.asset_paths,
                [&](const auto& asset) { return !needed[asset.tensor.node]; });
  const auto is_cut = [&](const auto& tensor) { return !needed[tensor.second.node]; };
  std::erase_if(draft.signatures, [&](const auto& entry) {
    return std::ranges::any_of(entry.second.outputs, is_cut);
  });
  for (auto& [key, signature] : draft.signatures) std::erase_if(signature.inputs, is_cut);
  for (auto& [name, tensors] : draft.collections)
    std::erase_if(tensors, [&](Endpoint tensor) { return !needed[tensor.node]; });
}

}  // namespace graphkit::internal
