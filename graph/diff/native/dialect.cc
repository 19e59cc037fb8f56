#include "graphkit/graph/diff/native/dialect.h"

#include "absl/strings/match.h"
#include "graphkit/graph/diff/normalize/canonical_attr.h"
#include "graphkit/graph/diff/normalize/record.h"
#include "graphkit/graph/diff/tensorflow/scopes.h"
#include "graphkit/graph/formats/native/assembler.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit::diff {

void NativeDialect::AddOpVersions(GraphElements& graph) const {
  for (const auto& [key, collection] : SortedByName(graph.meta().header().collection_def())) {
    if (absl::StartsWith(key, native::kOpsetPrefix))
      Record(graph, Kind::kMetadata, std::string(key))
          .Set("version", Cat(collection->int64_list().value(0)));
  }
}

void NativeDialect::AddGraphHeader(GraphElements& graph) const {
  const std::string& producer = graph.meta().header().meta_info_def().meta_graph_version();
  const std::string version = Cat(graph.meta().producer_version());
  Record record(graph, Kind::kMetadata, "file");
  record.Set("format", ToString(graph.form().model().kind()));
  record.Set("producer", Quote(producer), options_.keep_versions ? Noise::kNone : Noise::kProducer);
  if (graph.form().model().kind() == ModelKind::kOnnx)
    record.Set("IR version", version, options_.keep_versions ? Noise::kNone : Noise::kVersions);
}

absl::Status NativeDialect::AddMetadata(GraphElements& graph) const {
  NormalForm& form = graph.form();
  for (const auto& [key, collection] : SortedByName(graph.meta().header().collection_def())) {
    // Programs also address inputs and outputs by position.
    if (key == native::kInputOrder || key == native::kOutputOrder) {
      Record record(graph, Kind::kMetadata, Cat("the order of the ", key));
      for (int i = 0; const std::string& tensor : collection->node_list().value())
        record.ReferToTensor(Cat("number ", i++), tensor);
    }
    if (!absl::StartsWith(key, native::kMetadataPrefix)) continue;
    Label label{.kind = Kind::kMetadata, .op = key};
    for (const std::string& bytes : collection->bytes_list().value()) {
      constexpr size_t kLongestShown = 200;
      const absl::string_view name =
          label.properties.empty() ? "value" : form.Retain(Cat("value ", label.properties.size()));
      label.properties.push_back(
          bytes.size() > kLongestShown || IsBlob(bytes)
              ? PlainProperty(name, Property::Type::kBytes, bytes)
              : PlainProperty(name, Property::Type::kText, form.Retain(Quote(bytes))));
    }
    form.Add({.label = form.AddLabel(std::move(label)), .name = key, .source_name = key});
  }
  return absl::OkStatus();
}

std::optional<std::string> NativeDialect::StemOfNode(absl::string_view name) const {
  const absl::string_view stem = native::WithoutRepeatMark(name);
  return stem != name ? std::optional(std::string(stem)) : std::nullopt;
}

// Converters keep the names that TensorFlow or PyTorch gave.
std::string NativeDialect::ScopeOfNode(absl::string_view name) const {
  return LayerScope(PlainName(name));
}

}  // namespace graphkit::diff
