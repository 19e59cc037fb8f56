#include "graphkit/graph/diff/tensorflow/variables.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "graphkit/graph/diff/normalize/patterns.h"
#include "graphkit/graph/diff/normalize/values.h"
#include "graphkit/graph/diff/tensorflow/checkpoint_objects.h"
#include "graphkit/graph/formats/tensorflow/model_files.h"
#include "graphkit/graph/formats/tensorflow/saver.h"
#include "graphkit/graph/formats/tensorflow/served.h"
#include "graphkit/graph/model/edit.h"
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

// Makes a property of each variable that counts, and says what was left out.
class ValueReader {
 public:
  ValueReader(const DiffOptions& options, Patterns ignored, NormalForm& form)
      : options_(options), ignored_(std::move(ignored)), form_(form) {}

  bool IsLeftOut(const std::string& key, absl::string_view name) {
    ++count_;
    if (!ignored_.Match(key) && (name.empty() || !ignored_.Match(name))) return false;
    ++left_out_;
    form_.Omit(Noise::kChosenVariables, Digest::Of(key).Then(form_.model().name()).low);
    return true;
  }

  absl::StatusOr<Property> Read(const std::string& key) {
    const Checkpoint& checkpoint = *form_.checkpoint();
    const absl::StatusOr<StoredTensor> value = checkpoint.Read(key);
    if (!checkpoint.tensors().contains(key)) return value.status();
    const Spec& spec = checkpoint.tensors().at(key);
    const bool is_weight = IsWeight(key, spec.dtype);
    const bool is_ignored = is_weight && options_.ignore_weights;
    if (is_ignored && absl::IsNotFound(value.status())) {
      ++missing_;
    } else {
      GRAPHKIT_RETURN_IF_ERROR(value.status());
      // A view of the file takes no memory.
      if (value->stored.is_read_only()) form_.KeepVariable(key, *value);
    }
    // An ignored weight goes by the checksum in the index, which is there without its shard.
    const Digest digest =
        is_ignored ? Digest::Of(Cat(spec, internal::Storage::ChecksumOf(checkpoint, key)))
                   : DigestOf(*value);
    return Property{.name = "value",
                    .type = Property::Type::kVariable,
                    .value = form_.Retain(key),
                    .is_weight = is_weight,
                    .digest = digest,
                    .shape_digest = is_weight ? Digest::Of(ToString(spec)) : digest};
  }

  absl::Status Finish() {
    const std::string& model = form_.model().name();
    if (left_out_ > 0 && left_out_ == count_) {
      return absl::FailedPreconditionError(Cat(model, ": every variable (", FormatCount(count_),
                                               ") matches ", ToString(ignored_),
                                               ", so none is left to compare"));
    }
    if (!ignored_.empty())
      form_.AddNote(Cat("left out ", Plural(left_out_, "variable"), " of ", FormatCount(count_),
                        " in ", model));
    if (missing_ > 0) {
      form_.AddNote(Cat(model, ": the shard of ", Plural(missing_, "weight"),
                        " is missing; their dtypes and shapes are compared"));
    }
    return absl::OkStatus();
  }

 private:
  const DiffOptions& options_;
  const Patterns ignored_;
  NormalForm& form_;
  int64_t count_ = 0;
  int64_t left_out_ = 0;
  int64_t missing_ = 0;
};

// What a checkpoint's own file says, without its shards.
void AddIndex(const Checkpoint& checkpoint, NormalForm& form) {
  for (const auto& [key, spec] : checkpoint.tensors()) {
    const absl::string_view name = form.Retain(key);
    const std::string value =
        Cat(spec, absl::StrFormat(" crc32c %08x", internal::Storage::ChecksumOf(checkpoint, key)));
    const Label label = {
        .kind = Kind::kVariable,
        .op = "variable",
        .properties = {PlainProperty("value", Property::Type::kText, form.Retain(value))}};
    form.Add({.label = form.AddLabel(label), .name = name, .source_name = name});
  }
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
  if (options.scope == DiffOptions::Scope::kGraphFile) {
    AddIndex(*checkpoint, form);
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
  GRAPHKIT_ASSIGN_OR_RETURN(Patterns ignored, Patterns::Compile(options.ignore_variables));
  ValueReader reader(options, std::move(ignored), form);
  std::map<std::pair<std::string, Digest>, ElementId> originals;
  for (const std::string& key : keys) {
    const std::string& python_name = python_names[key];
    if (reader.IsLeftOut(key, python_name)) continue;
    GRAPHKIT_ASSIGN_OR_RETURN(const Property value, reader.Read(key));
    const Digest digest = value.digest;
    if (const auto original = originals.find({python_name, digest});
        IsKerasCopy(key) && original != originals.end()) {
      variables.by_key[key] = original->second;
      continue;
    }
    const absl::string_view kept = value.value;
    Label label{.kind = Kind::kVariable, .op = "variable", .properties = {value}};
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
  GRAPHKIT_RETURN_IF_ERROR(reader.Finish());

  for (int id = 0; id < objects.nodes_size(); ++id) {
    for (const auto& attribute : objects.nodes(id).attributes()) {
      const auto found = variables.by_key.find(attribute.checkpoint_key());
      if (found != variables.by_key.end())
        variables.by_object.emplace(id, std::pair(attribute.name(), found->second));
    }
  }
  return variables;
}

absl::StatusOr<ServedValues> ReadServedValues(const DiffOptions& options, NormalForm& form) {
  GRAPHKIT_ASSIGN_OR_RETURN(const std::optional<Checkpoint> checkpoint,
                            form.model().OpenCheckpoint());
  if (checkpoint) form.SetCheckpoint(*checkpoint);
  GRAPHKIT_ASSIGN_OR_RETURN(Patterns ignored, Patterns::Compile(options.ignore_variables));
  ValueReader reader(options, std::move(ignored), form);
  ServedValues values;
  int64_t without_value = 0;
  const Graph& graph = form.model().meta_graphs()[0].graph();
  for (const Node& node : graph.nodes()) {
    const auto keys = AttrAs<std::vector<std::string>>(graph, node, kStoredAttr);
    without_value += !checkpoint && IsVariable(node) ? 1 : 0;
    for (size_t i = 0; keys && i < keys->size(); ++i) {
      std::vector<Property>& properties = values[&node];
      if (reader.IsLeftOut((*keys)[i], node.name)) continue;
      Property& value = properties.emplace_back();
      GRAPHKIT_ASSIGN_OR_RETURN(value, reader.Read((*keys)[i]));
      // As for a constant, which it may be compared with.
      if (value.is_weight) value.shape_digest = value.shape_digest.Then("");
      if (i > 0) value.name = form.Retain(Cat("value ", i));
    }
  }
  if (without_value > 0) {
    form.AddNote(Cat(form.model().name(), ": there is no checkpoint, so the stored values of ",
                     Plural(without_value, "variable"), " are not compared"));
  }
  GRAPHKIT_RETURN_IF_ERROR(reader.Finish());
  return values;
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
