// Ops on sparse tensors, each of which is three inputs: indices [entries, rank], values [entries]
// and the dense shape.
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/kernels/sparse/entries.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/dispatch.h"
#include "graphkit/kernels/tensor/scatter_rows.h"

namespace graphkit {
namespace {

// From inputs `first`, `first + step` and `first + 2 * step`.
absl::StatusOr<CooTensor> SparseInput(const ShapeContext& c, int first, int step = 1) {
  return sparse::FromTriple({c.input(first), c.input(first + step), c.input(first + 2 * step)});
}

absl::StatusOr<Tensors> Outputs(const absl::StatusOr<CooTensor>& result) {
  GRAPHKIT_RETURN_IF_ERROR(result.status());
  GRAPHKIT_ASSIGN_OR_RETURN(const sparse::Triple triple, ToTriple(*result));
  return Tensors{triple.indices, triple.values, triple.dense_shape};
}

absl::StatusOr<Tensors> Reorder(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor x, SparseInput(c, 0));
  GRAPHKIT_ASSIGN_OR_RETURN(Tensors outputs, Outputs(Sorted(x)));
  outputs.pop_back();
  return outputs;
}

absl::StatusOr<Tensors> Concat(const EvaluateContext& c) {
  const int count = c.num_inputs() / 3;
  std::vector<CooTensor> parts(count);
  for (int i = 0; i < count; ++i) {
    GRAPHKIT_ASSIGN_OR_RETURN(parts[i], SparseInput(c, i, count));
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor all,
                            sparse::Concat(parts, c.attr<int64_t>("concat_dim")));
  return Outputs(Sorted(all));
}

absl::StatusOr<Tensors> Slice(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(CooTensor x, SparseInput(c, 0));
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims start, c.IntVector(3, "the start"));
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims size, c.IntVector(4, "the size"));
  GRAPHKIT_REQUIRE(std::ssize(start) == x.rank() && std::ssize(size) == x.rank() &&
                       Shape(start).IsKnown() && Shape(size).IsKnown(),
                   "cannot take ", FormatDims(size), " at ", FormatDims(start), " from ",
                   x.shape());
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t first = std::min(start[axis], x.shape()[axis]);
    GRAPHKIT_ASSIGN_OR_RETURN(
        x, Narrow(x, axis, first, std::min(size[axis], x.shape()[axis] - first)));
  }
  return Outputs(x);
}

// Where both have an entry, a sum whose magnitude is below the threshold is dropped.
absl::StatusOr<Tensors> Add(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor a, SparseInput(c, 0));
  GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor b, SparseInput(c, 3));
  GRAPHKIT_RETURN_IF_ERROR(c.WithRank(6, 0, "the threshold").status());
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor threshold, Cast(c.input(6), DType::kFloat64));
  const auto ones = [](const CooTensor& x) {
    return WithValues(x, Tensor::Of({x.nnz()}, std::vector<int64_t>(x.nnz(), 1)));
  };
  GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor sums, sparse::Add(a, b));
  GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor terms, sparse::Add(ones(a), ones(b)));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor wide, Cast(sums.values(), DType::kComplex128));
  Dims kept;
  for (int64_t i = 0; i < sums.nnz(); ++i) {
    if (terms.values().data<int64_t>()[i] == 1 ||
        !(std::abs(wide.data<Complex128>()[i]) < threshold.data<double>()[0]))
      kept.push_back(i);
  }
  return Outputs(Take(sums, kept));
}

absl::StatusOr<Tensors> ReduceSum(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor x, SparseInput(c, 0));
  Dims axes;
  Dims kept = x.shape().dims();
  for (const int64_t given : ToInts(c.input(3))) {
    GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, ResolveAxis(given, x.rank()));
    if (std::ranges::count(axes, axis) == 0) axes.push_back(axis);
    kept[axis] = 1;
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor sums, Sum(x, axes));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor dense, ToDense(sums));
  return Tensors{c.attr<bool>("keep_dims") ? dense.Reshape(kept) : dense};
}

absl::StatusOr<Shapes> ToDenseShape(const ShapeContext& c) {
  GRAPHKIT_RETURN_IF_ERROR(c.WithRank(1, 1, "the dense shape").status());
  GRAPHKIT_RETURN_IF_ERROR(c.WithRank(3, 0, "the default value").status());
  GRAPHKIT_ASSIGN_OR_RETURN(Shape shape, c.ShapeValue(1, "the dense shape"));
  return Shapes{std::move(shape)};
}

// The indices may be a scalar or a vector, and the values one for all.
absl::Status ToDenseCpu(const KernelContext& c) {
  const Shape& given = c.shape(0);
  const int64_t count = given.rank() > 0 ? given[0] : 1;
  const int rank = c.output().rank();
  GRAPHKIT_REQUIRE(given.rank() <= 2 && (given.rank() == 2 ? given[1] : 1) == rank &&
                       (c.shape(2).rank() == 0 || c.shape(2) == Shape{count}),
                   "indices of shape ", given, " and values of shape ", c.shape(2),
                   " do not make a sparse ", c.output().shape());
  GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor x,
                            sparse::FromTriple({c.input(0).Reshape({count, rank}),
                                                c.input(2).BroadcastTo({count}), c.input(1)}));
  const std::vector<int64_t> offsets = BlockOffsets(x);
  for (int64_t i = 1; i < count && c.attr<bool>("validate_indices"); ++i) {
    GRAPHKIT_REQUIRE(offsets[i - 1] < offsets[i], "entry ", i, ", at ", FormatDims(IndexOf(x, i)),
                     ", is repeated or out of order");
  }
  Copy(c.input(3), c.output());
  return ScatterRows(Combine::kReplace, offsets, x.values(), AsRows(c.output(), rank));
}

absl::StatusOr<Shapes> ProductShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape dense_shape, c.ShapeValue(2, "the dense shape"));
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape a, WithRank(dense_shape, 2, "the sparse operand"));
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape b, c.WithRank(3, 2, "the dense operand"));
  const int ta = c.attr<bool>("adjoint_a") ? 1 : 0;
  const int tb = c.attr<bool>("adjoint_b") ? 1 : 0;
  GRAPHKIT_REQUIRE(Compatible(a[1 - ta], b[tb]), "cannot multiply ", a, " by ", b,
                   ": inner dimensions must match");
  return Shapes{Shape{a[ta], b[1 - tb]}};
}

absl::StatusOr<Tensor> Conjugated(const Tensor& x) {
  if (!IsComplex(x.dtype())) return x;
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor copy, x.Clone());
  GRAPHKIT_RETURN_IF_ERROR(Dispatch<ComplexTypes>(x.dtype(), [&]<typename T>() {
    for (T& z : copy.mutable_data<T>()) z = std::conj(z);
  }));
  return copy;
}

absl::Status ProductCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(CooTensor a, SparseInput(c, 0));
  Tensor b = c.input(3);
  if (c.attr<bool>("adjoint_a")) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor values, Conjugated(a.values()));
    GRAPHKIT_ASSIGN_OR_RETURN(a, Transpose(WithValues(a, values)));
  }
  if (c.attr<bool>("adjoint_b")) {
    GRAPHKIT_ASSIGN_OR_RETURN(b, Conjugated(b.Permute({1, 0})));
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor product, MatMul(a, b));
  Copy(product, c.output());
  return absl::OkStatus();
}

}  // namespace

std::vector<Op> SparseOps() {
  return {
      {.name = "SparseAdd", .evaluate = Add},
      {.name = "SparseConcat", .evaluate = Concat},
      {.name = "SparseReduceSum", .evaluate = ReduceSum},
      {.name = "SparseReorder", .evaluate = Reorder},
      {.name = "SparseSlice", .evaluate = Slice},
      {.name = "SparseTensorDenseMatMul", .shape = ProductShape, .cpu = ProductCpu},
      {.name = "SparseToDense", .shape = ToDenseShape, .cpu = ToDenseCpu},
  };
}

}  // namespace graphkit
