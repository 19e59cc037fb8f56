// Functions of one tensor. On quantised numbers most are a table.
#include <limits>
#include <numbers>

#include "graphkit/graph/lower/tflite/ops.h"
#include "graphkit/kernels/device/scalar_functions.h"

namespace graphkit::lower::tflite {
namespace {

using Fixed16 = cpu::FixedPoint<16>;

// From the input less its zero point, to the output less its own.
Values ByTable(const Site& op, absl::FunctionRef<int64_t(int32_t)> function) {
  const int32_t zero_point = Operand::Of(op, 0).quantization.zero_point();
  const Encoding to = Encoding::Of(op);
  return {Lookup(op.input(0), to.dtype,
                 [&](int32_t q) { return to.Limit(function(q - zero_point) + to.zero_point); })};
}

int64_t Rounded(float x) { return std::isnan(x) ? 0 : std::llround(std::clamp(x, -1e9F, 1e9F)); }

// The function's values at each 8-bit input, or an interpolation for 16 bits.
template <float (*kFunction)(float)>
Values Sampled(const Site& op) {
  const Operand x = Operand::Of(op, 0);
  const Encoding to = Encoding::Of(op);
  const float scale = x.scale();
  if (x.value.dtype() != DType::kInt16)
    return ByTable(op, [&](int32_t q) {
      return Rounded(kFunction(scale * static_cast<float>(q)) * (1 / to.scale));
    });
  const auto zero = static_cast<float>(x.quantization.zero_point());
  const Interpolation table =
      Interpolation::Of(kFunction, scale * (-32768 - zero), scale * (32767 - zero),
                        to.scale * 32767 + to.scale * 32768);
  return {Lookup(x.value, to.dtype, table)};
}

float LogisticOf(float x) { return 1 / (1 + std::exp(-x)); }
float TanhOf(float x) { return std::tanh(x); }
float ExpOf(float x) { return std::exp(x); }
float LogOf(float x) { return x > 0 ? std::log(x) : -INFINITY; }
float EluOf(float x) { return x < 0 ? std::expm1(x) : x; }
float RsqrtOf(float x) { return x > 0 ? 1 / std::sqrt(x) : INFINITY; }
float GeluOf(float x) { return 0.5F * x * std::erfc(x * -std::numbers::sqrt2_v<float> / 2); }
float GeluByTanhOf(float x) {
  constexpr auto kFactor = static_cast<float>(std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  return 0.5F * x * (1 + std::tanh(kFactor * (x + 0.044715F * x * x * x)));
}

// 65536 times the logistic function of i / 24, raised by half of what a straight line to the next
// point loses. The last is the limit.
int64_t LogisticPoint(int64_t i) {
  const auto at = [](double x) { return 65536 / (1 + std::exp(-x / 24)); };
  const auto x = static_cast<double>(i);
  return i == 255 ? 65535 : std::llround(at(x) + (at(x + 0.5) - (at(x) + at(x + 1)) / 2) / 2);
}

// Both read one table of the logistic function, with the input brought to a scale of 1 / 12288.
template <bool kIsTanh>
Values Sigmoidal(const Site& op) {
  if (op.input(0).dtype() != DType::kInt16)
    return kIsTanh ? Sampled<TanhOf>(op) : Sampled<LogisticOf>(op);
  double factor = double{Operand::Of(op, 0).scale()} * 4096 * 3;
  int shift = 0;
  const bool is_whole =
      std::abs(std::log2(factor / 3)) < 1e-3 || (kIsTanh && std::abs(std::log2(factor / 6)) < 1e-3);
  for (; !is_whole && factor <= 32767.0 / 2 && shift <= 30; ++shift) factor *= 2;
  const int64_t whole =
      is_whole ? std::llround(factor) : static_cast<int64_t>(std::min(factor, 1e9));
  std::array<int64_t, 256> points{};
  for (int64_t i = 0; int64_t& point : points) point = LogisticPoint(i++);

  constexpr int kFraction = kIsTanh ? 8 : 9;
  return ByTable(op, [&](int32_t q) {
    const int64_t x = (q * whole + ((int64_t{1} << shift) >> 1)) >> shift;
    const int64_t i = std::abs(x) >> kFraction;
    const int64_t y = i >= 255 ? (kIsTanh ? 0xffff << 8 : 0x7fff << 10)
                               : (points[i] << kFraction) +
                                     (std::abs(x) - (i << kFraction)) * (points[i + 1] - points[i]);
    if (kIsTanh) return (x >= 0 ? y - (1 << 23) + 128 : (1 << 23) - y + 127) >> 8;
    return (x >= 0 ? y + 512 : (1 << 25) - y + 511) >> 10;
  });
}

Multiplier Rescaling(const Site& op, float factor = 1) {
  return Multiplier::Of(double{Operand::Of(op, 0).scale()} * factor / Encoding::Of(op).scale);
}

// kLeast is 0 or -1, and kMost is 0 where there is no limit.
template <int kLeast, int kMost>
Values Limited(const Site& op) {
  const Value& x = op.input(0);
  if (!IsQuantized(op)) return {kMost == 0 ? Apply("Relu", {x}) : Clamp(x, kLeast, kMost)};
  const Encoding to = Encoding::Of(op).Between(kLeast, kMost == 0 ? INFINITY : kMost);
  return {Rescale(Operand::Of(op, 0).Centered(), {Rescaling(op)}, to)};
}

Values QuantizedAbs(const Site& op) {
  return {
      Rescale(Apply("Abs", {Operand::Of(op, 0).Centered()}), {Rescaling(op)}, Encoding::Of(op))};
}

Values QuantizedLeakyRelu(const Site& op) {
  const Multiplier plain = Rescaling(op);
  const Multiplier leaky = Rescaling(op, op.Get<float>("alpha"));
  return ByTable(op, [&](int32_t q) { return (q >= 0 ? plain : leaky).Apply(q); });
}

Values QuantizedPRelu(const Site& op) {
  const Value x = Operand::Of(op, 0).Centered();
  const Operand slope = Operand::Of(op, 1);
  return {Where(With("Less", x, 0),
                Rescale(x * slope.Centered(), {Rescaling(op, slope.scale())}, Encoding::Of(op)),
                Rescale(x, {Rescaling(op)}, Encoding::Of(op)))};
}

Values QuantizedRsqrt(const Site& op) {
  if (op.input(0).dtype() == DType::kInt16) return Sampled<RsqrtOf>(op);
  constexpr int kHeadroom = 20;
  Multiplier to_output =
      Multiplier::Of(1.0 / (std::sqrt(Operand::Of(op, 0).scale()) * Encoding::Of(op).scale));
  to_output.shift -= kHeadroom;
  return ByTable(op, [&](int32_t q) -> int64_t {
    Multiplier root = Multiplier::OfInverseRoot(q);
    root.shift += kHeadroom;
    return q > 0 ? to_output.Apply(root.Apply(1)) : std::numeric_limits<int32_t>::max();
  });
}

// In 16-bit fixed point: the input on the output's scale, by a ramp from 0 at -3 to 1 at 3.
Values QuantizedHardSwish(const Site& op) {
  const float fine = Operand::Of(op, 0).scale() / 128;
  const Multiplier to_output = Multiplier::Of(fine / Encoding::Of(op).scale);
  const Multiplier to_ramp = Multiplier::Of(fine / (3.0F / 32768));
  if (SizeOf(op.input(0).dtype()) > 1 || to_output.shift > 0) Refuse("this quantisation");
  const auto coarse = [](Multiplier m) {
    return Fixed16::Saturate((int64_t{m.mantissa} + (1 << 15)) >> 16);
  };
  return ByTable(op, [&](int32_t q) {
    const int64_t x = Fixed16::Saturate(int64_t{q} * 128);
    const int64_t early =
        Fixed16::Multiply(Fixed16::ShiftLeft(x, std::max(to_ramp.shift - 1, 0)), coarse(to_ramp));
    const int64_t ramp = to_ramp.shift > 0 ? Fixed16::ShiftLeft(early, 1)
                                           : cpu::RoundingShift(early, -to_ramp.shift);
    const int64_t product = ((ramp + 32768) >> 1) * Fixed16::Multiply(x, coarse(to_output)) / 32768;
    return cpu::RoundingShift(product, -to_output.shift);
  });
}

Values GeluOn(const Site& op) {
  if (!IsQuantized(op)) return {Gelu(op.input(0), op.Flag("approximate"))};
  return op.Flag("approximate") ? Sampled<GeluByTanhOf>(op) : Sampled<GeluOf>(op);
}

Values Quantize(const Site& op) {
  const Operand x = Operand::Of(op, 0);
  if (x.is_quantized())
    return {Rescale(x.Centered(), {Multiplier::Of(double{x.scale()} / Encoding::Of(op).scale)},
                    Encoding::Of(op))};
  const Quantization to = Quantization::Of(op, "output.");
  if (to.scales.size() == 1) return {Encode(x.value / to.scale(), Encoding::Of(op))};
  const Encoding whole = Encoding::Whole(op.output_dtype());
  const auto along = [&](const auto& list) {
    return AlongAxis(Constant(Tensor::Of({std::ssize(list)}, list)), to.axis, x.value.rank());
  };
  const Value steps = Encode(x.value / along(to.scales), Encoding::Whole(DType::kInt16));
  return {Clamp(Cast(steps, DType::kInt32) + along(to.zero_points), whole.low, whole.high)};
}

Values Unchanged(const Site& op) { return {op.input(0)}; }
Values PlainPRelu(const Site& op) { return {PRelu(op.input(0), op.input(1))}; }
Values PlainHardSwish(const Site& op) { return {HardSwish(op.input(0))}; }

template <OpName kOp>
Values PartOfComplex(const Site& op) {
  return ApplyAll(kOp.view(), op.inputs(), {{"Tout", op.output_dtype()}});
}

}  // namespace

std::vector<NativeOp> ActivationOps() {
  return {
      Applying(ScalarFunction::kAbs, {"ABS", Either<As<"Abs">, QuantizedAbs>}),
      {"CEIL", OnReals<As<"Ceil">>},
      {"COS", OnReals<As<"Cos">>},
      {"ELU", Either<As<"Elu">, Sampled<EluOf>>},
      {"EXP", Either<As<"Exp">, Sampled<ExpOf>>},
      {"FLOOR", OnReals<As<"Floor">>},
      {"GELU", GeluOn},
      {"HARD_SWISH", Either<PlainHardSwish, QuantizedHardSwish>},
      {"LEAKY_RELU", Either<AsWithAttrs<"LeakyRelu">, QuantizedLeakyRelu>},
      {"LOG", Either<As<"Log">, Sampled<LogOf>>},
      {"LOGICAL_NOT", As<"LogicalNot">},
      {"LOGISTIC", Either<As<"Sigmoid">, Sigmoidal<false>>},
      {"NEG", OnReals<As<"Neg">>},
      {"PRELU", Either<PlainPRelu, QuantizedPRelu>},
      {"RELU", Limited<0, 0>},
      {"RELU6", Limited<0, 6>},
      {"RELU_0_TO_1", Limited<0, 1>},
      {"RELU_N1_TO_1", Limited<-1, 1>},
      {"ROUND", OnReals<As<"Round">>},
      {"RSQRT", Either<As<"Rsqrt">, QuantizedRsqrt>},
      {"SIGN", OnReals<As<"Sign">>},
      {"SIN", OnReals<As<"Sin">>},
      {"SQRT", OnReals<As<"Sqrt">>},
      {"SQUARE", OnReals<As<"Square">>},
      {"TANH", Either<As<"Tanh">, Sigmoidal<true>>},

      {"COMPLEX_ABS", PartOfComplex<"ComplexAbs">},
      {"IMAG", PartOfComplex<"Imag">},
      {"REAL", PartOfComplex<"Real">},

      Moving("CAST", Unchanged, ~1U, OpKind::kCast),
      OfKind(OpKind::kCast, {"DEQUANTIZE", OnReals<Unchanged>}),
      {"FAKE_QUANT", AsWithAttrs<"FakeQuantWithMinMaxArgs">},
      {"QUANTIZE", Quantize},
  };
}

}  // namespace graphkit::lower::tflite
