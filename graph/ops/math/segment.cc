// Reductions over the rows that share a segment id.
#include <algorithm>
#include <cmath>
#include <limits>

#include "graphkit/graph/ops/core/elementwise.h"
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/scatter_rows.h"

namespace graphkit {
namespace {

// The ids are input `i`, and the next input, if there is one, is the number of segments.
absl::StatusOr<int64_t> SortedSegmentCount(const ShapeContext& c, int i) {
  GRAPHKIT_RETURN_IF_ERROR(c.WithRank(i, 1, "the segment ids").status());
  if (c.num_inputs() > i + 1) return c.SizeValue(i + 1, "the number of segments");
  if (!c.has_value(i)) return kUnknownDim;
  const Dims ids = ToInts(c.input(i));
  return ids.empty() ? 0 : AddSizes(std::max<int64_t>(ids.back(), 0), 1);
}

absl::StatusOr<Dims> SortedIds(const KernelContext& c, int i) {
  Dims ids = ToInts(c.input(i));
  GRAPHKIT_REQUIRE(std::ranges::is_sorted(ids) && (ids.empty() || ids[0] >= 0),
                   "the segment ids must be sorted, and not negative");
  GRAPHKIT_REQUIRE(ids.empty() || ids.back() < c.output().dim(0), "segment ", ids.back(),
                   " is not in [0, ", c.output().dim(0), ")");
  return ids;
}

template <bool kSorted>
absl::StatusOr<Shapes> SegmentShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t segments, kSorted
                                                        ? SortedSegmentCount(c, 1)
                                                        : c.SizeValue(2, "the number of segments"));
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape data, c.Ranked(0));
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape ids, c.Ranked(1));
  GRAPHKIT_REQUIRE(ids.rank() <= data.rank() && Compatible(SubShape(data, 0, ids.rank()), ids),
                   "segment ids of shape ", ids, " do not suit ", data);
  return Shapes{JoinShapes({segments}, SubShape(data, ids.rank()))};
}

// Fills `out` with what a segment starts from. `declared` is its dtype before halves are widened.
absl::Status FillWithNeutral(Combine combine, DType declared, const Tensor& out) {
  if (combine != Combine::kMin && combine != Combine::kMax)
    return CastInto(Tensor::Scalar(combine == Combine::kMultiply), out);
  const bool wants_lowest = combine == Combine::kMax;
  if (declared != out.dtype()) {
    const float largest = declared == DType::kFloat16 ? 0x1.ffcp15F : 0x1.fep127F;
    return CastInto(Tensor::Scalar(wants_lowest ? -largest : largest), out);
  }
  return Dispatch<RealTypes>(out.dtype(), [&]<typename T>() {
    using Limits = std::numeric_limits<T>;
    std::ranges::fill(out.mutable_data<T>(), wants_lowest ? Limits::lowest() : Limits::max());
  });
}

// A row with a negative id is dropped. XLA also drops one whose id is too large.
template <Combine kCombine, bool kIsOnlyInXla = false>
absl::Status UnsortedCpu(const KernelContext& c) {
  Dims ids = ToInts(c.input(1));
  if (kIsOnlyInXla || c.attrs().Find(kUnderXla) != nullptr)
    std::ranges::replace_if(ids, [&](int64_t id) { return id >= c.output().dim(0); }, -1);
  GRAPHKIT_RETURN_IF_ERROR(FillWithNeutral(kCombine, c.attr<DType>("T"), c.output()));
  return ScatterRows(kCombine, ids, c.input(0), AsRows(c.output()),
                     /*drops_negative=*/true);
}

// Here an empty segment has 0 for its extremes, and any other starts from its first row.
template <Combine kCombine>
absl::Status SortedCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims ids, SortedIds(c, 1));
  const Tensor out = AsRows(c.output());
  GRAPHKIT_RETURN_IF_ERROR(CastInto(Tensor::Scalar(kCombine == Combine::kMultiply), out));
  if (kCombine == Combine::kMin || kCombine == Combine::kMax)
    GRAPHKIT_RETURN_IF_ERROR(ScatterRows(Combine::kReplace, ids, c.input(0), out));
  return ScatterRows(kCombine, ids, c.input(0), out);
}

absl::Status SortedMeanCpu(const KernelContext& c) {
  GRAPHKIT_RETURN_IF_ERROR(SortedCpu<Combine::kAdd>(c));
  const Tensor out = AsRows(c.output());
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor counts, Tensor::Zeros(DType::kInt64, {out.dim(0), 1}));
  for (const int64_t id : ToInts(c.input(1))) ++counts.mutable_data<int64_t>()[id];
  for (int64_t& count : counts.mutable_data<int64_t>()) count = std::max<int64_t>(count, 1);
  // A count may not fit in a narrow integer.
  const DType dtype =
      IsInteger(out.dtype()) && SizeOf(out.dtype()) < 8 ? DType::kInt64 : out.dtype();
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor means, Cast(out, dtype));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor divisors, Cast(counts, dtype));
  GRAPHKIT_RETURN_IF_ERROR((MapScalars<ScalarFunction::kDiv, NumberTypes>(means, means, divisors)));
  return dtype == out.dtype() ? absl::OkStatus() : CastInto(means, out);
}

template <bool kSorted>
Op Segmented(absl::string_view name, decltype(Op::cpu) cpu) {
  return {.name = name,
          .shape = SegmentShape<kSorted>,
          .cpu = cpu,
          .widens_half = true,
          .traits = {.heeds_xla = !kSorted}};
}

absl::StatusOr<Shapes> PickedRowsShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t segments, SortedSegmentCount(c, 2));
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape data, c.Ranked(0));
  GRAPHKIT_REQUIRE(data.rank() > 0 && Compatible(c.shape(1), c.shape(2)), "indices of shape ",
                   c.shape(1), " and segment ids of shape ", c.shape(2), " do not suit ", data);
  return Shapes{WithDim(data, 0, segments)};
}

enum class Pooled : uint8_t { kSum, kMean, kSqrtN };

// Gathers and reduces at once, as an embedding bag does.
template <Pooled kPooled>
absl::Status PickedRowsCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims ids, SortedIds(c, 2));
  const Dims rows = ToInts(c.input(1));
  const Tensor table = AsRows(c.input(0));
  for (const int64_t& row : rows) {
    GRAPHKIT_REQUIRE(row >= 0 && row < table.dim(0), "indices[", &row - rows.data(), "] = ", row,
                     " is not in [0, ", table.dim(0), ")");
  }
  FillWithZeros(c.output());
  const int64_t width = table.dim(1);
  using List = std::conditional_t<kPooled == Pooled::kSum, RealTypes, FloatTypes>;
  return Dispatch<List>(table.dtype(), [&]<typename T>() {
    const T* data = table.data<T>().data();
    T* all = c.output().mutable_data<T>().data();
    for (size_t first = 0, end = 0; first < ids.size(); first = end) {
      T* __restrict out = all + ids[first] * width;
      for (; end < ids.size() && ids[end] == ids[first]; ++end) {
        for (int64_t k = 0; k < width; ++k) out[k] += data[rows[end] * width + k];
      }
      if constexpr (kPooled != Pooled::kSum) {
        const auto count = static_cast<T>(end - first);
        const T divisor = kPooled == Pooled::kMean ? count : std::sqrt(count);
        for (int64_t k = 0; k < width; ++k) out[k] /= divisor;
      }
    }
  });
}

template <Pooled kPooled>
Op PickedRows(absl::string_view name) {
  return {.name = name,
          .shape = PickedRowsShape,
          .cpu = PickedRowsCpu<kPooled>,
          .widens_half = true,
          .traits = {.kind = OpKind::kEmbeddingBag}};
}

}  // namespace

std::vector<Op> SegmentOps() {
  using enum Combine;
  return {
      Segmented<true>("SegmentMax", SortedCpu<kMax>),
      Segmented<true>("SegmentMean", SortedMeanCpu),
      Segmented<true>("SegmentMin", SortedCpu<kMin>),
      Segmented<true>("SegmentProd", SortedCpu<kMultiply>),
      Segmented<true>("SegmentSum", SortedCpu<kAdd>),
      Segmented<false>("UnsortedSegmentMax", UnsortedCpu<kMax>),
      Segmented<false>("UnsortedSegmentMin", UnsortedCpu<kMin>),
      Segmented<false>("UnsortedSegmentProd", UnsortedCpu<kMultiply>),
      Segmented<false>("UnsortedSegmentSum", UnsortedCpu<kAdd>),
      // TensorFlow has these four only under XLA, where they do not rely on the order.
      Segmented<false>("SegmentMaxV2", UnsortedCpu<kMax, true>),
      Segmented<false>("SegmentMinV2", UnsortedCpu<kMin, true>),
      Segmented<false>("SegmentProdV2", UnsortedCpu<kMultiply, true>),
      Segmented<false>("SegmentSumV2", UnsortedCpu<kAdd, true>),
      PickedRows<Pooled::kMean>("SparseSegmentMean"),
      PickedRows<Pooled::kMean>("SparseSegmentMeanWithNumSegments"),
      PickedRows<Pooled::kSqrtN>("SparseSegmentSqrtN"),
      PickedRows<Pooled::kSqrtN>("SparseSegmentSqrtNWithNumSegments"),
      PickedRows<Pooled::kSum>("SparseSegmentSum"),
      PickedRows<Pooled::kSum>("SparseSegmentSumWithNumSegments"),
  };
}

}  // namespace graphkit
