#include "graphkit/kernels/tensor/tensor.h"

#include <array>
#include <cstring>

#include "graphkit/kernels/base/census.h"
#include "graphkit/kernels/tensor/enqueue.h"
#include "graphkit/kernels/tensor/memory.h"
#include "graphkit/kernels/tensor/rows.h"
#include "graphkit/kernels/tensor/transpose.h"

namespace graphkit {
namespace {

Dims RowMajorStrides(const Shape& shape) {
  Dims strides(shape.rank());
  int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= shape[axis];  // May wrap for an abstract tensor, which has no use for it.
  }
  return strides;
}

// By width, not by type, and through memcpy because a mapped file is not aligned.
template <int64_t kWidth>
void CopyRow(const Row& row) {
  std::byte* to = row.data[0];
  const std::byte* from = row.data[1];
  const int64_t to_step = row.step[0] * kWidth;
  const int64_t from_step = row.step[1] * kWidth;
  if (to_step == kWidth && from_step == kWidth) {
    std::memcpy(to, from, row.size * kWidth);
    return;
  }
  if (to_step == kWidth && from_step == 0) {
    std::array<std::byte, kWidth> value{};
    std::memcpy(value.data(), from, kWidth);
    const int64_t size = row.size;
#pragma omp simd
    for (int64_t i = 0; i < size; ++i) std::memcpy(to + i * kWidth, value.data(), kWidth);
    return;
  }
  for (int64_t i = 0, size = row.size; i < size; ++i) {
    std::memcpy(to + i * to_step, from + i * from_step, kWidth);
  }
}

void CopyStringRow(const Row& row) {
  for (int64_t i = 0; i < row.size; ++i) row.at<std::string>(0, i) = row.at<std::string>(1, i);
}

RowFunction RowCopier(DType dtype) {
  if (dtype == DType::kString) return CopyStringRow;
  switch (SizeOf(dtype)) {
    case 1:
      return CopyRow<1>;
    case 2:
      return CopyRow<2>;
    case 4:
      return CopyRow<4>;
    case 8:
      return CopyRow<8>;
    default:
      return CopyRow<16>;
  }
}

}  // namespace

std::string ToString(const Spec& spec) { return Cat(spec.dtype, spec.shape); }

absl::StatusOr<Tensor> Tensor::Allocate(DType dtype, Shape shape, Device* device) {
  if (SizeOf(dtype) == 0) return Unimplemented("tensors of ", dtype, " are not supported");
  GRAPHKIT_REQUIRE(device == nullptr || dtype != DType::kString, "a GPU cannot hold strings");
  GRAPHKIT_RETURN_IF_ERROR(shape.Validate());
  const int64_t size = shape.num_elements();
  const int64_t bytes = size * SizeOf(dtype);
  GRAPHKIT_ASSIGN_OR_RETURN(std::shared_ptr<std::byte> memory,
                            device != nullptr ? device->Allocate(bytes) : AllocateBytes(bytes),
                            dtype, shape);
  Census::Count(memory, [&] {
    return Cat("tensor ", dtype, shape, device != nullptr ? " on " + DeviceName(device) : "");
  });
  if (dtype != DType::kString) {
    void* data = memory.get();
    return Borrow(dtype, std::move(shape), data, std::move(memory), device);
  }

  auto* strings = reinterpret_cast<std::string*>(memory.get());
  std::uninitialized_default_construct_n(strings, size);
  const auto destroy = [memory, size](std::string* first) { std::destroy_n(first, size); };
  return Borrow(dtype, std::move(shape), strings, {strings, destroy});
}

absl::StatusOr<Tensor> Tensor::Zeros(DType dtype, Shape shape, Device* device) {
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor tensor, Allocate(dtype, std::move(shape), device));
  if (device != nullptr) {
    FillWithZeros(tensor);
    GRAPHKIT_RETURN_IF_ERROR(Await(tensor));
  } else if (dtype != DType::kString) {
    std::memset(tensor.data_, 0, tensor.byte_size());
  }
  return tensor;
}

Tensor Tensor::Borrow(DType dtype, Shape shape, void* data, std::shared_ptr<const void> owner,
                      Device* device) {
  GRAPHKIT_CHECK(SizeOf(dtype) > 0 && shape.IsKnown());
  Tensor tensor;
  tensor.strides_ = RowMajorStrides(shape);
  tensor.spec_ = {dtype, std::move(shape)};
  tensor.data_ = static_cast<std::byte*>(data);
  tensor.owner_ = std::move(owner);
  tensor.device_ = device;
  return tensor;
}

Tensor Tensor::Abstract(Spec spec, Device* device) {
  Tensor tensor;
  tensor.device_ = device;
  if (spec.shape.IsKnown()) tensor.strides_ = RowMajorStrides(spec.shape);
  tensor.spec_ = std::move(spec);
  return tensor;
}

Tensor Tensor::Handle(DType dtype, std::shared_ptr<Object> object) {
  GRAPHKIT_CHECK(IsHandle(dtype) && object != nullptr);
  Tensor tensor;
  tensor.spec_.dtype = dtype;
  tensor.data_ = reinterpret_cast<std::byte*>(object.get());
  tensor.owner_ = std::move(object);
  return tensor;
}

Tensor Tensor::View(DType dtype, Shape shape, Bytes bytes) {
  Tensor tensor =
      Borrow(dtype, std::move(shape), const_cast<char*>(bytes.view.data()), std::move(bytes.owner));
  GRAPHKIT_CHECK(dtype != DType::kString && tensor.byte_size() == std::ssize(bytes.view));
  tensor.read_only_ = true;
  return tensor;
}

bool Tensor::IsContiguous() const {
  int64_t expected = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (dim(axis) != 1 && strides_[axis] != expected) return size() == 0;
    expected *= dim(axis);
  }
  return true;
}

bool Tensor::IsAligned() const {
  // cuDNN wants 16 bytes.
  const int64_t alignment = device_ != nullptr ? 16 : std::clamp<int64_t>(SizeOf(dtype()), 1, 8);
  return (reinterpret_cast<uintptr_t>(data_) & (alignment - 1)) == 0;
}

std::byte* Tensor::mutable_bytes() const {
  GRAPHKIT_CHECK(!read_only_);
  return data_;
}

size_t Tensor::CheckedSize(DType expected) const {
  GRAPHKIT_CHECK(dtype() == expected && device_ == nullptr);
  GRAPHKIT_CHECK(IsContiguous() && IsAligned());
  return size();
}

Tensor Tensor::Reshape(Shape shape) const { return Bitcast(dtype(), std::move(shape)); }

Tensor Tensor::Bitcast(DType dtype, Shape shape) const {
  Tensor view = Borrow(dtype, std::move(shape), data_, owner_, device_);
  GRAPHKIT_CHECK(IsContiguous() && view.byte_size() == byte_size());
  GRAPHKIT_CHECK((dtype == DType::kString) == (this->dtype() == DType::kString));
  view.read_only_ = read_only_;
  return view;
}

Tensor Tensor::Permute(absl::Span<const int64_t> order) const {
  GRAPHKIT_CHECK(std::ssize(order) == rank());
  Tensor view = *this;
  Dims dims(rank());
  for (int axis = 0; axis < rank(); ++axis) {
    GRAPHKIT_CHECK(std::ranges::count(order, axis) == 1);
  }
  for (int axis = 0; axis < rank(); ++axis) {
    dims[axis] = dim(order[axis]);
    view.strides_[axis] = strides_[order[axis]];
  }
  view.spec_.shape = std::move(dims);
  return view;
}

Tensor Tensor::Slice(int64_t axis, int64_t start, int64_t count, int64_t step) const {
  GRAPHKIT_CHECK(axis >= 0 && axis < rank() && count >= 0);
  Tensor view = *this;
  Dims dims = shape().dims();
  dims[axis] = count;
  view.spec_.shape = std::move(dims);
  if (count == 0) return view;
  const int64_t last = start + (count - 1) * step;
  GRAPHKIT_CHECK(std::min(start, last) >= 0 && std::max(start, last) < dim(axis));
  if (has_data() && size() > 0) view.data_ += start * strides_[axis] * SizeOf(dtype());
  if (count > 1) view.strides_[axis] *= step;
  return view;
}

Tensor Tensor::BroadcastTo(const Shape& shape) const {
  return Restride(shape, BroadcastStrides(*this, shape)).ReadOnly();
}

Tensor Tensor::Restride(Shape shape, Dims strides) const {
  GRAPHKIT_CHECK(shape.rank() == std::ssize(strides));
  Tensor view = *this;
  view.spec_.shape = std::move(shape);
  view.strides_ = std::move(strides);
  return view;
}

Tensor Tensor::ReadOnly() const {
  Tensor view = *this;
  view.read_only_ = true;
  return view;
}

absl::StatusOr<Tensor> Tensor::Contiguous() const {
  if (IsContiguous() && IsAligned()) return *this;
  return Clone();
}

absl::StatusOr<Tensor> Tensor::Owned() const {
  if (owner_ != nullptr) return *this;
  return Clone();
}

absl::StatusOr<Tensor> Tensor::Clone() const {
  if (IsHandle(dtype())) return *this;
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor copy, Allocate(dtype(), shape(), device_));
  Copy(*this, copy);
  GRAPHKIT_RETURN_IF_ERROR(Await(copy));
  return copy;
}

void Copy(const Tensor& from, const Tensor& to) {
  GRAPHKIT_CHECK(from.dtype() == to.dtype() && from.device() == to.device());
  if (to.device() != nullptr) return gpu::EnqueueCopy(from, to);
  constexpr int64_t kMostInOneCall = 1 << 13;  // More are worth sharing among threads.
  if (const int64_t size = to.size(); size > 0 && size <= kMostInOneCall && from.IsContiguous() &&
                                      to.IsContiguous() && from.shape() == to.shape())
    return CopyRun(from, 0, to, 0, size);
  if (!CopyByTransposing(from, to)) ForEachRow({&to, &from}, RowCopier(to.dtype()));
}

void CopyRun(const Tensor& from, int64_t from_offset, const Tensor& to, int64_t to_offset,
             int64_t count) {
  if (from.dtype() == DType::kString) {
    std::copy_n(from.data<std::string>().begin() + from_offset, count,
                to.mutable_data<std::string>().begin() + to_offset);
    return;
  }
  const int64_t width = SizeOf(from.dtype());
  std::memcpy(to.mutable_bytes() + to_offset * width, from.bytes() + from_offset * width,
              count * width);
}

void FillWithZeros(const Tensor& tensor) {
  if (tensor.device() != nullptr) return gpu::EnqueueCopy({}, tensor);
  if (tensor.dtype() == DType::kString) {
    Copy(Tensor::Scalar(std::string()), tensor);
    return;
  }
  Complex128 widest_zero = 0;
  Copy(Tensor::Borrow(tensor.dtype(), {}, &widest_zero), tensor);
}

}  // namespace graphkit
