#include "graphkit/graph/diff/normalize/record.h"

#include "absl/strings/match.h"
#include "google/protobuf/any.pb.h"
#include "google/protobuf/text_format.h"
#include "graphkit/graph/diff/normalize/values.h"
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/proto/tensor.pb.h"

namespace graphkit::diff {

namespace pb = google::protobuf;

namespace {

// In messages about nodes, the strings that are something else.
bool IsScopeName(const pb::FieldDescriptor& field) {
  return field.name() == "context_name" || field.name() == "full_name";
}

// Sets of tensors, which TensorFlow writes in the order of their names.
bool IsUnordered(const pb::FieldDescriptor& field) {
  return field.containing_type()->name() == "ValuesDef";
}

std::string LeafText(const pb::Message& message, const pb::FieldDescriptor& field, int index) {
  const pb::Reflection& reflection = *message.GetReflection();
  if (field.cpp_type() == pb::FieldDescriptor::CPPTYPE_STRING) {
    return index < 0 ? reflection.GetString(message, &field)
                     : reflection.GetRepeatedString(message, &field, index);
  }
  std::string text;
  pb::TextFormat::PrintFieldValueToString(message, &field, index, &text);
  return text;
}

}  // namespace

Record::Record(GraphElements& graph, Kind kind, std::string name, absl::string_view op)
    : graph_(graph), form_(graph.form()) {
  const absl::string_view kept = form_.Retain(std::move(name));
  label_ = {.kind = kind, .op = HasKey(kind) ? kept : op};
  id_ = form_.Add({.scope = graph.scope(), .name = kept, .source_name = kept});
}

Record::~Record() { form_.SetLabel(id_, form_.AddLabel(std::move(label_))); }

void Record::Set(std::string name, std::string text, Noise noise) {
  label_.properties.push_back(PlainProperty(form_.Retain(std::move(name)), Property::Type::kText,
                                            form_.Retain(std::move(text)), noise));
}

void Record::Refer(absl::string_view role, ElementId target) {
  form_.Connect(id_, target, form_.InternRole(role));
}

void Record::ReferToTensor(const std::string& role, const std::string& tensor) {
  if (!graph_.ConnectToTensor(id_, role, tensor)) Set(role, Quote(tensor));
}

void Record::ReferToFunction(const std::string& role, const std::string& function) {
  if (!graph_.ConnectToFunction(id_, role, function))
    Set(role, Quote(form_.dialect().StemOfFunction(function).value_or(function)));
}

// NOLINTBEGIN(misc-no-recursion): protobuf's parser has bounded the depth, and an Any is opened
// once.
void Record::SetFields(const pb::Message& message, Strings strings, const std::string& prefix) {
  const pb::Reflection& reflection = *message.GetReflection();
  std::vector<const pb::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const pb::FieldDescriptor* field : fields) {
    const std::string path = Cat(prefix, field->name());
    if (!field->is_repeated()) SetField(message, *field, -1, strings, path);
    for (int i = 0; field->is_repeated() && i < reflection.FieldSize(message, field); ++i) {
      if (IsUnordered(*field)) {
        SetField(message, *field, i, strings, path);
      } else if (field->is_map()) {
        const pb::Message& entry = reflection.GetRepeatedMessage(message, field, i);
        const pb::Descriptor& type = *entry.GetDescriptor();
        SetField(entry, *type.map_value(), -1, strings,
                 Cat(path, "[", Quote(LeafText(entry, *type.map_key(), -1)), "]"));
      } else {
        SetField(message, *field, i, strings, Cat(path, "[", i, "]"));
      }
    }
  }
  if (const std::string unknown = EncodedUnknownFields(message); !unknown.empty())
    Set(prefix + "(other fields)", Quote(unknown));
}

void Record::SetField(const pb::Message& message, const pb::FieldDescriptor& field, int index,
                      Strings strings, const std::string& path) {
  const pb::Reflection& reflection = *message.GetReflection();
  if (field.message_type() != nullptr) {
    SetMessage(index < 0 ? reflection.GetMessage(message, &field)
                         : reflection.GetRepeatedMessage(message, &field, index),
               strings, path);
  } else if (field.cpp_type() != pb::FieldDescriptor::CPPTYPE_STRING) {
    Set(path, LeafText(message, field, index));
  } else if (strings == Strings::kAreText || field.name() == "filename" ||
             field.name() == "method_name") {
    Set(path, Quote(LeafText(message, field, index)));
  } else if (IsScopeName(field)) {
    Set(path, Quote(LeafText(message, field, index)),
        graph_.options().ignore_names ? Noise::kNames : Noise::kNone);
  } else if (const std::string tensor = LeafText(message, field, index);
             !IsUnordered(field) || !graph_.IsLeftOut(tensor)) {
    ReferToTensor(path, tensor);
  }
}

void Record::SetMessage(const pb::Message& message, Strings strings, const std::string& path) {
  const pb::Descriptor* type = message.GetDescriptor();
  if (type == proto::TensorProto::descriptor()) {
    const absl::StatusOr<StoredTensor> constant =
        StoredTensor::Decode(Bytes::Own(SerializeBinary(message)));
    if (constant.ok()) return Set(path, Cat(ToString(*constant), " #", DigestOf(*constant)));
  }
  if (type == pb::Any::descriptor() && !absl::StrContains(path, "(")) {
    if (const auto content = UnpackAny(static_cast<const pb::Any&>(message))) {
      return SetMessage(*content, strings, Cat(path, "(", content->GetDescriptor()->name(), ")"));
    }
  }
  // An empty message, such as a scalar's shape or None, is not an absent one.
  if (message.ByteSizeLong() == 0) Set(path, "{}");
  SetFields(message, type == pb::Any::descriptor() ? Strings::kAreText : strings, path + ".");
}
// NOLINTEND(misc-no-recursion)

}  // namespace graphkit::diff
