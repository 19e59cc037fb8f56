#include "graphkit/graph/diff/tensorflow/objects.h"

#include <algorithm>
#include <deque>

#include "graphkit/graph/diff/normalize/canonical_attr.h"
#include "graphkit/graph/diff/normalize/record.h"
#include "graphkit/graph/diff/tensorflow/counters.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit::diff {
namespace {

using proto::SavedObject;

class ObjectAdder {
 public:
  ObjectAdder(const Variables& variables, GraphElements& graph)
      : variables_(variables), graph_(graph), objects_(graph.meta().header().object_graph_def()) {
    for (const auto& child : objects_.nodes(0).children()) {
      if (child.local_name() == kKerasVariableList) unordered_ = child.node_id();
    }
  }

  absl::Status Run() {
    const std::vector<std::string> paths = Paths();
    for (int id = 0; id < objects_.nodes_size(); ++id) {
      const SavedObject& object = objects_.nodes(id);
      records_.emplace_back(graph_,
                            object.has_variable() ? Kind::kVariableObject : Kind::kAnonymous,
                            object.has_variable() ? object.variable().name() : paths[id], "object");
    }
    for (int id = 0; id < objects_.nodes_size(); ++id) Describe(id, objects_.nodes(id));
    for (const auto& [name, function] : SortedByName(objects_.concrete_functions())) {
      const std::string source(name);
      Record record(graph_, Kind::kAnonymous,
                    Cat("trace ", StripFunctionName(source).value_or(source)), "trace");
      record.ReferToFunction("function", source);
      proto::SavedConcreteFunction rest = *function;
      for (int i = 0; i < rest.bound_inputs_size(); ++i)
        Refer(record, Cat("capture ", i), rest.bound_inputs(i));
      rest.clear_bound_inputs();
      record.SetFields(rest);
    }
    GRAPHKIT_REQUIRE(!dangles_, "the object graph refers to an object that it does not have");
    return absl::OkStatus();
  }

 private:
  bool Exists(int id) const { return id >= 0 && id < objects_.nodes_size(); }

  // Breadth first, and by name, so that a path does not depend on any order in the file.
  std::vector<std::string> Paths() const {
    constexpr size_t kMaxLength = 200;
    std::vector<std::string> paths(objects_.nodes_size());
    paths[0] = "root";
    for (std::deque<int> pending = {0}; !pending.empty(); pending.pop_front()) {
      const int parent = pending.front();
      // Keras's second list comes last, as it has no lasting names to give.
      std::multimap<std::pair<bool, absl::string_view>, int> children;
      for (const auto& child : objects_.nodes(parent).children())
        children.emplace(
            std::pair<bool, absl::string_view>(child.node_id() == unordered_, child.local_name()),
            child.node_id());
      for (const auto& [order, id] : children) {
        if (!Exists(id) || !paths[id].empty()) continue;
        paths[id] = Cat(paths[parent], ".", parent == unordered_ ? "*" : order.second)
                        .substr(0, kMaxLength);
        if (parent != unordered_) pending.push_back(id);
      }
    }
    std::ranges::replace(paths, "", "captured object");
    return paths;
  }

  void Refer(Record& record, const std::string& role, int id) {
    if (Exists(id)) record.Refer(role, records_[id].id());
    dangles_ |= !Exists(id);
  }

  void Describe(int id, SavedObject object) {
    Record& record = records_[id];
    for (const auto& child : object.children())
      Refer(record, id == unordered_ ? "item" : Cat(".", child.local_name()), child.node_id());
    for (const auto& needed : object.dependencies())
      Refer(record, Cat("needs ", needed.local_name()), needed.node_id());
    for (const auto& slot : object.slot_variables()) {
      Record link(graph_, Kind::kAnonymous, Cat("slot ", slot.slot_name()), "slot");
      link.Set("name", Quote(slot.slot_name()));
      Refer(link, "of", slot.original_variable_node_id());
      Refer(link, "is", slot.slot_variable_node_id());
      record.Refer("slot", link.id());
    }
    for (const auto& [name, saveable] : SortedByName(object.saveable_objects())) {
      Refer(record, Cat("saves ", name), saveable->save_function());
      Refer(record, Cat("restores ", name), saveable->restore_function());
    }
    for (auto [stored, end] = variables_.by_object.equal_range(id); stored != end; ++stored) {
      record.Refer(stored->second.first, stored->second.second);
    }
    object.clear_children();
    object.clear_dependencies();
    object.clear_slot_variables();
    object.clear_saveable_objects();
    TakeNames(object, record);
    record.SetFields(object);
  }

  // Turns the names of functions, nodes and assets into references, and clears them.
  void TakeNames(SavedObject& object, Record& record) const {
    const Noise of_names = graph_.options().ignore_names ? Noise::kNames : Noise::kNone;
    if (object.has_function()) {
      const auto& traces = object.function().concrete_functions();
      for (int i = 0; i < traces.size(); ++i) record.ReferToFunction(Cat("trace ", i), traces[i]);
      object.mutable_function()->clear_concrete_functions();
    } else if (object.has_bare_concrete_function()) {
      record.ReferToFunction("function", object.bare_concrete_function().concrete_function_name());
      object.mutable_bare_concrete_function()->clear_concrete_function_name();
    } else if (object.has_captured_tensor()) {
      record.ReferToFunction("function", object.captured_tensor().concrete_function());
      record.Set("tensor", Quote(object.captured_tensor().name()), of_names);
      object.mutable_captured_tensor()->clear_concrete_function();
      object.mutable_captured_tensor()->clear_name();
    } else if (object.has_constant()) {
      record.ReferToTensor("constant", object.constant().operation());
      object.mutable_constant()->clear_operation();
    } else if (object.has_variable()) {
      record.Set("shape", ToString(ToShape(object.variable().shape())));
      object.mutable_variable()->clear_name();
      object.mutable_variable()->clear_shape();
      if (graph_.options().ignore_devices) object.mutable_variable()->clear_device();
    } else if (object.has_asset()) {
      const auto& assets = graph_.meta().header().asset_file_def();
      const int index = object.asset().asset_file_def_index();
      if (index < 0 || index >= assets.size()) return;
      record.Set("file", Quote(assets[index].filename()));
      object.mutable_asset()->clear_asset_file_def_index();
    }
  }

  const Variables& variables_;
  GraphElements& graph_;
  const proto::SavedObjectGraph& objects_;
  int unordered_ = -1;
  std::deque<Record> records_;
  bool dangles_ = false;
};

}  // namespace

absl::Status AddObjects(const Variables& variables, GraphElements& graph) {
  if (graph.meta().header().object_graph_def().nodes().empty()) return absl::OkStatus();
  return ObjectAdder(variables, graph).Run();
}

}  // namespace graphkit::diff
