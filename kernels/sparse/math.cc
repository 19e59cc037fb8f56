#include <cmath>
#include <numeric>

#include "graphkit/kernels/sparse/entries.h"
#include "graphkit/kernels/sparse/on_gpu.h"
#include "graphkit/kernels/sparse/values.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit::sparse {
namespace {

absl::Status ExpectAlike(const CooTensor& a, const CooTensor& b) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectSameShape(a.shape(), b.shape()));
  GRAPHKIT_REQUIRE(a.sparse_dim() == b.sparse_dim(), "the operands have ", a.sparse_dim(), " and ",
                   b.sparse_dim(), " sparse axes");
  return ExpectCompatible(a, b);
}

// `scalar` is on the CPU.
absl::StatusOr<CooTensor> ApplyToSums(Operation operation, const CooTensor& given,
                                      const Tensor& scalar) {
  GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor x, Coalesce(given));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor values, operation == Operation::kMultiply && SuitsGpu(x)
                                                     ? ScaleOnGpu(x.values(), scalar)
                                                     : ViaCpu(x.values(), [&](const Tensor& here) {
                                                         return Apply(operation, here, scalar);
                                                       }));
  return WithValues(x, values);
}

absl::StatusOr<CooTensor> AddScaled(const CooTensor& a, const CooTensor& b, const Tensor& factor) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectAlike(a, b));
  GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor scaled, ApplyToSums(Operation::kMultiply, b, factor));
  GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor both, Joined({a, scaled}, a.shape()));
  return Coalesce(both);
}

// For each entry of `a`, that of `b` with the same index, or -1. Both are coalesced.
std::vector<int64_t> Partners(const CooTensor& a, const CooTensor& b) {
  std::vector<int64_t> partners(a.nnz(), -1);
  for (int64_t i = 0, j = 0; i < a.nnz(); ++i) {
    const Dims index = IndexOf(a, i);
    while (j < b.nnz() && IndexOf(b, j) < index) ++j;
    if (j < b.nnz() && IndexOf(b, j) == index) partners[i] = j;
  }
  return partners;
}

absl::StatusOr<CooTensor> CoalescedOnCpu(const CooTensor& x) {
  GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor summed, Coalesce(x));
  return summed.To(nullptr);
}

// Long sums keep their precision in it.
DType Widest(DType dtype) {
  return IsComplex(dtype) ? DType::kComplex128
         : IsFloat(dtype) ? DType::kFloat64
                          : WorkingType(dtype);
}

DType Inexact(DType dtype) { return IsFloat(dtype) || IsComplex(dtype) ? dtype : DType::kFloat32; }

// `dropped` is by axis of `x`.
absl::StatusOr<CooTensor> SumOnCpu(const CooTensor& x, const std::vector<bool>& dropped) {
  Dims dims;
  Dims order = {0};  // Of the axes of the values: the entries, what is summed, what is kept.
  std::vector<int64_t> indices;
  int sparse_dim = 0;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!dropped[axis]) dims.push_back(x.shape()[axis]);
    if (axis >= x.sparse_dim()) {
      order.insert(dropped[axis] ? order.begin() + 1 : order.end(), 1 + axis - x.sparse_dim());
    } else if (!dropped[axis]) {
      indices.insert(indices.end(), Along(x, axis).begin(), Along(x, axis).end());
      ++sparse_dim;
    }
  }
  GRAPHKIT_ASSIGN_OR_RETURN(
      Tensor values, Tensor::Zeros(Widest(x.dtype()), ValuesShape(x.nnz(), dims, sparse_dim)));
  std::vector<int64_t> owners(values.size() == 0 ? 0 : x.values().size() / values.size() * x.nnz());
  for (size_t i = 0; i < owners.size(); ++i)
    owners[i] = static_cast<int64_t>(i / (owners.size() / x.nnz()));
  GRAPHKIT_ASSIGN_OR_RETURN(values, AddBlocks(values, owners, x.values().Permute(order)));
  GRAPHKIT_ASSIGN_OR_RETURN(
      const CooTensor sums,
      Coalesce({Tensor::Of({sparse_dim, x.nnz()}, indices), values, dims, false}));
  return sums.As(x.dtype());
}

// Scaled by the largest, so that no power overflows.
double NormOf(absl::Span<const Complex128> values, double p) {
  double largest = 0;
  for (const Complex128 x : values)
    largest = std::isnan(std::abs(x)) ? NAN : std::max(largest, std::abs(x));
  if (p == 0)
    return static_cast<double>(std::ssize(values) - std::ranges::count(values, Complex128()));
  if (std::isinf(p) || largest == 0 || !std::isfinite(largest)) return largest;
  double sum = 0;
  for (const Complex128 x : values) sum += std::pow(std::abs(x) / largest, p);
  return largest * std::pow(sum, 1 / p);
}

}  // namespace

absl::StatusOr<CooTensor> Add(const CooTensor& a, const CooTensor& b, const Number& alpha) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor factor, ScalarOf(alpha, b.dtype()));
  return AddScaled(a, b, factor);
}

absl::StatusOr<CooTensor> Sub(const CooTensor& a, const CooTensor& b, const Number& alpha) {
  GRAPHKIT_REQUIRE(b.dtype() != DType::kBool, "bools cannot be subtracted");
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor factor, ScalarOf(alpha, b.dtype()));
  GRAPHKIT_ASSIGN_OR_RETURN(factor, Apply(Operation::kMultiply, factor, Tensor::Scalar(-1)));
  return AddScaled(a, b, factor);
}

absl::StatusOr<Tensor> Add(const Tensor& a, const CooTensor& b, const Number& alpha) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectElements(a, "the dense operand"));
  GRAPHKIT_RETURN_IF_ERROR(ExpectSameShape(a.shape(), b.shape()));
  GRAPHKIT_RETURN_IF_ERROR(ExpectCompatible(a, b));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor factor, ScalarOf(alpha, b.dtype()));
  GRAPHKIT_ASSIGN_OR_RETURN(CooTensor terms, Coalesce(b));
  if (SuitsGpu(terms)) return AddOnGpu(a, terms, factor);
  GRAPHKIT_ASSIGN_OR_RETURN(terms, terms.To(nullptr));
  GRAPHKIT_ASSIGN_OR_RETURN(terms, ApplyToSums(Operation::kMultiply, terms, factor));
  return ViaCpu(
      a, [&](const Tensor& here) { return AddBlocks(here, BlockOffsets(terms), terms.values()); });
}

absl::Status operator+=(CooTensor& a, const CooTensor& b) {
  GRAPHKIT_ASSIGN_OR_RETURN(a, Add(a, b));
  return absl::OkStatus();
}

absl::StatusOr<CooTensor> Mul(const CooTensor& a, const CooTensor& b) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectAlike(a, b));
  GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor fewer, CoalescedOnCpu(a.nnz() < b.nnz() ? a : b));
  GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor more, CoalescedOnCpu(a.nnz() < b.nnz() ? b : a));
  const std::vector<int64_t> partners = Partners(fewer, more);
  std::vector<int64_t> matched(fewer.nnz());
  for (int64_t i = 0; i < fewer.nnz(); ++i) matched[i] = partners[i] < 0 ? -1 : i;
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor left,
                            TakeBlocks(fewer.values(), matched, fewer.values().shape()));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor right, TakeBlocks(more.values(), partners, left.shape()));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor products, Apply(Operation::kMultiply, left, right));
  return WithValues(fewer, products).To(a.device());
}

absl::StatusOr<CooTensor> Mul(const CooTensor& x, const Number& factor) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor scalar, ScalarOf(factor, x.dtype()));
  // As in PyTorch, entries without elements go.
  return x.values().size() == 0 ? ZerosLike(x) : ApplyToSums(Operation::kMultiply, x, scalar);
}

absl::StatusOr<CooTensor> Div(const CooTensor& x, const Number& divisor) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor scalar, ScalarOf(divisor, x.dtype()));
  GRAPHKIT_REQUIRE(!IsInteger(scalar.dtype()) || ToInts(scalar)[0] != 0,
                   "integer division by zero");
  return ApplyToSums(Operation::kDivide, x, scalar);
}

absl::StatusOr<CooTensor> Log1p(const CooTensor& x) {
  GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor sums, CoalescedOnCpu(x));
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor values, Cast(sums.values(), Widest(Inexact(x.dtype()))));
  GRAPHKIT_ASSIGN_OR_RETURN(values, values.Clone());
  if (IsComplex(x.dtype())) {
    for (Complex128& z : values.mutable_data<Complex128>()) {
      z = std::abs(z) < 0.5
              ? Complex128(std::log1p(2 * z.real() + std::norm(z)) / 2, std::arg(1.0 + z))
              : std::log(1.0 + z);
    }
  } else {
    for (double& value : values.mutable_data<double>()) value = std::log1p(value);
  }
  GRAPHKIT_ASSIGN_OR_RETURN(values, Cast(values, Inexact(x.dtype())));
  return WithValues(sums, values).To(x.device());
}

absl::StatusOr<CooTensor> Sum(const CooTensor& x, const Dims& axes) {
  std::vector<bool> dropped(x.rank());
  for (const int64_t given : axes) {
    GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, ResolveAxis(given, x.rank()));
    GRAPHKIT_REQUIRE(!dropped[axis], "axis ", axis, " is given twice");
    dropped[axis] = true;
  }
  return ViaCpu(x, [&](const CooTensor& here) { return SumOnCpu(here, dropped); });
}

absl::StatusOr<Tensor> Sum(const CooTensor& x) {
  Dims axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor sum, Sum(x, axes));
  return ToDense(sum);
}

absl::StatusOr<Tensor> Norm(const CooTensor& x, double p) {
  using enum DType;
  GRAPHKIT_REQUIRE(p >= 0, "there is no norm of order ", p);
  GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor sums, CoalescedOnCpu(x));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor values, Cast(sums.values(), kComplex128));
  const DType real = x.dtype() == kComplex128 ? kFloat64
                     : IsFloat(x.dtype())     ? x.dtype()
                                              : kFloat32;
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor norm,
                            Cast(Tensor::Scalar(NormOf(values.data<Complex128>(), p)), real));
  return norm.To(x.device());
}

absl::StatusOr<CooTensor> SparseMask(const Tensor& x, const CooTensor& mask) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectElements(x, "the dense operand"));
  GRAPHKIT_RETURN_IF_ERROR(ExpectSameShape(x.shape(), mask.shape()));
  GRAPHKIT_RETURN_IF_ERROR(ExpectOneDevice(x, mask));
  GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor places, CoalescedOnCpu(mask));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor dense, x.ContiguousOn(nullptr));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor values,
                            TakeBlocks(dense, BlockOffsets(places), places.values().shape()));
  return WithValues(places, values).To(x.device());
}

absl::StatusOr<bool> IsNonzero(const CooTensor& x) {
  GRAPHKIT_REQUIRE(x.shape() == Shape(Dims(x.rank(), 1)), "a tensor of shape ", x.shape(),
                   " is neither true nor false");
  GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor sum, CoalescedOnCpu(x));
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<int64_t> found, NonzeroBlocks(sum.values(), 1));
  return !found.empty();
}

}  // namespace graphkit::sparse
