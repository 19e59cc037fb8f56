#include "graphkit/graph/formats/tensorflow/saver.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/stored_tensor.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit {
namespace {

// Looks through the few Identity nodes that a saver puts in between.
Endpoint Origin(const Graph& graph, Endpoint endpoint) {
  constexpr int kMaxHops = 16;
  for (int hop = 0; hop < kMaxHops; ++hop) {
    const Node& node = graph.node(endpoint.node);
    const int32_t slot = node.op == "Identity" ? 0 : node.op == "IdentityN" ? endpoint.port : -1;
    if (slot < 0 || slot >= std::ssize(node.inputs)) break;
    endpoint = node.inputs[slot];
  }
  return endpoint;
}

// The stored part of a constant input.
std::vector<std::string> StringsOf(const Graph& graph, const Node& node, size_t input) {
  if (input >= node.inputs.size()) return {};
  const Attr* value = graph.node(node.inputs[input].node).FindAttr("value");
  const auto tensor = value != nullptr ? TensorInAttr(value->encoded) : std::nullopt;
  const absl::StatusOr<StoredTensor> strings = StoredTensor::Decode({.view = tensor.value_or("")});
  return strings.ok() && strings->spec.dtype == DType::kString
             ? strings->stored.ToVector<std::string>()
             : std::vector<std::string>{};
}

// Tells which tensor of a checkpoint each output of a RestoreV2 is.
class RestoreOps {
 public:
  explicit RestoreOps(const Graph& graph) : graph_(graph) {}

  std::optional<SavedTensor> Find(Endpoint value) {
    const Endpoint origin = Origin(graph_, value);
    const Node& node = graph_.node(origin.node);
    if (node.op != "RestoreV2" || origin.port < 0) return std::nullopt;
    const auto [entry, is_new] = lists_.try_emplace(origin.node);
    auto& [keys, slices] = entry->second;
    if (is_new) entry->second = {StringsOf(graph_, node, 1), StringsOf(graph_, node, 2)};
    if (keys.empty()) return std::nullopt;
    // A short list repeats its last value.
    const auto at = [&](const std::vector<std::string>& list) {
      return list.empty() ? "" : list[std::min<size_t>(origin.port, list.size() - 1)];
    };
    return SavedTensor{.key = at(keys), .slice = at(slices)};
  }

 private:
  const Graph& graph_;
  std::map<NodeId, std::pair<std::vector<std::string>, std::vector<std::string>>> lists_;
};

std::map<NodeId, std::vector<SavedTensor>> AllRestored(const Graph& graph) {
  std::vector<NodeId> all(graph.size());
  std::iota(all.begin(), all.end(), 0);
  return RestoredTensors(graph, all);
}

}  // namespace

std::string SharedNameOf(const Node& node) {
  // TensorFlow gives each node that has this name a resource of its own.
  constexpr absl::string_view kAnonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
  if (const std::string name = StringAttr(node, "shared_name").value_or(""); !name.empty())
    return name == kAnonymous ? "" : name;
  const Attr* attr = node.FindAttr("use_node_name_sharing");
  const bool uses_own_name =
      IsVariable(node) ||
      (attr != nullptr && ParseAttr(attr->encoded).value_or(proto::AttrValue()).b());
  return uses_own_name ? std::string(node.name) : "";
}

std::map<NodeId, std::vector<SavedTensor>> RestoredTensors(const Graph& graph,
                                                           absl::Span<const NodeId> nodes) {
  RestoreOps restores(graph);
  std::map<NodeId, std::vector<SavedTensor>> restored;
  for (const NodeId id : nodes) {
    const Node& node = graph.node(id);
    const bool assigns = node.op == "Assign" || node.op == "AssignVariableOp";
    if ((!assigns && node.op != "LookupTableImportV2") || node.inputs.size() != (assigns ? 2 : 3))
      continue;
    std::vector<SavedTensor> tensors;
    for (const Endpoint value : absl::MakeSpan(node.inputs).subspan(1)) {
      if (auto tensor = restores.Find(value)) tensors.push_back(*std::move(tensor));
    }
    if (tensors.size() + 1 < node.inputs.size()) continue;
    // Of several savers, the order in the file must not decide.
    std::vector<SavedTensor>& chosen =
        restored.try_emplace(Origin(graph, node.inputs[0]).node, tensors).first->second;
    chosen = std::min(chosen, tensors);
  }
  return restored;
}

std::map<NodeId, std::vector<SavedTensor>> RestoredState(const MetaGraph& meta) {
  const Graph& graph = meta.graph();
  const NodeId restore = graph.Find(meta.header().saver_def().restore_op_name());
  const Function* function =
      restore == kNoNode ? nullptr : CalledFunction(meta, graph.node(restore));
  if (function == nullptr) return AllRestored(graph);

  const auto inside = AllRestored(function->body);
  const std::vector<NodeId> arguments = ArgumentsOf(*function);
  const auto& passed = graph.node(restore).inputs;
  std::map<NodeId, std::vector<SavedTensor>> restored;
  for (size_t i = 0; i < std::min(arguments.size(), passed.size()); ++i) {
    if (const auto found = inside.find(arguments[i]); found != inside.end())
      restored[passed[i].node] = found->second;
  }
  return restored;
}

std::map<NodeId, std::string> RestoredVariables(const MetaGraph& meta) {
  std::map<NodeId, std::string> keys;
  for (const auto& [id, tensors] : RestoredState(meta)) {
    if (tensors.size() == 1) keys[id] = tensors[0].key;
  }
  return keys;
}

std::vector<proto::AssetFileDef> AssetsOf(const proto::MetaGraphDef& header) {
  std::vector<proto::AssetFileDef> assets(header.asset_file_def().begin(),
                                          header.asset_file_def().end());
  const auto collection = header.collection_def().find("saved_model_assets");
  if (!assets.empty() || collection == header.collection_def().end()) return assets;
  for (const auto& packed : collection->second.any_list().value()) {
    if (!ParseBinary(packed.value(), assets.emplace_back())) assets.pop_back();
  }
  return assets;
}

std::vector<std::string> InitOps(const Model& model, const MetaGraph& meta) {
  constexpr const char* kInitOp = "__saved_model_init_op";
  if (absl::StatusOr<Signature> signature = meta.FindSignature(kInitOp); signature.ok())
    return {signature->outputs[kInitOp].name};
  for (const absl::string_view name :
       {"saved_model_main_op", "legacy_init_op", "table_initializer"}) {
    const auto found = meta.header().collection_def().find(std::string(name));
    if (found == meta.header().collection_def().end()) continue;
    const auto& nodes = found->second.node_list().value();
    if (model.kind() == ModelKind::kSavedModel || name == "table_initializer")
      return {nodes.begin(), nodes.end()};
  }
  return {};
}

bool FillsTable(const Node& node) {
  return absl::StartsWith(node.op, "LookupTableImport") ||
         absl::StartsWith(node.op, "LookupTableInsert") || node.op == "InitializeTable" ||
         node.op == "InitializeTableV2";
}

std::string WithoutCalls(absl::string_view name) {
  std::string plain;
  for (size_t slash = 0; (slash = name.find('/')) != absl::string_view::npos;
       name.remove_prefix(slash + 1)) {
    absl::string_view rest = absl::StripPrefix(name.substr(0, slash), "Stateful");
    if (!absl::ConsumePrefix(&rest, "PartitionedCall") ||
        rest.find_first_not_of("_0123456789") != absl::string_view::npos)
      plain.append(name.data(), slash + 1);
  }
  return plain.append(name.data(), name.size());
}

const Function* CalledFunction(const MetaGraph& meta, const Node& node) {
  if (node.op != "StatefulPartitionedCall" && node.op != "PartitionedCall")
    return meta.FindFunction(node.op);
  const Attr* attr = node.FindAttr("f");
  const absl::StatusOr<proto::AttrValue> value = ParseAttr(attr != nullptr ? attr->encoded : "");
  return value.ok() ? meta.FindFunction(value->func().name()) : nullptr;
}

}  // namespace graphkit
