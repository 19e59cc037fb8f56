#include "graphkit/graph/diff/normalize_variables.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "graphkit/graph/diff/values.h"
#include "graphkit/graph/model/saver.h"
#include "graphkit/graph/model/serialize.h"
#include "graphkit/proto/checkpoint.pb.h"

namespace graphkit::diff {
namespace {

absl::StatusOr<proto::TrackableObjectGraph> ReadObjects(const Checkpoint& checkpoint) {
  proto::TrackableObjectGraph objects;
  const std::string key(Checkpoint::kObjectGraphKey);
  if (!checkpoint.tensors().contains(key)) return objects;
  GRAPHKIT_ASSIGN_OR_RETURN(const StoredTensor value, checkpoint.Read(key));
  GRAPHKIT_REQUIRE(value.spec == (Spec{DType::kString, {}}) &&
                       ParseBinary(value.stored.data<std::string>()[0], objects),
                   "the checkpoint's object graph is damaged");
  return objects;
}

bool IsKerasCopy(absl::string_view key) {
  return absl::StartsWith(key, Cat(kKerasVariableList, "/"));
}

// A mutable table is saved as two tensors, which are content and not weights.
bool IsTableContent(absl::string_view key) {
  return absl::EndsWith(key, "-keys") || absl::EndsWith(key, "-values");
}

}  // namespace

absl::StatusOr<Variables> AddVariables(NormalForm& form) {
  GRAPHKIT_ASSIGN_OR_RETURN(const std::optional<Checkpoint> checkpoint,
                            form.model().OpenCheckpoint());
  if (!checkpoint) return Variables{};
  form.SetCheckpoint(*checkpoint);
  GRAPHKIT_ASSIGN_OR_RETURN(const proto::TrackableObjectGraph objects, ReadObjects(*checkpoint));
  std::map<std::string, std::string> python_names;
  for (const auto& object : objects.nodes()) {
    for (const auto& attribute : object.attributes())
      python_names[attribute.checkpoint_key()] = attribute.full_name();
  }

  std::vector<std::string> keys;
  for (const auto& [key, spec] : checkpoint->tensors()) {
    if (key != Checkpoint::kObjectGraphKey) keys.push_back(key);
  }
  std::ranges::stable_partition(keys, std::not_fn(IsKerasCopy));

  Variables variables;
  std::map<std::pair<std::string, Digest>, ElementId> originals;
  for (const std::string& key : keys) {
    GRAPHKIT_ASSIGN_OR_RETURN(const StoredTensor value, checkpoint->Read(key));
    const std::string& python_name = python_names[key];
    const Digest digest = DigestOf(value);
    if (const auto original = originals.find({python_name, digest});
        IsKerasCopy(key) && original != originals.end()) {
      variables.by_key[key] = original->second;
      continue;
    }
    const absl::string_view kept = form.Retain(key);
    const bool is_weight = !IsTableContent(key);
    Label label{.kind = Kind::kVariable, .op = "variable"};
    label.properties = {{.name = "value",
                         .type = Property::Type::kVariable,
                         .value = kept,
                         .is_weight = is_weight,
                         .digest = digest,
                         .shape_digest = is_weight ? Digest::Of(ToString(value.spec)) : digest}};
    // Only for reports: the object that holds the variable has its name too.
    if (!python_name.empty()) {
      label.properties.push_back(PlainProperty("(name)", Property::Type::kText,
                                               form.Retain(Printable(python_name)), Noise::kNames));
    }
    variables.by_key[key] = form.Add(
        {.label = form.AddLabel(std::move(label)),
         .name = IsKerasCopy(key) ? form.Retain(Cat(kKerasVariableList, "/", python_name)) : kept,
         .source_name = kept});
    if (!IsKerasCopy(key)) originals.try_emplace({python_name, digest}, variables.by_key[key]);
  }

  for (int id = 0; id < objects.nodes_size(); ++id) {
    for (const auto& attribute : objects.nodes(id).attributes()) {
      const auto found = variables.by_key.find(attribute.checkpoint_key());
      if (found != variables.by_key.end())
        variables.by_object.emplace(id, std::pair(attribute.name(), found->second));
    }
  }
  return variables;
}

void ConnectVariables(const Variables& variables, GraphElements& graph) {
  if (variables.by_key.empty()) return;
  const RoleId role = graph.form().InternRole("variable");
  for (const auto& [node, key] : RestoredVariables(graph.meta())) {
    const auto found = variables.by_key.find(key);
    if (found != variables.by_key.end() && graph.element_of(node) != kNoElement) {
      graph.form().Connect(graph.element_of(node), found->second, role);
    }
  }
}

}  // namespace graphkit::diff
