#include "graphkit/graph/ops/state/lookup_table.h"

#include "graphkit/graph/ops/core/rules.h"
#include "graphkit/graph/ops/core/strings.h"

namespace graphkit {

absl::string_view LookupTable::BytesOf(const Tensor& tensor, int64_t i) {
  if (tensor.dtype() == DType::kString)
    return reinterpret_cast<const std::string*>(tensor.bytes())[i];
  const int64_t width = SizeOf(tensor.dtype());
  return {reinterpret_cast<const char*>(tensor.bytes()) + i * width, static_cast<size_t>(width)};
}

absl::Status LookupTable::CheckKeys(const Tensor& keys) const {
  GRAPHKIT_REQUIRE(keys.dtype() == key_, "the table's keys are ", key_, ", not ", keys.dtype());
  return absl::OkStatus();
}

absl::Status LookupTable::CheckEntries(const Tensor& keys, const Tensor& values) const {
  GRAPHKIT_RETURN_IF_ERROR(CheckKeys(keys));
  GRAPHKIT_REQUIRE(values.dtype() == value_.dtype &&
                       values.size() == MultiplySizes(keys.size(), value_.shape.num_elements()),
                   "the table's values are ", value_, ", so ", values.spec(), " does not suit ",
                   keys.spec());
  return absl::OkStatus();
}

absl::StatusOr<Tensor> LookupTable::Fallbacks(const Tensor& keys, const Tensor& fallback) const {
  GRAPHKIT_RETURN_IF_ERROR(CheckKeys(keys));
  const Shape shape = JoinShapes(keys.shape(), value_.shape);
  GRAPHKIT_REQUIRE(fallback.dtype() == value_.dtype &&
                       (fallback.shape() == value_.shape || fallback.shape() == shape),
                   "the table's values are ", value_, ", but the default is ", fallback.spec());
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor values, Tensor::Allocate(value_.dtype, shape));
  GRAPHKIT_RETURN_IF_ERROR(
      ExpectRoomToRepeat(fallback, values.size() / std::max<int64_t>(fallback.size(), 1)));
  Copy(fallback, values);
  return values;
}

}  // namespace graphkit
