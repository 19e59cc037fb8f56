#include "graphkit/kernels/tensor/drift.h"

#include <cmath>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "graphkit/kernels/tensor/drift.cc"
// clang-format off
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace graphkit::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// A mapped file need not align its floats. Copying a vector of them to the stack would stall with
// AVX2, where GCC stores it in halves and loads it whole.
template <typename Tag>
HWY_INLINE auto LoadBytes(Tag tag, const std::byte* floats, int64_t index) {
  const auto* from = reinterpret_cast<const uint8_t*>(floats) + index * sizeof(float);
#if HWY_TARGET == HWY_SCALAR
  hn::TFromD<Tag> lane = 0;
  std::memcpy(&lane, from, sizeof(lane));
  return hn::Set(tag, lane);
#else
  return hn::BitCast(tag, hn::LoadU(hn::Repartition<uint8_t, Tag>(), from));
#endif
}

template <bool kIsExact>
std::optional<Drift> Measure(const std::byte* a, const std::byte* b, int64_t size, double rtol,
                             double atol) {
  const hn::CappedTag<double, 8> doubles;
  const hn::Rebind<float, decltype(doubles)> floats;
  const hn::Rebind<int32_t, decltype(doubles)> bits;
  auto largest = hn::Zero(doubles);
  auto distance = largest;
  auto norm = largest;
  auto all_gaps = largest;
  int64_t count = 0;
  for (int64_t i = 0; i < size; i += hn::Lanes(doubles)) {
    const auto narrow_x = LoadBytes(floats, a, i);
    const auto narrow_y = LoadBytes(floats, b, i);
    const auto x = hn::PromoteTo(doubles, narrow_x);
    const auto y = hn::PromoteTo(doubles, narrow_y);
    auto gap = hn::Abs(hn::Sub(x, y));
    if constexpr (kIsExact) {
      count +=
          hn::CountTrue(bits, hn::Ne(hn::BitCast(bits, narrow_x), hn::BitCast(bits, narrow_y)));
    } else {
      all_gaps = hn::Add(all_gaps, gap);
      const auto allowed = hn::MulAdd(hn::Set(doubles, rtol), hn::Max(hn::Abs(x), hn::Abs(y)),
                                      hn::Set(doubles, atol));
      const auto differs = hn::Gt(gap, allowed);
      count += hn::CountTrue(doubles, differs);
      gap = hn::IfThenElseZero(differs, gap);
    }
    largest = hn::Max(largest, gap);
    distance = hn::MulAdd(gap, gap, distance);
    norm = hn::MulAdd(x, x, norm);
  }
  const Drift drift = {count, hn::GetLane(hn::MaxOfLanes(doubles, largest)),
                       hn::GetLane(hn::SumOfLanes(doubles, distance)),
                       hn::GetLane(hn::SumOfLanes(doubles, norm))};
  // No sum of finite float32 numbers, or of their squares, overflows a double.
  const double gaps = drift.squared_distance + hn::GetLane(hn::SumOfLanes(doubles, all_gaps));
  return std::isfinite(gaps) ? std::optional(drift) : std::nullopt;
}

std::optional<Drift> MeasureDrift(const std::byte* a, const std::byte* b, int64_t size, double rtol,
                                  double atol) {
  return (rtol == 0 && atol == 0 ? Measure<true> : Measure<false>)(a, b, size, rtol, atol);
}

bool FindNan(const std::byte* x, int64_t size) {
  const hn::CappedTag<int32_t, 16> bits;
  auto largest = hn::Zero(bits);
  for (int64_t i = 0; i < size; i += hn::Lanes(bits))
    largest = hn::Max(largest, hn::And(LoadBytes(bits, x, i), hn::Set(bits, INT32_MAX)));
  return hn::GetLane(hn::MaxOfLanes(bits, largest)) > 0x7f800000;
}

}  // namespace
}  // namespace graphkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphkit {

HWY_EXPORT(FindNan);
HWY_EXPORT(MeasureDrift);

std::optional<Drift> DriftOfFloats(const std::byte* a, const std::byte* b, int64_t size,
                                   double rtol, double atol) {
  return HWY_DYNAMIC_DISPATCH(MeasureDrift)(a, b, size, rtol, atol);
}

bool HasNanFloat(const std::byte* x, int64_t size) {
  return HWY_DYNAMIC_DISPATCH(FindNan)(x, size);
}

}  // namespace graphkit
#endif
