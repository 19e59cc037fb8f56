// Ops that normalise along the last axis.
#include <bit>
#include <limits>
#include <numeric>

#include "graphkit/graph/lower/tflite/ops.h"
#include "graphkit/kernels/tensor/dispatch.h"

namespace graphkit::lower::tflite {
namespace {

using Fixed32 = cpu::FixedPoint<32>;

// `exps` has the exponential of each distance below the row's greatest.
template <typename From, typename To>
void SoftmaxOfBytes(absl::Span<const From> x, absl::Span<const int32_t> exps, To* y) {
  constexpr int kSumBits = 12;
  const From most = std::ranges::max(x);
  int64_t sum = 0;
  for (const From q : x) sum += cpu::RoundingShift(exps[most - q], kSumBits);
  const auto total = static_cast<uint32_t>(std::clamp<int64_t>(sum, 1, Fixed32::kOne));
  const int headroom = std::countl_zero(total);
  const int64_t inverse = Fixed32::OneOverOnePlus((total << headroom) - (1U << 31));
  const int shift = kSumBits - headroom + 31 - 8 * static_cast<int>(sizeof(To));
  for (const From q : x) {
    const int64_t share =
        cpu::RoundingShift(Fixed32::Multiply(inverse, exps[most - q]), std::max(shift, 0));
    *y++ = static_cast<To>(
        std::min<int64_t>(share + std::numeric_limits<To>::min(), std::numeric_limits<To>::max()));
  }
}

void SoftmaxOfWords(absl::Span<const int16_t> x, absl::Span<const int32_t> exps, int16_t* y) {
  static const Interpolation kInverse =
      Interpolation::Of<double>([](double v) { return 1 / (1 + v); }, 0, 1, 2);
  const int16_t most = std::ranges::max(x);
  int64_t sum = 0;
  for (const int16_t q : x) sum += exps[most - q];
  sum = std::clamp<int64_t>(sum, 1, Fixed32::kOne);
  const int headroom = std::countl_zero(static_cast<uint32_t>(sum));
  const int64_t fraction = (((sum << (headroom - 1)) + (1 << 13)) >> 14) - (3 << 15);
  const int64_t inverse = kInverse(static_cast<int32_t>(cpu::FixedPoint<16>::Saturate(fraction)));
  for (const int16_t q : x)
    *y++ = static_cast<int16_t>(
        std::clamp<int64_t>(cpu::RoundingShift(exps[most - q] * inverse, 31 - headroom), 0, 32767));
}

absl::Status QuantizedSoftmaxCpu(const KernelContext& c) {
  const absl::Span<const int32_t> exps = c.input(1).data<int32_t>();
  const auto each_row = [&]<typename From, typename To>(
                            void (*work)(absl::Span<const From>, absl::Span<const int32_t>, To*)) {
    const int64_t length = c.shape(0)[-1];
    for (int64_t at = 0; at < c.input(0).size(); at += length)
      work(c.input(0).data<From>().subspan(at, length), exps, &c.output().mutable_data<To>()[at]);
  };
  if (c.dtype(0) == DType::kInt16) return each_row(SoftmaxOfWords), absl::OkStatus();
  return Dispatch<Types<int8_t, uint8_t>>(c.dtype(0), [&]<typename T>() {
    c.output().dtype() == DType::kInt16 ? each_row(SoftmaxOfBytes<T, int16_t>)
                                        : each_row(SoftmaxOfBytes<T, T>);
  });
}

Value ExpsOfWords(double factor) {
  constexpr double kReach = 10;
  static const Interpolation kExp =
      Interpolation::Of<double>([](double v) { return std::exp(v); }, -kReach, 0, 2);
  const Multiplier to_table = Multiplier::Of(factor / (kReach / 65535));
  return Tabulate<int32_t>({1 << 16}, [&](int64_t distance) {
    const int64_t place = int64_t{to_table.Apply(static_cast<int32_t>(-distance))} + 32767;
    return kExp(static_cast<int32_t>(cpu::FixedPoint<16>::Saturate(place)));
  });
}

Value ExpsOfBytes(double factor) {
  constexpr int kIntegerBits = 5;
  constexpr double kUnit = 1 << (31 - kIntegerBits);
  const Multiplier to_fixed = Multiplier::Of(std::min<double>(factor * kUnit, (1 << 30) - 1));
  const double reach = std::ldexp(31 * kUnit, -to_fixed.shift);
  return Tabulate<int32_t>({1 << 8}, [&](int64_t distance) {
    return static_cast<double>(distance) > reach
               ? 0
               : Fixed32::Exp(to_fixed.Apply(static_cast<int32_t>(-distance)), kIntegerBits);
  });
}

Values QuantizedSoftmax(const Site& op) {
  static const Op kOp = {
      .name = "_QuantizedSoftmax", .shape = GivenShapes, .cpu = QuantizedSoftmaxCpu};
  const Operand x = Operand::Of(op, 0);
  const DType from = x.value.dtype();
  const double factor = op.Float("beta") * x.scale();
  if (SizeOf(from) > 2 || (op.output_dtype() != from && op.output_dtype() != DType::kInt16) ||
      !(factor >= 0))
    Refuse("this quantisation");
  Ensure(x.value.rank() > 0, "the input is a scalar");
  return Compute(kOp, {x.value, from == DType::kInt16 ? ExpsOfWords(factor) : ExpsOfBytes(factor)},
                 {}, {{op.output_dtype(), x.value.shape()}});
}

Values PlainSoftmax(const Site& op) {
  return ApplyAll("Softmax", {op.input(0) * op.Float("beta")});
}

Values PlainL2(const Site& op) {
  constexpr double kLeastNorm = 1e-6;
  const Value& x = op.input(0);
  return {
      Activate(op, x / With("Maximum", Apply("Sqrt", {Reduce("Sum", x * x, {-1})}), kLeastNorm))};
}

// The kernels for int8 and uint8 differ in when they scale up, and so in how they round.
absl::Status QuantizedL2Cpu(const KernelContext& c) {
  constexpr int kOutputBits = 7;
  const int64_t length = c.shape(0)[-1];
  int32_t* y = c.output().mutable_data<int32_t>().data();
  for (int64_t at = 0; at < c.input(0).size(); at += length) {
    const absl::Span<const int32_t> row = c.input(0).data<int32_t>().subspan(at, length);
    Multiplier factor =
        Multiplier::OfInverseRoot(std::inner_product(row.begin(), row.end(), row.begin(), 0));
    const int early = c.attr<bool>("is_signed") ? 0 : kOutputBits;
    factor.shift += kOutputBits - early;
    for (const int32_t q : row) *y++ = factor.Apply(q * (1 << early));
  }
  return absl::OkStatus();
}

// The output's scale is always 1 / 128.
Values QuantizedL2(const Site& op) {
  static const Op kOp = {
      .name = "_QuantizedL2Normalization", .shape = GivenShapes, .cpu = QuantizedL2Cpu};
  const Value x = Operand::Of(op, 0).Centered();
  const Encoding to = Encoding::Of(op);
  Ensure(x.rank() > 0, "the input is a scalar");
  const Value y = Compute(kOp, {x}, {{"is_signed", to.low < 0}}, {{x.dtype(), x.shape()}})[0];
  return {Clamp(y + to.zero_point, to.low, to.high)};
}

// As in the kernel that runs by default. The reference kernel's window lacks its last channel.
Values LocalResponse(const Site& op) {
  Attrs attrs = op.attrs();
  attrs.Add("depth_radius", op.Int("radius"));
  return ApplyAll("LRN", op.inputs(), attrs);
}

}  // namespace

std::vector<NativeOp> SoftmaxOps() {
  return {
      {"L2_NORMALIZATION", Either<PlainL2, QuantizedL2>},
      {"LOCAL_RESPONSE_NORMALIZATION", LocalResponse},
      {"LOG_SOFTMAX", OnReals<As<"LogSoftmax">>},
      {"SOFTMAX", Either<PlainSoftmax, QuantizedSoftmax>},
  };
}

}  // namespace graphkit::lower::tflite
