#include "graphkit/graph/diff/tensorflow/dialect.h"

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "graphkit/graph/diff/normalize/canonical_attr.h"
#include "graphkit/graph/diff/normalize/values.h"
#include "graphkit/graph/diff/tensorflow/counters.h"
#include "graphkit/graph/diff/tensorflow/idioms.h"
#include "graphkit/graph/diff/tensorflow/metadata.h"
#include "graphkit/graph/diff/tensorflow/objects.h"
#include "graphkit/graph/diff/tensorflow/plumbing.h"
#include "graphkit/graph/diff/tensorflow/scopes.h"
#include "graphkit/graph/diff/tensorflow/shared_names.h"
#include "graphkit/graph/diff/tensorflow/tables.h"
#include "graphkit/graph/formats/tensorflow/saver.h"
#include "graphkit/graph/formats/tensorflow/served.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/attr_data.h"

namespace graphkit::diff {
namespace {

class TensorFlowDialect final : public Dialect {
 public:
  explicit TensorFlowDialect(const DiffOptions& options) : options_(options) {}

  absl::Status AddVariables(NormalForm& form) override {
    if (options_.scope == DiffOptions::Scope::kServed) {
      for (const auto& [key, signature] : form.model().meta_graphs()[0].signatures())
        signatures_.insert(key);
      GRAPHKIT_ASSIGN_OR_RETURN(served_values_, ReadServedValues(options_, form));
    } else {
      GRAPHKIT_ASSIGN_OR_RETURN(variables_, AddCheckpoint(options_, form));
    }
    return absl::OkStatus();
  }

  Plumbing Survey(const GraphElements& graph, bool is_whole) override {
    table_constants_ = FindTableConstants(graph.meta());
    saver_temp_names_ = FindSaverTempNames(graph.meta());
    sharing_ = FindSharing(graph.meta(), options_, [&](const Node& node, const Function* function) {
      return !graph.IsIgnored(node, function);
    });
    return is_whole ? FindPlumbing(graph.meta()) : Plumbing{};
  }

  void AddGraphHeader(GraphElements& graph) const override { AddGraphDefHeader(graph); }

  absl::Status AddMetadata(GraphElements& graph) const override {
    AddMetaGraphHeader(graph);
    AddCollections(graph);
    ConnectVariables(variables_, graph);
    return AddObjects(variables_, graph);
  }

  void AddModelHeader(NormalForm& form) const override { AddSavedModelHeader(options_, form); }

  std::optional<std::string> StemOfFunction(absl::string_view name) const override {
    return StripFunctionName(name);
  }
  std::optional<std::string> StemOfNode(absl::string_view name) const override {
    return StripNodeName(name);
  }
  std::optional<std::string> StemOfParameter(const Node& parameter) const override {
    return StripParameterName(parameter.name, TypeAttr(parameter, "T") == DType::kResource);
  }

  Noise NoiseOf(absl::string_view op, absl::string_view attr) const override {
    if (absl::StartsWith(attr, "_") && !options_.keep_internal_attrs) return Noise::kInternalAttr;
    const bool is_host_config = attr == "config_proto" && absl::EndsWith(op, "PartitionedCall");
    return is_host_config && !options_.like_tensorflow ? Noise::kHostConfig : Noise::kNone;
  }

  bool IsNoteworthy(absl::string_view attr) const override {
    return attr == "_XlaMustCompile" || attr == "config_proto";
  }

  // In api_implements it is a random word that ties two functions together.
  bool HoldsFunctionName(Kind holder, absl::string_view attr) const override {
    return attr == "_gradient_op_type" ||
           (holder == Kind::kFunction &&
            (attr == "api_implements" || absl::EndsWith(attr, "ward_function_name")));
  }

  void Refine(const Node& node, Label& label, Labelled& references,
              NormalForm& form) const override {
    const auto sharing = sharing_.find(&node);
    if (sharing != sharing_.end()) references.shared = {"resource", sharing->second.resource};
    const bool follows_a_node = sharing != sharing_.end() && sharing->second.follows_a_node;
    const bool fills_table = table_constants_.contains(&node);
    if (const auto values = served_values_.find(&node); values != served_values_.end()) {
      std::erase_if(label.properties, [](const Property& p) { return p.name == kStoredAttr; });
      label.properties.insert(label.properties.end(), values->second.begin(), values->second.end());
    }
    for (Property& property : label.properties) {
      if (property.type == Property::Type::kTensor) ExplainTempName(node, property, form);
      property.is_weight &= !fills_table;
      if (property.name == "shared_name" || property.name == "debug_name")
        ExplainName(node, follows_a_node, property, references, form);
    }
  }

  bool NeedsOwnLabel(const Node& node) const override {
    return table_constants_.contains(&node) || served_values_.contains(&node) ||
           saver_temp_names_.contains(&node) || (!sharing_.empty() && sharing_.contains(&node)) ||
           std::ranges::count(node.attrs, "shared_name", &Attr::name) > 0;
  }

  std::string ScopeOfNode(absl::string_view name) const override {
    return LayerScope(name.substr(TraceOfNode(name).size()));
  }
  std::string PlainName(absl::string_view name) const override {
    name.remove_prefix(TraceOfNode(name).size());
    return WithoutCalls(absl::StripSuffix(name, "/.ATTRIBUTES/VARIABLE_VALUE"));
  }
  // In the view of several signatures, a name begins with the key of its own.
  std::string TraceOfNode(absl::string_view name) const override {
    const size_t slash = name.find('/');
    return signatures_.size() > 1 && slash != absl::string_view::npos &&
                   signatures_.contains(name.substr(0, slash))
               ? std::string(name.substr(0, slash + 1))
               : "";
  }
  std::string LayerOfFunction(absl::string_view name) const override { return KerasLayerOf(name); }
  internal::Subject UseOfVariable(absl::string_view key, absl::string_view name) const override {
    return SubjectOfVariable(key, name);
  }
  bool DescribesInputs(absl::string_view attr) const override {
    constexpr auto kAttrs = std::to_array<absl::string_view>(
        {"N", "T", "Tin", "Tout", "debug_name", "dtype", "handle_dtypes", "handle_shapes",
         "output_shapes", "shape", "shared_name"});
    return std::ranges::count(kAttrs, attr) > 0;
  }
  std::vector<Idiom> FindIdioms(const NormalForm& form) const override {
    return FindTensorFlowIdioms(form);
  }
  std::vector<Table> FindTables(const NormalForm& form) const override {
    return FindTensorFlowTables(form);
  }

 private:
  // A saver's "_temp_<hash>" is random.
  void ExplainTempName(const Node& node, Property& property, NormalForm& form) const {
    if (options_.keep_temp_names || property.is_weight ||
        !(options_.like_tensorflow || saver_temp_names_.contains(&node)) ||
        !absl::StrContains(property.value, "_temp_"))
      return;
    absl::StatusOr<StoredTensor> constant = form.ValueOf(property);
    if (!constant.ok() || constant->spec.dtype != DType::kString || constant->stored.size() != 1)
      return;
    std::string& text = constant->stored.mutable_data<std::string>()[0];
    if (options_.like_tensorflow) {
      if (TensorFlowIgnoresString(text)) property.noise = Noise::kCounters;
    } else if (std::optional<std::string> stripped = StripTempName(text)) {
      form.Omit(Noise::kCounters, Digest::Of(text).low);
      text = *std::move(stripped);
      property.value =
          form.Retain(EncodeRepeatedString(constant->spec.shape, text) + constant->opaque);
      property.digest = DigestOf(*constant);
    }
  }

  // A variable's own name in an attr is no difference of its own when the node is renamed. A
  // table's generated name matters only for which nodes have it in common, and its folder not at
  // all.
  void ExplainName(const Node& node, bool follows_a_node, Property& property, Labelled& references,
                   NormalForm& form) const {
    using enum Property::Type;
    const std::string name = StringAttr(node, property.name).value_or("");
    const bool is_table = absl::StrContains(node.op, "Table");
    if (name.empty() || !property.counts() || (is_table && options_.keep_table_names)) return;
    if (options_.like_tensorflow) {
      if (node.op == "HashTableV2" && TensorFlowIgnoresTableName(name))
        property.noise = Noise::kCounters;
      return;
    }
    const std::optional<std::string> in_no_folder =
        is_table ? StripTableFolder(name) : std::nullopt;
    if (follows_a_node && property.name == "shared_name") {
      property = PlainProperty(property.name, kText, "a name that nodes share");
    } else if (name == node.name || name == Cat(node.name, "/")) {
      property = PlainProperty(property.name, kText,
                               name == node.name ? "the node's name" : "the node's scope");
    } else if (const auto stripped =
                   is_table ? StripTableName(in_no_folder.value_or(name)) : std::nullopt) {
      property =
          PlainProperty(property.name, kText, form.Retain(Cat(Quote(*stripped), " and a counter")));
      form.Omit(Noise::kCounters, Digest::Of(name).low);
      references.shared = {"table", name};
    } else if (in_no_folder) {
      property = PlainProperty(property.name, kAttr, form.Retain(EncodeAttr(*in_no_folder)));
      form.Omit(Noise::kHostConfig, Digest::Of(name).low);
    } else if (property.name == "debug_name" && options_.ignore_names) {
      property.noise = Noise::kNames;
    }
  }

  const DiffOptions& options_;
  Variables variables_;
  // Only for a served view.
  ServedValues served_values_;
  absl::flat_hash_set<std::string> signatures_;
  // Of the meta graph that is being added.
  std::set<const Node*> table_constants_;
  std::set<const Node*> saver_temp_names_;
  absl::flat_hash_map<const Node*, Sharing> sharing_;
};

}  // namespace

std::unique_ptr<Dialect> NewTensorFlowDialect(const DiffOptions& options) {
  return std::make_unique<TensorFlowDialect>(options);
}

}  // namespace graphkit::diff
