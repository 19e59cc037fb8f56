// Poolings and resizes.
#include "graphkit/graph/lower/tflite/ops.h"

namespace graphkit::lower::tflite {
namespace {

WindowAxes PoolWindowOf(const Site& op) {
  return WindowOf(op, op.input(0).shape(), {op.Int("filter_height"), op.Int("filter_width")});
}

Values AveragePoolOf(const Site& op) {
  const WindowAxes axes = PoolWindowOf(op);
  if (!IsQuantized(op)) return {Activate(op, AveragePool(op.input(0), axes, Unpadded(axes)))};
  // The sums are whole numbers, and so can be had back exactly from their means.
  const Value means = PaddedMean(Cast(op.input(0), DType::kFloat64), axes);
  const Value sums = Apply("Round", {means * static_cast<double>(axes[0].size * axes[1].size)});
  Encoding to = Encoding::Of(op);
  to.zero_point = 0;
  return {Encode(sums / Cast(WindowCounts(axes, Unpadded(axes)), DType::kFloat64), to)};
}

Values L2PoolOf(const Site& op) {
  const Value& x = op.input(0);
  const WindowAxes axes = PoolWindowOf(op);
  return {Activate(op, Apply("Sqrt", {AveragePool(x * x, axes, Unpadded(axes))}))};
}

Values MaxPoolOf(const Site& op) {
  const Value pooled = MaxPool(op.input(0), PoolWindowOf(op));
  if (!IsQuantized(op)) return {Activate(op, pooled)};
  return {Clamp(pooled, Encoding::Of(op).low, Encoding::Of(op).high)};
}

Dims NewSizes(const Site& op) {
  op.input(0).OfRank(4, "the input");
  Dims sizes = op.input(1).Ints();
  Ensure(sizes.size() == 2 && sizes[0] > 0 && sizes[1] > 0, "cannot resize to ", FormatDims(sizes));
  return sizes;
}

Values ResizeNearest(const Site& op) {
  Value x = op.input(0);
  const bool aligns = op.Flag("align_corners");
  const float offset = op.Flag("half_pixel_centers") ? 0.5 : 0;
  for (int64_t axis = 1; const int64_t size : NewSizes(op)) {
    const int64_t old = x.dim(axis);
    const int64_t less = aligns && size > 1 ? 1 : 0;
    const float scale = static_cast<float>(old - less) / static_cast<float>(size - less);
    const Value sources = Tabulate<int64_t>({size}, [&](int64_t i) {
      const float place = (static_cast<float>(i) + offset) * scale;
      return std::min(static_cast<int64_t>(aligns ? std::round(place) : place), old - 1);
    });
    x = Gather(x, sources, axis++);
  }
  return {x};
}

// Signed integers are interpolated in fixed point, with 10 bits along each axis.
Values ResizeBilinear(const Site& op) {
  constexpr int64_t kUnit = 1 << 10;
  const Dims sizes = NewSizes(op);
  const DType dtype = op.input(0).dtype();
  if (dtype != DType::kInt8 && dtype != DType::kInt16) {
    const Value y =
        Apply("ResizeBilinear", {op.input(0), IntList(sizes, DType::kInt32)}, op.attrs());
    return {IsFloat(dtype) ? y : y + 0.5};
  }
  Value x = Cast(op.input(0), DType::kInt64);
  const bool is_centered = op.Flag("half_pixel_centers");
  for (int64_t axis = 1; const int64_t size : sizes) {
    const int64_t old = x.dim(axis);
    const int64_t less = op.Flag("align_corners") && size > 1 ? 1 : 0;
    const int64_t step = (kUnit * (old - less) + (size - less) / 2) / (size - less);
    const auto place = [&](int64_t i) {
      return i * step + (is_centered ? step / 2 - kUnit / 2 : 0);
    };
    const auto inside = [&](int64_t pixel) {
      return std::max<int64_t>(std::min(pixel, old - 1), 0);
    };
    const Value lower =
        Tabulate<int64_t>({size}, [&](int64_t i) { return inside(place(i) / kUnit); });
    const Value upper = Tabulate<int64_t>(
        {size}, [&](int64_t i) { return inside((place(i) + kUnit - 1) / kUnit); });
    const Value share = AlongAxis(Tabulate<int64_t>({size}, place) - lower * kUnit, axis, 4);
    x = Gather(x, lower, axis) * (kUnit - share) + Gather(x, upper, axis) * share;
    ++axis;
  }
  return {Encode(Cast(x, DType::kFloat64) / (kUnit * kUnit), Encoding::Whole(dtype))};
}

}  // namespace

WindowAxes WindowOf(const Site& op, const Shape& x, const Dims& sizes) {
  Ensure(x.rank() == std::ssize(sizes) + 2, "a window of ", FormatDims(sizes), " does not suit ",
         x);
  const std::string padding = op.String("padding");
  Ensure(padding == "SAME" || padding == "VALID", "there is no padding ", Quote(padding));
  WindowAxes axes;
  for (const absl::string_view name :
       sizes.size() == 3 ? std::vector{"d", "h", "w"} : std::vector{"h", "w"}) {
    const WindowAxis axis = {.input = x[std::ssize(axes) + 1],
                             .size = sizes.at(axes.size()),
                             .stride = op.Int(Cat("stride_", name)),
                             .dilation = op.Int(Cat("dilation_", name, "_factor"), 1)};
    axes.push_back(padding == "SAME" ? SamePadded(axis) : Settled(axis));
  }
  return axes;
}

std::vector<NativeOp> ImageOps() {
  return {
      {"AVERAGE_POOL_2D", AveragePoolOf},
      {"L2_POOL_2D", OnReals<L2PoolOf>},
      {"MAX_POOL_2D", MaxPoolOf},
      {"RESIZE_BILINEAR", ResizeBilinear},
      Moving("RESIZE_NEAREST_NEIGHBOR", ResizeNearest),
  };
}

}  // namespace graphkit::lower::tflite
