#include "graphkit/kernels/layout/memory_format.h"

#include <algorithm>
#include <numeric>

namespace graphkit {
namespace {

int RankFor(MemoryFormat format) { return format == MemoryFormat::kChannelsLast ? 4 : 5; }

absl::Status CheckRank(const Shape& shape, MemoryFormat format) {
  GRAPHKIT_REQUIRE(format == MemoryFormat::kContiguous || shape.rank() == RankFor(format), format,
                   " is for rank ", RankFor(format), ", not for shape ", shape);
  return shape.Validate();
}

Dims AxesOf(const Tensor& x) {
  Dims axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

}  // namespace

std::string ToString(MemoryFormat format) {
  return format == MemoryFormat::kContiguous     ? "contiguous"
         : format == MemoryFormat::kChannelsLast ? "channels-last"
                                                 : "channels-last-3d";
}

Tensor WithChannelsLast(const Tensor& x) {
  Dims order = AxesOf(x);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return x.Permute(order);
}

Tensor WithChannelsFirst(const Tensor& x) {
  Dims order = AxesOf(x);
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return x.Permute(order);
}

bool HasMemoryFormat(const Tensor& x, MemoryFormat format) {
  if (format == MemoryFormat::kContiguous) return x.IsContiguous();
  return x.rank() == RankFor(format) && WithChannelsLast(x).IsContiguous();
}

std::optional<MemoryFormat> MemoryFormatOf(const Tensor& x) {
  const MemoryFormat last =
      x.rank() == 4 ? MemoryFormat::kChannelsLast : MemoryFormat::kChannelsLast3d;
  if (HasMemoryFormat(x, last) && x.strides() != Tensor::Abstract(x.spec()).strides() &&
      (!x.IsContiguous() ||
       WithChannelsLast(x).strides() == Tensor::Abstract(WithChannelsLast(x).spec()).strides())) {
    return last;
  }
  return x.IsContiguous() ? std::optional(MemoryFormat::kContiguous) : std::nullopt;
}

absl::StatusOr<Tensor> BorrowInFormat(DType dtype, const Shape& shape, MemoryFormat format,
                                      void* data, std::shared_ptr<const void> owner) {
  GRAPHKIT_RETURN_IF_ERROR(CheckRank(shape, format));
  GRAPHKIT_REQUIRE(SizeOf(dtype) > 0, "a tensor cannot hold ", dtype);
  const Tensor plain = Tensor::Borrow(dtype, shape, data, std::move(owner));
  return format == MemoryFormat::kContiguous
             ? plain
             : WithChannelsFirst(plain.Reshape(WithChannelsLast(plain).shape()));
}

absl::StatusOr<Tensor> ToMemoryFormat(const Tensor& x, MemoryFormat format) {
  GRAPHKIT_RETURN_IF_ERROR(CheckRank(x.shape(), format));
  const bool is_last = format != MemoryFormat::kContiguous;
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor dense, (is_last ? WithChannelsLast(x) : x).Contiguous());
  dense = dense.Reshape(dense.shape());  // Axes of size 1 get the format's strides too.
  return is_last ? WithChannelsFirst(dense) : dense;
}

}  // namespace graphkit
