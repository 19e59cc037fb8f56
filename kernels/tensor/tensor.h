#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <vector>

#include "graphkit/kernels/base/bytes.h"
#include "graphkit/kernels/base/status.h"
#include "graphkit/kernels/tensor/dtype.h"
#include "graphkit/kernels/tensor/shape.h"

namespace graphkit {

class Device;

// What a tensor is, without its values.
struct Spec {
  DType dtype = DType::kInvalid;
  Shape shape;

  friend bool operator==(const Spec&, const Spec&) = default;
};

// "float32[?,10]"
std::string ToString(const Spec& spec);

// What a handle stands for: a variable, a table, a list of tensors.
class Object {
 public:
  virtual ~Object() = default;
};

// An n-dimensional array: a dtype, a shape, strides, and a share in a buffer on some device.
//
//   Tensor x = Tensor::Of<float>({2, 3}, {1, 2, 3, 4, 5, 6});
//   x.Permute({1, 0}).ToVector<float>();  // {1, 4, 2, 5, 3, 6}
//
// A Tensor is a handle, like a shared_ptr: copies and views share elements, and `const` applies to
// the handle. Breaking a stated precondition is a bug in the caller, and aborts.
class Tensor {
 public:
  // A null handle.
  Tensor() = default;

  // Numbers start undefined and strings empty. Fails for a bad shape or for lack of memory.
  static absl::StatusOr<Tensor> Allocate(DType dtype, Shape shape, Device* device = nullptr);
  static absl::StatusOr<Tensor> Zeros(DType dtype, Shape shape, Device* device = nullptr);

  // Copies one value per element, in row-major order.
  template <typename T>
  static Tensor Of(Shape shape, const std::vector<T>& values);
  template <typename T>
  static Tensor Scalar(const T& value) {
    return Of<T>({}, {value});
  }

  // Views the caller's row-major memory, which `owner` or else the caller keeps alive.
  static Tensor Borrow(DType dtype, Shape shape, void* data, std::shared_ptr<const void> owner = {},
                       Device* device = nullptr);
  // Views read-only bytes, which need not be aligned. Not for strings.
  static Tensor View(DType dtype, Shape shape, Bytes bytes);

  // Has no elements: it stands for a value that is yet to be computed. Its shape may be partly
  // unknown, in which case it has neither a size nor views.
  static Tensor Abstract(Spec spec, Device* device = nullptr);

  // A scalar that stands for `object`. `dtype` is one for which IsHandle() holds.
  static Tensor Handle(DType dtype, std::shared_ptr<Object> object);
  // Null unless this is a handle to a T.
  template <typename T>
  T* object() const {
    return IsHandle(dtype()) ? dynamic_cast<T*>(reinterpret_cast<Object*>(data_)) : nullptr;
  }

  bool is_null() const { return dtype() == DType::kInvalid; }
  bool has_data() const { return data_ != nullptr; }
  const Spec& spec() const { return spec_; }
  DType dtype() const { return spec_.dtype; }
  const Shape& shape() const { return spec_.shape; }
  // Null for the CPU.
  Device* device() const { return device_; }
  int rank() const { return shape().rank(); }
  int64_t dim(int64_t axis) const { return shape()[axis]; }
  int64_t size() const { return shape().num_elements(); }
  int64_t byte_size() const { return size() * SizeOf(dtype()); }
  // In elements. Zero on a broadcast axis, negative on a reversed one.
  const Dims& strides() const { return strides_; }
  bool is_read_only() const { return read_only_; }
  // Whether nothing else shares the memory or the object, or can see it change.
  bool is_sole_owner() const { return owner_.use_count() == 1 && !read_only_; }
  bool IsContiguous() const;
  bool IsAligned() const;

  // The first element.
  const std::byte* bytes() const { return data_; }
  std::byte* mutable_bytes() const;

  // All elements of a contiguous, aligned tensor on the CPU whose dtype is T's.
  template <typename T>
  absl::Span<const T> data() const {
    return absl::MakeConstSpan(reinterpret_cast<const T*>(bytes()), CheckedSize(kDTypeOf<T>));
  }
  template <typename T>
  absl::Span<T> mutable_data() const {
    return absl::MakeSpan(reinterpret_cast<T*>(mutable_bytes()), CheckedSize(kDTypeOf<T>));
  }
  // The elements in row-major order, whatever the strides and the device.
  template <typename T>
  std::vector<T> ToVector() const;

  // Views. None copies an element.

  // Needs a contiguous tensor with as many elements.
  Tensor Reshape(Shape shape) const;
  // Needs a contiguous tensor of numbers with as many bytes.
  Tensor Bitcast(DType dtype, Shape shape) const;
  // Axis i of the result is axis order[i] of this tensor.
  Tensor Permute(absl::Span<const int64_t> order) const;
  // `count` positions along `axis`, from `start`. `step` may be negative.
  Tensor Slice(int64_t axis, int64_t start, int64_t count, int64_t step = 1) const;
  // By NumPy's rule. The result is read-only.
  Tensor BroadcastTo(const Shape& shape) const;
  // Any other arrangement of this tensor's elements, from the first. `strides` must stay within
  // them.
  Tensor Restride(Shape shape, Dims strides) const;
  Tensor ReadOnly() const;

  // This tensor if it is contiguous and aligned, else a copy that is.
  absl::StatusOr<Tensor> Contiguous() const;
  // This tensor if it keeps its memory alive, else a copy that does.
  absl::StatusOr<Tensor> Owned() const;
  // A copy: contiguous, aligned and writable. A handle goes on standing for the same object.
  absl::StatusOr<Tensor> Clone() const;
  // This tensor if it is on `device`, else a copy there, in the same memory format. A GPU holds
  // neither strings nor handles.
  absl::StatusOr<Tensor> To(Device* device) const;
  // Both To() and Contiguous().
  absl::StatusOr<Tensor> ContiguousOn(Device* device) const;

 private:
  size_t CheckedSize(DType expected) const;

  Spec spec_;
  Dims strides_;
  std::byte* data_ = nullptr;
  std::shared_ptr<const void> owner_;
  Device* device_ = nullptr;
  bool read_only_ = false;
};

// On a GPU, Copy, Transfer and FillWithZeros only enqueue their work. This waits for it.
absl::Status Await(const Tensor& tensor);

// Copies elements between tensors of one dtype and device, with any strides, broadcasting `from` to
// the shape of `to`. They must not overlap.
void Copy(const Tensor& from, const Tensor& to);

// The same for tensors of one shape, on any two devices.
absl::Status Transfer(const Tensor& from, const Tensor& to);

// Copies `count` elements between contiguous CPU tensors of one dtype, at row-major offsets.
void CopyRun(const Tensor& from, int64_t from_offset, const Tensor& to, int64_t to_offset,
             int64_t count);

// Sets every element to zero, false or the empty string.
void FillWithZeros(const Tensor& tensor);

template <typename T>
Tensor Tensor::Of(Shape shape, const std::vector<T>& values) {
  Tensor tensor = Allocate(kDTypeOf<T>, std::move(shape)).value();
  GRAPHKIT_CHECK(std::ssize(values) == tensor.size());
  std::copy(values.begin(), values.end(), tensor.mutable_data<T>().begin());
  return tensor;
}

template <typename T>
std::vector<T> Tensor::ToVector() const {
  const Tensor dense = ContiguousOn(nullptr).value();
  return std::vector<T>(dense.data<T>().begin(), dense.data<T>().end());
}

}  // namespace graphkit
