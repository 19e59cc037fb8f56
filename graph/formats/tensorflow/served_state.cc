#include "graphkit/graph/formats/tensorflow/served_state.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "graphkit/graph/formats/tensorflow/saver.h"
#include "graphkit/graph/formats/tensorflow/served.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit {
namespace {

bool CanBeShared(const Node& node) {
  return IsVariable(node) || node.FindAttr("shared_name") != nullptr ||
         (absl::StrContains(node.op, "Table") && node.inputs.empty());
}

// Whether the node takes only the value of the variable at that input.
bool OnlyReads(const MetaGraph& meta, const Node& variable, const Node& user, size_t slot) {
  if (variable.op == "VarHandleOp") {
    return slot == 0 && (user.op == "ReadVariableOp" || user.op == "ResourceGather" ||
                         user.op == "ResourceGatherNd");
  }
  const proto::OpDef* signature = meta.FindOpSignature(user.op);
  return signature != nullptr &&
         std::ranges::none_of(signature->input_arg(), &proto::OpDef::ArgDef::is_ref);
}

bool PassesOnResource(const Node& node) {
  return absl::StrContains(node.op, "Identity") || absl::EndsWith(node.op, "Switch") ||
         absl::EndsWith(node.op, "Enter");
}

bool MaySet(const MetaGraph& meta, const Node& node) {
  return FillsTable(node) || absl::StartsWith(node.op, "InitializeTable") || node.op == "Assign" ||
         node.op == "AssignVariableOp" || CalledFunction(meta, node) != nullptr;
}

// As TensorFlow's freezing spells it, whatever holds the table.
void MakeGatherV2(Graph& graph, NodeId id, DType params) {
  const DType indices = TypeAttr(graph.node(id), "Tindices").value_or(DType::kInt32);
  const int64_t batch_dims = AttrAs<int64_t>(graph, graph.node(id), "batch_dims").value_or(0);
  const Tensor value = indices == DType::kInt64 ? Tensor::Scalar(batch_dims)
                                                : Tensor::Scalar(static_cast<int32_t>(batch_dims));
  const NodeId axis = AddNode(graph, Cat(graph.node(id).name, "/axis"), "Const", {},
                              {{"dtype", value.dtype()}, {"value", value}});
  ChangeOp(graph, id, "GatherV2",
           {{"Tparams", params},
            {"Tindices", indices},
            {"Taxis", value.dtype()},
            {"batch_dims", batch_dims}});
  graph.node(id).inputs.push_back({.node = axis});
}

void ReadAsValue(Graph& graph, NodeId id) {
  const Node& node = graph.node(id);
  const DType dtype = TypeAttr(node, "dtype").value_or(DType::kInvalid);
  if (node.op == "ReadVariableOp") {
    ChangeOp(graph, id, "Identity", {{"T", dtype}});
  } else if (node.op == "ResourceGather") {
    MakeGatherV2(graph, id, dtype);
  } else if (node.op == "ResourceGatherNd") {
    ChangeOp(
        graph, id, "GatherNd",
        {{"Tparams", dtype}, {"Tindices", TypeAttr(node, "Tindices").value_or(DType::kInt32)}});
  }
}

class StateFinder {
 public:
  StateFinder(const MetaGraph& meta, absl::Span<const NodeId> needed, Graph& graph)
      : meta_(meta), needed_(needed), graph_(graph), restored_(RestoredState(meta)) {
    for (const auto& [id, tensors] : restored_) {
      std::vector<SavedTensor>& all = by_shared_name_[SharedNameOf(graph.node(id))];
      all.insert(all.end(), tensors.begin(), tensors.end());
    }
    by_shared_name_.erase("");
  }

  // Finds who reads each variable, and which ones something may do more with.
  void Survey(absl::Span<const Function* const> functions, const std::set<NodeId>& fed) {
    for (const Function* function : functions) {
      for (const Node& node : function->body.nodes()) {
        if (!CanBeShared(node)) continue;
        ++holders_[SharedNameOf(node)];
        inner_state_.insert(SharedNameOf(node));
      }
    }
    absl::flat_hash_map<Endpoint, NodeId> passed_on;
    const auto variable_at = [&](Endpoint tensor) {
      if (IsVariable(graph_.node(tensor.node))) return tensor.node;
      const auto found = passed_on.find(tensor);
      return found != passed_on.end() ? found->second : kNoNode;
    };
    for (const NodeId id : needed_) {
      const Node& node = graph_.node(id);
      if (CanBeShared(node)) ++holders_[SharedNameOf(node)];
      for (int32_t slot = 0; slot < std::ssize(node.inputs); ++slot) {
        const NodeId variable = variable_at(node.inputs[slot]);
        if (variable == kNoNode) continue;
        const bool is_handle = graph_.node(variable).op == "VarHandleOp";
        if (is_handle && (node.op == "Identity" || node.op == "IdentityN")) {
          passed_on[{.node = id, .port = slot}] = variable;
        } else if (OnlyReads(meta_, graph_.node(variable), node, slot)) {
          readers_[variable].push_back(id);
        } else {
          stays_variable_.insert(variable);
        }
      }
    }
    // In a loop, the order can put a user before the identity that it reads.
    for (const NodeId id : needed_) {
      if (graph_.node(id).op != "NextIteration") continue;
      for (const auto& [tensor, variable] : passed_on) stays_variable_.insert(variable);
      break;
    }
    stays_variable_.insert(fed.begin(), fed.end());
  }

  NodeId Attach(const std::optional<Checkpoint>& checkpoint) {
    bool has_unknown_state = !inner_state_.empty();
    for (const NodeId id : needed_) {
      if (graph_.node(id).op == "Gather")
        MakeGatherV2(graph_, id, TypeAttr(graph_.node(id), "Tparams").value_or(DType::kInvalid));
      if (!checkpoint || (!CanBeShared(graph_.node(id)) && !restored_.contains(id))) continue;
      const std::vector<SavedTensor> saved =
          restored_.contains(id) ? restored_[id] : by_shared_name_[SharedNameOf(graph_.node(id))];
      has_unknown_state |= saved.empty();
      if (!saved.empty()) AttachTo(id, saved, *checkpoint);
    }
    return checkpoint && has_unknown_state ? AddUnclaimed(*checkpoint) : kNoNode;
  }

 private:
  void AttachTo(NodeId id, const std::vector<SavedTensor>& saved, const Checkpoint& checkpoint) {
    std::vector<std::string> keys;
    std::vector<std::string> slices;
    for (const auto& [key, slice] : saved) {
      keys.push_back(key);
      if (!slice.empty()) slices.push_back(slice);
    }
    const std::string shared_name = SharedNameOf(graph_.node(id));
    if (!slices.empty()) {
      SetAttr(graph_, id, "slices", slices);
    } else if (IsVariable(graph_.node(id)) && !stays_variable_.contains(id) && keys.size() == 1 &&
               checkpoint.tensors().contains(keys[0]) &&
               (shared_name.empty() || holders_[shared_name] == 1)) {
      ChangeOp(graph_, id, "Const", {{"dtype", checkpoint.tensors().at(keys[0]).dtype}});
      for (const NodeId reader : readers_[id]) ReadAsValue(graph_, reader);
    }
    SetAttr(graph_, id, kStoredAttr, keys);
  }

  NodeId AddUnclaimed(const Checkpoint& checkpoint) {
    std::set<std::string> claimed = {std::string(Checkpoint::kObjectGraphKey)};
    for (const auto& [id, tensors] : restored_) {
      if (inner_state_.contains(SharedNameOf(meta_.graph().node(id)))) continue;
      for (const SavedTensor& tensor : tensors) claimed.insert(tensor.key);
    }
    std::vector<std::string> keys;
    for (const auto& [key, spec] : checkpoint.tensors()) {
      if (!claimed.contains(key)) keys.push_back(key);
    }
    return keys.empty() ? kNoNode
                        : AddNode(graph_, "checkpoint", "Checkpoint", {},
                                  {{"keys", keys}, {std::string(kStoredAttr), keys}});
  }

  const MetaGraph& meta_;
  const absl::Span<const NodeId> needed_;
  Graph& graph_;
  std::map<NodeId, std::vector<SavedTensor>> restored_;
  std::map<std::string, std::vector<SavedTensor>> by_shared_name_;
  std::map<std::string, int> holders_;  // How many nodes have each shared name.
  std::set<std::string> inner_state_;   // The shared names of those in functions.
  std::map<NodeId, std::vector<NodeId>> readers_;
  std::set<NodeId> stays_variable_;
};

}  // namespace

std::vector<NodeId> FindInitializers(const MetaGraph& meta, bool has_checkpoint, const Graph& graph,
                                     absl::Span<const NodeId> needed) {
  std::map<NodeId, std::vector<SavedTensor>> restored;
  if (has_checkpoint) restored = RestoredState(meta);
  // A saver's steps set them too, but only to what the checkpoint holds.
  std::vector<bool> is_savers(graph.size(), false);
  const proto::SaverDef& saver = meta.header().saver_def();
  for (const std::string& name : {saver.restore_op_name(), saver.save_tensor_name()}) {
    const NodeId root = graph.Find(SplitTensorName(name).first);
    if (root == kNoNode) continue;
    for (const NodeId id : DependencyOrder(graph, {root})) is_savers[id] = true;
  }
  std::multimap<std::string, NodeId> holders;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (CanBeShared(graph.node(id))) holders.emplace(SharedNameOf(graph.node(id)), id);
  }
  if (holders.empty()) return {};
  holders.erase("");

  // The walk goes up to the inputs of what must run, and down from each resource to what sets it.
  const Fanout fanout(graph);
  std::vector<NodeId> pending(needed.begin(), needed.end());
  std::vector<NodeId> resources;
  std::vector<bool> runs(graph.size(), false);
  std::vector<bool> is_resource(graph.size(), false);
  std::set<NodeId> steps;
  while (!pending.empty() || !resources.empty()) {
    const bool goes_up = !pending.empty();
    const NodeId id = (goes_up ? pending : resources).back();
    (goes_up ? pending : resources).pop_back();
    const Node& node = graph.node(id);
    if ((goes_up ? runs : is_resource)[id]) continue;
    (goes_up ? runs : is_resource)[id] = true;
    if (goes_up) {
      for (const Endpoint input : node.inputs) pending.push_back(input.node);
      pending.insert(pending.end(), node.controls.begin(), node.controls.end());
      if (CanBeShared(node) && !(IsVariable(node) && restored.contains(id)))
        resources.push_back(id);
      continue;
    }
    const auto [first, end] = holders.equal_range(SharedNameOf(node));
    std::for_each(first, end, [&](const auto& holder) { resources.push_back(holder.second); });
    holders.erase(first, end);
    for (const Use use : fanout.of(id)) {
      const Node& user = graph.node(use.consumer);
      if (use.slot == Use::kControl) continue;
      if (PassesOnResource(user)) resources.push_back(use.consumer);
      if (!MaySet(meta, user) || runs[use.consumer] || is_savers[use.consumer]) continue;
      steps.insert(use.consumer);
      pending.push_back(use.consumer);
    }
  }
  return {steps.begin(), steps.end()};
}

NodeId AttachStoredValues(const MetaGraph& meta, const std::optional<Checkpoint>& checkpoint,
                          absl::Span<const Function* const> functions,
                          absl::Span<const NodeId> needed, const std::set<NodeId>& fed,
                          Graph& graph) {
  for (const NodeId id : needed) {
    if (graph.node(id).FindAttr(kStoredAttr) != nullptr) RemoveAttr(graph, id, kStoredAttr);
  }
  StateFinder finder(meta, needed, graph);
  finder.Survey(functions, fed);
  return finder.Attach(checkpoint);
}

}  // namespace graphkit
