#include "graphkit/kernels/tensor/cast.h"

#include <cmath>
#include <limits>

#include "graphkit/kernels/tensor/dispatch.h"
#include "graphkit/kernels/tensor/rows.h"

namespace graphkit {
namespace {

template <typename To>
To Truncate(double x) {
  using Limits = std::numeric_limits<int64_t>;
  if (x >= -0x1p63 && x < 0x1p63) return static_cast<To>(static_cast<int64_t>(x));
  if (std::isnan(x)) return 0;
  if constexpr (std::is_same_v<To, uint64_t>) {
    if (x > 0) return x < 0x1p64 ? static_cast<uint64_t>(x) : std::numeric_limits<To>::max();
  }
  return static_cast<To>(x > 0 ? Limits::max() : Limits::min());
}

template <typename To, typename From>
To Convert(From x) {
  if constexpr (Half<From>) {
    return Convert<To>(static_cast<float>(x));
  } else if constexpr (Complex<From> && Complex<To>) {
    return To(x);
  } else if constexpr (Complex<From>) {
    return Convert<To>(x.real());
  } else if constexpr (Complex<To>) {
    return To(static_cast<typename To::value_type>(x));
  } else if constexpr (Half<To>) {
    return To(static_cast<float>(x));
  } else if constexpr (std::is_same_v<To, bool>) {
    return x != 0;
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    return Truncate<To>(x);
  } else {
    return static_cast<To>(x);
  }
}

template <typename To, typename From>
void CastRow(const Row& shared) {
  const Row row = shared;  // A local cannot alias the output.
  for (int64_t i = 0; i < row.size; ++i) row.at<To>(0, i) = Convert<To>(row.at<From>(1, i));
}

}  // namespace

absl::Status CastInto(const Tensor& from, const Tensor& to) {
  if (from.dtype() == to.dtype()) {
    Copy(from, to);
    return absl::OkStatus();
  }
  RowFunction cast = nullptr;
  Dispatch<FixedWidthTypes>(from.dtype(), [&]<typename From>() {
    Dispatch<FixedWidthTypes>(to.dtype(), [&]<typename To>() {
      cast = CastRow<To, From>;
    }).IgnoreError();
  }).IgnoreError();
  if (cast == nullptr) return Unimplemented("cannot cast ", from.dtype(), " to ", to.dtype());
  GRAPHKIT_CHECK(from.IsAligned() && to.IsAligned());
  ForEachRow({&to, &from}, cast);
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Cast(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor.Contiguous();
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor from, tensor.ContiguousOn(nullptr));
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor to, Tensor::Allocate(dtype, from.shape()));
  GRAPHKIT_RETURN_IF_ERROR(CastInto(from, to));
  return to.To(tensor.device());
}

absl::StatusOr<Tensor> ViewElements(const Spec& spec, const Bytes& bytes) {
  const int64_t size = spec.shape.num_elements();
  GRAPHKIT_REQUIRE(size * SizeOf(spec.dtype) == std::ssize(bytes.view), "a ", spec, " takes ",
                   Plural(size * SizeOf(spec.dtype), "byte"), ", but its content has ",
                   FormatCount(std::ssize(bytes.view)));
  if (spec.dtype != DType::kBool) return Tensor::View(spec.dtype, {size}, bytes);
  return Cast(Tensor::View(DType::kUInt8, {size}, bytes), DType::kBool);
}

Dims ToInts(const Tensor& tensor) {
  const Tensor dense = tensor.ContiguousOn(nullptr).value();
  Dims ints;
  const absl::Status is_integer = Dispatch<IntegerTypes>(dense.dtype(), [&]<typename T>() {
    ints.assign(dense.data<T>().begin(), dense.data<T>().end());
  });
  GRAPHKIT_CHECK(is_integer.ok());
  return ints;
}

}  // namespace graphkit
