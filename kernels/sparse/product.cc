#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/sparse/entries.h"
#include "graphkit/kernels/sparse/on_gpu.h"
#include "graphkit/kernels/sparse/row_product.h"
#include "graphkit/kernels/sparse/values.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit::sparse {
namespace {

// Each row of the result is one thread's, and is summed in the order of its columns.
absl::StatusOr<Tensor> MultiplyOnCpu(const CooTensor& a, const Tensor& b) {
  const DType working = WorkingType(a.dtype());
  GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor left, a.As(working));
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor right, b.To(nullptr));
  GRAPHKIT_ASSIGN_OR_RETURN(right, Cast(right, working));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor out, Tensor::Allocate(working, {a.shape()[0], b.dim(1)}));
  GRAPHKIT_ASSIGN_OR_RETURN(const RowMultiplier multiply, RowMultiplierFor(working));
  const absl::Span<const int64_t> rows = Along(a, 0);
  // Threads get equal numbers of entries, as far as whole rows allow.
  const int64_t parts = out.size() == 0 ? 0 : ThreadCount();
  const auto bound = [&](int64_t part) {
    return part == 0                       ? 0
           : part == parts || rows.empty() ? out.dim(0)
                                           : rows[a.nnz() * part / parts];
  };
  ParallelFor(parts, a.nnz() * out.dim(1) / ThreadCount(), [&](int64_t begin, int64_t end) {
    multiply(left, right, out, bound(begin), bound(end));
  });
  return Cast(out, a.dtype());
}

absl::Status CheckFactors(const CooTensor& a, const Tensor& b) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectElements(b, "the dense operand"));
  GRAPHKIT_REQUIRE(a.rank() == 2 && b.rank() == 2 && a.shape()[1] == b.dim(0), "cannot multiply ",
                   a.shape(), " by ", b.shape(),
                   ": both must be matrices, whose inner dimensions match");
  GRAPHKIT_REQUIRE(a.dense_dim() == 0, "both axes of the sparse ", a.shape(), " must be sparse");
  return ExpectCompatible(a, b);
}

}  // namespace

absl::StatusOr<Tensor> MatMul(const CooTensor& a, const Tensor& b) {
  GRAPHKIT_RETURN_IF_ERROR(CheckFactors(a, b));
  GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor sums, Coalesce(a));
  if (SuitsGpu(sums) && (a.dtype() == DType::kFloat32 || a.dtype() == DType::kFloat64))
    return MultiplyOnGpu(sums, b);
  return ViaCpu(sums, [&](const CooTensor& here) { return MultiplyOnCpu(here, b); });
}

absl::StatusOr<CooTensor> HybridMatMul(const CooTensor& a, const Tensor& b) {
  GRAPHKIT_RETURN_IF_ERROR(CheckFactors(a, b));
  GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor sums, Coalesce(a));
  // Leaves out the rows that are empty.
  std::vector<int64_t> indices = sums.indices().ToVector<int64_t>();
  std::vector<int64_t> rows;
  for (int64_t& row : absl::MakeSpan(indices).first(sums.nnz())) {
    if (rows.empty() || rows.back() != row) rows.push_back(row);
    row = std::ssize(rows) - 1;
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor packed,
                            Tensor::Of({2, sums.nnz()}, indices).To(a.device()));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor values,
                            MatMul({packed, sums.values(), {std::ssize(rows), b.dim(0)}, true}, b));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor kept,
                            Tensor::Of({1, std::ssize(rows)}, rows).To(a.device()));
  return CooTensor(kept, values, {a.shape()[0], b.dim(1)}, true);
}

absl::StatusOr<Tensor> AddMatMul(const Tensor& input, const CooTensor& a, const Tensor& b,
                                 const Weights& weights) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectElements(input, "the input"));
  GRAPHKIT_RETURN_IF_ERROR(ExpectCompatible(input, a));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor product, MatMul(a, b));
  GRAPHKIT_REQUIRE(
      BroadcastShapes(input.shape(), product.shape()).value_or(Shape()) == product.shape(),
      "cannot add ", input.shape(), " to the product ", product.shape());
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor alpha, ScalarOf(weights.alpha, a.dtype()));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor beta, ScalarOf(weights.beta, a.dtype()));
  return ViaCpu(product, [&](const Tensor& here) -> absl::StatusOr<Tensor> {
    GRAPHKIT_ASSIGN_OR_RETURN(Tensor scaled, Apply(Operation::kMultiply, here, alpha));
    GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<int64_t> nonzero, NonzeroBlocks(beta, 1));
    if (nonzero.empty()) return scaled;
    GRAPHKIT_ASSIGN_OR_RETURN(Tensor addend, input.To(nullptr));
    GRAPHKIT_ASSIGN_OR_RETURN(addend, Apply(Operation::kMultiply, addend, beta));
    return Apply(Operation::kAdd, scaled, addend);
  });
}

absl::StatusOr<CooTensor> AddMatMul(const CooTensor& input, const CooTensor& a, const Tensor& b,
                                    const Weights& weights) {
  GRAPHKIT_ASSIGN_OR_RETURN(CooTensor product, HybridMatMul(a, b));
  GRAPHKIT_ASSIGN_OR_RETURN(product, ViaCpu(product, Flattened));
  GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor scaled, Mul(input, weights.beta));
  return Add(scaled, product, weights.alpha);
}

}  // namespace graphkit::sparse
