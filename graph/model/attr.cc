#include "graphkit/graph/model/attr.h"

#include <map>

#include "absl/strings/str_join.h"
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/formats/protobuf/wire.h"
#include "graphkit/graph/model/stored_tensor.h"
#include "graphkit/proto/op.pb.h"

namespace graphkit {
namespace {

using proto::AttrValue;

AttrValue ValueOrEmpty(const Node& node, absl::string_view name) {
  const Attr* attr = node.FindAttr(name);
  return attr == nullptr ? AttrValue() : ParseAttr(attr->encoded).value_or(AttrValue());
}

std::string FormatTensor(absl::string_view encoded, absl::string_view elements = {}) {
  const absl::StatusOr<StoredTensor> constant = StoredTensor::Decode({.view = encoded}, elements);
  return constant.ok() ? ToString(*constant) : Cat("<", constant.status().message(), ">");
}

std::string FormatShape(const proto::TensorShapeProto& shape) {
  std::string text = ToString(ToShape(shape));
  for (const auto& dim : shape.dim()) {
    if (!dim.name().empty()) text += Cat(" ", Quote(dim.name()));
  }
  return text;
}

// With a point, so that it cannot be taken for an int.
std::string FormatFloat(float value) {
  const std::string digits = FormatNumber(value);
  return digits.find_first_of(".en") == std::string::npos ? digits + ".0" : digits;
}

std::string Format(const AttrValue& value);

// NOLINTBEGIN(misc-no-recursion): protobuf's parser has bounded the depth.
std::string FormatFunction(const proto::NameAttrList& function) {
  std::map<std::string, std::string> attrs;
  for (const auto& [name, value] : function.attr()) attrs[Printable(name)] = Format(value);
  if (attrs.empty()) return Printable(function.name());
  return Cat(Printable(function.name()), "(", absl::StrJoin(attrs, ", ", absl::PairFormatter("=")),
             ")");
}

std::string FormatList(const AttrValue::ListValue& list) {
  std::vector<std::string> items;
  for (const std::string& s : list.s()) items.push_back(Quote(s));
  for (const int64_t i : list.i()) items.push_back(Cat(i));
  for (const float f : list.f()) items.push_back(FormatFloat(f));
  for (const bool b : list.b()) items.emplace_back(b ? "true" : "false");
  for (const int type : list.type()) items.push_back(ToString(static_cast<DType>(type)));
  for (const auto& shape : list.shape()) items.push_back(FormatShape(shape));
  for (const auto& tensor : list.tensor()) items.push_back(FormatTensor(SerializeBinary(tensor)));
  for (const auto& function : list.func()) items.push_back(FormatFunction(function));
  return Cat("[", absl::StrJoin(items, ", "), "]");
}

std::string Format(const AttrValue& value) {
  switch (value.value_case()) {
    case AttrValue::kList:
      return FormatList(value.list());
    case AttrValue::kS:
      return Quote(value.s());
    case AttrValue::kI:
      return Cat(value.i());
    case AttrValue::kF:
      return FormatFloat(value.f());
    case AttrValue::kB:
      return value.b() ? "true" : "false";
    case AttrValue::kType:
      return ToString(static_cast<DType>(value.type()));
    case AttrValue::kShape:
      return FormatShape(value.shape());
    case AttrValue::kTensor:
      return FormatTensor(SerializeBinary(value.tensor()));
    case AttrValue::kPlaceholder:
      return Cat("$", Printable(value.placeholder()));
    case AttrValue::kFunc:
      return FormatFunction(value.func());
    case AttrValue::VALUE_NOT_SET:
      break;
  }
  return "<no value>";
}
// NOLINTEND(misc-no-recursion)

}  // namespace

std::optional<absl::string_view> TensorInAttr(absl::string_view encoded) {
  WireReader reader(encoded);
  const WireField* field = reader.Next();
  if (field == nullptr || !field->IsDelimited(AttrValue::kTensorFieldNumber) ||
      field->encoded.size() != encoded.size()) {
    return std::nullopt;
  }
  return field->payload;
}

absl::StatusOr<StoredTensor> TensorAttr(const Graph& graph, const Node& node,
                                        absl::string_view name) {
  const Attr* attr = node.FindAttr(name);
  const auto tensor = attr != nullptr ? TensorInAttr(attr->encoded) : std::nullopt;
  if (!tensor) return NotFound("attr ", Quote(name), " holds no tensor");
  return StoredTensor::Decode(graph.Share(*tensor), attr->elements);
}

absl::StatusOr<AttrData> DecodeAttr(const Graph& graph, const Attr& attr) {
  if (attr.elements.empty()) return DecodeAttr(graph.Share(attr.encoded));
  GRAPHKIT_ASSIGN_OR_RETURN(
      const StoredTensor stored,
      StoredTensor::Decode(graph.Share(TensorInAttr(attr.encoded).value_or("")), attr.elements));
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor value, stored.Expand());
  return value;
}

absl::StatusOr<AttrValue> ParseAttr(absl::string_view encoded) {
  AttrValue value;
  GRAPHKIT_REQUIRE(ParseBinary(encoded, value), "the value is damaged, or nested too deeply");
  return value;
}

std::optional<DType> TypeAttr(const Node& node, absl::string_view name) {
  const AttrValue value = ValueOrEmpty(node, name);
  if (value.value_case() != AttrValue::kType) return std::nullopt;
  return static_cast<DType>(value.type());
}

std::optional<Shape> ShapeAttr(const Node& node, absl::string_view name) {
  const AttrValue value = ValueOrEmpty(node, name);
  if (!value.has_shape()) return std::nullopt;
  return ToShape(value.shape());
}

std::optional<std::string> StringAttr(const Node& node, absl::string_view name) {
  const AttrValue value = ValueOrEmpty(node, name);
  if (value.value_case() != AttrValue::kS) return std::nullopt;
  return value.s();
}

std::string FormatAttr(absl::string_view encoded) {
  if (const auto tensor = TensorInAttr(encoded)) return FormatTensor(*tensor);
  const absl::StatusOr<AttrValue> value = ParseAttr(encoded);
  return value.ok() ? Format(*value) : Cat("<", value.status().message(), ">");
}

std::string FormatAttr(const Attr& attr) {
  const auto tensor = TensorInAttr(attr.encoded);
  return tensor ? FormatTensor(*tensor, attr.elements) : FormatAttr(attr.encoded);
}

bool IsBlob(absl::string_view bytes) { return bytes.find('\0') != absl::string_view::npos; }

Shape ToShape(const proto::TensorShapeProto& proto) {
  if (proto.unknown_rank()) return Shape::UnknownRank();
  Dims dims;
  for (const auto& dim : proto.dim()) dims.push_back(dim.size());
  return dims;
}

void WriteShape(const Shape& shape, proto::TensorShapeProto& proto) {
  proto.set_unknown_rank(!shape.has_rank());
  for (const int64_t size : shape.dims()) proto.add_dim()->set_size(size);
}

}  // namespace graphkit
