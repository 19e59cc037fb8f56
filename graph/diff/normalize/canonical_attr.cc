#include "graphkit/graph/diff/normalize/canonical_attr.h"

#include <cmath>
#include <limits>

#include "graphkit/graph/diff/normalize/values.h"
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/proto/op.pb.h"

namespace graphkit::diff {
namespace {

float OneNan(float x) { return std::isnan(x) ? std::numeric_limits<float>::quiet_NaN() : x; }

// A tensor in a list or in a function's attrs is rare and small. It is replaced by its description.
absl::Status CanonicalizeTensor(proto::TensorProto& tensor) {
  GRAPHKIT_ASSIGN_OR_RETURN(const StoredTensor constant,
                            StoredTensor::Decode(Bytes::Own(SerializeBinary(tensor))));
  GRAPHKIT_CHECK(ParseBinary(
      EncodeRepeatedString({}, Cat(ToString(constant), " ", DigestOf(constant))), tensor));
  return absl::OkStatus();
}

// NOLINTBEGIN(misc-no-recursion): protobuf's parser has bounded the depth.
absl::Status CanonicalizeFunction(const std::string& path, proto::NameAttrList& function,
                                  FunctionRenamer rename) {
  function.set_name(rename(path, function.name()));
  for (const auto& [name, value] : SortedByName(function.attr())) {
    GRAPHKIT_RETURN_IF_ERROR(
        Canonicalize(Cat(path, ".", name), const_cast<proto::AttrValue&>(*value), rename));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Canonicalize(absl::string_view name, proto::AttrValue& value, FunctionRenamer rename) {
  if (value.value_case() == proto::AttrValue::kF) value.set_f(OneNan(value.f()));
  if (value.has_tensor()) return CanonicalizeTensor(*value.mutable_tensor());
  if (value.has_func())
    return CanonicalizeFunction(std::string(name), *value.mutable_func(), rename);
  if (!value.has_list()) return absl::OkStatus();
  proto::AttrValue::ListValue& list = *value.mutable_list();
  for (float& x : *list.mutable_f()) x = OneNan(x);
  for (proto::TensorProto& tensor : *list.mutable_tensor())
    GRAPHKIT_RETURN_IF_ERROR(CanonicalizeTensor(tensor));
  for (int i = 0; i < list.func_size(); ++i) {
    GRAPHKIT_RETURN_IF_ERROR(
        CanonicalizeFunction(Cat(name, "[", i, "]"), *list.mutable_func(i), rename));
  }
  return absl::OkStatus();
}
// NOLINTEND(misc-no-recursion)

bool IsPlain(const proto::AttrValue& value) {
  proto::AttrValue known = value;
  known.DiscardUnknownFields();
  return !value.has_tensor() && value.list().tensor().empty() && value.func().attr().empty() &&
         std::ranges::all_of(value.list().func(),
                             [](const auto& function) { return function.attr().empty(); }) &&
         known.ByteSizeLong() == value.ByteSizeLong();
}

std::string EncodeRepeatedString(const Shape& shape, const std::string& text) {
  proto::TensorProto tensor;
  tensor.set_dtype(proto::DT_STRING);
  for (const int64_t size : shape.dims()) tensor.mutable_tensor_shape()->add_dim()->set_size(size);
  tensor.add_string_val(text);
  return SerializeBinary(tensor);
}

}  // namespace graphkit::diff
