// Ops on sparse tensors, each of which is three inputs: indices [entries, rank], values [entries]
// and the dense shape.
#include <algorithm>
#include <numeric>

#include "graphkit/graph/ops/families.h"
#include "graphkit/graph/ops/scatter_rows.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/dispatch.h"

namespace graphkit {
namespace {

using Index = absl::Span<const int64_t>;

struct Sparse {
  int64_t size() const { return values.size(); }
  int64_t rank() const { return std::ssize(shape); }
  Index index(int64_t entry) const { return Index(indices).subspan(entry * rank(), rank()); }

  Dims indices;
  Tensor values;
  Dims shape;
};

absl::Status CheckBounds(const Sparse& x) {
  for (int64_t i = 0; i < x.size(); ++i) {
    GRAPHKIT_REQUIRE(
        std::ranges::equal(x.index(i), x.shape,
                           [](int64_t at, int64_t size) { return at >= 0 && at < size; }),
        "entry ", i, ", at ", FormatDims(x.index(i)), ", is outside ", FormatDims(x.shape));
  }
  return absl::OkStatus();
}

// From inputs `first`, `first + step` and `first + 2 * step`.
absl::StatusOr<Sparse> SparseInput(const ShapeContext& c, int first, int step = 1) {
  Sparse x{.indices = ToInts(c.input(first)), .values = c.input(first + step)};
  GRAPHKIT_ASSIGN_OR_RETURN(x.shape, c.IntVector(first + 2 * step, "the dense shape"));
  GRAPHKIT_REQUIRE(x.values.rank() == 1 && (c.shape(first) == Shape{x.size(), x.rank()}) &&
                       Shape(x.shape).IsKnown(),
                   "indices of shape ", c.shape(first), " and values of shape ", x.values.shape(),
                   " do not make a sparse ", FormatDims(x.shape));
  GRAPHKIT_RETURN_IF_ERROR(CheckBounds(x));
  return x;
}

// The outputs for some entries of `x`, in the order given.
absl::StatusOr<Tensors> Outputs(const Sparse& x, const Dims& entries) {
  const int64_t count = std::ssize(entries);
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor values, Tensor::Allocate(x.values.dtype(), {count}));
  std::vector<int64_t> indices;
  for (int64_t i = 0; i < count; ++i) {
    std::ranges::copy(x.index(entries[i]), std::back_inserter(indices));
    CopyRun(x.values, entries[i], values, i, 1);
  }
  return Tensors{Tensor::Of({count, x.rank()}, indices), values,
                 Tensor::Of<int64_t>({x.rank()}, {x.shape.begin(), x.shape.end()})};
}

Dims RowMajorOrder(const Sparse& x) {
  Dims order(x.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](int64_t a, int64_t b) { return x.index(a) < x.index(b); });
  return order;
}

// All the entries of `parts`, which have one rank.
absl::StatusOr<Sparse> Joined(const std::vector<Sparse>& parts) {
  Sparse all{.shape = parts[0].shape};
  int64_t count = 0;
  for (const Sparse& part : parts) count += part.size();
  GRAPHKIT_ASSIGN_OR_RETURN(all.values, Tensor::Allocate(parts[0].values.dtype(), {count}));
  for (int64_t at = 0; const Sparse& part : parts) {
    all.indices.insert(all.indices.end(), part.indices.begin(), part.indices.end());
    CopyRun(part.values, 0, all.values, std::exchange(at, at + part.size()), part.size());
  }
  return all;
}

// The offset of each entry in a dense tensor, to which axes of size 1 add nothing.
Dims Offsets(const Sparse& x, const Dims& dense) {
  Dims offsets(x.size(), 0);
  for (int64_t i = 0; i < x.size(); ++i) {
    for (int64_t axis = 0; axis < x.rank(); ++axis)
      offsets[i] = offsets[i] * dense[axis] + (dense[axis] == 1 ? 0 : x.index(i)[axis]);
  }
  return offsets;
}

absl::StatusOr<Tensors> Reorder(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Sparse x, SparseInput(c, 0));
  GRAPHKIT_ASSIGN_OR_RETURN(Tensors outputs, Outputs(x, RowMajorOrder(x)));
  outputs.pop_back();
  return outputs;
}

absl::StatusOr<Tensors> Concat(const EvaluateContext& c) {
  const int count = c.num_inputs() / 3;
  std::vector<Sparse> parts(count);
  for (int i = 0; i < count; ++i) {
    GRAPHKIT_ASSIGN_OR_RETURN(parts[i], SparseInput(c, i, count));
  }
  const Shape first = parts[0].shape;
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis,
                            ResolveAxis(c.attr<int64_t>("concat_dim"), first.rank()));
  int64_t total = 0;
  for (Sparse& part : parts) {
    GRAPHKIT_REQUIRE(WithDim(first, axis, kUnknownDim).Admits(part.shape), "cannot join ", first,
                     " and ", FormatDims(part.shape), " along axis ", axis);
    for (int64_t i = 0; i < part.size(); ++i) part.indices[i * part.rank() + axis] += total;
    GRAPHKIT_REQUIRE(!__builtin_add_overflow(total, part.shape[axis], &total),
                     "the result is too large");
  }
  GRAPHKIT_ASSIGN_OR_RETURN(Sparse all, Joined(parts));
  all.shape[axis] = total;
  return Outputs(all, RowMajorOrder(all));
}

absl::StatusOr<Tensors> Slice(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(Sparse x, SparseInput(c, 0));
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims start, c.IntVector(3, "the start"));
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims size, c.IntVector(4, "the size"));
  GRAPHKIT_REQUIRE(std::ssize(start) == x.rank() && std::ssize(size) == x.rank() &&
                       Shape(start).IsKnown() && Shape(size).IsKnown(),
                   "cannot take ", FormatDims(size), " at ", FormatDims(start), " from ",
                   FormatDims(x.shape));
  for (int64_t axis = 0; axis < x.rank(); ++axis)
    x.shape[axis] = std::clamp<int64_t>(x.shape[axis] - start[axis], 0, size[axis]);
  Dims inside;
  for (int64_t i = 0; i < x.size(); ++i) {
    bool is_inside = true;
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      const int64_t at = x.indices[i * x.rank() + axis] -= start[axis];
      is_inside = is_inside && at >= 0 && at < x.shape[axis];
    }
    if (is_inside) inside.push_back(i);
  }
  return Outputs(x, inside);
}

// Where both have an entry, a sum whose magnitude is below the threshold is dropped.
absl::StatusOr<Tensors> Add(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Sparse a, SparseInput(c, 0));
  GRAPHKIT_ASSIGN_OR_RETURN(const Sparse b, SparseInput(c, 3));
  GRAPHKIT_REQUIRE(a.shape == b.shape, "the shapes ", FormatDims(a.shape), " and ",
                   FormatDims(b.shape), " differ");
  GRAPHKIT_RETURN_IF_ERROR(c.WithRank(6, 0, "the threshold").status());
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor threshold, Cast(c.input(6), DType::kFloat64));
  GRAPHKIT_ASSIGN_OR_RETURN(const Sparse all, Joined({a, b}));
  const Dims order = RowMajorOrder(all);
  Dims kept;
  GRAPHKIT_RETURN_IF_ERROR(Dispatch<NumberTypes>(all.values.dtype(), [&]<typename T>() {
    const absl::Span<T> values = all.values.mutable_data<T>();
    for (size_t i = 0, end = 0; i < order.size(); i = end) {
      for (end = i + 1; end < order.size() && all.index(order[end]) == all.index(order[i]); ++end)
        values[order[i]] += values[order[end]];
      if (end == i + 1 || !(std::abs(Complex128(values[order[i]])) < threshold.data<double>()[0]))
        kept.push_back(order[i]);
    }
  }));
  return Outputs(all, kept);
}

absl::StatusOr<Tensors> ReduceSum(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Sparse x, SparseInput(c, 0));
  Dims kept = x.shape;
  Dims dims = x.shape;
  for (const int64_t given : ToInts(c.input(3))) {
    GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, ResolveAxis(given, x.rank()));
    kept[axis] = 1;
    dims[axis] = kUnknownDim;
  }
  dims.erase(std::ranges::remove(dims, kUnknownDim).begin(), dims.end());
  GRAPHKIT_ASSIGN_OR_RETURN(
      const Tensor sums, Tensor::Zeros(x.values.dtype(), c.attr<bool>("keep_dims") ? kept : dims));
  GRAPHKIT_RETURN_IF_ERROR(
      ScatterRows(Combine::kAdd, Offsets(x, kept), x.values, AsRows(sums, sums.rank())));
  return Tensors{sums};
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
  Sparse x{.indices = ToInts(c.input(0)), .shape = c.output().shape().dims()};
  GRAPHKIT_REQUIRE(given.rank() <= 2 && (given.rank() == 2 ? given[1] : 1) == x.rank() &&
                       (c.shape(2).rank() == 0 || c.shape(2) == Shape{count}),
                   "indices of shape ", given, " and values of shape ", c.shape(2),
                   " do not make a sparse ", c.output().shape());
  GRAPHKIT_ASSIGN_OR_RETURN(x.values, c.input(2).BroadcastTo({count}).Contiguous());
  GRAPHKIT_RETURN_IF_ERROR(CheckBounds(x));
  for (int64_t i = 1; i < count && c.attr<bool>("validate_indices"); ++i) {
    GRAPHKIT_REQUIRE(x.index(i - 1) < x.index(i), "entry ", i, ", at ", FormatDims(x.index(i)),
                     ", is repeated or out of order");
  }
  Copy(c.input(3), c.output());
  return ScatterRows(Combine::kReplace, Offsets(x, x.shape), x.values,
                     AsRows(c.output(), x.rank()));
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

absl::Status ProductCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Sparse a, SparseInput(c, 0));
  const int ta = c.attr<bool>("adjoint_a") ? 1 : 0;
  const int tb = c.attr<bool>("adjoint_b") ? 1 : 0;
  const int64_t columns = c.output().dim(1);
  FillWithZeros(c.output());
  return Dispatch<InexactTypes::And<int32_t>>(c.dtype(1), [&]<typename T>() {
    const auto adjoint = [](T x, int applies) {
      if constexpr (Complex<T>) return applies != 0 ? std::conj(x) : x;
      return x;
    };
    const T* b = c.input(3).data<T>().data();
    T* out = c.output().mutable_data<T>().data();
    for (int64_t i = 0; i < a.size(); ++i) {
      const T factor = adjoint(a.values.data<T>()[i], ta);
      const Index at = a.index(i);
      for (int64_t k = 0; k < columns; ++k)
        out[at[ta] * columns + k] +=
            factor *
            adjoint(tb != 0 ? b[k * c.shape(3)[1] + at[1 - ta]] : b[at[1 - ta] * columns + k], tb);
    }
  });
}

}  // namespace

std::vector<Op> SparseOps() {
  return {
      {.name = "SparseAdd", .evaluate = Add},
      {.name = "SparseConcat", .evaluate = Concat},
      {.name = "SparseReduceSum", .evaluate = ReduceSum},
      {.name = "SparseReorder", .evaluate = Reorder},
      {.name = "SparseSlice", .evaluate = Slice},
      {.name = "SparseTensorDenseMatMul",
       .shape = ProductShape,
       .cpu = ProductCpu,
       .widens_half = true},
      {.name = "SparseToDense", .shape = ToDenseShape, .cpu = ToDenseCpu},
  };
}

}  // namespace graphkit
