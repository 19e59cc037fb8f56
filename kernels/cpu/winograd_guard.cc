// Sizes are compared as energies, which are sums of squares. A pixel's energy is about the square
// of what it adds to an output, so it does not matter how the channels are scaled.
#include "graphkit/kernels/cpu/winograd_guard.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <mutex>
#include <numeric>

#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/cpu/channels_last.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "graphkit/kernels/cpu/winograd_guard.cc"
// clang-format off
#include "hwy/foreach_target.h"
#include "graphkit/kernels/cpu/floats-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace graphkit::cpu::HWY_NAMESPACE {
namespace {

// Adds up the squares of a filter of [depth, 9, channels, columns], into `taps` of [9, columns] and
// into the largest sum for each channel.
void WeighFilter(const Tensor& filter, const float* scale, float* taps, float* gains) {
  const int64_t channels = filter.dim(2);
  const int64_t columns = filter.dim(3);
  for (int64_t channel = 0; channel < channels; ++channel) {
    V largest = All(0);
    for (int64_t k = 0; k < columns; k += kLanes) {
      const V factor = scale != nullptr ? LoadSome(scale + k, columns - k) : All(1);
      V sum = All(0);
      for (int64_t tap = 0; tap < 9 * filter.dim(0); ++tap) {
        const float* from = FloatsOf(filter) + (tap * channels + channel) * columns + k;
        const V weight = hn::Mul(LoadSome(from, columns - k, 0), factor);
        float* total = taps + tap % 9 * columns + k;
        StoreSome(hn::MulAdd(weight, weight, LoadSome(total, columns - k)), total, columns - k);
        sum = hn::MulAdd(weight, weight, sum);
      }
      largest = hn::Max(largest, sum);
    }
    gains[channel] = hn::GetLane(hn::MaxOfLanes(kFloats, largest));
  }
}

// Writes each pixel's energy, and returns the least and the greatest. A NaN counts as infinite.
std::pair<float, float> WeighPixels(const float* pixels, absl::Span<const float> gains,
                                    absl::Span<float> energies) {
  const int64_t channels = std::ssize(gains);
  const int64_t whole = channels / kLanes * kLanes;
  float least = kInfinity;
  float greatest = 0;
  for (float& out : energies) {
    V sum = All(0);
    for (int64_t c = 0; c < whole; c += kLanes) {
      const V x = Load(pixels + c);
      sum = hn::MulAdd(hn::Mul(x, x), Load(gains.data() + c), sum);
    }
    if (whole < channels) {
      const V x = LoadSome(pixels + whole, channels - whole, 0);
      sum = hn::MulAdd(hn::Mul(x, x), LoadSome(gains.data() + whole, channels - whole), sum);
    }
    const float total = hn::GetLane(hn::SumOfLanes(kFloats, sum));
    const float energy = total < kInfinity ? total : kInfinity;
    least = std::min(least, energy);
    greatest = std::max(greatest, energy);
    out = energy;
    pixels += channels;
  }
  return {least, greatest};
}

}  // namespace
}  // namespace graphkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphkit::cpu {

HWY_EXPORT(WeighFilter);
HWY_EXPORT(WeighPixels);

namespace {

// Winograd's error is a few millionths of the largest term in a tile. On photographs, the terms of
// trained ResNets stay below 40, and those of one layer are within a factor of 15.
constexpr float kMostEnergy = 64 * 64;
constexpr float kMostContrast = 32 * 32;

}  // namespace

WinogradGuard::WinogradGuard(const Window& window, std::vector<float> gains)
    : down_(window.axes[window.axes.size() - 2]),
      across_(window.axes.back()),
      gains_(std::move(gains)) {}

absl::StatusOr<WinogradGuard> WinogradGuard::Make(const Window& window, const Tensor& filter,
                                                  const Tensor& scale) {
  const int64_t channels = window.in_channels;
  const int64_t columns = window.out_channels;
  std::vector<float> taps(9 * columns);
  std::vector<float> gains(channels);
  const Tensor by_tap =
      filter.Reshape({filter.size() / (9 * channels * columns), 9, channels, columns});
  HWY_DYNAMIC_DISPATCH(WeighFilter)(by_tap, FloatsOf(scale), taps.data(), gains.data());
  // A tap that dwarfs another would blur the outputs where it meets only zeros or padding.
  for (int64_t k = 0; k < columns; ++k) {
    float weakest = INFINITY;
    float sum = 0;
    for (int64_t tap = 0; tap < 9; ++tap) {
      const float energy = taps[tap * columns + k];
      if (energy > 0) weakest = std::min(weakest, energy);
      sum += energy;
    }
    if (!std::isfinite(sum) || sum > 9 * kMostContrast * weakest)
      return Unimplemented("the weights are too uneven");
  }
  // Large inputs count as large even where the weights are small.
  if (const float total = std::reduce(gains.begin(), gains.end()); total > 0 && total < 1) {
    for (float& gain : gains) gain /= total;
  }
  return WinogradGuard(window, std::move(gains));
}

// Whether each window of the tile whose first output is at (y, x) has a pixel that the tile's
// greatest does not dwarf.
bool WinogradGuard::IsEven(const float* plane, int64_t y, int64_t x) const {
  std::array<std::array<float, 6>, 6> tile{};
  float greatest = 0;
  for (int64_t i = 0, row = y - down_.pad_before; i < 6; ++i, ++row) {
    for (int64_t j = 0, column = x - across_.pad_before; j < 6; ++j, ++column) {
      if (row >= 0 && row < down_.input && column >= 0 && column < across_.input)
        tile[i][j] = plane[row * across_.input + column];
      greatest = std::max(greatest, tile[i][j]);
    }
  }
  for (int64_t i = 0; i < std::min<int64_t>(4, down_.output - y); ++i) {
    for (int64_t j = 0; j < std::min<int64_t>(4, across_.output - x); ++j) {
      bool is_dwarfed = true;
      for (int64_t k = 0; k < 9 && is_dwarfed; ++k)
        is_dwarfed = kMostContrast * tile[i + k / 3][j + k % 3] < greatest;
      if (is_dwarfed) return false;
    }
  }
  return true;
}

absl::StatusOr<bool> WinogradGuard::Admits(const Tensor& input, Scratch& scratch) const {
  const int64_t channels = std::ssize(gains_);
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor room,
                            scratch.Take(DType::kFloat32, {input.size() / channels}));
  const absl::Span<float> energies = room.mutable_data<float>();
  std::mutex mutex;
  float least = INFINITY;
  float greatest = 0;
  ParallelFor(room.size(), channels, [&](int64_t begin, int64_t end) {
    const auto [low, high] = HWY_DYNAMIC_DISPATCH(WeighPixels)(
        FloatsOf(input) + begin * channels, gains_, energies.subspan(begin, end - begin));
    const std::lock_guard lock(mutex);
    least = std::min(least, low);
    greatest = std::max(greatest, high);
  });
  if (greatest > kMostEnergy) return false;
  // Most inputs are so even as a whole that no tile needs a look.
  if (greatest <= kMostContrast * least) return true;
  for (int64_t start = 0; start < room.size(); start += down_.input * across_.input) {
    for (int64_t y = 0; y < down_.output; y += 4) {
      for (int64_t x = 0; x < across_.output; x += 4) {
        if (!IsEven(&energies[start], y, x)) return false;
      }
    }
  }
  return true;
}

}  // namespace graphkit::cpu
#endif
