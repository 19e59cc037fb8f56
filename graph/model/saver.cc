#include "graphkit/graph/model/saver.h"

#include <algorithm>

#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/constant.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit {
namespace {

// Looks through the few Identity nodes that a saver puts in between.
Endpoint Origin(const Graph& graph, Endpoint endpoint) {
  constexpr int kMaxHops = 4;
  for (int hop = 0; hop < kMaxHops; ++hop) {
    const Node& node = graph.node(endpoint.node);
    if (node.op != "Identity" || node.inputs.empty()) break;
    endpoint = node.inputs[0];
  }
  return endpoint;
}

// The keys that a RestoreV2 reads, one per output.
std::vector<std::string> KeysOf(const Graph& graph, const Node& restore) {
  if (restore.op != "RestoreV2" || restore.inputs.size() < 2) return {};
  const Attr* value = graph.node(restore.inputs[1].node).FindAttr("value");
  const auto tensor = value != nullptr ? TensorInAttr(value->encoded) : std::nullopt;
  const absl::StatusOr<Constant> keys = Constant::Decode({.view = tensor.value_or("")});
  return keys.ok() && keys->spec.dtype == DType::kString ? keys->stored.ToVector<std::string>()
                                                         : std::vector<std::string>{};
}

std::map<NodeId, std::string> AssignedKeys(const Graph& graph) {
  std::map<NodeId, std::vector<std::string>> keys_by_restore;
  std::map<NodeId, std::string> assigned;
  for (const Node& node : graph.nodes()) {
    if ((node.op != "Assign" && node.op != "AssignVariableOp") || node.inputs.size() != 2) continue;
    const Endpoint value = Origin(graph, node.inputs[1]);
    const auto [keys, is_new] = keys_by_restore.try_emplace(value.node);
    if (is_new) keys->second = KeysOf(graph, graph.node(value.node));
    if (value.port < 0 || keys->second.empty()) continue;
    // A short list repeats its last value. Of several savers, the order in the file must not
    // decide.
    const std::string& key = keys->second[std::min<size_t>(value.port, keys->second.size() - 1)];
    std::string& chosen = assigned.try_emplace(node.inputs[0].node, key).first->second;
    chosen = std::min(chosen, key);
  }
  return assigned;
}

}  // namespace

std::map<NodeId, std::string> RestoredVariables(const MetaGraph& meta) {
  const Graph& graph = meta.graph();
  const NodeId restore = graph.Find(meta.header().saver_def().restore_op_name());
  const Function* function =
      restore == kNoNode ? nullptr : CalledFunction(meta, graph.node(restore));
  if (function == nullptr) return AssignedKeys(graph);

  const std::map<NodeId, std::string> inside = AssignedKeys(function->body);
  const std::vector<NodeId> arguments = ArgumentsOf(*function);
  const auto& passed = graph.node(restore).inputs;
  std::map<NodeId, std::string> keys;
  for (size_t i = 0; i < std::min(arguments.size(), passed.size()); ++i) {
    if (const auto found = inside.find(arguments[i]); found != inside.end())
      keys[passed[i].node] = found->second;
  }
  return keys;
}

const Function* CalledFunction(const MetaGraph& meta, const Node& node) {
  if (node.op != "StatefulPartitionedCall" && node.op != "PartitionedCall")
    return meta.FindFunction(node.op);
  const Attr* attr = node.FindAttr("f");
  const absl::StatusOr<proto::AttrValue> value = ParseAttr(attr != nullptr ? attr->encoded : "");
  return value.ok() ? meta.FindFunction(value->func().name()) : nullptr;
}

std::vector<NodeId> ArgumentsOf(const Function& function) {
  std::vector<NodeId> arguments;
  for (NodeId id = 0; id < function.body.size(); ++id) {
    if (function.body.node(id).role == Node::Role::kArgument) arguments.push_back(id);
  }
  return arguments;
}

}  // namespace graphkit
