// Ops on sparse tensors, each of which is three inputs: indices [entries, rank], values [entries]
// and the dense shape.
#include "graphkit/graph/ops/array/bad_indices.h"
#include "graphkit/graph/ops/core/composite.h"
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/graph/ops/core/results.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/kernels/device/scalar_functions.h"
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

template <bool kStaysSparse>
absl::StatusOr<Tensors> ReduceSum(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor x, SparseInput(c, 0));
  Dims axes;
  Dims kept = x.shape().dims();
  for (const int64_t given : ToInts(c.input(3))) {
    GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, ResolveAxis(given, x.rank()));
    if (std::ranges::count(axes, axis) == 0) axes.push_back(axis);
    kept[axis] = 1;
  }
  GRAPHKIT_ASSIGN_OR_RETURN(CooTensor sums, Sum(x, axes));
  if (!kStaysSparse) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor dense, ToDense(sums));
    return Tensors{c.attr<bool>("keep_dims") ? dense.Reshape(kept) : dense};
  }
  std::ranges::sort(axes);
  for (const int64_t axis : c.attr<bool>("keep_dims") ? axes : Dims{}) {
    GRAPHKIT_ASSIGN_OR_RETURN(sums, Unsqueeze(sums, axis));
  }
  return Outputs(sums);
}

// The first parts are one longer, if they cannot all be alike.
absl::StatusOr<Tensors> SplitSparse(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor x, SparseInput(c, 1));
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, c.Axis(0, x.rank()));
  const int64_t count = c.attr<int64_t>("num_split");
  const int64_t size = x.shape()[axis];
  GRAPHKIT_REQUIRE(count <= size, "axis ", axis, " of ", x.shape(), " is too short for ", count,
                   " parts");
  Tensors results(3 * count);
  for (int64_t i = 0, start = 0; i < count; ++i) {
    const int64_t length = size / count + (i < size % count ? 1 : 0);
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensors part, Outputs(Narrow(x, axis, start, length)));
    for (int k = 0; k < 3; ++k) results[k * count + i] = part[k];
    start += length;
  }
  return results;
}

absl::StatusOr<Shapes> SparseReshapeShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape indices, c.WithRank(0, 2, "the indices"));
  GRAPHKIT_REQUIRE(Compatible(c.shape(1), {indices[1]}), "a dense shape of shape ", c.shape(1),
                   " does not suit indices of shape ", indices);
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape wanted, c.WithRank(2, 1, "the new shape"));
  return Shapes{{indices[0], wanted[0]}, wanted};
}

absl::Status SparseReshapeCpu(const KernelContext& c) {
  const Shape from(ToInts(c.input(1)));
  GRAPHKIT_RETURN_IF_ERROR(from.Validate());
  const Tensor dense = Tensor::Abstract({DType::kBool, from});
  GRAPHKIT_ASSIGN_OR_RETURN(const Shapes reshaped,
                            FindOp("Reshape")->shape({c.attrs(), {&dense, &c.input(2)}}));
  const Shape& to = reshaped[0];
  std::ranges::copy(to.dims(), c.output(1).mutable_data<int64_t>().begin());
  if (to == from) {
    Copy(c.input(0), c.output(0));
    return absl::OkStatus();
  }
  const absl::Span<const int64_t> in = c.input(0).data<int64_t>();
  int64_t* out = c.output(0).mutable_data<int64_t>().data();
  for (int64_t i = 0; i < c.shape(0)[0] && to.rank() > 0; ++i) {
    GRAPHKIT_ASSIGN_OR_RETURN(
        const int64_t position,
        PositionOf(in.subspan(i * from.rank(), from.rank()), from, BadIndex::kFails));
    out = std::ranges::copy(to.IndexOf(position), out).out;
  }
  return absl::OkStatus();
}

// The ragged version has row ids for indices, and the number of rows for a dense shape.
template <bool kRagged>
absl::StatusOr<Shapes> FillRowsShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape indices, c.WithRank(0, kRagged ? 1 : 2, "the indices"));
  GRAPHKIT_RETURN_IF_ERROR(c.WithRank(3, 0, "the default value").status());
  GRAPHKIT_REQUIRE(Compatible(c.shape(1), {indices[0]}) &&
                       Compatible(c.shape(2), SubShape(indices, 1)) && (kRagged || indices[1] != 0),
                   "the indices, the values and the dense shape have shapes ", indices, ", ",
                   c.shape(1), " and ", c.shape(2), ", which do not agree");
  return Shapes{WithDim(indices, 0, kUnknownDim), {kUnknownDim}, {kUnknownDim}, {indices[0]}};
}

// Sorts the entries by row, and gives each row that has none the default in its first column.
absl::StatusOr<Tensors> FillEmptyRows(const EvaluateContext& c) {
  const Tensor indices = AsRows(c.input(0));
  const absl::Span<const int64_t> given = indices.data<int64_t>();
  const int64_t count = indices.dim(0);
  const int64_t rank = indices.dim(1);
  const int64_t rows = c.input(2).data<int64_t>()[0];
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor is_empty, Tensor::Allocate(DType::kBool, {rows}));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor cursors, Tensor::Zeros(DType::kInt64, {rows}));
  const absl::Span<int64_t> next = cursors.mutable_data<int64_t>();
  for (int64_t i = 0; i < count; ++i) {
    GRAPHKIT_REQUIRE(given[i * rank] >= 0 && given[i * rank] < rows, "entry ", i, " is in row ",
                     given[i * rank], ", of ", rows);
    ++next[given[i * rank]];
  }
  int64_t total = 0;
  for (int64_t row = 0; bool& empty : is_empty.mutable_data<bool>()) {
    empty = next[row] == 0;
    total += std::max<int64_t>(std::exchange(next[row++], total), 1);
  }
  Dims sources(total, -1);
  Dims places(count);
  for (int64_t i = 0; i < count; ++i) sources[places[i] = next[given[i * rank]]++] = i;

  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor origin, Tensor::Zeros(DType::kInt64, {rank}));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor filled, TakeRows(c.input(0), sources, origin));
  for (int64_t row = 0; const bool empty : is_empty.data<bool>()) {
    if (empty) filled.mutable_data<int64_t>()[next[row] * rank] = row;
    ++row;
  }
  return Results(
      {filled, TakeRows(c.input(1), sources, c.input(3)), is_empty, IntVectorOf(places)});
}

absl::StatusOr<Shapes> DenseAddShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape sparse, c.ShapeValue(2, "the dense shape"));
  const std::optional<Shape> both = MergeShapes(sparse, c.shape(3));
  GRAPHKIT_REQUIRE(both, "the shapes ", sparse, " and ", c.shape(3), " differ");
  return Shapes{*both};
}

absl::Status DenseAddCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor x, SparseInput(c, 0));
  Copy(c.input(3), c.output());
  return ScatterRows(Combine::kAdd, BlockOffsets(x), x.values(), AsRows(c.output(), x.rank()));
}

// Combines each value with the element of the dense operand at its index. That operand broadcasts.
template <ScalarFunction kFunction>
absl::Status ExpandWithDense(Expansion& e) {
  const Term dense = e.input(3);
  const Term missing = e.Add("Sub", {e.Add("Size", {e.input(2)}), e.Add("Rank", {dense})});
  const Term ones =
      e.Add("Fill", {e.Add("ExpandDims", {missing, e.Int(0)}), e.Number(1, e.input(2))});
  const Term own = e.Add("Shape", {dense}, {{"out_type", DType::kInt64}});
  const Term shape = e.Add("ConcatV2", {ones, own, e.Int(0)});
  const Term is_broadcast = e.Add("Equal", {shape, e.Number(1, shape)});
  const Term indices = e.Add("SelectV2", {is_broadcast, e.Number(0, shape), e.input(0)});
  const Term picked = e.Add("GatherNd", {e.Add("Reshape", {dense, shape}), indices});
  return e.Return({e.Add(std::string(scalar::FactsOf(kFunction).name), {e.input(1), picked})});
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
      {.name = "RaggedFillEmptyRows",
       .shape = FillRowsShape<true>,
       .evaluate = FillEmptyRows,
       .traits = {.moves_elements = true}},
      {.name = "SparseAdd", .evaluate = Add},
      {.name = "SparseConcat", .evaluate = Concat},
      Composite<ExpandWithDense<ScalarFunction::kAdd>>("SparseDenseCwiseAdd"),
      Composite<ExpandWithDense<ScalarFunction::kDiv>>("SparseDenseCwiseDiv"),
      Composite<ExpandWithDense<ScalarFunction::kMul>>("SparseDenseCwiseMul"),
      {.name = "SparseFillEmptyRows",
       .shape = FillRowsShape<false>,
       .evaluate = FillEmptyRows,
       .traits = {.moves_elements = true}},
      {.name = "SparseReduceSum", .evaluate = ReduceSum<false>},
      {.name = "SparseReduceSumSparse", .evaluate = ReduceSum<true>},
      {.name = "SparseReorder", .evaluate = Reorder},
      {.name = "SparseReshape", .shape = SparseReshapeShape, .cpu = SparseReshapeCpu},
      {.name = "SparseSlice", .evaluate = Slice},
      {.name = "SparseSplit", .evaluate = SplitSparse},
      {.name = "SparseTensorDenseAdd",
       .shape = DenseAddShape,
       .cpu = DenseAddCpu,
       .widens_half = true},
      {.name = "SparseTensorDenseMatMul", .shape = ProductShape, .cpu = ProductCpu},
      {.name = "SparseToDense", .shape = ToDenseShape, .cpu = ToDenseCpu},
  };
}

}  // namespace graphkit
