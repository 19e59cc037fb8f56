// Resizing NHWC images with a filter that is applied along each axis in turn. Weights are worked
// out in float32, as in TensorFlow.
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "absl/strings/ascii.h"
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/graph/ops/image/resize.h"
#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/memory_budget.h"

namespace graphkit {
namespace {

struct Tap {
  int64_t position;
  float weight;
};
// What one position along an axis of the output is made of.
using Taps = absl::InlinedVector<Tap, 4>;

void Normalize(Taps& taps) {
  float sum = 0;
  for (const Tap& tap : taps) sum += tap.weight;
  const bool is_usable = std::abs(sum) >= 1000 * std::numeric_limits<float>::min();
  for (Tap& tap : taps) tap.weight *= is_usable ? 1 / sum : 0;
}

Taps AreaTaps(const KernelContext& c, int axis, int64_t i) {
  const float scale = ResizeScale(c, axis);
  const float from = static_cast<float>(i) * scale;
  const float to = static_cast<float>(i + 1) * scale;
  Taps taps;
  for (auto at = static_cast<int64_t>(from); static_cast<float>(at) < to; ++at) {
    const float covered =
        std::min(static_cast<float>(at + 1), to) - std::max(static_cast<float>(at), from);
    taps.push_back({std::min(at, c.shape(0)[axis] - 1), covered / scale});
  }
  return taps;
}

// Keys's cubic, at a distance below 2.
float Cubic(float x, float a) {
  return x < 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : ((a * x - 5 * a) * x + 8 * a) * x - 4 * a;
}

// With half-pixel centres, what lies outside is left out. Without, the edge is repeated.
Taps BicubicTaps(const KernelContext& c, int axis, int64_t i) {
  constexpr float kSteps = 1024;  // TensorFlow's weights come from a table.
  const bool centers = c.attr<bool>("half_pixel_centers");
  const float half = centers ? 0.5F : 0;
  const float position = (static_cast<float>(i) + half) * ResizeScale(c, axis) - half;
  const float fraction = std::nearbyint((position - std::floor(position)) * kSteps) / kSteps;
  Taps taps;
  for (int k = -1; k <= 2; ++k) {
    const int64_t at = static_cast<int64_t>(std::floor(position)) + k;
    const int64_t inside = std::clamp<int64_t>(at, 0, c.shape(0)[axis] - 1);
    const float weight =
        Cubic(std::abs(static_cast<float>(k) - fraction), centers ? -0.5F : -0.75F);
    taps.push_back({inside, centers && inside != at ? 0 : weight});
  }
  if (centers) Normalize(taps);
  return taps;
}

struct SamplingKernel {
  absl::string_view name;
  float radius;
  float (*at)(float distance);
};

template <int kRadius>
float Lanczos(float x) {
  const float angle = std::numbers::pi_v<float> * x;
  if (x > kRadius) return 0;
  return x <= 1e-3F ? 1 : kRadius * std::sin(angle) * std::sin(angle / kRadius) / (angle * angle);
}

float Mitchell(float x) {
  if (x >= 2) return 0;
  return x >= 1 ? ((-7.0F / 18 * x + 2) * x - 10.0F / 3) * x + 16.0F / 9
                : (7.0F / 6 * x - 2) * x * x + 8.0F / 9;
}

absl::StatusOr<const SamplingKernel*> SamplingKernelOf(const Attrs& attrs) {
  static constexpr auto kKernels = std::to_array<SamplingKernel>({
      {"box", 1, [](float x) { return x < 0.5F    ? 1
                                      : x == 0.5F ? 0.5F
                                                  : 0; }},
      {"gaussian", 1.5, [](float x) { return x < 1.5F ? std::exp(-2 * x * x) : 0; }},
      {"keyscubic", 2, [](float x) { return x < 2 ? Cubic(x, -0.5F) : 0; }},
      {"lanczos1", 1, Lanczos<1>},
      {"lanczos3", 3, Lanczos<3>},
      {"lanczos5", 5, Lanczos<5>},
      {"mitchellcubic", 2, Mitchell},
      {"triangle", 1, [](float x) { return std::max(1 - x, 0.0F); }},
  });
  const auto& name = attrs.Get<std::string>("kernel_type");
  const auto* found =
      std::ranges::find(kKernels, absl::AsciiStrToLower(name), &SamplingKernel::name);
  GRAPHKIT_REQUIRE(found != kKernels.end(), Quote(name), " is not a kernel_type");
  return found;
}

// Antialiasing widens the kernel when the image shrinks.
Taps ScaledTaps(const KernelContext& c, int axis, int64_t i) {
  const SamplingKernel& kernel = **SamplingKernelOf(c.attrs());
  const float step = 1 / c.input(2).data<float>()[axis - 1];
  const float center =
      (static_cast<float>(i) + 0.5F) * step - step * c.input(3).data<float>()[axis - 1];
  const auto size = static_cast<float>(c.shape(0)[axis]);
  if (!(center >= 0 && center <= size)) return {};
  const float width = c.attr<bool>("antialias") ? std::max(step, 1.0F) : 1;
  const auto inside = [&](float at) {
    return std::min(static_cast<int64_t>(std::clamp(at, 0.0F, size)), c.shape(0)[axis] - 1);
  };
  const int64_t last = inside(std::floor(center + kernel.radius * width - 0.5F));
  Taps taps;
  for (int64_t at = inside(std::ceil(center - kernel.radius * width - 0.5F)); at <= last; ++at)
    taps.push_back(
        {at, kernel.at(std::abs((static_cast<float>(at) + 0.5F - center) * (1 / width)))});
  Normalize(taps);
  return taps;
}

// Both are [outer, position, inner].
void Filter(const Tensor& in, const std::vector<Taps>& taps, const Tensor& out) {
  const int64_t inner = in.dim(2);
  const float* from = in.data<float>().data();
  float* to = out.mutable_data<float>().data();
  ParallelFor(out.dim(0) * out.dim(1), 4 * inner, [&](int64_t begin, int64_t end) {
    std::fill(to + begin * inner, to + end * inner, 0);
    for (int64_t i = begin; i < end; ++i) {
      float* __restrict sums = to + i * inner;
      for (const auto& [position, weight] : taps[i % out.dim(1)]) {
        const float* source = from + (i / out.dim(1) * in.dim(1) + position) * inner;
        for (int64_t k = 0; k < inner; ++k) sums[k] += weight * source[k];
      }
    }
  });
}

template <Taps (*kTaps)(const KernelContext&, int axis, int64_t position)>
absl::Status ResampleCpu(const KernelContext& c) {
  if (c.output().size() == 0) return absl::OkStatus();
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor images, Cast(c.input(0), DType::kFloat32));
  for (const int axis : {1, 2}) {
    const int64_t size = c.output().dim(axis);
    std::vector<Taps> taps;
    for (int64_t i = 0, bytes = 0; i < size; ++i) {
      bytes += int64_t{sizeof(Tap)} * (std::ssize(taps.emplace_back(kTaps(c, axis, i))) + 4);
      GRAPHKIT_RETURN_IF_ERROR(ExpectRoomFor(bytes));
    }
    GRAPHKIT_ASSIGN_OR_RETURN(
        const Tensor filtered,
        axis == 2 ? c.output()
                  : c.scratch().Take(DType::kFloat32, WithDim(images.shape(), axis, size)));
    Filter(AroundAxis(images, axis), taps, AroundAxis(filtered, axis));
    images = filtered;
  }
  return absl::OkStatus();
}

absl::StatusOr<Shapes> ScaleAndTranslateShape(const ShapeContext& c) {
  GRAPHKIT_RETURN_IF_ERROR(SamplingKernelOf(c.attrs()).status());
  GRAPHKIT_REQUIRE(Compatible(c.shape(2), {2}) && Compatible(c.shape(3), {2}),
                   "the scale and the translation must each have two elements");
  return ResizeShape(c);
}

absl::Status ScaleAndTranslateCpu(const KernelContext& c) {
  for (const float scale : c.input(2).data<float>())
    GRAPHKIT_REQUIRE(scale > 0, "the scale must be positive, not ", scale);
  return ResampleCpu<ScaledTaps>(c);
}

}  // namespace

std::vector<Op> ResampleOps() {
  return {
      {.name = "ResizeArea", .shape = ResizeShape, .cpu = ResampleCpu<AreaTaps>},
      {.name = "ResizeBicubic", .shape = ResizeShape, .cpu = ResampleCpu<BicubicTaps>},
      {.name = "ScaleAndTranslate", .shape = ScaleAndTranslateShape, .cpu = ScaleAndTranslateCpu},
  };
}

}  // namespace graphkit
