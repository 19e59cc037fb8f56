#include "graphkit/graph/formats/tensorflow/detect_format.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "graphkit/graph/formats/protobuf/wire.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit {
namespace {

constexpr absl::string_view kNotAModel = "not a GraphDef, a MetaGraph or a SavedModel";

// The tags of low field numbers are control codes, so every binary model has one near its start.
bool IsBinary(absl::string_view content) {
  constexpr size_t kWindow = 1 << 16;
  return std::ranges::any_of(content.substr(0, kWindow), [](uint8_t c) {
    return c < ' ' && c != '\x1b' && !absl::ascii_isspace(c);
  });
}

absl::string_view FirstWord(absl::string_view text) {
  while (absl::StartsWith(text = absl::StripLeadingAsciiWhitespace(text), "#")) {
    text.remove_prefix(std::min(text.find('\n'), text.size()));
  }
  const auto* end =
      std::ranges::find_if(text, [](uint8_t c) { return !absl::ascii_isalnum(c) && c != '_'; });
  return text.substr(0, end - text.begin());
}

// The three messages have no field name in common.
absl::StatusOr<ModelKind> KindOfText(absl::string_view text) {
  const std::string first(FirstWord(text));
  for (const auto kind : {ModelKind::kGraphDef, ModelKind::kMetaGraph, ModelKind::kSavedModel}) {
    if (NewMessage(kind)->GetDescriptor()->FindFieldByName(first) != nullptr) return kind;
  }
  text = absl::StripLeadingAsciiWhitespace(text);
  GRAPHKIT_REQUIRE(!text.empty(), "the file is empty but for white space");
  constexpr size_t kShown = 40;
  return Invalid(kNotAModel, ": it is text that begins ",
                 Quote(text.substr(0, std::min(kShown, text.find('\n')))));
}

// Field 2 of a NodeDef is a name. That of a MetaInfoDef is a message, which has control codes.
bool HasNodeFirst(absl::string_view graph_def) {
  const absl::string_view op = PeekField(PeekField(graph_def, 1).value_or(""), 2).value_or("");
  return !op.empty() && std::ranges::all_of(op, absl::ascii_isgraph);
}

ModelKind KindOfBinary(absl::string_view content) {
  WireReader reader(content);
  const WireField* first = reader.Next();
  if (first != nullptr && first->number == 1 && first->type == WireField::kVarint) {
    return ModelKind::kSavedModel;
  }
  if (HasNodeFirst(content)) return ModelKind::kGraphDef;

  // Field 2 is a GraphDef's library, a MetaGraph's GraphDef or a SavedModel's MetaGraph.
  const absl::string_view second = PeekField(content, 2).value_or("");
  if (HasNodeFirst(second)) return ModelKind::kMetaGraph;
  if (!PeekField(content, 1) && HasNodeFirst(PeekField(second, 2).value_or(""))) {
    return ModelKind::kSavedModel;
  }
  // No nodes to go by. Only a MetaGraph has versions in field 2, or a nameless field 1 with
  // content.
  const absl::string_view info = PeekField(content, 1).value_or("");
  const bool is_meta_graph = PeekField(second, proto::GraphDef::kVersionsFieldNumber) ||
                             absl::StartsWith(PeekField(info, 2).value_or(""), "\n") ||
                             (!PeekField(info, 1) && PeekField(info, 4));
  return is_meta_graph ? ModelKind::kMetaGraph : ModelKind::kGraphDef;
}

}  // namespace

absl::StatusOr<FileFormat> DetectFormat(absl::string_view content) {
  GRAPHKIT_REQUIRE(!content.empty(), "the file is empty");
  if (!IsBinary(content)) {
    GRAPHKIT_ASSIGN_OR_RETURN(const ModelKind kind, KindOfText(content));
    return FileFormat{.kind = kind, .encoding = Encoding::kText};
  }
  WireReader reader(content);
  const bool is_wire_format = reader.Next() != nullptr || reader.is_cut_off();
  GRAPHKIT_REQUIRE(is_wire_format && reader.last().number < 16, kNotAModel);
  return FileFormat{.kind = KindOfBinary(content), .encoding = Encoding::kBinary};
}

std::unique_ptr<google::protobuf::Message> NewMessage(ModelKind kind) {
  if (kind == ModelKind::kGraphDef) return std::make_unique<proto::GraphDef>();
  if (kind == ModelKind::kMetaGraph) return std::make_unique<proto::MetaGraphDef>();
  return std::make_unique<proto::SavedModel>();
}

}  // namespace graphkit
