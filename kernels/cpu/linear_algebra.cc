#include "graphkit/kernels/cpu/linear_algebra.h"

// Callers share out whole matrices among threads.
#define EIGEN_DONT_PARALLELIZE

#include "Eigen/Cholesky"
#include "Eigen/Eigenvalues"
#include "Eigen/LU"
#include "Eigen/QR"
#include "Eigen/SVD"
#include "graphkit/kernels/tensor/dispatch.h"

namespace graphkit::cpu {
namespace {

using WideTypes = Types<double, Complex128>;

// Row-major, as in TensorFlow, so that factors that are not unique come out as they do there.
template <typename T = double>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// A vector is a column.
template <typename T = double>
Eigen::Map<Matrix<T>> Mapped(const Tensor& x) {
  return {const_cast<T*>(x.data<T>().data()), x.dim(0), x.rank() > 1 ? x.dim(1) : 1};
}

absl::Status ExpectReal(const Tensor& a) {
  return Dispatch<Types<double>>(a.dtype(), []<typename T>() {});
}

}  // namespace

absl::Status Cholesky(const Tensor& a, const Tensor& l) {
  return Dispatch<WideTypes>(a.dtype(), [&]<typename T>() {
    const Eigen::LLT<Matrix<T>> factored(Mapped<T>(a));
    Mapped<T>(l) = factored.matrixLLT();
    if (factored.info() != Eigen::Success) Mapped<T>(l).fill(T{1} * double{NAN});
    Mapped<T>(l).template triangularView<Eigen::StrictlyUpper>().setZero();
  });
}

absl::Status FactorLu(const Tensor& a, const Tensor& lu, const Tensor& order) {
  return Dispatch<WideTypes>(a.dtype(), [&]<typename T>() {
    const Eigen::PartialPivLU<Matrix<T>> factored(Mapped<T>(a));
    Mapped<T>(lu) = factored.matrixLU();
    for (int64_t row = 0; row < a.dim(0); ++row)
      order.mutable_data<int64_t>()[factored.permutationP().indices()[row]] = row;
  });
}

absl::Status SolveTriangular(const Tensor& a, Triangle triangle, const Tensor& b) {
  return Dispatch<WideTypes>(a.dtype(), [&]<typename T>() {
    const auto t = Mapped<T>(a);
    auto x = Mapped<T>(b);
    for (int64_t done = 0; done < t.rows(); ++done) {
      const bool is_upper = triangle == Triangle::kUpper;
      const int64_t row = is_upper ? t.rows() - 1 - done : done;
      const int64_t first = is_upper ? row + 1 : 0;
      for (int64_t k = first; k < first + done; ++k) x.row(row) -= t(row, k) * x.row(k);
      if (triangle != Triangle::kUnitLower) x.row(row) /= t(row, row);
    }
  });
}

absl::Status SolveLeastSquares(const Tensor& a, const Tensor& b, double regularizer,
                               const Tensor& x) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectReal(a));
  if (!Mapped(a).allFinite()) {
    Mapped(x).fill(NAN);
    return absl::OkStatus();
  }
  const Eigen::JacobiSVD<Matrix<>> svd(Mapped(a), Eigen::ComputeThinU | Eigen::ComputeThinV);
  Matrix<> projected = svd.matrixU().transpose().lazyProduct(Mapped(b));
  for (int64_t i = 0; i < projected.rows(); ++i) {
    const double value = svd.singularValues()[i];
    projected.row(i) *= i < svd.rank() ? value / (value * value + regularizer) : 0;
  }
  Mapped(x) = svd.matrixV().lazyProduct(projected);
  return absl::OkStatus();
}

absl::Status FactorQr(const Tensor& a, const Tensor& q, const Tensor& r) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectReal(a));
  const Eigen::HouseholderQR<Matrix<>> factored(Mapped(a));
  Matrix<> columns = Matrix<>::Identity(q.dim(0), q.dim(1));
  factored.householderQ().applyThisOnTheLeft(columns);
  Mapped(q) = columns;
  Mapped(r) = factored.matrixQR().topRows(r.dim(0)).triangularView<Eigen::Upper>();
  return absl::OkStatus();
}

absl::Status FactorSvd(const Tensor& a, const Tensor& values, const Tensor& u, const Tensor& v) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectReal(a));
  if (!Mapped(a).allFinite()) {
    for (const Tensor& output : {values, u, v}) Mapped(output).fill(NAN);
    return absl::OkStatus();
  }
  const bool is_full = u.size() > 0 && u.dim(1) + v.dim(1) > 2 * values.size();
  const unsigned wanted = u.size() == 0 ? 0
                          : is_full     ? Eigen::ComputeFullU | Eigen::ComputeFullV
                                        : Eigen::ComputeThinU | Eigen::ComputeThinV;
  const Eigen::JacobiSVD<Matrix<>> svd(Mapped(a), wanted);
  Mapped(values) = svd.singularValues();
  if (wanted == 0) return absl::OkStatus();
  Mapped(u) = svd.matrixU();
  Mapped(v) = svd.matrixV();
  return absl::OkStatus();
}

absl::Status SymmetricEigen(const Tensor& a, const Tensor& values, const Tensor& vectors) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectReal(a));
  const Eigen::SelfAdjointEigenSolver<Matrix<>> solver(
      Mapped(a), vectors.size() > 0 ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
  GRAPHKIT_REQUIRE(solver.info() == Eigen::Success, "the eigenvalues do not converge");
  Mapped(values) = solver.eigenvalues();
  if (vectors.size() > 0) Mapped(vectors) = solver.eigenvectors();
  return absl::OkStatus();
}

}  // namespace graphkit::cpu
