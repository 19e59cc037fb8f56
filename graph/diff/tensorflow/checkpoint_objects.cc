#include "graphkit/graph/diff/tensorflow/checkpoint_objects.h"

#include <map>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit::diff {
namespace {

constexpr int kNoObject = -1;

// Finds objects by the paths in checkpoint keys.
class ObjectFinder {
 public:
  explicit ObjectFinder(const proto::SavedObjectGraph& objects) {
    for (int id = 0; id < objects.nodes_size(); ++id) {
      for (const auto& child : objects.nodes(id).children())
        children_[{id, Escaped(child.local_name())}] = child.node_id();
      for (const auto& slot : objects.nodes(id).slot_variables()) {
        slots_[{slot.original_variable_node_id(), id, Escaped(slot.slot_name())}] =
            slot.slot_variable_node_id();
      }
    }
  }

  // "layer/kernel", or for a slot of that variable "layer/kernel/.OPTIMIZER_SLOT/optimizer/m".
  int Find(absl::string_view path) const {
    const std::pair<absl::string_view, absl::string_view> parts =
        absl::StrSplit(path, "/.OPTIMIZER_SLOT/");
    const auto& [variable, slot] = parts;
    if (slot.empty()) return Walk(variable);
    const size_t name = slot.rfind('/') + 1;
    const auto found =
        slots_.find({Walk(variable), Walk(slot.substr(0, name)), std::string(slot.substr(name))});
    return found == slots_.end() ? kNoObject : found->second;
  }

 private:
  static std::string Escaped(const std::string& name) {
    return absl::StrReplaceAll(name, {{".", ".."}, {"/", ".S"}});
  }

  int Walk(absl::string_view path) const {
    int id = 0;
    for (const absl::string_view name : absl::StrSplit(path, '/', absl::SkipEmpty())) {
      const auto found = children_.find({id, std::string(name)});
      if (found == children_.end()) return kNoObject;
      id = found->second;
    }
    return id;
  }

  std::map<std::pair<int, std::string>, int> children_;
  std::map<std::tuple<int, int, std::string>, int> slots_;  // By variable, optimizer and name.
};

proto::TrackableObjectGraph Rebuild(const proto::SavedObjectGraph& saved,
                                    const Checkpoint& checkpoint) {
  proto::TrackableObjectGraph objects;
  while (objects.nodes_size() < saved.nodes_size()) objects.add_nodes();
  const ObjectFinder finder(saved);
  for (const auto& [key, spec] : checkpoint.tensors()) {
    const std::pair<absl::string_view, absl::string_view> parts =
        absl::StrSplit(key, "/.ATTRIBUTES/");
    const int id = parts.second.empty() ? kNoObject : finder.Find(parts.first);
    if (id < 0 || id >= saved.nodes_size()) continue;
    auto& attribute = *objects.mutable_nodes(id)->add_attributes();
    attribute.set_name(std::string(parts.second));
    attribute.set_full_name(saved.nodes(id).variable().name());
    attribute.set_checkpoint_key(key);
  }
  return objects;
}

}  // namespace

absl::StatusOr<proto::TrackableObjectGraph> ReadObjects(const Model& model,
                                                        const Checkpoint& checkpoint,
                                                        bool may_rebuild) {
  proto::TrackableObjectGraph objects;
  const std::string key(Checkpoint::kObjectGraphKey);
  if (!checkpoint.tensors().contains(key)) return objects;
  const absl::StatusOr<StoredTensor> value = checkpoint.Read(key);
  // A model with Python objects has only one meta graph.
  if (may_rebuild && absl::IsNotFound(value.status()))
    return Rebuild(model.meta_graphs()[0].header().object_graph_def(), checkpoint);
  GRAPHKIT_RETURN_IF_ERROR(value.status());
  GRAPHKIT_REQUIRE(value->spec == (Spec{DType::kString, {}}) &&
                       ParseBinary(value->stored.data<std::string>()[0], objects),
                   "the checkpoint's object graph is damaged");
  return objects;
}

}  // namespace graphkit::diff
