#include "graphkit/graph/diff/tensorflow/variables.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "graphkit/graph/diff/normalize/values.h"
#include "graphkit/graph/diff/tensorflow/checkpoint_objects.h"
#include "graphkit/graph/formats/tensorflow/model_files.h"
#include "graphkit/graph/formats/tensorflow/saver.h"
#include "graphkit/graph/model/storage.h"

namespace graphkit::diff {
namespace {

bool IsKerasCopy(absl::string_view key) {
  return absl::StartsWith(key, Cat(kKerasVariableList, "/"));
}

// A flag or a string is a setting, and so are the two tensors that a mutable table is saved as.
bool IsWeight(absl::string_view key, DType dtype) {
  return dtype != DType::kBool && dtype != DType::kString && !absl::EndsWith(key, "-keys") &&
         !absl::EndsWith(key, "-values");
}

// A weight that is ignored goes by the checksum in the index, which is there without its shard.
absl::StatusOr<Digest> DigestOfVariable(const Checkpoint& checkpoint, const std::string& key,
                                        bool is_ignored, int64_t& missing) {
  const absl::StatusOr<StoredTensor> value = checkpoint.Read(key);
  if (is_ignored && absl::IsNotFound(value.status())) {
    ++missing;
  } else {
    GRAPHKIT_RETURN_IF_ERROR(value.status());
  }
  if (!is_ignored) return DigestOf(*value);
  return Digest::Of(
      Cat(checkpoint.tensors().at(key), internal::Storage::ChecksumOf(checkpoint, key)));
}

}  // namespace

absl::StatusOr<Variables> AddCheckpoint(const DiffOptions& options, NormalForm& form) {
  const Model& model = form.model();
  GRAPHKIT_ASSIGN_OR_RETURN(const std::optional<Checkpoint> checkpoint, model.OpenCheckpoint());
  if (!checkpoint) {
    if (const auto missing = DescribeMissingVariables(model))
      form.AddNote(Cat(*missing, ", so their values are not compared"));
    return Variables{};
  }
  form.SetCheckpoint(*checkpoint);
  GRAPHKIT_ASSIGN_OR_RETURN(
      const proto::TrackableObjectGraph objects,
      ReadObjects(model, *checkpoint, /*may_rebuild=*/options.ignore_weights));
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
  int64_t missing = 0;
  std::map<std::pair<std::string, Digest>, ElementId> originals;
  for (const std::string& key : keys) {
    const Spec& spec = checkpoint->tensors().at(key);
    const bool is_weight = IsWeight(key, spec.dtype);
    GRAPHKIT_ASSIGN_OR_RETURN(
        const Digest digest,
        DigestOfVariable(*checkpoint, key, is_weight && options.ignore_weights, missing));
    const std::string& python_name = python_names[key];
    if (const auto original = originals.find({python_name, digest});
        IsKerasCopy(key) && original != originals.end()) {
      variables.by_key[key] = original->second;
      continue;
    }
    const absl::string_view kept = form.Retain(key);
    Label label{.kind = Kind::kVariable, .op = "variable"};
    label.properties = {{.name = "value",
                         .type = Property::Type::kVariable,
                         .value = kept,
                         .is_weight = is_weight,
                         .digest = digest,
                         .shape_digest = is_weight ? Digest::Of(ToString(spec)) : digest}};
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
  if (missing > 0) {
    form.AddNote(Cat(model.name(), ": the shard of ", Plural(missing, "weight"),
                     " is missing; their dtypes and shapes are compared"));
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
