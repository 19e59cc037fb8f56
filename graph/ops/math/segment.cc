// Ops that group elements.
#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/scatter_rows.h"

namespace graphkit {
namespace {

absl::StatusOr<Shapes> SumShape(const ShapeContext& c, int64_t segments) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape data, c.Ranked(0));
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape ids, c.Ranked(1));
  GRAPHKIT_REQUIRE(ids.rank() <= data.rank() && Compatible(SubShape(data, 0, ids.rank()), ids),
                   "segment ids of shape ", ids, " do not suit ", data);
  return Shapes{JoinShapes({segments}, SubShape(data, ids.rank()))};
}

absl::StatusOr<Shapes> SortedSumShape(const ShapeContext& c) {
  GRAPHKIT_RETURN_IF_ERROR(c.WithRank(1, 1, "the segment ids").status());
  if (!c.has_value(1)) return SumShape(c, kUnknownDim);
  const Dims ids = ToInts(c.input(1));
  GRAPHKIT_REQUIRE(std::ranges::is_sorted(ids) && (ids.empty() || ids[0] >= 0),
                   "the segment ids must be sorted, and not negative");
  return SumShape(c, ids.empty() ? 0 : AddSizes(ids.back(), 1));
}

absl::StatusOr<Shapes> UnsortedSumShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t segments, c.SizeValue(2, "the number of segments"));
  return SumShape(c, segments);
}

absl::Status SumCpu(const KernelContext& c) {
  FillWithZeros(c.output());
  return ScatterRows(Combine::kAdd, ToInts(c.input(1)), c.input(0), AsRows(c.output()),
                     /*drops_negative=*/true);
}

template <bool kCounts>
absl::StatusOr<Shapes> UniqueShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape x, c.WithRank(0, 1, "the input"));
  Shapes shapes = {{kUnknownDim}, x};
  if (kCounts) shapes.push_back({kUnknownDim});
  return shapes;
}

// For each element, the position of the first that equals it. No NaN equals another.
template <typename T>
std::vector<int64_t> FirstOccurrences(const Tensor& x) {
  absl::flat_hash_map<T, int64_t> seen;
  std::vector<int64_t> firsts;
  firsts.reserve(x.size());
  for (const T& value : x.data<T>()) {
    const int64_t position = std::ssize(firsts);
    firsts.push_back(value == value ? seen.try_emplace(value, position).first->second : position);
  }
  return firsts;
}

absl::StatusOr<std::vector<int64_t>> FirstOccurrences(const Tensor& x) {
  if (x.dtype() == DType::kString) return FirstOccurrences<std::string>(x);
  if (IsComplex(x.dtype()) || IsHandle(x.dtype()))
    return Unimplemented("there is no kernel for ", x.dtype());
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor wide,
                            Cast(x, IsFloat(x.dtype()) ? DType::kFloat64 : DType::kInt64));
  return IsFloat(x.dtype()) ? FirstOccurrences<double>(wide) : FirstOccurrences<int64_t>(wide);
}

template <bool kCounts>
absl::StatusOr<Tensors> Unique(const EvaluateContext& c) {
  const Tensor& x = c.input(0);
  GRAPHKIT_ASSIGN_OR_RETURN(std::vector<int64_t> ids, FirstOccurrences(x));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor values, Tensor::Allocate(x.dtype(), x.shape()));
  std::vector<int64_t> counts;
  for (int64_t i = 0; i < x.size(); ++i) {
    if (ids[i] == i) {
      ids[i] = std::ssize(counts);
      CopyRun(x, i, values, ids[i], 1);
      counts.push_back(0);
    } else {
      ids[i] = ids[ids[i]];
    }
    ++counts[ids[i]];
  }
  Tensors results = {values.Slice(0, 0, std::ssize(counts)), Tensor::Of(x.shape(), ids)};
  if (kCounts) results.push_back(Tensor::Of({std::ssize(counts)}, counts));
  for (Tensor& positions : absl::MakeSpan(results).subspan(1)) {
    GRAPHKIT_ASSIGN_OR_RETURN(positions, Cast(positions, c.attr<DType>("out_idx")));
  }
  return results;
}

}  // namespace

std::vector<Op> SegmentOps() {
  return {
      {.name = "SegmentSum", .shape = SortedSumShape, .cpu = SumCpu, .widens_half = true},
      {.name = "Unique",
       .shape = UniqueShape<false>,
       .evaluate = Unique<false>,
       .traits = {.moves_elements = true}},
      {.name = "UniqueWithCounts", .shape = UniqueShape<true>, .evaluate = Unique<true>},
      {.name = "UnsortedSegmentSum", .shape = UnsortedSumShape, .cpu = SumCpu, .widens_half = true},
  };
}

}  // namespace graphkit
