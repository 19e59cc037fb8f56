// Vectors of 8-bit numbers: their products, and Multiplier::Apply() with what follows it.
#if defined(GRAPHKIT_KERNELS_CPU_REQUANTIZE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAPHKIT_KERNELS_CPU_REQUANTIZE_INL_H
#undef GRAPHKIT_KERNELS_CPU_REQUANTIZE_INL_H
#else
#define GRAPHKIT_KERNELS_CPU_REQUANTIZE_INL_H
#endif

#include "graphkit/kernels/cpu/floats-inl.h"
#include "graphkit/kernels/cpu/quantized.h"
#include "graphkit/kernels/tensor/memory.h"

#if HWY_TARGET <= HWY_AVX2 && HWY_ARCH_X86
HWY_BEFORE_NAMESPACE();
namespace graphkit::cpu::HWY_NAMESPACE {

inline constexpr hn::Rebind<int32_t, Floats> kInts;
inline constexpr hn::Rebind<uint32_t, Floats> kWords;
inline constexpr hn::Rebind<uint8_t, Floats> kBytes;
inline constexpr hn::Repartition<int64_t, Floats> kLongs;
using Ints = hn::Vec<decltype(kInts)>;

// What to flip in a byte of this dtype to make it unsigned, and so also what that adds to it.
inline int32_t SignBitOf(DType dtype) { return dtype == DType::kInt8 ? 128 : 0; }

// Up to a vector's worth of int8_t or uint8_t.
template <typename Byte>
HWY_INLINE Ints LoadBytes(const Byte* from, int64_t count) {
  const hn::Rebind<Byte, Floats> bytes;
  if (HWY_LIKELY(count >= kLanes)) return hn::PromoteTo(kInts, hn::LoadU(bytes, from));
  if constexpr (kLanes == 16)
    return hn::PromoteTo(kInts, hn::MaskedLoad(hn::FirstN(bytes, count), bytes, from));
  std::array<Byte, kLanes> rest{};
  std::memcpy(rest.data(), from, count);
  return hn::PromoteTo(kInts, hn::LoadU(bytes, rest.data()));
}

// These add to each sum the products of the parts of two words: two int16 in each, or four uint8
// and four int8. Highway has no VNNI target that all such processors meet, so they are spelt out.
template <bool kHasVnni>
HWY_INLINE Ints AddPairs(Ints sums, Ints x, Ints weights) {
  if constexpr (!kHasVnni) {
    Ints products;
    asm("vpmaddwd %2, %1, %0" : "=v"(products.raw) : "v"(x.raw), "v"(weights.raw));
    asm("vpaddd %1, %0, %0" : "+v"(sums.raw) : "v"(products.raw));
  } else if constexpr (kLanes == 16) {
    asm("vpdpwssd %2, %1, %0" : "+v"(sums.raw) : "v"(x.raw), "v"(weights.raw));
  } else {
    asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums.raw) : "x"(x.raw), "x"(weights.raw));
  }
  return sums;
}

HWY_INLINE Ints AddQuads(Ints sums, Ints x, Ints weights) {
  if constexpr (kLanes == 16) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(x.raw), "v"(weights.raw));
  } else {
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums.raw) : "x"(x.raw), "x"(weights.raw));
  }
  return sums;
}

// The factors and the biases of one vector of channels.
struct Rescaler {
  void Set(int64_t lane, Multiplier factor, int32_t its_bias) {
    if (factor.shift < -31) factor = {.shift = -1};  // Any result would be 0.
    bias[lane] = its_bias;
    mantissa[lane] = factor.mantissa;
    up[lane] = std::max(factor.shift, 0);
    down[lane] = std::max(-factor.shift, 0);
    half[lane] = static_cast<int32_t>((int64_t{1} << down[lane]) / 2);
    nudges[lane % 2][lane / 2] = (int64_t{half[lane]} << 31) + (1 << 30);
  }

  std::array<int32_t, kLanes> bias{}, mantissa{}, up{}, down{}, half{};
  // What both roundings add to the products of the even lanes, and of the odd ones.
  std::array<std::array<int64_t, kLanes / 2>, 2> nudges{};
};

inline std::vector<Rescaler> RescalersOf(absl::Span<const Multiplier> factors,
                                         absl::Span<const int32_t> bias, int64_t channels) {
  std::vector<Rescaler> all(DivideUp(channels, kLanes));
  for (int64_t c = 0; c < channels; ++c) {
    const Multiplier factor = factors.empty() ? Multiplier() : factors[factors.size() > 1 ? c : 0];
    all[c / kLanes].Set(c % kLanes, factor, bias.empty() ? 0 : bias[c]);
  }
  return all;
}

// A Rescaler in registers.
class Rescaling {
 public:
  HWY_INLINE explicit Rescaling(const Rescaler& from)
      : bias_(hn::LoadU(kInts, from.bias.data())),
        mantissa_(hn::LoadU(kInts, from.mantissa.data())),
        odd_mantissa_(hn::Shuffle2301(mantissa_)),
        up_(hn::LoadU(kInts, from.up.data())),
        down_(hn::LoadU(kInts, from.down.data())),
        half_(hn::LoadU(kInts, from.half.data())) {}

  HWY_INLINE Ints operator()(Ints sums) const {
    const hn::Repartition<uint64_t, Floats> pairs;
    const Ints x = hn::Shl(hn::Add(sums, bias_), up_);
    const auto nudge = hn::Set(kLongs, 1 << 30);
    const auto even = hn::BitCast(pairs, hn::Add(hn::MulEven(x, mantissa_), nudge));
    const auto odd = hn::Add(hn::MulEven(hn::Shuffle2301(x), odd_mantissa_), nudge);
    const Ints product = hn::OddEven(hn::BitCast(kInts, hn::Add(odd, odd)),
                                     hn::BitCast(kInts, hn::ShiftRight<31>(even)));
    // On the magnitude, halves go away from zero, and as an unsigned number it cannot overflow.
    const Ints size = hn::BitCast(
        kInts,
        hn::Shr(hn::BitCast(kWords, hn::Add(hn::Abs(product), half_)), hn::BitCast(kWords, down_)));
    return hn::IfThenElse(hn::Lt(product, hn::Zero(kInts)), hn::Neg(size), size);
  }

 private:
  Ints bias_, mantissa_, odd_mantissa_, up_, down_, half_;
};

// The same in half the steps, if every factor is below a half. It may be one too high for a
// negative result, so it is for those that a ReLU follows.
class PositiveRescaling {
 public:
  static bool Suits(const Requantization& to) {
    return to.low >= to.zero_point && std::ranges::all_of(to.factors, [](Multiplier factor) {
             return factor.shift < 0 || factor.mantissa == 0;
           });
  }

  HWY_INLINE explicit PositiveRescaling(const Rescaler& from)
      : bias_(hn::LoadU(kInts, from.bias.data())),
        mantissa_(hn::LoadU(kInts, from.mantissa.data())),
        odd_mantissa_(hn::Shuffle2301(mantissa_)),
        down_(hn::Max(hn::Sub(hn::LoadU(kInts, from.down.data()), hn::Set(kInts, 1)),
                      hn::Zero(kInts))),
        even_nudge_(hn::LoadU(kLongs, from.nudges[0].data())),
        odd_nudge_(hn::LoadU(kLongs, from.nudges[1].data())) {}

  HWY_INLINE Ints operator()(Ints sums) const {
    const Ints x = hn::Add(sums, bias_);
    const Ints even = hn::BitCast(kInts, hn::Add(hn::MulEven(x, mantissa_), even_nudge_));
    const Ints odd =
        hn::BitCast(kInts, hn::Add(hn::MulEven(hn::Shuffle2301(x), odd_mantissa_), odd_nudge_));
    return hn::Shr(hn::OddEven(odd, hn::Shuffle2301(even)), down_);
  }

 private:
  Ints bias_, mantissa_, odd_mantissa_, down_;
  hn::Vec<decltype(kLongs)> even_nudge_, odd_nudge_;
};

// Adds the zero point, limits the result, and stores up to a vector's worth of it.
class ByteWriter {
 public:
  HWY_INLINE explicit ByteWriter(const Requantization& to)
      : zero_(hn::Set(kInts, to.zero_point)),
        low_(hn::Set(kInts, to.low - to.zero_point)),
        high_(hn::Set(kInts, to.high - to.zero_point)) {}

  HWY_INLINE void operator()(Ints x, uint8_t* to, int64_t count) const {
    const Ints limited = hn::Add(hn::Min(hn::Max(x, low_), high_), zero_);
    const auto bytes = hn::TruncateTo(kBytes, hn::BitCast(kWords, limited));
    if (HWY_LIKELY(count >= kLanes)) return hn::StoreU(bytes, kBytes, to);
    hn::BlendedStore(bytes, hn::FirstN(kBytes, count), kBytes, to);
  }

 private:
  Ints zero_, low_, high_;
};

}  // namespace graphkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
