#include "graphkit/kernels/cpu/fixed_point.h"

#include <array>
#include <bit>
#include <cmath>
#include <numbers>

namespace graphkit::cpu {
namespace {

// Rounded to 32 bits first, whatever the width.
template <int kBits>
int64_t ConstantOf(double value, int integer_bits = 0) {
  return RoundingShift(std::llround(std::ldexp(value, 31 - integer_bits)), 32 - kBits);
}

// 2 / (1 + x) with two bits before the point, by Newton's method.
template <int kBits>
int64_t TwoOverOnePlus(int64_t x) {
  using F = FixedPoint<kBits>;
  const int64_t half = (x + F::kOne + 1) / 2;
  int64_t y = ConstantOf<kBits>(48.0 / 17, 2) + F::Multiply(half, ConstantOf<kBits>(-32.0 / 17, 2));
  for (int i = 0; i < 3; ++i)
    y += F::ShiftLeft(F::Multiply(y, ConstantOf<kBits>(1, 2) - F::Multiply(half, y)), 2);
  return y;
}

}  // namespace

// A Taylor series around -1/8 for the last quarter, and a factor for each bit above that.
template <int kBits>
int64_t FixedPoint<kBits>::Exp(int64_t x, int integer_bits) {
  static const auto kFactors = [] {
    std::array<int64_t, 8> factors{};
    for (size_t i = 0; i < factors.size(); ++i)
      factors[i] = ConstantOf<kBits>(std::exp(-std::ldexp(0.125, static_cast<int>(i))));
    return factors;
  }();
  const int point = kBits - 1 - integer_bits;
  if (x == 0) return kOne;
  if (x < -(int64_t{32} << point)) return 0;
  const int64_t quarter = int64_t{1} << (point - 2);
  const int64_t rest = (x & (quarter - 1)) - quarter;
  const int64_t d = ShiftLeft(rest, integer_bits) + (int64_t{1} << (kBits - 4));
  const int64_t d2 = Multiply(d, d);
  const int64_t cubic = RoundingShift(Multiply(d2, d2), 2) + Multiply(d2, d);
  const int64_t series = d + RoundingShift(Multiply(cubic, ConstantOf<kBits>(1.0 / 3)) + d2, 1);
  int64_t result = Saturate(kFactors[0] + Multiply(kFactors[0], series));
  for (int exponent = -2; exponent < std::min(integer_bits, 5); ++exponent) {
    if (((rest - x) >> (point + exponent) & 1) != 0)
      result = Multiply(result, kFactors[exponent + 3]);
  }
  return result;
}

template <int kBits>
int64_t FixedPoint<kBits>::OneOverOnePlus(int64_t x) {
  return ShiftLeft(TwoOverOnePlus<kBits>(x), 1);
}

template <int kBits>
int64_t FixedPoint<kBits>::Logistic(int64_t x, int integer_bits) {
  const int64_t upper = OneOverOnePlus(Exp(-std::abs(x), integer_bits));
  return x == 0 ? (kOne + 1) / 2 : x > 0 ? upper : kOne - upper;
}

template <int kBits>
int64_t FixedPoint<kBits>::Tanh(int64_t x, int integer_bits) {
  const int64_t size = ShiftLeft(
      TwoOverOnePlus<kBits>(Exp(-std::abs(x), integer_bits + 1)) - ConstantOf<kBits>(1, 2), 2);
  return x == 0 ? 0 : x > 0 ? size : -size;
}

template struct FixedPoint<16>;
template struct FixedPoint<32>;

Multiplier Multiplier::Of(double factor) {
  constexpr int kMostShift = 30;
  if (!std::isfinite(factor)) return {FixedPoint<32>::kOne, kMostShift};
  int shift = 0;
  int64_t mantissa = std::llround(std::ldexp(std::frexp(factor, &shift), 31));
  if (mantissa > FixedPoint<32>::kOne) {
    mantissa /= 2;
    ++shift;
  }
  return shift < -31 ? Multiplier{}
                     : Multiplier{static_cast<int32_t>(mantissa), std::min(shift, kMostShift)};
}

Multiplier Multiplier::OfInverseRoot(int32_t x) {
  using F = FixedPoint<32>;
  if (x <= 1) return {F::kOne, 0};
  // The argument is brought to between 2^27 and 2^29, in steps of 4.
  int down = 11;
  for (; x >= 1 << 29; x /= 4) ++down;
  const int pairs = (std::countl_zero(static_cast<uint32_t>(x)) - 1) / 2 - 1;
  down -= pairs;
  // These have three bits before the point.
  const int64_t half = RoundingShift((x << (2 * pairs)) >> 1, 1);
  int64_t y = ConstantOf<32>(1, 3);
  for (int i = 0; i < 5; ++i) {
    const int64_t cube = F::ShiftLeft(F::Multiply(F::Multiply(y, y), y), 6);
    y = F::ShiftLeft(F::Multiply(ConstantOf<32>(1.5, 3), y) - F::Multiply(half, cube), 3);
  }
  y = F::Multiply(y, ConstantOf<32>(std::numbers::sqrt2 / 2));
  return {static_cast<int32_t>(y << std::max(-down, 0)), -std::max(down, 0)};
}

}  // namespace graphkit::cpu
