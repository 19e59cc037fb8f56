// Ops that find where elements are, or which of them are equal.
#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/graph/ops/core/results.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/dispatch.h"
#include "graphkit/kernels/tensor/memory_budget.h"

namespace graphkit {
namespace {

// For each of `count` keys, the position of the first that equals it. No NaN equals another.
template <typename KeyAt>
Dims FirstOccurrences(int64_t count, KeyAt key_at) {
  absl::flat_hash_map<decltype(key_at(0)), int64_t> seen;
  seen.reserve(count);
  Dims firsts(count);
  for (int64_t i = 0; i < count; ++i) {
    const auto key = key_at(i);
    firsts[i] = key == key ? seen.try_emplace(key, i).first->second : i;
  }
  return firsts;
}

absl::StatusOr<Dims> FirstEqualElements(const Tensor& x) {
  if (x.dtype() == DType::kString) {
    const auto texts = x.data<std::string>();
    return FirstOccurrences(x.size(), [&](int64_t i) { return absl::string_view(texts[i]); });
  }
  if (IsComplex(x.dtype())) return Unimplemented("there is no kernel for ", x.dtype());
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor wide,
                            Cast(x, IsFloat(x.dtype()) ? DType::kFloat64 : DType::kInt64));
  const auto among = [&](auto all) {
    return FirstOccurrences(x.size(), [&](int64_t i) { return all[i]; });
  };
  return IsFloat(x.dtype()) ? among(wide.data<double>()) : among(wide.data<int64_t>());
}

absl::StatusOr<Dims> FirstEqualRows(const Tensor& x) {
  GRAPHKIT_ASSIGN_OR_RETURN(Dims elements, FirstEqualElements(x));
  if (x.size() == x.dim(0)) return elements;
  GRAPHKIT_RETURN_IF_ERROR(ExpectRoomFor(MultiplySizes(x.dim(0), 8 * sizeof(int64_t))));
  const int64_t run = AsRows(x).dim(1);
  return FirstOccurrences(
      x.dim(0), [&](int64_t i) { return absl::MakeConstSpan(elements).subspan(i * run, run); });
}

// The later versions take a vector of at most one axis.
absl::StatusOr<int64_t> UniqueAxis(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims axes,
                            c.num_inputs() > 1 ? c.IntVector(1, "the axis") : Dims{});
  GRAPHKIT_REQUIRE(axes.size() <= 1, "there must be at most one axis, not ", FormatDims(axes));
  if (!axes.empty()) return ResolveAxis(axes[0], c.shape(0).rank());
  GRAPHKIT_RETURN_IF_ERROR(c.WithRank(0, 1, "the input").status());
  return 0;
}

template <bool kCounts>
absl::StatusOr<Shapes> UniqueShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape x,
                            c.num_inputs() > 1 ? c.Ranked(0) : c.WithRank(0, 1, "the input"));
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, UniqueAxis(c));
  Shapes shapes = {WithDim(x, axis, kUnknownDim), {x[axis]}};
  if (kCounts) shapes.push_back({kUnknownDim});
  return shapes;
}

template <bool kCounts>
absl::StatusOr<Tensors> Unique(const EvaluateContext& c) {
  if (IsHandle(c.dtype(0))) return Unimplemented("there is no kernel for ", c.dtype(0));
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, UniqueAxis(c));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor rows,
                            AroundAxis(c.input(0), axis).Permute({1, 0, 2}).Contiguous());
  GRAPHKIT_ASSIGN_OR_RETURN(Dims ids, FirstEqualRows(rows));
  Dims kept;
  Dims counts;
  for (int64_t i = 0; i < std::ssize(ids); ++i) {
    if (ids[i] == i) {
      ids[i] = std::ssize(kept);
      kept.push_back(i);
      counts.push_back(0);
    } else {
      ids[i] = ids[ids[i]];
    }
    ++counts[ids[i]];
  }
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor values, TakeRows(rows, kept));
  GRAPHKIT_ASSIGN_OR_RETURN(values, values.Permute({1, 0, 2}).Contiguous());
  values = values.Reshape(WithDim(c.shape(0), axis, std::ssize(kept)));
  const DType dtype = c.attr<DType>("out_idx");
  return kCounts ? Results({values, IntVectorOf(ids, dtype), IntVectorOf(counts, dtype)})
                 : Results({values, IntVectorOf(ids, dtype)});
}

template <bool kCounts>
Op Uniques(absl::string_view name) {
  return {.name = name,
          .shape = UniqueShape<kCounts>,
          .evaluate = Unique<kCounts>,
          .traits = {.moves_elements = !kCounts}};
}

absl::StatusOr<Shapes> ListDiffShape(const ShapeContext& c) {
  for (const int i : {0, 1}) GRAPHKIT_RETURN_IF_ERROR(c.WithRank(i, 1, "each input").status());
  return UnknownVectors(2);
}

absl::StatusOr<Tensors> ListDiff(const EvaluateContext& c) {
  const Tensor& x = c.input(0);
  const int64_t unwanted = c.input(1).size();
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor both, Tensor::Allocate(x.dtype(), {unwanted + x.size()}));
  Copy(c.input(1), both.Slice(0, 0, unwanted));
  Copy(x, both.Slice(0, unwanted, x.size()));
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims firsts, FirstEqualElements(both));
  Dims kept;
  for (int64_t i = 0; i < x.size(); ++i) {
    if (firsts[unwanted + i] >= unwanted) kept.push_back(i);
  }
  return Results({TakeRows(x, kept), IntVectorOf(kept, c.attr<DType>("out_idx"))});
}

absl::StatusOr<Shapes> BoundShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape sorted, c.WithRank(0, 2, "the sorted inputs"));
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape values, c.WithRank(1, 2, "the values"));
  GRAPHKIT_REQUIRE(Compatible(sorted[0], values[0]), "values of shape ", values, " do not suit ",
                   sorted);
  return Shapes{values};
}

template <bool kUpper>
absl::Status BoundCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor positions, c.scratch().Take(DType::kInt64, c.shape(1)));
  const int64_t width = c.shape(0)[1];
  GRAPHKIT_RETURN_IF_ERROR(Dispatch<RealTypes>(c.dtype(0), [&]<typename T>() {
    const T* sorted = c.input(0).data<T>().data();
    const T* values = c.input(1).data<T>().data();
    for (int64_t i = 0; int64_t& position : positions.mutable_data<int64_t>()) {
      const T* row = sorted + i / positions.dim(1) * width;
      const T value = values[i++];
      position = (kUpper ? std::upper_bound(row, row + width, value)
                         : std::lower_bound(row, row + width, value)) -
                 row;
    }
  }));
  return CastInto(positions, c.output());
}

absl::StatusOr<Shapes> InvertPermutationShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(Shape shape, c.WithRank(0, 1, "the permutation"));
  return Shapes{std::move(shape)};
}

absl::Status InvertPermutationCpu(const KernelContext& c) {
  const Dims order = ToInts(c.input(0));
  Dims inverse(order.size(), -1);
  for (int64_t i = 0; const int64_t to : order) {
    GRAPHKIT_REQUIRE(to >= 0 && to < std::ssize(order) && inverse[to] < 0, "element ", i, " is ",
                     to, ", which is repeated or not in [0, ", order.size(), ")");
    inverse[to] = i++;
  }
  return CastInto(Tensor::Borrow(DType::kInt64, c.shape(0), inverse.data()), c.output());
}

absl::StatusOr<Shapes> UnravelShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape sizes, c.WithRank(1, 1, "the sizes"));
  GRAPHKIT_REQUIRE(c.shape(0).rank() <= 1, "the indices must be a scalar or a vector, not ",
                   c.shape(0));
  return Shapes{JoinShapes(sizes, c.shape(0))};
}

absl::Status UnravelCpu(const KernelContext& c) {
  const Shape shape(ToInts(c.input(1)));
  GRAPHKIT_RETURN_IF_ERROR(shape.Validate());
  const Tensor out = c.output().Reshape({shape.rank(), c.input(0).size()});
  for (int64_t i = 0; const int64_t offset : ToInts(c.input(0))) {
    GRAPHKIT_REQUIRE(offset >= 0 && offset < shape.num_elements(), "index ", offset, " is outside ",
                     shape);
    Dims index = shape.IndexOf(offset);
    GRAPHKIT_RETURN_IF_ERROR(CastInto(
        Tensor::Borrow(DType::kInt64, {shape.rank(), 1}, index.data()), out.Slice(1, i++, 1)));
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<Op> SearchOps() {
  return {
      {.name = "InvertPermutation", .shape = InvertPermutationShape, .cpu = InvertPermutationCpu},
      {.name = "ListDiff", .shape = ListDiffShape, .evaluate = ListDiff},
      {.name = "LowerBound", .shape = BoundShape, .cpu = BoundCpu<false>, .widens_half = true},
      Uniques<false>("Unique"),
      Uniques<false>("UniqueV2"),
      Uniques<true>("UniqueWithCounts"),
      Uniques<true>("UniqueWithCountsV2"),
      {.name = "UnravelIndex", .shape = UnravelShape, .cpu = UnravelCpu},
      {.name = "UpperBound", .shape = BoundShape, .cpu = BoundCpu<true>, .widens_half = true},
  };
}

}  // namespace graphkit
