#include "graphkit/graph/diff/tensorflow/metadata.h"

#include "absl/strings/str_join.h"
#include "graphkit/graph/diff/normalize/canonical_attr.h"
#include "graphkit/graph/diff/normalize/record.h"
#include "graphkit/graph/diff/tensorflow/counters.h"
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/formats/protobuf/wire.h"
#include "graphkit/graph/formats/tensorflow/op_signatures.h"
#include "graphkit/proto/collection.pb.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit::diff {
namespace {

namespace pb = google::protobuf;
using Strings = Record::Strings;

// Versions are an element only if they count.
void AddVersions(GraphElements& graph, const char* key, const pb::Message& versions) {
  if (graph.options().keep_versions) {
    Record(graph, Kind::kMetadata, key).SetFields(versions);
  } else {
    graph.form().Omit(Noise::kVersions, Digest::Of(SerializeBinary(versions)).low);
  }
}

void AddUnknownFields(GraphElements& graph, const char* key, const pb::Message& message) {
  if (const std::string unknown = EncodedUnknownFields(message); !unknown.empty()) {
    Record(graph, Kind::kMetadata, key).Set("(other fields)", Quote(unknown));
  }
}

// What the bytes in the collection `key` are, or null.
std::unique_ptr<pb::Message> ParseEntry(const Graph& graph, absl::string_view key,
                                        const std::string& bytes) {
  std::unique_ptr<pb::Message> entry;
  if (key == "cond_context") entry = std::make_unique<proto::CondContextDef>();
  if (key == "while_context") entry = std::make_unique<proto::WhileContextDef>();
  if (key == "queue_runners") entry = std::make_unique<proto::QueueRunnerDef>();
  // Variables are kept under many keys, the user's own among them.
  if (entry == nullptr &&
      graph.Find(SplitTensorName(PeekField(bytes, 1).value_or("")).first) != kNoNode) {
    entry = std::make_unique<proto::VariableDef>();
  }
  return entry != nullptr && ParseBinary(bytes, *entry) ? std::move(entry) : nullptr;
}

void AddCollection(GraphElements& graph, absl::string_view key, proto::CollectionDef collection) {
  Record record(graph, Kind::kMetadata, Cat("collection ", key));
  int index = 0;
  for (const std::string& tensor : collection.node_list().value())
    record.ReferToTensor(Cat("entry ", index++), tensor);
  for (const std::string& bytes : collection.bytes_list().value()) {
    const std::unique_ptr<pb::Message> parsed = ParseEntry(graph.meta().graph(), key, bytes);
    if (parsed == nullptr) {
      record.Set(Cat("entry ", index++), Quote(bytes));
      continue;
    }
    // Field 1 of each type is its name.
    const std::string name(
        SplitTensorName(PeekField(SerializeBinary(*parsed), 1).value_or("")).first);
    Record entry(graph, Kind::kAnonymous, Cat(name, " in ", key), "collection entry");
    entry.SetFields(*parsed, Strings::kNameTensors);
    record.Refer(Cat("entry ", index++), entry.id());
  }
  if (collection.has_node_list() || collection.has_bytes_list()) collection.clear_kind();
  record.SetFields(collection, Strings::kNameTensors);
}

}  // namespace

void AddGraphDefHeader(GraphElements& graph) {
  const proto::GraphDef& header = graph.meta().header().graph_def();
  proto::GraphDef versions;
  versions.set_version(header.version());
  if (header.versions().ByteSizeLong() > 0) *versions.mutable_versions() = header.versions();
  AddVersions(graph, "graph versions", versions);
  AddUnknownFields(graph, "graph", header);
  AddUnknownFields(graph, "function library", header.library());

  for (const proto::GradientDef& gradient : header.library().gradient()) {
    Record record(graph, Kind::kAnonymous, "gradient", "gradient");
    record.ReferToFunction("of", gradient.function_name());
    record.ReferToFunction("is", gradient.gradient_func());
  }
  for (const proto::RegisteredGradient& gradient : header.library().registered_gradients()) {
    Record record(graph, Kind::kAnonymous, "gradient", "gradient");
    record.Set("of", Quote(StripFunctionName(gradient.registered_op_type())
                               .value_or(gradient.registered_op_type())));
    record.ReferToFunction("is", gradient.gradient_func());
  }
}

void AddMetaGraphHeader(GraphElements& graph) {
  const proto::MetaGraphDef& header = graph.meta().header();
  const proto::MetaGraphDef::MetaInfoDef& info = header.meta_info_def();
  proto::MetaGraphDef::MetaInfoDef versions;
  versions.set_meta_graph_version(info.meta_graph_version());
  versions.set_tensorflow_version(info.tensorflow_version());
  versions.set_tensorflow_git_version(info.tensorflow_git_version());
  AddVersions(graph, "TensorFlow versions", versions);
  AddUnknownFields(graph, "meta graph", header);

  Record record(graph, Kind::kMetadata, "meta info");
  record.Set("tags", Quote(absl::StrJoin(graph.meta().tags(), ",")));
  for (const auto& [function, alias] : SortedByName(info.function_aliases())) {
    record.ReferToFunction(Cat("alias ", Quote(*alias)), std::string(function));
  }
  proto::MetaGraphDef::MetaInfoDef rest;
  if (info.has_any_info()) *rest.mutable_any_info() = info.any_info();
  record.SetFields(rest);
  AddUnknownFields(graph, "meta info fields", info);

  // The signatures of TensorFlow's own ops only follow its version.
  for (const proto::OpDef& op : info.stripped_op_list().op()) {
    if (FindBuiltinSignature(op.name()) == nullptr &&
        graph.meta().FindFunction(op.name()) == nullptr) {
      Record(graph, Kind::kMetadata, Cat("op ", op.name())).SetFields(op);
    }
  }
  if (header.has_saver_def())
    Record(graph, Kind::kMetadata, "saver").SetFields(header.saver_def(), Strings::kNameTensors);
  for (const proto::AssetFileDef& asset : header.asset_file_def()) {
    Record(graph, Kind::kMetadata, Cat("asset ", asset.filename()))
        .SetFields(asset, Strings::kNameTensors);
  }
}

void AddCollections(GraphElements& graph) {
  for (const auto& [key, collection] : SortedByName(graph.meta().header().collection_def()))
    AddCollection(graph, key, *collection);
}

void AddSavedModelHeader(const DiffOptions& options, NormalForm& form) {
  if (form.model().kind() != ModelKind::kSavedModel) return;
  std::string fields;
  ForEachField({form.model().binary()}, [&](const WireField& field) {
    const bool is_version = field.number == proto::SavedModel::kSavedModelSchemaVersionFieldNumber;
    if (!field.IsDelimited(proto::SavedModel::kMetaGraphsFieldNumber) &&
        (!is_version || options.keep_versions)) {
      fields.append(field.encoded.data(), field.encoded.size());
    }
  }).IgnoreError();  // It has been read before.
  if (fields.empty()) return;
  const Label label{.kind = Kind::kMetadata,
                    .op = "saved model",
                    .properties = {PlainProperty("(other fields)", Property::Type::kBytes,
                                                 form.Retain(std::move(fields)))}};
  form.Add({.label = form.AddLabel(label), .name = label.op, .source_name = label.op});
}

}  // namespace graphkit::diff
