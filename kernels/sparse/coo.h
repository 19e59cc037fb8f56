#pragma once

#include <optional>
#include <string>

#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {
namespace sparse {

struct CooOptions {
  // By default the least that holds the indices.
  std::optional<Shape> shape;
  // By default those of the values.
  std::optional<DType> dtype;
  std::optional<Device*> device;
  // Keeps the given tensors where they need no converting. The indices must then never change.
  bool share = false;
};

// A sparse tensor in coordinate form, as in PyTorch. Entry i puts values[i] at indices[:, i], and
// entries with one index add up. The first sparse_dim() axes are indexed, and the rest are dense.
//
//   // {{0, 0, 7}, {4, 0, 0}}
//   CooTensor::Make(Tensor::Of<int64_t>({2, 3}, {0, 1, 0, 2, 0, 2}), Tensor::Of<float>({3}, {3, 4,
//   4}))
//
// Like a Tensor it is a handle: copies, and some results, share their indices and values. The shape
// may have more elements than an int64_t can count.
class CooTensor {
 public:
  // A float32[0].
  CooTensor();

  // `indices` are integers [sparse_dim, nnz], and `values` are [nnz, dense axes...]. Errors name
  // the entry or the shapes.
  static absl::StatusOr<CooTensor> Make(const Tensor& indices, const Tensor& values,
                                        const CooOptions& options = {});
  // Without entries. By default all axes are sparse.
  static absl::StatusOr<CooTensor> Zeros(DType dtype, const Shape& shape,
                                         std::optional<int> sparse_dim = {},
                                         Device* device = nullptr);

  DType dtype() const { return values_.dtype(); }
  const Shape& shape() const { return shape_; }
  Spec spec() const { return {dtype(), shape_}; }
  Device* device() const { return values_.device(); }
  int rank() const { return shape_.rank(); }
  int sparse_dim() const { return static_cast<int>(indices_.dim(0)); }
  int dense_dim() const { return values_.rank() - 1; }
  int64_t nnz() const { return values_.dim(0); }
  // If so, the indices are distinct and in row-major order. If not, they still may be.
  bool is_coalesced() const { return is_coalesced_; }

  // Both are contiguous. The indices are int64 and read-only.
  const Tensor& indices() const { return indices_; }
  const Tensor& values() const { return values_; }

  absl::StatusOr<CooTensor> Clone() const;
  absl::StatusOr<CooTensor> To(Device* device) const;
  // Duplicates are summed first.
  absl::StatusOr<CooTensor> As(DType dtype) const;
  // Becomes a copy of `source`, which has this shape, in this tensor's dtype and on its device.
  absl::Status CopyFrom(const CooTensor& source);

  // For graphkit's own use: nothing is checked.
  CooTensor(const Tensor& indices, Tensor values, Shape shape, bool is_coalesced);

 private:
  Tensor indices_;
  Tensor values_;
  Shape shape_;
  bool is_coalesced_;
};

// "sparse float32[2,3] {[0,2]: 3, [1,0]: 4, ...}"
std::string ToString(const CooTensor& x);

absl::StatusOr<CooTensor> ZerosLike(const CooTensor& x);

// Puts the entries in row-major order and sums duplicates, in the order in which they came:
//
//   {[1,0]: 2, [0,3]: 5, [1,0]: 4}  ->  {[0,3]: 5, [1,0]: 6}
//
// Sums of zero stay stored. A tensor that is coalesced is returned as it is.
absl::StatusOr<CooTensor> Coalesce(const CooTensor& x);
// The same order, but duplicates are kept.
absl::StatusOr<CooTensor> Sorted(const CooTensor& x);

}  // namespace sparse

using sparse::CooTensor;

}  // namespace graphkit
