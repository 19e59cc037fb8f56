// Ops on ragged tensors, each of which is some row splits and then its values.
#include <cmath>
#include <numeric>

#include "graphkit/graph/ops/core/families.h"
#include "graphkit/graph/ops/core/results.h"
#include "graphkit/graph/ops/ragged/ragged_tensor.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/dispatch.h"
#include "graphkit/kernels/tensor/memory_budget.h"

namespace graphkit {
namespace {

absl::StatusOr<Tensors> RaggedGather(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const RaggedTensor params,
                            RaggedTensor::FromInputs(c, c.num_inputs() - 2));
  const Tensor& indices = *c.inputs().back();
  const Dims rows = ToInts(indices);
  for (const int64_t& row : rows) {
    GRAPHKIT_REQUIRE(row >= 0 && row < params.rows(), "indices",
                     FormatDims(indices.shape().IndexOf(&row - rows.data())), " = ", row,
                     " is not in [0, ", params.rows(), ")");
  }
  GRAPHKIT_ASSIGN_OR_RETURN(RaggedTensor gathered, params.Take(rows));
  GRAPHKIT_RETURN_IF_ERROR(gathered.ArrangeRows(indices.shape()));
  if (indices.rank() == 0) gathered.splits.erase(gathered.splits.begin());
  return gathered.ToOutputs(c.attr<DType>("Tsplits"));
}

absl::StatusOr<Shapes> RaggedRangeShape(const ShapeContext& c) {
  std::optional<int64_t> rows;
  for (int i = 0; i < 3; ++i) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Shape shape, c.Ranked(i));
    if (shape.rank() == 0) continue;
    GRAPHKIT_REQUIRE(
        shape.rank() == 1 && Compatible(rows.value_or(kUnknownDim), shape[0]),
        "the starts, the limits and the steps must be scalars, or vectors of one length");
    rows = std::max(rows.value_or(kUnknownDim), shape[0]);
  }
  return Shapes{{AddSizes(rows.value_or(1), 1)}, {kUnknownDim}};
}

// Unlike Range's, these are empty if the steps lead the wrong way, and add up their rounding.
template <typename T>
absl::StatusOr<Tensors> RangesOf(const Tensors& operands, int64_t rows, DType splits_dtype) {
  const auto at = [&](int i, int64_t row) {
    return operands[i].data<T>()[operands[i].rank() > 0 ? row : 0];
  };
  Dims splits = {0};
  for (int64_t row = 0; row < rows; ++row) {
    const T step = at(2, row);
    GRAPHKIT_REQUIRE(step != 0, "the step must not be 0");
    using Real = std::conditional_t<std::is_integral_v<T>, long double, T>;
    const Real count = std::ceil((static_cast<Real>(at(1, row)) - at(0, row)) / step);
    GRAPHKIT_REQUIRE(count <= static_cast<Real>(Shape::kMaxElements), "range ", row,
                     " is too long");
    splits.push_back(AddSizes(splits.back(), count > 0 ? static_cast<int64_t>(count) : 0));
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor values, Tensor::Allocate(kDTypeOf<T>, {splits.back()}));
  for (int64_t row = 0; row < rows; ++row) {
    T next = at(0, row);
    for (T& value : values.mutable_data<T>().subspan(splits[row], splits[row + 1] - splits[row]))
      value = std::exchange(next, next + at(2, row));
  }
  return Results({IntVectorOf(splits, splits_dtype), values});
}

absl::StatusOr<Tensors> RaggedRange(const EvaluateContext& c) {
  const int64_t rows = RaggedRangeShape(c)->front()[0] - 1;
  absl::StatusOr<Tensors> results;
  GRAPHKIT_RETURN_IF_ERROR(
      (Dispatch<FloatTypes::And<int32_t, int64_t>>(c.dtype(0), [&]<typename T>() {
        results = RangesOf<T>({c.input(0), c.input(1), c.input(2)}, rows, c.attr<DType>("Tsplits"));
      })));
  return results;
}

// The inner axes of the values become further levels, whose rows are all alike.
absl::StatusOr<Tensors> RaggedToSparse(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(RaggedTensor ragged, RaggedTensor::FromInputs(c, c.num_inputs() - 1));
  const Tensor& values = ragged.values;
  RaggedTensor inner;
  GRAPHKIT_RETURN_IF_ERROR(inner.ArrangeRows(values.shape()));
  std::ranges::move(inner.splits, std::back_inserter(ragged.splits));
  GRAPHKIT_ASSIGN_OR_RETURN(const SparseLayout layout, SparseLayout::Of(ragged.splits));
  // Those axes keep their sizes even if there are no values.
  std::ranges::copy(absl::MakeConstSpan(values.shape().dims()).subspan(1),
                    layout.dense_shape.mutable_data<int64_t>().end() - (values.rank() - 1));
  return Tensors{layout.indices, values.Reshape({values.size()}), layout.dense_shape};
}

// RaggedTensorToTensor's inputs are the shape, the values, the default, and from here on the
// partitions: row splits, or else the number of rows and then row ids.
constexpr int kFirstPartition = 3;

bool HasRowIds(const ShapeContext& c) {
  return c.attr<std::vector<std::string>>("row_partition_types")[0] == "FIRST_DIM_SIZE";
}

absl::StatusOr<int> RaggedDepth(const ShapeContext& c) {
  const auto& types = c.attr<std::vector<std::string>>("row_partition_types");
  GRAPHKIT_REQUIRE(std::ssize(types) == c.num_inputs() - kFirstPartition,
                   "there must be a type for each row partition");
  const int depth = static_cast<int>(types.size()) - HasRowIds(c);
  GRAPHKIT_REQUIRE(
      depth > 0 && types[0] != "VALUE_ROWIDS" &&
          std::ranges::count(types, "ROW_SPLITS") + std::ranges::count(types, "VALUE_ROWIDS") ==
              depth,
      "the row partitions must be ROW_SPLITS or VALUE_ROWIDS, after a FIRST_DIM_SIZE if those come "
      "first");
  return depth;
}

absl::StatusOr<Dims> SplitsFromRowIds(const Tensor& given, int64_t rows) {
  const Dims ids = ToInts(given);
  GRAPHKIT_REQUIRE(rows >= 0 && std::ranges::is_sorted(ids) &&
                       (ids.empty() || (ids[0] >= 0 && ids.back() < rows)),
                   "the row ids must be sorted, and in [0, ", rows, ")");
  GRAPHKIT_RETURN_IF_ERROR(ExpectRoomFor(MultiplySizes(rows, sizeof(int64_t))));
  Dims splits(rows + 1, 0);
  for (const int64_t id : ids) ++splits[id + 1];
  std::partial_sum(splits.begin(), splits.end(), splits.begin());
  return splits;
}

// Needs their values.
absl::StatusOr<std::vector<Dims>> PartitionSplits(const ShapeContext& c) {
  const auto& types = c.attr<std::vector<std::string>>("row_partition_types");
  std::vector<Dims> nested;
  std::optional<int64_t> rows;
  for (int i = kFirstPartition; i < c.num_inputs(); ++i) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Dims given, c.Ints(i));
    if (types[i - kFirstPartition] == "FIRST_DIM_SIZE") {
      GRAPHKIT_ASSIGN_OR_RETURN(rows, c.IntScalar(i, "the number of rows"));
      continue;
    }
    GRAPHKIT_ASSIGN_OR_RETURN(Dims splits,
                              types[i - kFirstPartition] == "ROW_SPLITS"
                                  ? RowSplitsOf(c.input(i), given.empty() ? 0 : given.back())
                                  : SplitsFromRowIds(c.input(i), rows.value_or(0)));
    GRAPHKIT_REQUIRE(rows.value_or(std::ssize(splits) - 1) == std::ssize(splits) - 1,
                     "row partition ", i - kFirstPartition, " does not have ",
                     Plural(*rows, "row"));
    rows = splits.back();
    nested.push_back(std::move(splits));
  }
  GRAPHKIT_REQUIRE(Compatible(c.shape(1)[0], *rows), "the rows hold ", Plural(*rows, "value"),
                   ", but there are ", c.shape(1)[0]);
  return nested;
}

// A size of -1 in the shape is the least that holds all. Any other pads the rows, or cuts them.
absl::StatusOr<Shapes> DenseShapeOf(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const int depth, RaggedDepth(c));
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape values, c.Ranked(1));
  GRAPHKIT_REQUIRE(values.rank() > 0, "the values must not be a scalar");
  const Shape element = SubShape(values, 1);
  const absl::StatusOr<Shape> filled = BroadcastShapes(element, c.shape(2));
  GRAPHKIT_REQUIRE(filled.ok() && Compatible(*filled, element), "a default of shape ", c.shape(2),
                   " does not suit values of shape ", values);
  Shape shape = JoinShapes(Shape::UnknownDims(depth + 1), element);
  if (!c.has_value(0)) return Shapes{shape};
  if (const Shape wanted(ToInts(c.input(0))); c.shape(0).rank() > 0 || wanted[0] != -1) {
    const std::optional<Shape> merged = MergeShapes(shape, wanted);
    GRAPHKIT_REQUIRE(merged && wanted.ValidateKnownPart().ok(), "the shape ",
                     FormatDims(wanted.dims()), " does not suit ", shape);
    shape = *merged;
  }
  const Shape& outer = c.shape(kFirstPartition);
  if (shape[0] == kUnknownDim && !HasRowIds(c) && outer.rank() == 1 && outer[0] > 0)
    shape = WithDim(shape, 0, outer[0] - 1);
  if (SubShape(shape, 0, depth + 1).IsKnown()) return Shapes{shape};

  const absl::StatusOr<std::vector<Dims>> nested = PartitionSplits(c);
  if (absl::IsUnavailable(nested.status())) return Shapes{shape};
  GRAPHKIT_RETURN_IF_ERROR(nested.status());
  for (int axis = 0; axis <= depth; ++axis) {
    if (shape[axis] != kUnknownDim) continue;
    shape = WithDim(shape, axis,
                    axis == 0 ? std::ssize(nested->front()) - 1 : WidestRow((*nested)[axis - 1]));
  }
  return Shapes{shape};
}

absl::Status ToDenseRowsCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Dims> nested, PartitionSplits(c));
  const Tensor& out = c.output();
  if (out.size() == 0) return absl::OkStatus();
  Copy(c.input(2), out);
  const int64_t run = AsRows(c.input(1)).dim(1);
  // Where each row of a level lies among the output's, or -1 if it is cut off.
  Dims places(nested[0].size() - 1, -1);
  std::iota(places.begin(), places.begin() + std::min(std::ssize(places), out.dim(0)), 0);
  for (int64_t axis = 1; const Dims& splits : nested) {
    const bool is_last = &splits == &nested.back();
    const int64_t width = out.dim(axis++);
    Dims children(is_last ? 0 : splits.back(), -1);
    for (size_t row = 0; row < places.size(); ++row) {
      const int64_t count = places[row] < 0 ? 0 : std::min(splits[row + 1] - splits[row], width);
      if (count == 0) continue;
      is_last
          ? CopyRun(c.input(1), splits[row] * run, out, places[row] * width * run, count * run)
          : std::iota(&children[splits[row]], &children[splits[row]] + count, places[row] * width);
    }
    places = std::move(children);
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<Op> RaggedOps() {
  return {
      {.name = "RaggedGather", .evaluate = RaggedGather},
      {.name = "RaggedRange", .shape = RaggedRangeShape, .evaluate = RaggedRange},
      {.name = "RaggedTensorToSparse",
       .evaluate = RaggedToSparse,
       .traits = {.moves_elements = true}},
      {.name = "RaggedTensorToTensor",
       .shape = DenseShapeOf,
       .cpu = ToDenseRowsCpu,
       .traits = {.moves_elements = true}},
  };
}

}  // namespace graphkit
