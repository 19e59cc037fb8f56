#include "graphkit/graph/lower/tflite/quantization.h"

#include <cmath>
#include <limits>

#include "graphkit/graph/lower/tflite/eight_bits.h"
#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/tensor/dispatch.h"

namespace graphkit::lower::tflite {
namespace {

using Stored = Types<int8_t, uint8_t, int16_t, int32_t>;

template <typename T>
std::vector<T> ListOf(const Site& op, const std::string& attr) {
  if (!op.Has(attr)) return {};
  const auto list = op.Get<Tensor>(attr);
  Ensure(list.dtype() == kDTypeOf<T>, "attr ", Quote(attr), " is ", list.spec());
  return list.ToVector<T>();
}

template <typename From, typename To>
void RescaleAll(const KernelContext& c) {
  const absl::Span<const From> x = c.input(0).data<From>();
  const absl::Span<To> y = c.output().mutable_data<To>();
  const absl::Span<const int32_t> factors = c.input(1).data<int32_t>();
  const int64_t count = std::ssize(factors) / 2;
  const int64_t zero_point = c.attr<int64_t>("zero_point");
  const int64_t low = c.attr<int64_t>("low");
  const int64_t high = c.attr<int64_t>("high");
  ParallelFor(std::ssize(x) / count, 4 * count, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin * count, k = 0; i < end * count; ++i, k = k + 1 < count ? k + 1 : 0) {
      const Multiplier factor = {factors[2 * k], factors[2 * k + 1]};
      y[i] = static_cast<To>(std::min(std::max(factor.Apply(x[i]) + zero_point, low), high));
    }
  });
}

absl::Status RescaleCpu(const KernelContext& c) {
  return Dispatch<Stored>(c.output().dtype(), [&]<typename To>() {
    c.dtype(0) == DType::kInt64 ? RescaleAll<int64_t, To>(c) : RescaleAll<int32_t, To>(c);
  });
}

// Gives the scale.
float QuantizeRow(absl::Span<const float> x, bool is_asymmetric, int16_t* out) {
  constexpr float kMost = 127;
  float least = 0;
  float most = 0;
  for (const float value : x) {
    least = std::min(least, value);
    most = std::max(most, value);
  }
  const float reach = std::max(most, -least);
  if (reach == 0) return std::fill_n(out, x.size(), 0), 1;
  const double step = is_asymmetric ? (double{most} - least) / 255 : reach / kMost;
  const auto scale = static_cast<float>(step);
  const float inverse = is_asymmetric ? 1 / scale : kMost / reach;
  const float low = is_asymmetric ? -kMost - 1 : -kMost;
  const double origin =
      -low - least / step < kMost + most / step ? low - least / step : kMost - most / step;
  const float zero =
      is_asymmetric ? std::clamp(static_cast<float>(std::round(origin)), low, kMost) : 0;
  for (const float value : x) {
    const float centered = std::clamp(std::round(zero + value * inverse), low, kMost) - zero;
    *out++ = static_cast<int16_t>(std::isnan(centered) ? 0 : centered);
  }
  return scale;
}

absl::Status QuantizeRowsCpu(const KernelContext& c) {
  const absl::Span<float> scales = c.output(1).mutable_data<float>();
  const size_t length = scales.empty() ? 0 : c.input(0).size() / scales.size();
  for (size_t row = 0; row < scales.size(); ++row) {
    scales[row] = QuantizeRow(c.input(0).data<float>().subspan(row * length, length),
                              c.attr<bool>("asymmetric"),
                              c.output(0).mutable_data<int16_t>().data() + row * length);
  }
  return absl::OkStatus();
}

// The real numbers that the fused activation lets through. Nothing if it is no mere limit.
std::optional<std::pair<float, float>> RangeOfActivation(const std::string& name) {
  if (name == "NONE") return {{-INFINITY, INFINITY}};
  if (name == "RELU") return {{0, INFINITY}};
  if (name == "RELU6") return {{0, 6}};
  if (name == "RELU_N1_TO_1") return {{-1, 1}};
  return std::nullopt;
}

std::string ActivationOf(const Site& op) {
  return op.Has("fused_activation_function") ? op.String("fused_activation_function") : "NONE";
}

}  // namespace

std::string PrefixOfInput(size_t input) { return Cat("input", input, "."); }

Quantization Quantization::Of(const Site& op, const std::string& prefix) {
  Quantization result = {.scales = ListOf<float>(op, prefix + "scale"),
                         .axis = op.Int(prefix + "quantized_dimension", 0)};
  for (const int64_t zero_point : ListOf<int64_t>(op, prefix + "zero_point")) {
    Ensure(std::in_range<int16_t>(zero_point), "a zero point cannot be ", zero_point);
    result.zero_points.push_back(static_cast<int32_t>(zero_point));
  }
  if (result.zero_points.empty()) result.zero_points = {0};
  // Some converters write a scale of 0 for a tensor that is not quantised.
  if (result.scales == std::vector{0.0F}) result.scales.clear();
  for (const float scale : result.scales)
    Ensure(scale >= 0 && std::isfinite(scale), "a scale cannot be ", scale);
  return result;
}

float Quantization::scale() const {
  Ensure(scales.size() == 1, "a tensor has ", Plural(std::ssize(scales), "scale"),
         " where it needs one");
  return scales[0];
}

int32_t Quantization::zero_point() const { return zero_points.at(0); }

Operand Operand::Of(const Site& op, size_t input) {
  return {op.optional(input), Quantization::Of(op, PrefixOfInput(input))};
}

Value Operand::Centered(DType dtype) const {
  const std::vector<int32_t>& zeros = quantization.zero_points;
  const Value wide = Cast(value, dtype);
  if (std::ranges::count(zeros, zeros[0]) == std::ssize(zeros)) return wide - zeros[0];
  return wide -
         AlongAxis(IntList({zeros.begin(), zeros.end()}, dtype), quantization.axis, value.rank());
}

Value Operand::Real() const {
  if (!is_quantized()) return value;
  const std::vector<float>& scales = quantization.scales;
  // A bias may name the axis of the weights that it goes with.
  const int64_t axis = value.rank() == 1 ? 0 : quantization.axis;
  return Centered(DType::kFloat32) *
         AlongAxis(Constant(Tensor::Of({std::ssize(scales)}, scales)), axis, value.rank());
}

Encoding Encoding::Whole(DType dtype) {
  Encoding whole = {.dtype = dtype};
  const absl::Status is_stored = Dispatch<Stored>(dtype, [&]<typename T>() {
    whole.low = +std::numeric_limits<T>::min();
    whole.high = +std::numeric_limits<T>::max();
  });
  if (!is_stored.ok()) Refuse("quantising to ", dtype);
  return whole;
}

Encoding Encoding::Of(const Site& op) {
  const Quantization quantization = Quantization::Of(op, "output.");
  Encoding result = Whole(op.output_dtype());
  result.scale = quantization.scale();
  result.zero_point = quantization.zero_point();
  const auto range = RangeOfActivation(ActivationOf(op));
  if (!range) Refuse("the activation ", Quote(ActivationOf(op)), " on quantised numbers");
  return result.Between(range->first, range->second);
}

Encoding Encoding::Between(float least, float most) const {
  const auto stored = [&](float real) {
    return static_cast<int32_t>(
        std::clamp<double>(zero_point + double{std::round(real / scale)}, low, high));
  };
  return {dtype, scale, zero_point, stored(least), stored(most)};
}

bool IsQuantized(const Site& op) {
  return Operand::Of(op, 0).is_quantized() && IsInteger(op.output_dtype()) &&
         Quantization::Of(op, "output.");
}

Value Encode(const Value& steps, const Encoding& to) {
  if (const std::optional<Value> bytes = EncodeBytes(steps, to)) return *bytes;
  // A cast truncates, and the last number below a half cannot carry one that is just as near.
  const double half =
      steps.dtype() == DType::kFloat64 ? std::nextafter(0.5, 0.0) : std::nextafter(0.5F, 0.0F);
  const Value limited = Clamp(steps, static_cast<double>(to.low) - to.zero_point,
                              static_cast<double>(to.high) - to.zero_point);
  const Value nudged = limited + Where(With("Less", limited, 0), Scalar(-half, steps.dtype()),
                                       Scalar(half, steps.dtype()));
  return Cast(Cast(nudged, DType::kInt32) + to.zero_point, to.dtype);
}

Value Rescale(const Value& x, const std::vector<Multiplier>& factors, const Encoding& to) {
  static const Op kOp = {.name = "_Rescale", .shape = GivenShapes, .cpu = RescaleCpu};
  const int64_t count = std::ssize(factors);
  Ensure(count == 1 || (count > 0 && count == x.dim(-1)), Plural(count, "scale"), " do not suit ",
         x.shape());
  const Value pairs = Tabulate<int32_t>({count, 2}, [&](int64_t i) {
    return i % 2 == 0 ? factors[i / 2].mantissa : factors[i / 2].shift;
  });
  return Compute(kOp, {x.dtype() == DType::kInt64 ? x : Cast(x, DType::kInt32), pairs},
                 {{"zero_point", to.zero_point}, {"low", to.low}, {"high", to.high}},
                 {{to.dtype, x.shape()}})[0];
}

Value Lookup(const Value& x, DType dtype, absl::FunctionRef<int64_t(int32_t)> function) {
  if (SizeOf(x.dtype()) > 2) Refuse("a quantised ", x.dtype());
  const Encoding from = Encoding::Whole(x.dtype());
  const Value table = Tabulate<int32_t>({from.high - from.low + 1}, [&](int64_t i) {
    return function(static_cast<int32_t>(i + from.low));
  });
  return Gather(Cast(table, dtype), Cast(x, DType::kInt32) - from.low, 0);
}

Value Activate(const Site& op, const Value& x) {
  const std::string name = ActivationOf(op);
  if (name == "NONE") return x;
  if (name == "RELU") return Apply("Relu", {x});
  const auto range = RangeOfActivation(name);
  if (!range) Refuse("the fused activation ", Quote(name));
  return Clamp(x, range->first, range->second);
}

QuantizedRows::QuantizedRows(const Value& x, bool is_asymmetric) {
  static const Op kOp = {.name = "_QuantizeRows", .shape = GivenShapes, .cpu = QuantizeRowsCpu};
  Dims one_each(x.rank(), 1);
  one_each.at(0) = x.dim(0);
  const Values both = Compute(kOp, {Cast(x, DType::kFloat32)}, {{"asymmetric", is_asymmetric}},
                              {{DType::kInt16, x.shape()}, {DType::kFloat32, one_each}});
  centered = both[0];
  scales = both[1];
}

}  // namespace graphkit::lower::tflite
