// Sparse tensors, and all that can be done with them. docs/sparse.md has PyTorch's names for it.
//
// Operands must have one dtype and be on one device, where the result is too. Results do not depend
// on the number of threads. A negative axis counts from the end.
#pragma once

#include <vector>

#include "graphkit/kernels/layout/layout.h"
#include "graphkit/kernels/sparse/coo.h"

namespace graphkit::sparse {

// A factor or a divisor. One that the operand's dtype cannot hold, such as 0.5 beside integers, is
// an error.
struct Number {
  // NOLINTBEGIN(google-explicit-constructor)
  template <std::integral T>
  Number(T x)
      : value(Tensor::Scalar<std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>(x)) {}
  Number(double x) : value(Tensor::Scalar(x)) {}
  Number(Complex128 x) : value(Tensor::Scalar(x)) {}
  // NOLINTEND(google-explicit-constructor)

  Tensor value;
};

// Conversions.

absl::StatusOr<Tensor> ToDense(const CooTensor& x);
// An entry for each block of the dense axes that is not all zeros. By default all axes are sparse.
absl::StatusOr<CooTensor> FromDense(const Tensor& x, std::optional<int> sparse_dim = {});
// With one sparse axis. Without a dense shape, the last row is the last that is named.
absl::StatusOr<CooTensor> FromIndexedSlices(const IndexedSlices& slices);

// TensorFlow's form: indices [entries, rank], values [entries] and dense_shape [rank].
struct Triple {
  Tensor indices, values, dense_shape;
};
// Both keep the order and the duplicates. Each element of a dense block becomes an entry.
absl::StatusOr<Triple> ToTriple(const CooTensor& x);
absl::StatusOr<CooTensor> FromTriple(const Triple& triple);

// Shapes.

// Both axes must be sparse.
absl::StatusOr<CooTensor> Transpose(const CooTensor& x, int64_t axis, int64_t other);
// Of a matrix. A vector or a scalar stays as it is.
absl::StatusOr<CooTensor> Transpose(const CooTensor& x);
absl::StatusOr<CooTensor> Concat(const std::vector<CooTensor>& parts, int64_t axis);
// The new axis is sparse, unless it comes after a dense one.
absl::StatusOr<CooTensor> Unsqueeze(const CooTensor& x, int64_t axis);
absl::StatusOr<CooTensor> Narrow(const CooTensor& x, int64_t axis, int64_t start, int64_t length);
// Entries keep their indices, and dense axes grow by zeros. Fails if anything would be lost, or if
// there are entries and the number of sparse or dense axes would change.
absl::StatusOr<CooTensor> Resize(const CooTensor& x, const Shape& shape, int sparse_dim);
inline absl::StatusOr<CooTensor> ResizeAs(const CooTensor& x, const CooTensor& model) {
  return Resize(x, model.shape(), model.sparse_dim());
}

// Maths. Each acts on the sums of duplicates, and a sparse result is coalesced. Nothing broadcasts.

// a + alpha * b, and a - alpha * b.
absl::StatusOr<CooTensor> Add(const CooTensor& a, const CooTensor& b, const Number& alpha = 1);
absl::StatusOr<CooTensor> Sub(const CooTensor& a, const CooTensor& b, const Number& alpha = 1);
absl::StatusOr<Tensor> Add(const Tensor& a, const CooTensor& b, const Number& alpha = 1);
// After an error `a` is as it was.
absl::Status operator+=(CooTensor& a, const CooTensor& b);

// The result has the indices of the operand with fewer entries. What is not stored counts as a zero
// that even NaN cannot change, here and below.
absl::StatusOr<CooTensor> Mul(const CooTensor& a, const CooTensor& b);
absl::StatusOr<CooTensor> Mul(const CooTensor& x, const Number& factor);
// Integers round towards zero, and cannot be divided by zero.
absl::StatusOr<CooTensor> Div(const CooTensor& x, const Number& divisor);
// Integers give float32, as they do in Norm().
absl::StatusOr<CooTensor> Log1p(const CooTensor& x);

// The axes are dropped. If all the sparse ones are, the result has at most one entry.
absl::StatusOr<CooTensor> Sum(const CooTensor& x, const Dims& axes);
absl::StatusOr<Tensor> Sum(const CooTensor& x);
// Of all the elements as one vector. `p` is from 0, which counts them, to infinity.
absl::StatusOr<Tensor> Norm(const CooTensor& x, double p = 2);
// The elements of `x` where `mask`, of any dtype, has entries.
absl::StatusOr<CooTensor> SparseMask(const Tensor& x, const CooTensor& mask);
// For a tensor of one element.
absl::StatusOr<bool> IsNonzero(const CooTensor& x);

// Products of a matrix with two sparse axes and a dense matrix.

absl::StatusOr<Tensor> MatMul(const CooTensor& a, const Tensor& b);
// The result has a dense row for each row of `a` that has entries.
absl::StatusOr<CooTensor> HybridMatMul(const CooTensor& a, const Tensor& b);

// beta * input + alpha * (a x b)
struct Weights {
  Number beta = 1;
  Number alpha = 1;
};
// This input broadcasts. With a beta of 0 its NaNs do not count.
absl::StatusOr<Tensor> AddMatMul(const Tensor& input, const CooTensor& a, const Tensor& b,
                                 const Weights& weights = {});
absl::StatusOr<CooTensor> AddMatMul(const CooTensor& input, const CooTensor& a, const Tensor& b,
                                    const Weights& weights = {});

}  // namespace graphkit::sparse
