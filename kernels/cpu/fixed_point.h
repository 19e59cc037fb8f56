// The fixed-point arithmetic of TensorFlow Lite's reference kernels, to the last bit.
#pragma once

#include <algorithm>
#include <cstdint>

namespace graphkit::cpu {

// x / 2^shift, with halves rounded away from zero.
inline int64_t RoundingShift(int64_t x, int shift) {
  const int64_t half = (int64_t{1} << shift) >> 1;
  return (x + half - (x < 0 && shift > 0 ? 1 : 0)) >> shift;
}

// Numbers of `kBits` bits, held in an int64_t. Unless said otherwise, they run from -1 to 1.
template <int kBits>
struct FixedPoint {
  static constexpr int64_t kOne = (int64_t{1} << (kBits - 1)) - 1;  // As near as it gets.

  static int64_t Saturate(int64_t x) { return std::clamp(x, -kOne - 1, kOne); }
  static int64_t ShiftLeft(int64_t x, int shift) { return Saturate(x * (int64_t{1} << shift)); }
  // Halves are rounded up.
  static int64_t Multiply(int64_t a, int64_t b) {
    return std::min((a * b + (int64_t{1} << (kBits - 2))) >> (kBits - 1), kOne);
  }

  // `x` has that many bits before the point. For the first it must not be positive.
  static int64_t Exp(int64_t x, int integer_bits);
  static int64_t Logistic(int64_t x, int integer_bits);
  static int64_t Tanh(int64_t x, int integer_bits);
  // 1 / (1 + x), for x from 0 to 1.
  static int64_t OneOverOnePlus(int64_t x);
};

// The factor `mantissa` * 2^(shift - 31).
struct Multiplier {
  // Of a factor that is not negative.
  static Multiplier Of(double factor);
  // Of 1 / sqrt(x), by Newton's method.
  static Multiplier OfInverseRoot(int32_t x);
  // One that does only what RoundingShift() does, to numbers of up to 30 bits.
  static Multiplier Dividing(int shift) { return {FixedPoint<32>::kOne, -shift}; }

  // It rounds twice: after the product, and after the shift.
  int32_t Apply(int32_t x) const {
    const auto scaled = static_cast<int32_t>(static_cast<uint32_t>(x) << std::max(shift, 0));
    return static_cast<int32_t>(
        RoundingShift(FixedPoint<32>::Multiply(scaled, mantissa), std::max(-shift, 0)));
  }
  // For the sums of 16-bit activations. It rounds once, but keeps only 16 bits of the mantissa.
  int32_t Apply(int64_t x) const {
    const int64_t coarse =
        std::min<int64_t>((int64_t{mantissa} + (1 << 15)) >> 16, FixedPoint<16>::kOne);
    const int down = std::max(15 - shift, 1);
    return static_cast<int32_t>((x * coarse + (int64_t{1} << (down - 1))) >> down);
  }

  int32_t mantissa = 0;
  int shift = 0;  // From -62 to 30.
};

}  // namespace graphkit::cpu
