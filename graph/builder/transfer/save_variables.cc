#include "graphkit/graph/builder/transfer/save_variables.h"

#include <set>

#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/formats/tensorflow/saver.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/graph/model/storage.h"
#include "graphkit/graph/ops/core/resources.h"
#include "graphkit/graph/ops/state/lookup_table.h"
#include "graphkit/proto/collection.pb.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit::internal {
namespace {

// A variable, or a table with its keys and its values.
struct Saved {
  bool is_table() const { return keys.size() == 2; }

  NodeId handle;
  std::vector<std::string> keys;  // In the checkpoint.
  std::vector<Spec> specs;
  // One of these is null.
  const VariableNodes* own = nullptr;
  const ImportedResource* imported = nullptr;
};

std::vector<Saved> ListSaved(const Draft& draft) {
  std::vector<Saved> list;
  std::set<std::string> taken;
  for (const VariableNodes& variable : draft.variables) {
    // A variable keeps the name that it was made with, whatever becomes of its node's.
    const std::string key = SharedNameOf(draft.graph().node(variable.handle));
    taken.insert(key);
    list.push_back({.handle = variable.handle,
                    .keys = {key},
                    .specs = {draft.Find({.node = variable.read})->spec()},
                    .own = &variable});
  }
  for (const ImportedResource& resource : draft.imported.resources) {
    if (!resource.is_saved) continue;
    std::string key = resource.name;
    for (int number = 1; !taken.insert(key).second; ++number) key = Cat(resource.name, "_", number);
    const Node& node = draft.graph().node(resource.handle);
    const auto spec = [&](const char* dtype) {
      return Spec{TypeAttr(node, dtype).value_or(DType::kInvalid),
                  ShapeAttr(node, "shape").value_or(Shape::UnknownRank())};
    };
    Saved& saved = list.emplace_back(Saved{.handle = resource.handle, .imported = &resource});
    saved.keys = IsVariable(node) ? std::vector{key} : std::vector{key + "-keys", key + "-values"};
    saved.specs = IsVariable(node) ? std::vector{spec("dtype")}
                                   : std::vector{spec("key_dtype"), spec("value_dtype")};
  }
  return list;
}

Endpoint AddConstant(Graph& graph, absl::string_view name, const Tensor& value) {
  return {.node = AddNode(graph, name, "Const", {}, {{"dtype", value.dtype()}, {"value", value}})};
}

// `first` is the first of its tensors among the outputs of a RestoreV2.
NodeId AddRestore(const Saved& saved, Endpoint first, Graph& graph) {
  const std::string name = Cat("save/Assign_", first.port);
  const Endpoint handle = {.node = saved.handle};
  const DType dtype = saved.specs[0].dtype;
  if (saved.is_table()) {
    return AddNode(graph, name, "LookupTableImportV2",
                   {handle, first, {.node = first.node, .port = first.port + 1}},
                   {{"Tin", dtype}, {"Tout", saved.specs[1].dtype}});
  }
  if (graph.node(saved.handle).op == "VarHandleOp")
    return AddNode(graph, name, "AssignVariableOp", {handle, first}, {{"dtype", dtype}});
  return AddNode(graph, name, "Assign", {handle, first}, {{"T", dtype}, {"validate_shape", false}});
}

// Returns a node with an output for each of its tensors.
NodeId AddRead(const Saved& saved, int32_t position, Graph& graph) {
  if (saved.own != nullptr) return saved.own->read;
  const std::string name = Cat("save/Read_", position);
  const Endpoint handle = {.node = saved.handle};
  const DType dtype = saved.specs[0].dtype;
  if (saved.is_table()) {
    return AddNode(graph, name, "LookupTableExportV2", {handle},
                   {{"Tkeys", dtype}, {"Tvalues", saved.specs[1].dtype}});
  }
  if (graph.node(saved.handle).op == "VarHandleOp")
    return AddNode(graph, name, "ReadVariableOp", {handle}, {{"dtype", dtype}});
  return AddNode(graph, name, "Identity", {handle}, {{"T", dtype}});
}

// A variable that came without an initializer can only be restored.
void ListVariable(const Saved& saved, NodeId restore, NodeId read, const Graph& graph,
                  proto::MetaGraphDef& header) {
  NodeId initializer = saved.own != nullptr ? saved.own->initializer : saved.imported->initializer;
  if (initializer == kNoNode || IsMissing(graph.node(initializer))) initializer = restore;
  proto::VariableDef def;
  def.set_variable_name(graph.TensorName({.node = saved.handle}));
  def.set_initializer_name(std::string(graph.node(initializer).name));
  def.set_snapshot_name(graph.TensorName({.node = read}));
  if (const auto& inputs = graph.node(initializer).inputs; inputs.size() == 2)
    def.set_initial_value_name(graph.TensorName(inputs[1]));
  def.set_is_resource(graph.node(saved.handle).op == "VarHandleOp");
  def.set_trainable(saved.own != nullptr ? saved.own->trainable : saved.imported->trainable);
  auto& collections = *header.mutable_collection_def();
  collections["variables"].mutable_bytes_list()->add_value(SerializeBinary(def));
  if (def.trainable())
    collections["trainable_variables"].mutable_bytes_list()->add_value(SerializeBinary(def));
}

void AddImportedValues(const Saved& saved, std::map<std::string, LazyTensor>& values) {
  for (size_t i = 0; i < saved.keys.size(); ++i) {
    const auto read = [all = saved.imported->read, i]() -> absl::StatusOr<Tensor> {
      GRAPHKIT_ASSIGN_OR_RETURN(const Tensors tensors, all());
      GRAPHKIT_REQUIRE(i < tensors.size(), "it is not saved as a table");
      return tensors[i];
    };
    values[saved.keys[i]] = {.spec = saved.specs[i], .read = read};
  }
}

// `fetched` is what a session gave for the handle: for a TensorFlow 1 variable, its value.
absl::StatusOr<Tensors> ContentOf(const Tensor& fetched) {
  if (auto* table = fetched.object<LookupTable>()) return table->Export();
  auto* cell = fetched.object<VariableCell>();
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor value, cell != nullptr ? cell->Read() : fetched);
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor dense, value.ContiguousOn(nullptr));
  return Tensors{dense};
}

// TensorFlow saves a dense table as its buckets, in an order that only its own hash function gives.
absl::Status ExpectUnchanged(const Session& fresh, const std::string& table, const Tensors& now) {
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Tensor> handle, fresh.Run({}, {table}));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensors before, ContentOf(handle[0]));
  const auto encoded = [](const Tensor& tensor) { return EncodeAttr(tensor); };
  if (std::ranges::equal(before, now, {}, encoded, encoded)) return absl::OkStatus();
  return Unimplemented("the dense table ", Quote(table),
                       " has changed, and cannot be saved as TensorFlow lays it out");
}

}  // namespace

void AddSaver(const Draft& draft, Graph& graph, proto::MetaGraphDef& header) {
  const std::vector<Saved> list = ListSaved(draft);
  if (list.empty()) return;
  std::vector<std::string> keys;
  std::vector<DType> dtypes;
  for (const Saved& saved : list) {
    keys.insert(keys.end(), saved.keys.begin(), saved.keys.end());
    for (const Spec& spec : saved.specs) dtypes.push_back(spec.dtype);
  }
  const Shape count = {std::ssize(keys)};
  std::vector<Endpoint> inputs = {
      AddConstant(graph, "save/filename", Tensor::Scalar<std::string>("model")),
      AddConstant(graph, "save/keys", Tensor::Of(count, keys)),
      AddConstant(graph, "save/slices", Tensor::Of(count, std::vector<std::string>(keys.size())))};
  const NodeId stored = AddNode(graph, "save/RestoreV2", "RestoreV2", inputs, {{"dtypes", dtypes}});
  const NodeId restore_all = AddNode(graph, "save/restore_all", "NoOp", {});
  for (int32_t position = 0; const Saved& saved : list) {
    const NodeId restore = AddRestore(saved, {.node = stored, .port = position}, graph);
    const NodeId read = AddRead(saved, position, graph);
    graph.node(restore_all).controls.push_back(restore);
    for (int32_t port = 0; port < std::ssize(saved.keys); ++port, ++position)
      inputs.push_back({.node = read, .port = port});
    if (!saved.is_table()) ListVariable(saved, restore, read, graph, header);
  }
  const NodeId write = AddNode(graph, "save/SaveV2", "SaveV2", inputs, {{"dtypes", dtypes}});
  const NodeId save =
      AddNode(graph, "save/saved", "Identity", {inputs[0]}, {{"T", DType::kString}});
  graph.node(save).controls = {write};

  proto::SaverDef& saver = *header.mutable_saver_def();
  saver.set_filename_tensor_name(graph.TensorName(inputs[0]));
  saver.set_save_tensor_name(graph.TensorName({.node = save}));
  saver.set_restore_op_name(std::string(graph.node(restore_all).name));
  saver.set_version(proto::SaverDef::V2);
}

std::optional<Checkpoint> ImportedValues(const Draft& draft) {
  std::map<std::string, LazyTensor> values;
  for (const Saved& saved : ListSaved(draft)) {
    if (saved.imported != nullptr && saved.imported->read != nullptr)
      AddImportedValues(saved, values);
  }
  if (values.empty()) return std::nullopt;
  return Storage::CheckpointOf(std::move(values));
}

absl::StatusOr<std::optional<Checkpoint>> CurrentValues(const GraphBuilder& builder,
                                                        const Draft& draft,
                                                        const Session* session) {
  const std::vector<Saved> all = ListSaved(draft);
  if (all.empty()) return std::nullopt;
  std::map<std::string, LazyTensor> values;
  std::vector<const Saved*> to_fetch;
  std::vector<std::string> handles;
  for (const Saved& saved : all) {
    const bool was_imported = saved.imported != nullptr && saved.imported->read != nullptr;
    if (was_imported) AddImportedValues(saved, values);
    if (was_imported && session == nullptr) continue;
    to_fetch.push_back(&saved);
    handles.push_back(draft.graph().TensorName({.node = saved.handle}));
  }
  if (to_fetch.empty()) return Storage::CheckpointOf(std::move(values));

  const auto new_session = [&] { return builder.CreateSession({.optimize = false}); };
  GRAPHKIT_ASSIGN_OR_RETURN(const Session source, session != nullptr ? *session : new_session());
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Tensor> fetched, source.Run({}, handles));
  for (size_t i = 0; i < fetched.size(); ++i) {
    const Saved& saved = *to_fetch[i];
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensors content, ContentOf(fetched[i]));
    if (draft.graph().node(saved.handle).op == "MutableDenseHashTableV2") {
      GRAPHKIT_ASSIGN_OR_RETURN(const Session fresh, new_session());
      GRAPHKIT_RETURN_IF_ERROR(ExpectUnchanged(fresh, handles[i], content));
      continue;
    }
    for (size_t part = 0; part < content.size(); ++part) {
      values[saved.keys[part]] = {.spec = content[part].spec(),
                                  .read = [value = content[part]] { return value; }};
    }
  }
  return Storage::CheckpointOf(std::move(values));
}

}  // namespace graphkit::internal
