#include "graphkit/graph/model/attr_data.h"

#include <array>

#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/formats/protobuf/wire.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/stored_tensor.h"
#include "graphkit/proto/op.pb.h"

namespace graphkit {
namespace {

using proto::AttrValue;

// In the order of AttrVariant.
constexpr std::array<absl::string_view, std::variant_size_v<AttrVariant>> kKinds = {
    "list(int)",  "int",          "float",      "bool",        "string",
    "type",       "shape",        "tensor",     "func",        "list(float)",
    "list(bool)", "list(string)", "list(type)", "list(shape)", "list(func)"};

DType ToDType(int number) { return static_cast<DType>(number); }

FunctionName ToFunction(proto::NameAttrList function) {
  std::string name = function.name();
  function.clear_name();
  return {.name = std::move(name), .attrs = SerializeBinary(function)};
}

template <typename List, typename Convert = std::identity>
auto ToVector(const List& list, Convert convert = {}) {
  std::vector<std::decay_t<decltype(convert(list[0]))>> items;
  items.reserve(list.size());
  for (const auto& item : list) items.push_back(convert(item));
  return items;
}

absl::StatusOr<AttrData> FromList(const AttrValue::ListValue& list) {
  if (!list.tensor().empty()) return Unimplemented("lists of tensors are not supported");
  if (!list.f().empty()) return ToVector(list.f());
  if (!list.b().empty()) return ToVector(list.b());
  if (!list.s().empty()) return ToVector(list.s());
  if (!list.type().empty()) return ToVector(list.type(), ToDType);
  if (!list.shape().empty()) return ToVector(list.shape(), ToShape);
  if (!list.func().empty()) return ToVector(list.func(), ToFunction);
  return Dims(list.i().begin(), list.i().end());
}

void Write(const FunctionName& function, proto::NameAttrList& out) {
  GRAPHKIT_CHECK(ParseBinary(function.attrs, out));
  out.set_name(function.name);
}

// The elements go straight into the result, so that weights are copied once.
std::string EncodeTensor(const Tensor& tensor) {
  const Tensor dense = tensor.ContiguousOn(nullptr).value();
  proto::TensorProto header;
  header.set_dtype(static_cast<proto::DataType>(dense.dtype()));
  WriteShape(dense.shape(), *header.mutable_tensor_shape());
  absl::string_view content;
  if (dense.dtype() == DType::kString) {
    for (const std::string& text : dense.data<std::string>()) header.add_string_val(text);
  } else {
    content = {reinterpret_cast<const char*>(dense.bytes()),
               static_cast<size_t>(dense.byte_size())};
  }
  std::string fields = SerializeBinary(header);
  if (!content.empty())
    fields += FieldHeader(proto::TensorProto::kTensorContentFieldNumber, content.size());
  std::string encoded =
      FieldHeader(AttrValue::kTensorFieldNumber, fields.size() + content.size()) + fields;
  encoded.append(content.data(), content.size());
  return encoded;
}

struct Writer {
  void operator()(int64_t x) { out.set_i(x); }
  void operator()(float x) { out.set_f(x); }
  void operator()(bool x) { out.set_b(x); }
  void operator()(const std::string& x) { out.set_s(x); }
  void operator()(DType x) { out.set_type(static_cast<proto::DataType>(x)); }
  void operator()(const Shape& x) { WriteShape(x, *out.mutable_shape()); }
  void operator()(const FunctionName& x) { Write(x, *out.mutable_func()); }
  void operator()(const Tensor& /*x*/) {}  // See EncodeTensor.
  template <typename List>
  void operator()(const List& items) {
    AttrValue::ListValue& list = *out.mutable_list();
    for (const typename List::value_type& item : items) Add(item, list);
  }

  static void Add(int64_t x, AttrValue::ListValue& list) { list.add_i(x); }
  static void Add(float x, AttrValue::ListValue& list) { list.add_f(x); }
  static void Add(bool x, AttrValue::ListValue& list) { list.add_b(x); }
  static void Add(const std::string& x, AttrValue::ListValue& list) { list.add_s(x); }
  static void Add(DType x, AttrValue::ListValue& list) {
    list.add_type(static_cast<proto::DataType>(x));
  }
  static void Add(const Shape& x, AttrValue::ListValue& list) { WriteShape(x, *list.add_shape()); }
  static void Add(const FunctionName& x, AttrValue::ListValue& list) { Write(x, *list.add_func()); }

  AttrValue out;
};

}  // namespace

absl::string_view AttrData::kind() const { return kKinds[index()]; }

bool AttrData::Settle(absl::string_view wanted) {
  if (const auto* list = std::get_if<Dims>(this); list != nullptr && list->empty()) {
    if (wanted == "list(float)") *this = std::vector<float>();
    if (wanted == "list(bool)") *this = std::vector<bool>();
    if (wanted == "list(string)") *this = std::vector<std::string>();
    if (wanted == "list(type)") *this = std::vector<DType>();
    if (wanted == "list(shape)") *this = std::vector<Shape>();
    if (wanted == "list(func)") *this = std::vector<FunctionName>();
  }
  return kind() == wanted;
}

absl::StatusOr<AttrData> DecodeAttr(const Bytes& encoded) {
  if (const auto tensor = TensorInAttr(encoded.view)) {
    GRAPHKIT_ASSIGN_OR_RETURN(const StoredTensor stored,
                              StoredTensor::Decode({.view = *tensor, .owner = encoded.owner}));
    GRAPHKIT_ASSIGN_OR_RETURN(Tensor value, stored.Expand());
    return value;
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const AttrValue value, ParseAttr(encoded.view));
  // clang-format off
  switch (value.value_case()) {
    case AttrValue::kI: return int64_t{value.i()};
    case AttrValue::kF: return value.f();
    case AttrValue::kB: return value.b();
    case AttrValue::kS: return value.s();
    case AttrValue::kType: return ToDType(value.type());
    case AttrValue::kShape: return ToShape(value.shape());
    case AttrValue::kFunc: return ToFunction(value.func());
    // Early versions of TensorFlow wrote an empty list as no value at all.
    case AttrValue::kList: case AttrValue::VALUE_NOT_SET: return FromList(value.list());
    case AttrValue::kTensor: case AttrValue::kPlaceholder: break;
  }
  // clang-format on
  return Invalid(FormatAttr(encoded.view), " has no plain value");
}

std::string EncodeAttr(const AttrData& data) {
  if (const auto* tensor = std::get_if<Tensor>(&data)) return EncodeTensor(*tensor);
  Writer writer;
  std::visit(writer, static_cast<const AttrVariant&>(data));
  return SerializeBinary(writer.out);
}

}  // namespace graphkit
