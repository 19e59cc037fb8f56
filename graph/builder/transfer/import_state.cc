#include "graphkit/graph/builder/transfer/import_state.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/strip.h"
#include "graphkit/graph/exec/restore.h"
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/formats/tensorflow/functions.h"
#include "graphkit/graph/formats/tensorflow/saver.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/proto/collection.pb.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit::internal {
namespace {

std::set<std::string> SharedNames(absl::Span<const Node> nodes) {
  std::set<std::string> names;
  for (const Node& node : nodes) names.insert(SharedNameOf(node));
  names.erase("");
  return names;
}

// Only the functions that the graph can reach count. TensorFlow 2 also has one to make each table.
std::set<std::string> SharedNamesInFunctions(const MetaGraph& meta) {
  std::set<std::string> names;
  std::set<const Function*> seen;
  for (std::vector<const Graph*> pending = {&meta.graph()}; !pending.empty();) {
    const Graph& graph = *pending.back();
    pending.pop_back();
    if (&graph != &meta.graph()) names.merge(SharedNames(graph.nodes()));
    for (const Node& node : graph.nodes()) {
      for (const FunctionName& name : FunctionsOf(meta, graph, node)) {
        const Function* function = meta.FindFunction(name.name);
        if (function != nullptr && seen.insert(function).second) pending.push_back(&function->body);
      }
    }
  }
  return names;
}

NodeId NodeOf(const Graph& graph, absl::string_view tensor) {
  return graph.Find(SplitTensorName(tensor).first);
}

// What Python knew of each variable: from the collections, or else from the objects.
void DescribeVariables(const MetaGraph& meta, std::vector<ImportedResource>& resources) {
  std::map<NodeId, NodeId> initializers;
  std::set<NodeId> trainable;
  for (const auto& [key, collection] : meta.header().collection_def()) {
    if (key != "variables" && key != "trainable_variables") continue;
    for (const std::string& bytes : collection.bytes_list().value()) {
      proto::VariableDef def;
      if (!ParseBinary(bytes, def)) continue;
      const NodeId handle = NodeOf(meta.graph(), def.variable_name());
      initializers[handle] = NodeOf(meta.graph(), def.initializer_name());
      if (key == "trainable_variables") trainable.insert(handle);
    }
  }
  for (const auto& object : meta.header().object_graph_def().nodes()) {
    if (object.variable().trainable())
      trainable.insert(meta.graph().Find(object.variable().name()));
  }
  for (ImportedResource& resource : resources) {
    resource.trainable = trainable.contains(resource.handle);
    if (initializers.contains(resource.handle))
      resource.initializer = initializers[resource.handle];
  }
}

absl::StatusOr<std::vector<ImportedResource>> FindResources(const Model& model,
                                                            const MetaGraph& meta) {
  Resources stored;
  GRAPHKIT_RETURN_IF_ERROR(ConnectStorage(model, meta, /*checkpoint=*/{}, stored));
  const std::map<NodeId, std::string> restored = RestoredVariables(meta);
  const std::set<std::string> in_functions = SharedNamesInFunctions(meta);
  std::vector<ImportedResource> resources;
  std::set<std::string> saved_keys;
  for (NodeId id = 0; id < meta.graph().size(); ++id) {
    const Node& node = meta.graph().node(id);
    const std::string name = SharedNameOf(node);
    const std::string key = Resources::Key(StringAttr(node, "container").value_or(""),
                                           StringAttr(node, "shared_name").value_or(""), node.name);
    const auto value = stored.saved.find(key);
    const bool has_value =
        value != stored.saved.end() && (IsVariable(node) || node.FindAttr("key_dtype") != nullptr);
    if (name.empty() && !has_value) continue;
    resources.push_back({.handle = id,
                         .name = name.empty() ? std::string(node.name) : name,
                         .is_named_in_function = in_functions.contains(name),
                         .is_saved = (has_value || (IsVariable(node) && restored.contains(id))) &&
                                     saved_keys.insert(key).second,
                         .read = has_value ? value->second : nullptr});
  }
  DescribeVariables(meta, resources);
  return resources;
}

// Without values or an init op, a model shares what it names with the graph, as in TensorFlow.
bool BringsContent(const Imported& state) {
  return !state.init_ops.empty() ||
         std::ranges::any_of(state.resources, [](const auto& r) { return r.read != nullptr; });
}

// Two models must not share a variable just because both call it "dense/kernel".
void KeepApart(const std::string& prefix, std::set<std::string> taken, Graph& graph,
               std::vector<ImportedResource>& resources) {
  std::map<std::string, std::string> new_names;
  for (const ImportedResource& resource : resources) {
    if (resource.is_named_in_function) taken.insert(new_names[resource.name] = resource.name);
  }
  for (ImportedResource& resource : resources) {
    const auto [entry, is_new] = new_names.try_emplace(resource.name, prefix + resource.name);
    for (int number = 1; is_new && !taken.insert(entry->second).second; ++number)
      entry->second = Cat(prefix, resource.name, "_", number);
    resource.name = entry->second;
    if (SharedNameOf(graph.node(resource.handle)) != resource.name)
      SetAttr(graph, resource.handle, "shared_name", resource.name);
  }
}

// A file whose name is taken by another gets a number in front.
void AddAssets(Imported& state, Imported& all) {
  std::map<std::string, std::string> new_paths;
  for (const auto& [wanted, content] : state.assets) {
    const size_t name = wanted.rfind('/') + 1;
    std::string& path = new_paths[wanted] = wanted;
    for (int number = 1; all.assets.try_emplace(path, content).first->second.view != content.view;
         ++number)
      path = Cat(wanted.substr(0, name), number, "_", wanted.substr(name));
  }
  for (AssetPath& asset : state.asset_paths) {
    if (const auto moved = new_paths.find("assets/" + asset.filename); moved != new_paths.end())
      asset.filename = std::string(absl::StripPrefix(moved->second, "assets/"));
    all.asset_paths.push_back(std::move(asset));
  }
}

}  // namespace

absl::StatusOr<Imported> FindState(const Model& model, const MetaGraph& meta, const Draft& draft) {
  const Graph& graph = meta.graph();
  Imported state = {.models = {model},
                    .tags = meta.tags(),
                    .has_init_signature = meta.header().signature_def().count(kInitSignature) > 0};
  GRAPHKIT_ASSIGN_OR_RETURN(state.resources, FindResources(model, meta));
  GRAPHKIT_ASSIGN_OR_RETURN(state.assets, model.ReadAssets());
  for (const std::string& name : InitOps(model, meta)) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Endpoint op, graph.FindTensor(name), "the init op");
    state.init_ops.push_back(op.node);
  }
  for (const proto::AssetFileDef& asset : AssetsOf(meta.header())) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Endpoint tensor, graph.FindTensor(asset.tensor_info().name()),
                              "asset ", Quote(asset.filename()));
    state.asset_paths.push_back({.tensor = tensor, .filename = asset.filename()});
  }
  if (!BringsContent(state)) return state;
  const std::set<std::string> taken = SharedNames(draft.graph().nodes());
  for (const ImportedResource& resource : state.resources) {
    if (resource.is_named_in_function && taken.contains(resource.name)) {
      return Unimplemented("the graph has a variable or a table ", Quote(resource.name),
                           " already, and this one cannot be renamed, since a function names it");
    }
  }
  return state;
}

void AddState(Imported state, const std::string& prefix, NodeId first,
              const std::vector<Endpoint>& ids, Draft& draft) {
  Graph& graph = draft.graph();
  for (ImportedResource& resource : state.resources) {
    resource.handle = ids[resource.handle].node;
    if (resource.initializer != kNoNode) resource.initializer = ids[resource.initializer].node;
  }
  if (BringsContent(state)) {
    KeepApart(prefix, SharedNames(graph.nodes().first(first)), graph, state.resources);
  } else {
    for (ImportedResource& resource : state.resources)
      resource.name = SharedNameOf(graph.node(resource.handle));
  }
  for (AssetPath& asset : state.asset_paths) asset.tensor = Copied(ids, asset.tensor);

  Imported& all = draft.imported;
  all.models.push_back(state.models[0]);
  if (all.tags.empty() && prefix.empty()) all.tags = state.tags;
  std::ranges::move(state.resources, std::back_inserter(all.resources));
  for (const NodeId op : state.init_ops) all.init_ops.push_back(ids[op].node);
  all.has_init_signature |= state.has_init_signature;
  AddAssets(state, all);
}

}  // namespace graphkit::internal
