// Factorisations and solvers for one matrix, on Eigen.
//
// Tensors are contiguous, have the shapes that the mathematics gives them, and are not empty unless
// said. They are float64, or where said also complex128; any other dtype is Unimplemented.
#pragma once

#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit::cpu {

// Also complex. Reads the lower triangle. If `a` is not positive definite, that of `l` is NaN.
absl::Status Cholesky(const Tensor& a, const Tensor& l);

// Also complex. With partial pivoting: row i of L x U is row order[i] of `a`. L's diagonal of ones
// is left out of `lu`, and `order` is int64.
absl::Status FactorLu(const Tensor& a, const Tensor& lu, const Tensor& order);

// Also complex. Solves t x = b in the place of b, where t is one triangle of `a`.
enum class Triangle : uint8_t { kUpper, kLower, kUnitLower };
absl::Status SolveTriangular(const Tensor& a, Triangle triangle, const Tensor& b);

// The x of least norm that minimises |a x - b|^2 + regularizer |x|^2.
absl::Status SolveLeastSquares(const Tensor& a, const Tensor& b, double regularizer,
                               const Tensor& x);

// The shape of `q` says whether it is to be square.
absl::Status FactorQr(const Tensor& a, const Tensor& q, const Tensor& r);

// The values come largest first. `u` and `v` may be empty, thin or square.
absl::Status FactorSvd(const Tensor& a, const Tensor& values, const Tensor& u, const Tensor& v);

// Reads the lower triangle. The values come smallest first, and `vectors` may be empty.
absl::Status SymmetricEigen(const Tensor& a, const Tensor& values, const Tensor& vectors);

}  // namespace graphkit::cpu
