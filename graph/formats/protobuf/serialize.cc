#include "graphkit/graph/formats/protobuf/serialize.h"

#include <optional>

#include "absl/strings/strip.h"
#include "google/protobuf/any.pb.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/message.h"
#include "google/protobuf/text_format.h"

namespace graphkit {
namespace {

namespace pb = google::protobuf;

// The binary parser's own limit. Without one, deep nesting overflows the stack.
constexpr int kMaxNesting = 100;

class FirstProblems : public pb::io::ErrorCollector {
 public:
#if GOOGLE_PROTOBUF_VERSION < 4022000
  void AddError(int line, int column, const std::string& text) override {
    Record(error, line, column, text);
  }
  void AddWarning(int line, int column, const std::string& text) override {
    Record(warning, line, column, text);
  }
#else
  void RecordError(int line, int column, absl::string_view text) override {
    Record(error, line, column, text);
  }
  void RecordWarning(int line, int column, absl::string_view text) override {
    Record(warning, line, column, text);
  }
#endif

  std::string error;
  std::string warning;

 private:
  static void Record(std::string& first, int line, int column, absl::string_view text) {
    constexpr size_t kMaxLength = 300;
    if (!first.empty()) return;
    first = Cat("line ", line + 1, ", column ", column + 1, ": ",
                Printable(absl::StripSuffix(text, ".").substr(0, kMaxLength)));
  }
};

// Our message for one such as "tensorflow.AssetFileDef", or null.
const pb::Descriptor* FindMessageType(absl::string_view name) {
  const bool is_tensorflows = absl::ConsumePrefix(&name, "tensorflow.");
  return pb::DescriptorPool::generated_pool()->FindMessageTypeByName(
      Cat(is_tensorflows ? "graphkit.proto." : "", name));
}

// For `[type.googleapis.com/tensorflow.AssetFileDef] { ... }`.
class AnyFinder : public pb::TextFormat::Finder {
 public:
  const pb::Descriptor* FindAnyType(const pb::Message& /*message*/, const std::string& /*prefix*/,
                                    const std::string& name) const override {
    return FindMessageType(name);
  }
};

// The path to an unknown field, such as "node[3].<field 15>".
// NOLINTNEXTLINE(misc-no-recursion): the parser has bounded the depth.
std::optional<std::string> FindUnknownField(const pb::Message& message) {
  const pb::Reflection& reflection = *message.GetReflection();
  if (const pb::UnknownFieldSet& unknown = reflection.GetUnknownFields(message); !unknown.empty()) {
    return Cat("<field ", unknown.field(0).number(), ">");
  }
  std::vector<const pb::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const pb::FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) {
      const auto path = FindUnknownField(reflection.GetMessage(message, field));
      if (path) return Cat(field->name(), ".", *path);
      continue;
    }
    for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
      const auto path = FindUnknownField(reflection.GetRepeatedMessage(message, field, i));
      if (path) return Cat(field->name(), field->is_map() ? "" : Cat("[", i, "]"), ".", *path);
    }
  }
  return std::nullopt;
}

}  // namespace

bool ParseBinary(absl::string_view bytes, pb::Message& message) {
#if GOOGLE_PROTOBUF_VERSION < 4022000
  const pb::LogSilencer quiet;  // The caller reports the failure.
#endif
  return std::ssize(bytes) <= kMaxMessageBytes &&
         message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

std::string SerializeBinary(const pb::Message& message) {
  std::string bytes;
  {
    pb::io::StringOutputStream sink(&bytes);
    pb::io::CodedOutputStream stream(&sink);
    stream.SetSerializationDeterministic(true);
    GRAPHKIT_CHECK(message.SerializeToCodedStream(&stream));
  }
  return bytes;
}

std::string EncodedUnknownFields(const pb::Message& message) {
  std::string bytes;
  const pb::UnknownFieldSet& unknown = message.GetReflection()->GetUnknownFields(message);
  if (!unknown.empty()) GRAPHKIT_CHECK(unknown.SerializeToString(&bytes));
  return bytes;
}

std::unique_ptr<pb::Message> UnpackAny(const pb::Any& any) {
  const pb::Descriptor* type =
      FindMessageType(any.type_url().substr(any.type_url().rfind('/') + 1));
  if (type == nullptr) return nullptr;
  std::unique_ptr<pb::Message> content(
      pb::MessageFactory::generated_factory()->GetPrototype(type)->New());
  return ParseBinary(any.value(), *content) ? std::move(content) : nullptr;
}

absl::StatusOr<std::string> ParseText(absl::string_view text, pb::Message& message) {
  GRAPHKIT_REQUIRE(std::ssize(text) <= kMaxMessageBytes, "text over 2 GiB is not supported");
  FirstProblems problems;
  const AnyFinder finder;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&problems);
  parser.SetFinder(&finder);
  parser.SetRecursionLimit(kMaxNesting);
  parser.AllowUnknownField(true);
  pb::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  GRAPHKIT_REQUIRE(parser.Parse(&stream, &message) && problems.error.empty(), problems.error);
  GRAPHKIT_REQUIRE(message.ByteSizeLong() <= kMaxMessageBytes,
                   "models over 2 GiB are not supported");
  return problems.warning;
}

absl::StatusOr<std::string> SerializeText(const pb::Message& message) {
  if (const auto path = FindUnknownField(message)) {
    return Invalid("text cannot hold ", *path, ", which graphkit does not know");
  }
  std::string text;
  GRAPHKIT_CHECK(pb::TextFormat::PrintToString(message, &text));
  return text;
}

}  // namespace graphkit
