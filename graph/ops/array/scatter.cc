// Ops that put elements in places that indices or lengths give.
#include <algorithm>

#include "graphkit/graph/ops/array/bad_indices.h"
#include "graphkit/graph/ops/core/composite.h"
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/scatter_rows.h"

namespace graphkit {
namespace {

// A vector of indices holds one index per element, as if it were a column.
Shape IndexShape(const Shape& indices) {
  return indices.rank() == 1 ? Shape{indices[0], 1} : indices;
}

absl::StatusOr<Shapes> CheckScatter(const Shape& target, const Shape& given, const Shape& updates) {
  const Shape indices = IndexShape(given);
  GRAPHKIT_REQUIRE(given != Shape{} && target != Shape{},
                   "neither the indices nor the result can be a scalar");
  if (!target.has_rank() || !indices.has_rank() || indices[-1] == kUnknownDim)
    return Shapes{target};
  GRAPHKIT_REQUIRE(indices[-1] <= target.rank() &&
                       Compatible(updates, JoinShapes(SubShape(indices, 0, indices.rank() - 1),
                                                      SubShape(target, indices[-1]))),
                   "indices of shape ", given, " and updates of shape ", updates, " do not suit ",
                   target);
  return Shapes{target};
}

absl::Status ScatterInto(Combine combine, const KernelContext& c, const Tensor& indices,
                         const Tensor& updates) {
  const Shape shape = IndexShape(indices.shape());
  const int64_t depth = shape[-1];
  const Dims all = ToInts(indices);
  if (all.empty() && updates.size() == 0) return absl::OkStatus();
  GRAPHKIT_ASSIGN_OR_RETURN(const BadIndex policy, BadIndexPolicy(c.attrs(), BadIndex::kIsIgnored));
  Dims rows(shape.num_elements(0, shape.rank() - 1), 0);
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    const auto index = absl::MakeConstSpan(all).subspan(i * depth, depth);
    GRAPHKIT_ASSIGN_OR_RETURN(rows[i], PositionOf(index, c.output().shape(), policy));
  }
  return ScatterRows(combine, rows, updates, AsRows(c.output(), depth), /*drops_negative=*/true);
}

absl::StatusOr<Shapes> ScatterNdShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape shape, c.ShapeValue(2, "the shape"));
  return CheckScatter(shape, c.shape(0), c.shape(1));
}

absl::Status ScatterNdCpu(const KernelContext& c) {
  FillWithZeros(c.output());
  return ScatterInto(Combine::kAdd, c, c.input(0), c.input(1));
}

template <Combine kCombine>
Op TensorScatter(absl::string_view name) {
  const auto shape = [](const ShapeContext& c) {
    return CheckScatter(c.shape(0), c.shape(1), c.shape(2));
  };
  const auto cpu = [](const KernelContext& c) {
    Copy(c.input(0), c.output());
    return ScatterInto(kCombine, c, c.input(1), c.input(2));
  };
  return {
      .name = name, .shape = shape, .cpu = cpu, .widens_half = true, .traits = {.heeds_xla = true}};
}

// The "in place" ops give a new tensor all the same. Their indices pick rows.
template <Combine kCombine>
absl::Status ExpandInplace(Expansion& e) {
  const char* op = kCombine == Combine::kReplace ? "TensorScatterUpdate"
                   : kCombine == Combine::kAdd   ? "TensorScatterAdd"
                                                 : "TensorScatterSub";
  const Term height = e.Add("Gather", {e.Add("Shape", {e.input(0)}), e.Int(0)});
  const Term rows = e.Add("ExpandDims", {e.Add("FloorMod", {e.input(1), height}), e.Int(1)});
  return e.Return({e.Add(op, {e.input(0), rows, e.input(2)})});
}

absl::StatusOr<Shapes> PartitionShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape data, c.Ranked(0));
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape ids, c.Ranked(1));
  GRAPHKIT_REQUIRE(ids.rank() <= data.rank() && Compatible(SubShape(data, 0, ids.rank()), ids),
                   "partitions of shape ", ids, " do not suit ", data);
  Dims counts(c.attr<int64_t>("num_partitions"), c.has_value(1) ? 0 : kUnknownDim);
  for (const int64_t id : c.has_value(1) ? ToInts(c.input(1)) : Dims{}) {
    GRAPHKIT_REQUIRE(id >= 0 && id < std::ssize(counts), "partition ", id, " is not in [0, ",
                     counts.size(), ")");
    ++counts[id];
  }
  Shapes shapes;
  for (const int64_t count : counts)
    shapes.push_back(JoinShapes({count}, SubShape(data, ids.rank())));
  return shapes;
}

absl::Status PartitionCpu(const KernelContext& c) {
  const int64_t run = AsRows(c.input(0), c.shape(1).rank()).dim(1);
  Dims filled(c.num_outputs(), 0);
  for (int64_t row = 0; const int32_t id : c.input(1).data<int32_t>())
    CopyRun(c.input(0), run * row++, c.output(id), run * filled[id]++, run);
  return absl::OkStatus();
}

absl::StatusOr<Shapes> StitchShape(const ShapeContext& c) {
  const int count = c.num_inputs() / 2;
  Shape row = Shape::UnknownRank();
  int64_t rows = 0;
  for (int i = 0; i < count; ++i) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Shape indices, c.Ranked(i));
    GRAPHKIT_ASSIGN_OR_RETURN(const Shape data, c.Ranked(count + i));
    const bool fits =
        indices.rank() <= data.rank() && Compatible(SubShape(data, 0, indices.rank()), indices);
    const std::optional<Shape> merged =
        fits ? MergeShapes(row, SubShape(data, indices.rank())) : std::nullopt;
    GRAPHKIT_REQUIRE(merged, "data of shape ", data, " does not suit indices of shape ", indices,
                     " and rows of shape ", row);
    row = *merged;
    if (!c.has_value(i)) rows = kUnknownDim;
    if (rows == kUnknownDim) continue;
    for (const int64_t index : ToInts(c.input(i))) rows = std::max(rows, index + 1);
  }
  return Shapes{JoinShapes({rows}, row)};
}

// Of several rows with one index, the last wins.
absl::Status StitchCpu(const KernelContext& c) {
  FillWithZeros(c.output());
  const int count = c.num_inputs() / 2;
  for (int i = 0; i < count; ++i) {
    GRAPHKIT_RETURN_IF_ERROR(
        ScatterRows(Combine::kReplace, ToInts(c.input(i)), c.input(count + i), AsRows(c.output())));
  }
  return absl::OkStatus();
}

absl::StatusOr<Shapes> ReverseSequenceShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape x, c.Ranked(0));
  const int64_t along = c.attr<int64_t>("seq_dim");
  const int64_t batch = c.attr<int64_t>("batch_dim");
  GRAPHKIT_REQUIRE(
      along != batch && std::min(along, batch) >= 0 && std::max(along, batch) < x.rank(),
      "seq_dim ", along, " and batch_dim ", batch, " must be two axes of ", x);
  GRAPHKIT_REQUIRE(Compatible(c.shape(1), {x[batch]}), "lengths of shape ", c.shape(1),
                   " do not suit ", x);
  return Shapes{x};
}

absl::Status ReverseSequenceCpu(const KernelContext& c) {
  const int64_t along = c.attr<int64_t>("seq_dim");
  const int64_t batch = c.attr<int64_t>("batch_dim");
  Copy(c.input(0), c.output());
  for (int64_t i = 0; const int64_t length : ToInts(c.input(1))) {
    GRAPHKIT_REQUIRE(length >= 0 && length <= c.shape(0)[along], "length ", length,
                     " is not in [0, ", c.shape(0)[along], "]");
    Copy(c.input(0).Slice(batch, i, 1).Slice(along, length - 1, length, -1),
         c.output().Slice(batch, i, 1).Slice(along, 0, length));
    ++i;
  }
  return absl::OkStatus();
}

absl::StatusOr<Shapes> BandPartShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape x, c.Ranked(0));
  GRAPHKIT_REQUIRE(x.rank() >= 2, "the input must have at least rank 2, not shape ", x);
  return Shapes{x};
}

// A negative count keeps the whole triangle.
absl::Status BandPartCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t lower, c.IntScalar(1, "num_lower"));
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t upper, c.IntScalar(2, "num_upper"));
  const int64_t rows = c.shape(0)[-2];
  const int64_t columns = c.shape(0)[-1];
  GRAPHKIT_REQUIRE(lower <= rows && upper <= columns, "a band of ", lower, " and ", upper,
                   " does not fit in ", c.shape(0));
  FillWithZeros(c.output());
  for (int64_t at = 0; at < c.output().size(); at += columns) {
    const int64_t row = at / columns % rows;
    const int64_t begin = lower < 0 ? 0 : std::clamp<int64_t>(row - lower, 0, columns);
    const int64_t end = upper < 0 ? columns : std::min(row + upper + 1, columns);
    CopyRun(c.input(0), at + begin, c.output(), at + begin, end - begin);
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<Op> ScatterOps() {
  return {
      {.name = "DynamicPartition", .shape = PartitionShape, .cpu = PartitionCpu},
      {.name = "DynamicStitch", .shape = StitchShape, .cpu = StitchCpu},
      Composite<ExpandInplace<Combine::kAdd>>("InplaceAdd"),
      Composite<ExpandInplace<Combine::kSubtract>>("InplaceSub"),
      Composite<ExpandInplace<Combine::kReplace>>("InplaceUpdate"),
      {.name = "MatrixBandPart", .shape = BandPartShape, .cpu = BandPartCpu},
      {.name = "ParallelDynamicStitch", .shape = StitchShape, .cpu = StitchCpu},
      {.name = "ReverseSequence", .shape = ReverseSequenceShape, .cpu = ReverseSequenceCpu},
      {.name = "ScatterNd",
       .shape = ScatterNdShape,
       .cpu = ScatterNdCpu,
       .widens_half = true,
       .traits = {.heeds_xla = true}},
      TensorScatter<Combine::kAdd>("ScatterNdNonAliasingAdd"),
      TensorScatter<Combine::kAdd>("TensorScatterAdd"),
      TensorScatter<Combine::kMax>("TensorScatterMax"),
      TensorScatter<Combine::kMin>("TensorScatterMin"),
      TensorScatter<Combine::kSubtract>("TensorScatterSub"),
      TensorScatter<Combine::kReplace>("TensorScatterUpdate"),
  };
}

}  // namespace graphkit
