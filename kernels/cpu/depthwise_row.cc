#include "graphkit/kernels/cpu/depthwise_row.h"

#include "graphkit/kernels/cpu/channels_last.h"
#include "graphkit/kernels/cpu/gemm.h"
#include "graphkit/kernels/cpu/vector_math.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "graphkit/kernels/cpu/depthwise_row.cc"
// clang-format off
#include "hwy/foreach_target.h"
#include "graphkit/kernels/cpu/floats-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace graphkit::cpu::HWY_NAMESPACE {
namespace {

// With a row of weights, as many sums as AVX2 has registers for.
constexpr int kPixels = 7;

struct Layer {
  WindowAxis down, across;
  int64_t channels;
  const float* weights;
  const float* bias;
  Activator activator;
};

struct Image {
  const float* first;
  int64_t mask;
};

// One vector of channels of the pixels from (y, x) on. Each input is loaded once, for all that use
// it.
template <int kSize, int kStride, bool kIsInside>
HWY_INLINE void ConvolvePixels(const Layer& layer, Image image, int64_t y, int64_t x,
                               int64_t channel, float* out) {
  const int64_t channels = layer.channels;
  const int64_t width = layer.across.input;
  const int64_t top = y * layer.down.stride - layer.down.pad_before;
  const int64_t left = x * kStride - layer.across.pad_before;
  std::array<V, kPixels> sums;
  const V bias = layer.bias != nullptr ? Load(layer.bias + channel) : All(0);
#pragma GCC unroll 8
  for (V& sum : sums) sum = bias;
  for (int64_t i = std::max<int64_t>(0, -top);
       i < std::min(layer.down.size, layer.down.input - top); ++i) {
    std::array<V, kSize> weights;
#pragma GCC unroll 8
    for (int k = 0; k < kSize; ++k)
      weights[k] = Load(layer.weights + (i * kSize + k) * channels + channel);
    int64_t at = (((top + i) & image.mask) * width + left) * channels + channel;
#pragma GCC unroll 24
    for (int column = 0; column < (kPixels - 1) * kStride + kSize; ++column, at += channels) {
      const V value =
          kIsInside || static_cast<uint64_t>(left + column) < static_cast<uint64_t>(width)
              ? Load(image.first + at)
              : All(0);
#pragma GCC unroll 8
      for (int pixel = 0; pixel < kPixels; ++pixel) {
        if (const int k = column - pixel * kStride; k >= 0 && k < kSize)
          sums[pixel] = hn::MulAdd(value, weights[k], sums[pixel]);
      }
    }
  }
  const V low = All(layer.activator.low());
  const V high = All(layer.activator.high());
  const int64_t count = layer.across.output - x;
#pragma GCC unroll 8
  for (int pixel = 0; pixel < kPixels; ++pixel) {
    if (kIsInside || pixel < count)
      Store(Clamp(sums[pixel], low, high), out + (x + pixel) * channels + channel);
  }
}

template <int kSize, int kStride>
void ConvolveRow(const Layer& layer, Image image, int64_t y, float* out) {
  for (int64_t x = 0; x < layer.across.output && kIsWide; x += kPixels) {
    const int64_t left = x * kStride - layer.across.pad_before;
    const bool is_inside =
        left >= 0 && left + int64_t{kPixels - 1} * kStride + kSize <= layer.across.input;
    for (int64_t next = 0; next < layer.channels; next += kLanes) {
      // The last vector overlaps the one before it.
      const int64_t channel = std::min(next, layer.channels - kLanes);
      is_inside ? ConvolvePixels<kSize, kStride, true>(layer, image, y, x, channel, out)
                : ConvolvePixels<kSize, kStride, false>(layer, image, y, x, channel, out);
    }
    layer.activator.ApplyRest(out + x * layer.channels,
                              std::min<int64_t>(kPixels, layer.across.output - x) * layer.channels);
  }
}

DepthwiseRow KernelFor(const Window& window, const WeightCache::Packed& weights,
                       const Epilogue& epilogue) {
  const WindowAxis& across = window.axes[1];
  const auto pick = [&](int size, auto one, auto two) {
    return across.size != size ? nullptr : across.stride == 1 ? one : two;
  };
  auto* convolve = pick(3, ConvolveRow<3, 1>, ConvolveRow<3, 2>);
  if (convolve == nullptr) convolve = pick(5, ConvolveRow<5, 1>, ConvolveRow<5, 2>);
  if (convolve == nullptr) convolve = pick(7, ConvolveRow<7, 1>, ConvolveRow<7, 2>);
  const Layer layer = {window.axes[0],          across,
                       window.in_channels,      FloatsOf(*weights),
                       FloatsOf(epilogue.bias), Activator(epilogue.activation, epilogue.alpha)};
  return [=, kept = std::pair(weights, epilogue.bias)](const float* image, int64_t mask, int64_t y,
                                                       float* out) {
    convolve(layer, {image, mask}, y, out);
  };
}

}  // namespace
}  // namespace graphkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphkit::cpu {

HWY_EXPORT(KernelFor);

bool SuitsDepthwiseRow(const Window& window, const Epilogue& epilogue) {
  const WindowAxis& across = window.axes.back();
  return window.axes.size() == 2 && window.groups == window.in_channels &&
         window.groups == window.out_channels && window.groups >= GemmLanes() &&
         !epilogue.adds_residual && window.Each(&WindowAxis::dilation) == Dims{1, 1} &&
         across.stride <= 2 && (across.size == 3 || across.size == 5 || across.size == 7);
}

absl::StatusOr<DepthwiseRow> DepthwiseRowOf(const Window& window, const Tensor& filter,
                                            const Epilogue& epilogue, WeightCache& cache) {
  if (!SuitsDepthwiseRow(window, epilogue))
    return Unimplemented("it is not a common depthwise convolution");
  GRAPHKIT_ASSIGN_OR_RETURN(const WeightCache::Packed weights,
                            cache.Get("scaled", {&filter, &epilogue.scale}, [&] {
                              absl::StatusOr<Tensor> scaled = filter.Clone();
                              if (scaled.ok() && !epilogue.scale.is_null())
                                Apply(ScalarFunction::kMul, *scaled, epilogue.scale, *scaled);
                              return scaled;
                            }));
  return HWY_DYNAMIC_DISPATCH(KernelFor)(window, weights, epilogue);
}

}  // namespace graphkit::cpu
#endif
