// Between floats and the integers that stand for a range of them. The arithmetic is float32, in
// TensorFlow's order, because its rounding decides which integer is taken.
#include <cmath>
#include <limits>

#include "graphkit/graph/ops/core/families.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {
namespace {

struct Range {
  float min;
  float max;
};

// The integers of a quantised dtype.
struct Levels {
  Levels(DType dtype, const Attrs& attrs) : mode(attrs.Get<std::string>("mode")) {
    const double count = std::exp2(8 * SizeOf(dtype));
    const bool is_signed = dtype != DType::kQUInt8 && dtype != DType::kQUInt16;
    lowest = is_signed ? -count / 2 : 0;
    highest = lowest + count - 1;
    if (mode == "SCALED" && attrs.Get<bool>("narrow_range")) ++lowest;
    is_symmetric = is_signed;
  }

  std::string mode;
  double lowest;
  double highest;
  bool is_symmetric;
};

// The range is a pair of scalars, or has an entry for each position along the axis.
absl::StatusOr<Shape> RangeShape(const ShapeContext& c) {
  const int64_t axis = c.attr<int64_t>("axis");
  if (axis == -1) {
    for (const int i : {1, 2}) GRAPHKIT_RETURN_IF_ERROR(c.ExpectScalar(i, "the range"));
    return Shape{};
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape x, c.Ranked(0));
  GRAPHKIT_REQUIRE(axis >= 0 && axis < x.rank(), "axis ", axis, " is out of range for ", x);
  for (const int i : {1, 2}) {
    GRAPHKIT_REQUIRE(Compatible(c.shape(i), {x[axis]}), "a range of shape ", c.shape(i),
                     " does not suit axis ", axis, " of ", x);
  }
  return Shape{x[axis]};
}

// Replaces each of `values`, which is shaped like the input, by convert(value, which range).
template <typename Convert>
void MapByRange(const KernelContext& c, const Tensor& values, Convert convert) {
  const int64_t axis = c.attr<int64_t>("axis");
  const int64_t inner = axis == -1 ? 1 : values.shape().num_elements(axis + 1, values.rank());
  const int64_t ranges = c.input(1).size();
  for (int64_t i = 0; double& value : values.mutable_data<double>())
    value = convert(static_cast<float>(value), i++ / inner % ranges);
}

Range GivenRange(const KernelContext& c, int64_t i) {
  return {c.input(1).data<float>()[i], c.input(2).data<float>()[i]};
}

Tensor AsIntegers(const Tensor& tensor) {
  return tensor.Bitcast(StorageType(tensor.dtype()), tensor.shape());
}

absl::StatusOr<Shapes> QuantizeShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape range, RangeShape(c));
  GRAPHKIT_REQUIRE(c.attr<std::string>("mode") == "SCALED" ||
                       c.attr<std::string>("round_mode") == "HALF_AWAY_FROM_ZERO",
                   "only the mode SCALED can round half to even");
  return Shapes{c.shape(0), range, range};
}

class Quantizer {
 public:
  // The range is widened to hold zero, and not to be too narrow.
  Quantizer(const Attrs& attrs, const Levels& levels, Range given)
      : levels_(levels), to_even_(attrs.Get<std::string>("round_mode") == "HALF_TO_EVEN") {
    const float least_width = std::max({1.0F, std::abs(given.min), std::abs(given.max)}) *
                              attrs.Get<float>("ensure_minimum_range");
    range.min = std::min(0.0F, given.min);
    range.max = std::max({0.0F, given.max, range.min + least_width});
    if (levels.mode != "SCALED") {
      scale_ = static_cast<float>((levels.highest - levels.lowest) / (range.max - range.min));
      return;
    }
    const auto fit = [](double level, float bound) {
      return level * bound > 0 ? static_cast<float>(level) / bound
                               : std::numeric_limits<float>::max();
    };
    scale_ = std::min(fit(levels.lowest, range.min), fit(levels.highest, range.max));
    range = {static_cast<float>(levels.lowest) / scale_,
             static_cast<float>(levels.highest) / scale_};
  }

  double operator()(float x) const {
    return std::clamp<double>(Level(x), levels_.lowest, levels_.highest);
  }

  Range range{};

 private:
  float Level(float x) const {
    const auto lowest = static_cast<float>(levels_.lowest);
    if (levels_.mode == "MIN_FIRST")
      return std::round(x * scale_) - (std::round(range.min * scale_) - lowest);
    x = std::max(std::min(x, range.max), range.min);
    if (levels_.mode == "SCALED")
      return to_even_ ? std::nearbyint(x * scale_) : std::round(x * scale_);
    const float above = (x - range.min) * scale_;
    return levels_.is_symmetric ? std::round(above + lowest) : std::floor(above + 0.5F);
  }

  const Levels& levels_;
  bool to_even_;
  float scale_ = 1;
};

absl::Status QuantizeCpu(const KernelContext& c) {
  const Levels levels(c.output().dtype(), c.attrs());
  std::vector<Quantizer> quantizers;
  for (int64_t i = 0; i < c.input(1).size(); ++i) {
    const Range given = GivenRange(c, i);
    GRAPHKIT_REQUIRE(given.min <= given.max, "the range ", given.min, " to ", given.max,
                     " is empty");
    const Range used = quantizers.emplace_back(c.attrs(), levels, given).range;
    c.output(1).mutable_data<float>()[i] = used.min;
    c.output(2).mutable_data<float>()[i] = used.max;
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor values, Cast(c.input(0), DType::kFloat64));
  MapByRange(c, values, [&](float x, int64_t i) { return quantizers[i](x); });
  return CastInto(values, AsIntegers(c.output()));
}

absl::StatusOr<Shapes> DequantizeShape(const ShapeContext& c) {
  GRAPHKIT_RETURN_IF_ERROR(RangeShape(c).status());
  return SameShape(c);
}

float Dequantized(float level, const Levels& levels, Range range) {
  const auto lowest = static_cast<float>(levels.lowest);
  const auto highest = static_cast<float>(levels.highest);
  if (levels.mode == "SCALED")
    return level * (levels.is_symmetric ? std::max(range.min / lowest, range.max / highest)
                                        : range.max / highest);
  const float step = (range.max - range.min) / (highest - lowest);
  if (levels.mode == "MIN_COMBINED") return (level - lowest) * step + range.min;
  const float start = step == 0 ? range.min : std::round(range.min / step) * step;
  return start - lowest * step + level * step;
}

absl::Status DequantizeCpu(const KernelContext& c) {
  const Levels levels(c.dtype(0), c.attrs());
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor values, Cast(AsIntegers(c.input(0)), DType::kFloat64));
  MapByRange(c, values,
             [&](float level, int64_t i) { return Dequantized(level, levels, GivenRange(c, i)); });
  return CastInto(values, c.output());
}

}  // namespace

std::vector<Op> QuantizationOps() {
  return {
      {.name = "Dequantize", .shape = DequantizeShape, .cpu = DequantizeCpu},
      {.name = "QuantizeV2", .shape = QuantizeShape, .cpu = QuantizeCpu},
  };
}

}  // namespace graphkit
