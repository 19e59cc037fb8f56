// Factorisations and solvers, on stacks of matrices. They work in double precision.
#include "graphkit/kernels/cpu/linear_algebra.h"

#include <mutex>

#include "graphkit/graph/ops/core/families.h"
#include "graphkit/graph/ops/core/strings.h"
#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/dispatch.h"

namespace graphkit {
namespace {

using cpu::Triangle;

struct MatrixStack {
  static absl::StatusOr<MatrixStack> Of(const ShapeContext& c, int input) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Shape x, c.Ranked(input));
    GRAPHKIT_REQUIRE(x.rank() >= 2, "input ", input, " must have at least rank 2, not shape ", x);
    return MatrixStack{.batch = SubShape(x, 0, x.rank() - 2), .rows = x[-2], .columns = x[-1]};
  }
  static absl::StatusOr<MatrixStack> Square(const ShapeContext& c) {
    GRAPHKIT_ASSIGN_OR_RETURN(MatrixStack a, Of(c, 0));
    GRAPHKIT_REQUIRE(Compatible(a.rows, a.columns), "the matrices of ", c.shape(0),
                     " are not square");
    a.rows = a.columns = std::max(a.rows, a.columns);
    return a;
  }

  // A stack as high as this one.
  Shape Each(const Shape& shape) const { return JoinShapes(batch, shape); }
  int64_t shorter() const { return std::min(rows, columns); }

  Shape batch;
  int64_t rows;
  int64_t columns;
};

// One matrix of each input and each output, in double precision.
struct Problem {
  const Attrs& attrs;
  Tensors in;
  Tensors out;
};

DType WideType(DType dtype) {
  return IsComplex(dtype) ? DType::kComplex128 : IsFloat(dtype) ? DType::kFloat64 : DType::kInt64;
}

// Input `i` as [matrix, row, column]. The adjoint attr applies to the first.
absl::StatusOr<Tensor> WideOperand(const KernelContext& c, int i, const Shape& batch) {
  const Shape each = SubShape(c.shape(i), c.shape(i).rank() - 2);
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor wide,
                            Tensor::Allocate(WideType(c.dtype(i)), JoinShapes(batch, each)));
  GRAPHKIT_RETURN_IF_ERROR(CastInto(c.input(i), wide));
  wide = wide.Reshape(JoinShapes({batch.num_elements()}, each));
  if (i > 0 || !c.attrs().GetOr("adjoint", false)) return wide;
  if (IsComplex(wide.dtype())) {
    for (Complex128& z : wide.mutable_data<Complex128>()) z = std::conj(z);
  }
  return wide.Permute({0, 2, 1}).Contiguous();
}

// `kOutputRank` is that of the first output for one matrix. An output that was not asked for is an
// empty vector, whatever the batch.
template <absl::Status (*kSolve)(const Problem&), int kOutputRank>
absl::Status ForEachMatrix(const KernelContext& c) {
  if (!IsFloat(c.dtype(0)) && !IsComplex(c.dtype(0)))
    return Unimplemented("there is no kernel for ", c.dtype(0));
  if (c.output().size() == 0) return absl::OkStatus();
  const Shape batch = SubShape(c.output().shape(), 0, c.output().rank() - kOutputRank);
  const int64_t count = batch.num_elements();
  Problem all = {.attrs = c.attrs()};
  for (int i = 0; i < c.num_inputs(); ++i) {
    const bool is_scalar = c.shape(i).rank() == 0;
    GRAPHKIT_ASSIGN_OR_RETURN(all.in.emplace_back(), is_scalar ? c.input(i).BroadcastTo({count})
                                                               : WideOperand(c, i, batch));
  }
  for (int i = 0; i < c.num_outputs(); ++i) {
    const Tensor& out = c.output(i);
    const Shape each = out.size() == 0 ? Shape{0} : SubShape(out.shape(), batch.rank());
    GRAPHKIT_ASSIGN_OR_RETURN(all.out.emplace_back(),
                              Tensor::Zeros(WideType(out.dtype()), JoinShapes({count}, each)));
  }

  std::mutex mutex;
  std::pair<int64_t, absl::Status> first_error = {count, absl::OkStatus()};
  const int64_t cost = MultiplySizes(all.in[0].size() / count, c.shape(0)[-1]);
  ParallelFor(count, cost, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      Problem one = all;
      for (Tensors* tensors : {&one.in, &one.out}) {
        for (Tensor& x : *tensors) x = x.Slice(0, i, 1).Reshape(SubShape(x.shape(), 1));
      }
      if (absl::Status status = kSolve(one); !status.ok()) {
        const std::lock_guard lock(mutex);
        if (i < first_error.first) first_error = {i, std::move(status)};
        return;
      }
    }
  });
  GRAPHKIT_RETURN_IF_ERROR(AtElement(first_error.second, batch, first_error.first));
  for (int i = 0; i < c.num_outputs(); ++i)
    GRAPHKIT_RETURN_IF_ERROR(CastInto(all.out[i].Reshape(c.output(i).shape()), c.output(i)));
  return absl::OkStatus();
}

struct LuFactors {
  static absl::StatusOr<LuFactors> Of(const Tensor& a) {
    LuFactors factors;
    GRAPHKIT_ASSIGN_OR_RETURN(factors.lu, Tensor::Allocate(a.dtype(), a.shape()));
    GRAPHKIT_ASSIGN_OR_RETURN(factors.order, Tensor::Allocate(DType::kInt64, {a.dim(0)}));
    if (a.size() > 0) GRAPHKIT_RETURN_IF_ERROR(cpu::FactorLu(a, factors.lu, factors.order));
    GRAPHKIT_ASSIGN_OR_RETURN(
        factors.pivots, Cast(factors.lu.Restride({a.dim(0)}, {a.dim(0) + 1}), DType::kComplex128));
    return factors;
  }

  absl::Status ExpectInvertible() const {
    for (const Complex128 pivot : pivots.data<Complex128>())
      GRAPHKIT_REQUIRE(pivot != 0.0, "the matrix is not invertible");
    return absl::OkStatus();
  }

  bool IsOrderOdd() const {
    Dims rows = ToInts(order);
    bool is_odd = false;
    for (int64_t i = 0; i < std::ssize(rows); ++i) {
      for (; rows[i] != i; is_odd = !is_odd) std::swap(rows[i], rows[rows[i]]);
    }
    return is_odd;
  }

  // `x` holds the right-hand side, with its rows in `order`.
  absl::Status Solve(const Tensor& x) const {
    GRAPHKIT_RETURN_IF_ERROR(ExpectInvertible());
    GRAPHKIT_RETURN_IF_ERROR(cpu::SolveTriangular(lu, Triangle::kUnitLower, x));
    return cpu::SolveTriangular(lu, Triangle::kUpper, x);
  }

  Tensor lu, order, pivots;
};

absl::Status StoreNumber(Complex128 value, const Tensor& out) {
  return CastInto(Tensor::Borrow(DType::kComplex128, {}, &value), out);
}

// One output is the determinant. Two are its sign, and the logarithm of its magnitude.
absl::Status Determinant(const Problem& p) {
  GRAPHKIT_ASSIGN_OR_RETURN(const LuFactors factors, LuFactors::Of(p.in[0]));
  Complex128 sign = factors.IsOrderOdd() ? -1 : 1;
  double log_magnitude = 0;
  for (const Complex128 pivot : factors.pivots.data<Complex128>()) {
    const double size = std::abs(pivot);
    sign *= size == 0 ? 0 : std::isinf(size) ? std::copysign(1.0, pivot.real()) : pivot / size;
    log_magnitude += std::log(size);
  }
  if (p.out.size() == 1) return StoreNumber(sign * std::exp(log_magnitude), p.out[0]);
  GRAPHKIT_RETURN_IF_ERROR(StoreNumber(sign, p.out[0]));
  return StoreNumber(log_magnitude, p.out[1]);
}

absl::Status Inverse(const Problem& p) {
  GRAPHKIT_ASSIGN_OR_RETURN(const LuFactors factors, LuFactors::Of(p.in[0]));
  for (int64_t row = 0; const int64_t column : factors.order.data<int64_t>())
    GRAPHKIT_RETURN_IF_ERROR(StoreNumber(1, p.out[0].Slice(0, row++, 1).Slice(1, column, 1)));
  return factors.Solve(p.out[0]);
}

absl::Status Solve(const Problem& p) {
  GRAPHKIT_ASSIGN_OR_RETURN(const LuFactors factors, LuFactors::Of(p.in[0]));
  const int64_t width = p.in[1].dim(1);
  for (int64_t row = 0; const int64_t source : factors.order.data<int64_t>())
    CopyRun(p.in[1], source * width, p.out[0], row++ * width, width);
  return factors.Solve(p.out[0]);
}

absl::Status Lu(const Problem& p) {
  GRAPHKIT_ASSIGN_OR_RETURN(const LuFactors factors, LuFactors::Of(p.in[0]));
  Copy(factors.lu, p.out[0]);
  Copy(factors.order, p.out[1]);
  return factors.ExpectInvertible();
}

absl::Status TriangularSolve(const Problem& p) {
  const bool is_lower = p.attrs.Get<bool>("lower") != p.attrs.Get<bool>("adjoint");
  Copy(p.in[1], p.out[0]);
  return cpu::SolveTriangular(p.in[0], is_lower ? Triangle::kLower : Triangle::kUpper, p.out[0]);
}

// Only the fast method takes the regulariser.
absl::Status LeastSquares(const Problem& p) {
  if (p.in[0].size() == 0) return absl::OkStatus();
  const double regularizer = p.in[2].data<double>()[0];
  GRAPHKIT_REQUIRE(regularizer >= 0, "the regulariser must not be negative");
  return cpu::SolveLeastSquares(p.in[0], p.in[1], p.attrs.Get<bool>("fast") ? regularizer : 0,
                                p.out[0]);
}

absl::Status CholeskyFactor(const Problem& p) { return cpu::Cholesky(p.in[0], p.out[0]); }
absl::Status Eigenpairs(const Problem& p) {
  return cpu::SymmetricEigen(p.in[0], p.out[0], p.out[1]);
}
absl::Status Svd(const Problem& p) { return cpu::FactorSvd(p.in[0], p.out[0], p.out[1], p.out[2]); }
absl::Status Qr(const Problem& p) {
  GRAPHKIT_REQUIRE(p.in[0].size() > 0, "the matrix is empty");
  return cpu::FactorQr(p.in[0], p.out[0], p.out[1]);
}

absl::StatusOr<Shapes> SquareShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const MatrixStack a, MatrixStack::Square(c));
  return Shapes{a.Each({a.rows, a.rows})};
}

template <int kOutputs>
absl::StatusOr<Shapes> DeterminantShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const MatrixStack a, MatrixStack::Square(c));
  return Shapes(kOutputs, a.batch);
}

absl::StatusOr<Shapes> LuShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const MatrixStack a, MatrixStack::Square(c));
  return Shapes{a.Each({a.rows, a.rows}), a.Each({a.rows})};
}

absl::StatusOr<Shapes> EigenShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const MatrixStack a, MatrixStack::Square(c));
  return Shapes{a.Each({a.rows}), c.attr<bool>("compute_v") ? a.Each({a.rows, a.rows}) : Shape{0}};
}

absl::StatusOr<Shapes> QrShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const MatrixStack a, MatrixStack::Of(c, 0));
  const int64_t inner = c.attr<bool>("full_matrices") ? a.rows : a.shorter();
  return Shapes{a.Each({a.rows, inner}), a.Each({inner, a.columns})};
}

absl::StatusOr<Shapes> SvdShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const MatrixStack a, MatrixStack::Of(c, 0));
  Shapes shapes = {a.Each({a.shorter()})};
  for (const int64_t size : {a.rows, a.columns}) {
    const Shape vectors = a.Each({size, c.attr<bool>("full_matrices") ? size : a.shorter()});
    shapes.push_back(c.attr<bool>("compute_uv") ? vectors : Shape{0});
  }
  GRAPHKIT_REQUIRE(a.shorter() != 0 || !c.attr<bool>("full_matrices"), "the matrices are empty");
  return shapes;
}

// Only the triangular solver broadcasts, and only least squares take any matrix.
absl::StatusOr<Shapes> SolutionShape(const ShapeContext& c) {
  const bool is_least_squares = c.num_inputs() == 3;
  GRAPHKIT_ASSIGN_OR_RETURN(const MatrixStack a,
                            is_least_squares ? MatrixStack::Of(c, 0) : MatrixStack::Square(c));
  GRAPHKIT_ASSIGN_OR_RETURN(const MatrixStack b, MatrixStack::Of(c, 1));
  if (is_least_squares) GRAPHKIT_RETURN_IF_ERROR(c.WithRank(2, 0, "the regulariser").status());
  std::optional<Shape> batch = MergeShapes(a.batch, b.batch);
  if (const auto both = BroadcastShapes(a.batch, b.batch); both.ok() && c.attrs().Find("lower"))
    batch = *both;
  GRAPHKIT_REQUIRE(batch && Compatible(a.rows, b.rows), "right-hand sides of shape ", c.shape(1),
                   " do not suit matrices of shape ", c.shape(0));
  return Shapes{JoinShapes(*batch, {a.columns, b.columns})};
}

template <absl::Status (*kSolve)(const Problem&), int kOutputRank = 2>
Op OnMatrices(absl::string_view name, decltype(Op::shape) shape) {
  return {.name = name, .shape = shape, .cpu = ForEachMatrix<kSolve, kOutputRank>};
}

}  // namespace

std::vector<Op> LinearAlgebraOps() {
  return {
      OnMatrices<CholeskyFactor>("Cholesky", SquareShape),
      OnMatrices<Determinant, 0>("LogMatrixDeterminant", DeterminantShape<2>),
      OnMatrices<Lu>("Lu", LuShape),
      OnMatrices<Determinant, 0>("MatrixDeterminant", DeterminantShape<1>),
      OnMatrices<Inverse>("MatrixInverse", SquareShape),
      OnMatrices<Solve>("MatrixSolve", SolutionShape),
      OnMatrices<LeastSquares>("MatrixSolveLs", SolutionShape),
      OnMatrices<TriangularSolve>("MatrixTriangularSolve", SolutionShape),
      OnMatrices<Qr>("Qr", QrShape),
      OnMatrices<Eigenpairs, 1>("SelfAdjointEigV2", EigenShape),
      OnMatrices<Svd, 1>("Svd", SvdShape),
  };
}

}  // namespace graphkit
