// Rounding floats to the levels that a quantised tensor would have. The arithmetic is in
// TensorFlow's order, because its rounding decides which level is taken.
#include <cmath>
#include <limits>

#include "graphkit/graph/ops/core/families.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/dispatch.h"

namespace graphkit {
namespace {

// Inputs 1 and 2 are scalars, or have an entry for each position along `axis`.
absl::Status CheckBounds(const ShapeContext& c, std::optional<int64_t> axis) {
  Shape expected;
  if (axis) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Shape x, c.Ranked(0));
    GRAPHKIT_ASSIGN_OR_RETURN(const int64_t resolved, ResolveAxis(*axis, x.rank()));
    expected = {x[resolved]};
  }
  for (const int i : {1, 2}) {
    GRAPHKIT_REQUIRE(Compatible(c.shape(i), expected), "the range must have shape ", expected,
                     ", not ", c.shape(i));
  }
  return absl::OkStatus();
}

// A range that is moved so that zero is one of its levels.
class NudgedRange {
 public:
  NudgedRange(float min, float max, const Attrs& attrs) {
    if (min == 0 && max == 0) return;
    const float lowest = attrs.Get<bool>("narrow_range") ? 1 : 0;
    const auto highest = static_cast<float>((1 << attrs.Get<int64_t>("num_bits")) - 1);
    step_ = (max - min) / (highest - lowest);
    per_unit_ = (highest - lowest) / (max - min);
    const float zero = std::round(std::clamp(lowest - min / step_, lowest, highest));
    min_ = (lowest - zero) * step_;
    max_ = (highest - zero) * step_;
    zero_ = zero - lowest;
  }

  float Round(float x) const {
    if (step_ == 0) return 0;
    return std::floor((std::clamp(x, min_, max_) - min_) * per_unit_ - zero_ + 0.5F) * step_;
  }

 private:
  float min_ = 0, max_ = 0, step_ = 0, per_unit_ = 0, zero_ = 0;
};

template <bool kPerChannel>
absl::StatusOr<Shapes> FakeQuantShape(const ShapeContext& c) {
  const int64_t bits = c.attr<int64_t>("num_bits");
  GRAPHKIT_REQUIRE(bits >= 2 && bits <= 16, "num_bits must be between 2 and 16, not ", bits);
  if (c.num_inputs() > 1)
    GRAPHKIT_RETURN_IF_ERROR(CheckBounds(c, kPerChannel ? std::optional(-1) : std::nullopt));
  return SameShape(c);
}

absl::Status FakeQuantCpu(const KernelContext& c) {
  const auto bounds = [&](int i, absl::string_view attr) {
    return c.num_inputs() > 1 ? c.input(i).data<float>() : absl::MakeSpan(&c.attr<float>(attr), 1);
  };
  std::vector<NudgedRange> ranges;
  for (const float min : bounds(1, "min")) {
    const float max = bounds(2, "max")[ranges.size()];
    GRAPHKIT_REQUIRE(min < max || (min == 0 && max == 0), "the range ", min, " to ", max,
                     " is empty");
    ranges.emplace_back(min, max, c.attrs());
  }
  const absl::Span<const float> in = c.input(0).data<float>();
  float* out = c.output().mutable_data<float>().data();
  for (size_t i = 0; i < in.size();) {
    for (const NudgedRange& range : ranges) {
      out[i] = range.Round(in[i]);
      ++i;
    }
  }
  return absl::OkStatus();
}

template <bool kPerChannel>
Op FakeQuant(absl::string_view name) {
  return {.name = name,
          .shape = FakeQuantShape<kPerChannel>,
          .cpu = FakeQuantCpu,
          .traits = {.layout = kPerChannel ? LayoutRule::kNone : LayoutRule::kBroadcast}};
}

// The QuantizeAndDequantize ops scale about zero, and move nothing.

std::optional<int64_t> ScaledAxis(const ShapeContext& c) {
  const auto axis = c.attrs().GetOr<int64_t>("axis", -1);
  return axis == -1 ? std::nullopt : std::optional(axis);
}

absl::StatusOr<Shapes> ScaledShape(const ShapeContext& c) {
  GRAPHKIT_REQUIRE(ScaledAxis(c).value_or(0) >= 0, "the axis must be -1 or above");
  if (c.num_inputs() > 1 && c.attr<bool>("range_given"))
    GRAPHKIT_RETURN_IF_ERROR(CheckBounds(c, ScaledAxis(c)));
  return SameShape(c);
}

template <typename T>
void RoundToScale(const Attrs& attrs, int64_t bits, T min, T max, absl::Span<T> values) {
  const bool is_signed = attrs.Get<bool>("signed_input");
  const auto highest = static_cast<T>((int64_t{1} << (is_signed ? bits - 1 : bits)) - 1);
  const T lowest = !is_signed ? 0 : attrs.GetOr("narrow_range", false) ? -highest : -highest - 1;
  const auto fit = [](T level, T bound) {
    return level * bound > 0 ? level / bound : std::numeric_limits<T>::max();
  };
  // The end that needs the coarser scale stays, and the other follows from it.
  const bool keeps_min = fit(lowest, min) < fit(highest, max);
  const T scale = keeps_min ? fit(lowest, min) : fit(highest, max);
  const T step = keeps_min ? min / lowest : max / highest;
  (keeps_min ? max : min) = (keeps_min ? highest : lowest) * step;
  const bool clamps = attrs.Get<bool>("range_given");
  const bool rounds_up = attrs.GetOr<std::string>("round_mode", "") == "HALF_UP";
  for (T& x : values) {
    const T level = (clamps ? std::max(std::min(x, max), min) : x) * scale;
    x = (rounds_up ? std::floor(level + T{0.5}) : std::nearbyint(level)) * step;
  }
}

// Input `i` or its attr, as doubles.
absl::StatusOr<Tensor> GivenBounds(const KernelContext& c, int i, absl::string_view attr) {
  return Cast(c.num_inputs() > 1 ? c.input(i) : Tensor::Scalar(c.attr<float>(attr)),
              DType::kFloat64);
}

absl::Status ScaledCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t bits, c.num_inputs() > 3 ? c.IntScalar(3, "num_bits")
                                                                   : c.attr<int64_t>("num_bits"));
  GRAPHKIT_REQUIRE(bits > 0 && bits < 63, "num_bits must be between 1 and 62, not ", bits);
  const std::optional<int64_t> axis = ScaledAxis(c);
  GRAPHKIT_REQUIRE(axis < c.shape(0).rank(), "axis ", *axis, " is out of range for ", c.shape(0));
  const auto by_channel = [&](const Tensor& x) {
    return (axis ? AroundAxis(x, *axis) : x.Reshape({1, 1, x.size()})).Permute({1, 0, 2});
  };
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor channels, by_channel(c.input(0)).Clone());
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor mins, GivenBounds(c, 1, "input_min"));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor maxes, GivenBounds(c, 2, "input_max"));
  const bool is_given = c.attr<bool>("range_given");
  for (int64_t i = 0; i < channels.dim(0) && channels.size() > 0; ++i) {
    const double min = is_given ? mins.data<double>()[i] : 0;
    const double max = is_given ? maxes.data<double>()[i] : 0;
    GRAPHKIT_REQUIRE(min <= max, "the range ", min, " to ", max, " is empty");
    GRAPHKIT_RETURN_IF_ERROR(Dispatch<FloatTypes>(c.dtype(0), [&]<typename T>() {
      const absl::Span<T> values = channels.Slice(0, i, 1).mutable_data<T>();
      const auto [least, most] = std::ranges::minmax(values);
      RoundToScale<T>(c.attrs(), bits, is_given ? min : least, is_given ? max : most, values);
    }));
  }
  Copy(channels, by_channel(c.output()));
  return absl::OkStatus();
}

Op Scaled(absl::string_view name) {
  return {.name = name, .shape = ScaledShape, .cpu = ScaledCpu, .widens_half = true};
}

}  // namespace

std::vector<Op> FakeQuantizationOps() {
  return {
      FakeQuant<false>("FakeQuantWithMinMaxArgs"),
      FakeQuant<false>("FakeQuantWithMinMaxVars"),
      FakeQuant<true>("FakeQuantWithMinMaxVarsPerChannel"),
      Scaled("QuantizeAndDequantize"),
      Scaled("QuantizeAndDequantizeV2"),
      Scaled("QuantizeAndDequantizeV3"),
      Scaled("QuantizeAndDequantizeV4"),
  };
}

}  // namespace graphkit
