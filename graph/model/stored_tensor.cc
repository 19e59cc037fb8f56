#include "graphkit/graph/model/stored_tensor.h"

#include <bit>

#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/formats/protobuf/strings.h"
#include "graphkit/graph/formats/protobuf/wire.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/dispatch.h"
#include "graphkit/kernels/tensor/format.h"
#include "graphkit/proto/tensor.pb.h"

namespace graphkit {
namespace {

template <typename T>
const auto& ListFor(const proto::TensorProto& proto) {
  // clang-format off
  if constexpr (std::is_same_v<T, float>) return proto.float_val();
  else if constexpr (std::is_same_v<T, double>) return proto.double_val();
  else if constexpr (std::is_same_v<T, int64_t>) return proto.int64_val();
  else if constexpr (std::is_same_v<T, uint32_t>) return proto.uint32_val();
  else if constexpr (std::is_same_v<T, uint64_t>) return proto.uint64_val();
  else if constexpr (std::is_same_v<T, bool>) return proto.bool_val();
  else if constexpr (std::is_same_v<T, std::string>) return proto.string_val();
  else if constexpr (std::is_same_v<T, Complex64>) return proto.scomplex_val();
  else if constexpr (std::is_same_v<T, Complex128>) return proto.dcomplex_val();
  else if constexpr (Half<T>) return proto.half_val();
  else return proto.int_val();
  // clang-format on
}

// Like TensorFlow, ignores values beyond the size.
template <typename T>
absl::StatusOr<Tensor> DecodeList(const proto::TensorProto& proto, int64_t size) {
  const auto& list = ListFor<T>(proto);
  const int count = static_cast<int>(std::min<int64_t>(list.size() / (Complex<T> ? 2 : 1), size));
  const int64_t stored = std::min<int64_t>(std::max(count, 1), size);
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor values, Tensor::Zeros(kDTypeOf<T>, {stored}));
  const absl::Span<T> out = values.mutable_data<T>();
  for (int i = 0; i < count; ++i) {
    if constexpr (Complex<T>) {
      out[i] = {list[2 * i], list[2 * i + 1]};
    } else if constexpr (Half<T>) {
      out[i] = std::bit_cast<T>(static_cast<uint16_t>(list[i]));
    } else {
      out[i] = static_cast<T>(list[i]);
    }
  }
  return values;
}

absl::StatusOr<Tensor> DecodeValues(const Spec& spec, const proto::TensorProto& proto,
                                    const Bytes& content) {
  const int64_t size = spec.shape.num_elements();
  if (!content.view.empty() && size > 0) {
    return spec.dtype == DType::kString ? DecodeStrings(content.view, size)
                                        : ViewElements(spec, content);
  }
  absl::StatusOr<Tensor> values;
  GRAPHKIT_RETURN_IF_ERROR(Dispatch<AllTypes>(
      StorageType(spec.dtype), [&]<typename T>() { values = DecodeList<T>(proto, size); }));
  return values.ok() ? values->Bitcast(spec.dtype, values->shape()) : values;
}

}  // namespace

absl::StatusOr<StoredTensor> StoredTensor::Decode(const Bytes& tensor_proto) {
  return Decode(tensor_proto, {});
}

absl::StatusOr<StoredTensor> StoredTensor::Decode(const Bytes& tensor_proto,
                                                  absl::string_view elements) {
  Bytes content{.view = elements, .owner = tensor_proto.owner};
  std::string other_fields;
  WireReader reader(tensor_proto.view);
  while (const WireField* field = reader.Next()) {
    if (field->IsDelimited(proto::TensorProto::kTensorContentFieldNumber)) {
      content.view = field->payload;
    } else {
      other_fields.append(field->encoded.data(), field->encoded.size());
    }
  }
  proto::TensorProto proto;
  GRAPHKIT_REQUIRE(reader.ok() && ParseBinary(other_fields, proto), "the tensor is damaged");

  StoredTensor constant{.spec = {static_cast<DType>(proto.dtype()), ToShape(proto.tensor_shape())}};
  GRAPHKIT_RETURN_IF_ERROR(constant.spec.shape.Validate());
  if (SizeOf(constant.spec.dtype) > 0) {
    GRAPHKIT_ASSIGN_OR_RETURN(constant.stored, DecodeValues(constant.spec, proto, content));
    constant.opaque = EncodedUnknownFields(proto);
  } else {
    proto.clear_dtype();
    proto.clear_tensor_shape();
    constant.opaque = Cat(SerializeBinary(proto), content.view);
  }
  return constant;
}

absl::StatusOr<Tensor> StoredTensor::Expand() const {
  if (stored.is_null()) return Unimplemented("constants of ", spec.dtype, " are not supported");
  const int64_t size = spec.shape.num_elements();
  const int64_t count = stored.size();
  if (count == size) return stored.Reshape(spec.shape);
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor all, Tensor::Allocate(spec.dtype, spec.shape));
  const Tensor flat = all.Reshape({size});
  Copy(stored, flat.Slice(0, 0, count));
  Copy(stored.Slice(0, count - 1, 1), flat.Slice(0, count, size - count));
  return all;
}

std::string ToString(const StoredTensor& constant) {
  constexpr int64_t kShown = 8;
  const Tensor& stored = constant.stored;
  if (stored.is_null())
    return Cat(constant.spec, " <", Plural(std::ssize(constant.opaque), "byte"), ">");
  const int64_t size = constant.spec.shape.num_elements();
  std::string values;
  for (int64_t i = 0; i < std::min(size, kShown); ++i) {
    values += Cat(i > 0 ? ", " : "", FormatElement(stored, std::min(i, stored.size() - 1)));
  }
  if (constant.spec.shape.rank() == 0) return Cat(constant.spec.dtype, " ", values);
  return Cat(constant.spec, " {", values, size > kShown ? ", ...}" : "}");
}

}  // namespace graphkit
