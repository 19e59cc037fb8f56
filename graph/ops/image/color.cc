// Colour spaces, and adjustments of colour. Channels come last.
#include <array>
#include <cmath>

#include "graphkit/graph/ops/core/composite.h"
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/tensor/dispatch.h"

namespace graphkit {
namespace {

template <typename T>
using Pixel = std::array<T, 3>;

// A colour as its hue in [0, 1), and its weakest and strongest channels.
template <typename T>
struct Hue {
  explicit Hue(const Pixel<T>& rgb) : low(std::ranges::min(rgb)), high(std::ranges::max(rgb)) {
    if (!(high > low)) return;
    const size_t top = std::ranges::max_element(rgb) - rgb.begin();
    hue = ((rgb[(top + 1) % 3] - rgb[(top + 2) % 3]) / (high - low) + 2 * static_cast<T>(top)) / 6;
    if (hue < 0) hue += 1;
  }
  Hue(T hue, T saturation, T value) : hue(hue), low((1 - saturation) * value), high(value) {}

  T saturation() const { return high > 0 ? (high - low) / high : 0; }

  Pixel<T> ToRgb() const {
    const auto mix = [&](T share) { return low + (high - low) * std::clamp<T>(share, 0, 1); };
    return {mix(std::abs(6 * hue - 3) - 1), mix(2 - std::abs(6 * hue - 2)),
            mix(2 - std::abs(6 * hue - 4))};
  }

  T hue = 0;
  T low;
  T high;
};

// Each of these takes a pixel, and the op's second input if it has one.

using RgbToHsv = decltype([]<typename T>(const Pixel<T>& rgb, T /*unused*/) {
  const Hue color(rgb);
  return Pixel<T>{color.hue, color.saturation(), color.high};
});

using HsvToRgb = decltype([]<typename T>(const Pixel<T>& hsv, T /*unused*/) {
  return Hue(hsv[0], hsv[1], hsv[2]).ToRgb();
});

using ShiftHue = decltype([]<typename T>(const Pixel<T>& rgb, T shift) {
  Hue color(rgb);
  color.hue += shift - std::floor(color.hue + shift);
  return color.ToRgb();
});

using ScaleSaturation = decltype([]<typename T>(const Pixel<T>& rgb, T scale) {
  const Hue color(rgb);
  return Hue(color.hue, std::clamp<T>(color.saturation() * scale, 0, 1), color.high).ToRgb();
});

absl::StatusOr<Shapes> PixelsShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape x, c.Ranked(0));
  GRAPHKIT_REQUIRE(x.rank() >= (c.num_inputs() > 1 ? 3 : 1) && Compatible(x[-1], 3), "shape ", x,
                   " is not that of pixels with 3 channels");
  if (c.num_inputs() > 1) GRAPHKIT_RETURN_IF_ERROR(c.WithRank(1, 0, "the adjustment").status());
  return Shapes{x};
}

template <typename Function>
absl::Status MapPixels(const KernelContext& c) {
  return Dispatch<FloatTypes>(c.dtype(0), [&]<typename T>() {
    const T amount = c.num_inputs() > 1 ? c.input(1).data<float>()[0] : 0;
    const T* in = c.input(0).data<T>().data();
    T* out = c.output().mutable_data<T>().data();
    ParallelFor(c.output().size() / 3, 24, [&](int64_t begin, int64_t end) {
      for (int64_t i = 3 * begin; i < 3 * end; i += 3)
        std::ranges::copy(Function{}(Pixel<T>{in[i], in[i + 1], in[i + 2]}, amount), out + i);
    });
  });
}

template <typename Function>
Op OnPixels(absl::string_view name) {
  return {.name = name, .shape = PixelsShape, .cpu = MapPixels<Function>, .widens_half = true};
}

// Scales each channel about its mean over the image.
absl::Status ExpandContrast(Expansion& e) {
  const Term x = e.Cast(e.input(0), DType::kFloat32);
  const Term factor = e.Add("EnsureShape", {e.input(1)}, {{"shape", Shape{}}});
  const Term mean =
      e.Add("Mean", {x, e.Constant(Tensor::Of<int32_t>({2}, {-3, -2}))}, {{"keep_dims", true}});
  const Term y = e.Add("AddV2", {e.Add("Mul", {e.Add("Sub", {x, mean}), factor}), mean});
  return e.Return({e.Cast(y, e.dtype(e.input(0)))});
}

}  // namespace

std::vector<Op> ColorOps() {
  return {
      Composite<ExpandContrast>("AdjustContrastv2"),
      OnPixels<ShiftHue>("AdjustHue"),
      OnPixels<ScaleSaturation>("AdjustSaturation"),
      OnPixels<HsvToRgb>("HSVToRGB"),
      OnPixels<RgbToHsv>("RGBToHSV"),
  };
}

}  // namespace graphkit
