// Vectors of floats, for the files that Highway compiles once per instruction set.
#if defined(GRAPHKIT_KERNELS_CPU_FLOATS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAPHKIT_KERNELS_CPU_FLOATS_INL_H
#undef GRAPHKIT_KERNELS_CPU_FLOATS_INL_H
#else
#define GRAPHKIT_KERNELS_CPU_FLOATS_INL_H
#endif

#include <array>
#include <cstring>
#include <limits>

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace graphkit::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, 16>;
using V = hn::Vec<Floats>;
inline constexpr Floats kFloats;
inline constexpr int64_t kLanes = hn::MaxLanes(kFloats);
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
// AVX2 or AVX-512, which our own convolutions are written for.
inline constexpr bool kIsWide = HWY_ARCH_X86 != 0 && kLanes >= 8;

HWY_INLINE V All(float value) { return hn::Set(kFloats, value); }
HWY_INLINE V Load(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE void Store(V value, float* to) { hn::StoreU(value, kFloats, to); }

// Loads `count` floats, from one to a vector's worth, and fills up with `rest`.
HWY_INLINE V LoadSome(const float* from, int64_t count, float rest = 1) {
  if (count >= kLanes || kLanes == 1) return Load(from);
  const auto wanted = hn::FirstN(kFloats, count);
  if constexpr (kIsWide)
    return hn::IfThenElse(wanted, hn::MaskedLoad(wanted, kFloats, from), All(rest));
  std::array<float, kLanes> buffer;
  buffer.fill(rest);
  std::memcpy(buffer.data(), from, count * sizeof(float));
  return Load(buffer.data());
}

HWY_INLINE void StoreSome(V value, float* to, int64_t count) {
  if (count >= kLanes || kLanes == 1) return Store(value, to);
  if constexpr (kIsWide) return hn::BlendedStore(value, hn::FirstN(kFloats, count), kFloats, to);
  std::array<float, kLanes> buffer;
  Store(value, buffer.data());
  std::memcpy(to, buffer.data(), count * sizeof(float));
}

// Keeps a NaN, for which x86 gives the second operand.
HWY_INLINE V Clamp(V x, V low, V high) {
  const V limited = hn::Min(high, hn::Max(low, x));
  return kIsWide ? limited : hn::IfThenElse(hn::IsNaN(x), x, limited);
}

}  // namespace graphkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
