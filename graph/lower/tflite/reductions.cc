// Ops that reduce, scan or sort.
#include <algorithm>
#include <bit>

#include "graphkit/graph/lower/tflite/ops.h"

namespace graphkit::lower::tflite {
namespace {

// An axis may be named twice.
Dims AxesOf(const Site& op) {
  if (op.input(0).rank() == 0) return {};
  Dims axes = op.input(1).Ints();
  for (int64_t& axis : axes) axis = op.input(0).Axis(axis);
  std::ranges::sort(axes);
  axes.erase(std::ranges::unique(axes).begin(), axes.end());
  return axes;
}

Values Reduced(const Site& op, const Value& kept) {
  return {op.Flag("keep_dims") ? kept : WithoutAxes(kept, AxesOf(op))};
}

template <OpName kOp>
Values Reducing(const Site& op) {
  return Reduced(op, Reduce(kOp.view(), op.input(0), AxesOf(op)));
}

// For a mean, the count is divided into the factor.
template <bool kIsMean>
Values QuantizedTotal(const Site& op) {
  const Operand x = Operand::Of(op, 0);
  const Encoding to = Encoding::Of(op);
  const Value sums = Reduce("Sum", x.Centered(), AxesOf(op));
  Multiplier factor = Multiplier::Of(double{x.scale()} / to.scale);
  if (kIsMean && x.value.size() > 0) {
    const int64_t count = x.value.size() / sums.size();
    const int shift = std::min({static_cast<int>(std::bit_width(static_cast<uint64_t>(count))) - 1,
                                32, 31 + factor.shift});
    factor = {static_cast<int32_t>((int64_t{factor.mantissa} << shift) / count),
              factor.shift - shift};
  }
  return Reduced(op, Rescale(sums, {factor}, to));
}

template <OpName kOp>
Values Locate(const Site& op) {
  return ApplyAll(kOp.view(), {op.input(0), Index(op.input(1).Int())});
}

Values TopK(const Site& op) {
  return ApplyAll("TopKV2", {op.input(0), Index(op.input(1).Int(), DType::kInt32)});
}

template <OpName kOp>
Values BySegments(const Site& op) {
  return ApplyAll(kOp.view(), {op.input(0), op.input(1), Index(op.input(2).Int())});
}

Values Cumsum(const Site& op) {
  return ApplyAll("Cumsum", {op.input(0), Index(op.input(1).Int())}, op.attrs());
}

// An input that is too short is filled with zeros.
Values Rfft2D(const Site& op) {
  const Value& x = op.input(0);
  const Dims lengths = op.input(1).Ints();
  Ensure(lengths.size() == 2, "there must be two lengths");
  Dims after(x.rank(), 0);
  for (const int i : {0, 1}) after[x.Axis(i - 2)] = std::max<int64_t>(lengths[i] - x.dim(i - 2), 0);
  return ApplyAll("RFFT2D", {Pad(x, Dims(x.rank(), 0), after), op.input(1)});
}

template <OpName kOp>
Values Suppress(const Site& op) {
  return ApplyAll(kOp.view(), op.inputs(), {{"pad_to_max_output_size", true}});
}

}  // namespace

std::vector<NativeOp> ReductionOps() {
  return {
      {"ARG_MAX", Locate<"ArgMax">},
      {"ARG_MIN", Locate<"ArgMin">},
      {"BUCKETIZE", AsWithAttrs<"Bucketize">},
      {"CUMSUM", Cumsum},
      {"MEAN", Either<Reducing<"Mean">, QuantizedTotal<true>>},
      {"NON_MAX_SUPPRESSION_V4", Suppress<"NonMaxSuppressionV4">},
      {"NON_MAX_SUPPRESSION_V5", Suppress<"NonMaxSuppressionV5">},
      {"REDUCE_ALL", Reducing<"All">},
      {"REDUCE_ANY", Reducing<"Any">},
      {"REDUCE_MAX", Reducing<"Max">},
      {"REDUCE_MIN", Reducing<"Min">},
      {"REDUCE_PROD", OnReals<Reducing<"Prod">>},
      {"RFFT2D", Rfft2D},
      {"SEGMENT_SUM", As<"SegmentSum">},
      {"SUM", Either<Reducing<"Sum">, QuantizedTotal<false>>},
      {"TOPK_V2", TopK},
      {"UNIQUE", As<"Unique">},
      {"UNSORTED_SEGMENT_MAX", BySegments<"UnsortedSegmentMax">},
      {"UNSORTED_SEGMENT_MIN", BySegments<"UnsortedSegmentMin">},
      {"UNSORTED_SEGMENT_PROD", BySegments<"UnsortedSegmentProd">},
      {"UNSORTED_SEGMENT_SUM", BySegments<"UnsortedSegmentSum">},
  };
}

}  // namespace graphkit::lower::tflite
