// Ops on boxes, for detectors.
#include <algorithm>
#include <cmath>
#include <limits>

#include "graphkit/graph/lower/onnx/ops.h"

namespace graphkit::lower::onnx {
namespace {

// A plane of an image, and a box in it.
struct Region {
  float At(int64_t y, int64_t x) const { return plane[y * width + x]; }

  const float* plane;
  int64_t height;
  int64_t width;
  std::array<float, 4> box;  // Left, top, right and bottom, in pixels.
};

// Fills each cell of the output with pool(region, row, column).
template <typename Pool>
absl::Status PoolRegions(const KernelContext& c, const Pool& pool) {
  const Shape& x = c.shape(0);
  const Shape& y = c.output().shape();
  const float scale = c.attr<float>("spatial_scale");
  float* out = c.output().mutable_data<float>().data();
  for (int64_t roi = 0; roi < y[0] && c.output().size() > 0; ++roi) {
    const int64_t image = c.input(2).data<int64_t>()[roi];
    GRAPHKIT_REQUIRE(image >= 0 && image < x[0], "region ", roi, " is in image ", image, " of ",
                     x[0]);
    Region region{.height = x[2], .width = x[3]};
    for (size_t i = 0; i < region.box.size(); ++i) {
      region.box[i] = c.input(1).data<float>()[4 * roi + i] * scale;
      constexpr float kFarthest = 1 << 14;
      GRAPHKIT_REQUIRE(
          std::abs(region.box[i]) <= kFarthest + static_cast<float>(std::max(x[2], x[3])),
          "region ", roi, " is far outside the image");
    }
    for (int64_t channel = 0; channel < x[1]; ++channel) {
      region.plane = &c.input(0).data<float>()[(image * x[1] + channel) * x[2] * x[3]];
      for (int64_t cell = 0; cell < y[2] * y[3]; ++cell)
        *out++ = pool(region, cell / y[3], cell % y[3]);
    }
  }
  return absl::OkStatus();
}

// The shares of the four pixels around a place.
std::array<float, 4> Bilinear(const Region& region, float y, float x) {
  y = std::clamp(y, 0.0F, static_cast<float>(region.height - 1));
  x = std::clamp(x, 0.0F, static_cast<float>(region.width - 1));
  const int64_t top = std::min(static_cast<int64_t>(y), region.height - 1);
  const int64_t left = std::min(static_cast<int64_t>(x), region.width - 1);
  const int64_t bottom = std::min(top + 1, region.height - 1);
  const int64_t right = std::min(left + 1, region.width - 1);
  const float down = y - static_cast<float>(top);
  const float across = x - static_cast<float>(left);
  return {(1 - down) * (1 - across) * region.At(top, left),
          (1 - down) * across * region.At(top, right),
          down * (1 - across) * region.At(bottom, left), down * across * region.At(bottom, right)};
}

absl::Status RoiAlignCpu(const KernelContext& c) {
  const bool is_centered = c.attr<bool>("half_pixel");
  const bool takes_most = c.attr<bool>("takes_most");
  const auto ratio = static_cast<float>(c.attr<int64_t>("sampling_ratio"));
  return PoolRegions(c, [&](const Region& region, int64_t row, int64_t column) {
    struct Line {
      float At(int i) const {
        return start + (static_cast<float>(i) + 0.5F) * cell / static_cast<float>(samples);
      }
      float start;
      float cell;
      int samples;
    };
    const auto line = [&](float from, float to, int64_t index, int64_t cells) {
      const float cell =
          (is_centered ? to - from : std::max(to - from, 1.0F)) / static_cast<float>(cells);
      return Line{from - (is_centered ? 0.5F : 0) + static_cast<float>(index) * cell, cell,
                  static_cast<int>(ratio > 0 ? ratio : std::ceil(cell))};
    };
    const Line ys = line(region.box[1], region.box[3], row, c.output().dim(2));
    const Line xs = line(region.box[0], region.box[2], column, c.output().dim(3));
    float sum = 0;
    std::optional<float> most;
    for (int i = 0; i < ys.samples; ++i) {
      for (int j = 0; j < xs.samples; ++j) {
        const bool is_inside = ys.At(i) >= -1 && ys.At(i) <= static_cast<float>(region.height) &&
                               xs.At(j) >= -1 && xs.At(j) <= static_cast<float>(region.width);
        const std::array<float, 4> shares =
            is_inside ? Bilinear(region, ys.At(i), xs.At(j)) : std::array<float, 4>{};
        sum += shares[0] + shares[1] + shares[2] + shares[3];
        most = std::max(most.value_or(-INFINITY), std::ranges::max(shares));
      }
    }
    return takes_most
               ? most.value_or(0)
               : sum / std::max(static_cast<float>(ys.samples) * static_cast<float>(xs.samples),
                                1.0F);
  });
}

absl::Status MaxRoiPoolCpu(const KernelContext& c) {
  return PoolRegions(c, [&](const Region& region, int64_t row, int64_t column) {
    const auto span = [](float from, float to, int64_t index, int64_t cells, int64_t size) {
      const float cell =
          std::max(std::round(to) - std::round(from) + 1, 1.0F) / static_cast<float>(cells);
      const auto inside = [&](float offset) {
        return std::clamp<int64_t>(std::llround(offset + std::round(from)), 0, size);
      };
      return std::pair(inside(std::floor(static_cast<float>(index) * cell)),
                       inside(std::ceil(static_cast<float>(index + 1) * cell)));
    };
    const auto [top, bottom] =
        span(region.box[1], region.box[3], row, c.output().dim(2), region.height);
    const auto [left, right] =
        span(region.box[0], region.box[2], column, c.output().dim(3), region.width);
    float most = top < bottom && left < right ? std::numeric_limits<float>::lowest() : 0;
    for (int64_t y = top; y < bottom; ++y) {
      for (int64_t x = left; x < right; ++x) most = std::max(most, region.At(y, x));
    }
    return most;
  });
}

Values PoolWith(const Op& kernel, const Site& op, const Value& boxes, const Value& images,
                const Dims& cells, Attrs attrs) {
  const Value x = op.input(0).OfRank(4, "the input");
  Ensure(x.dim(2) > 0 && x.dim(3) > 0 && boxes.shape() == Shape{images.size(), 4},
         "regions of shape ", boxes.shape(), " do not suit ", x.shape());
  attrs.Add("spatial_scale", op.Float("spatial_scale"));
  return Compute(
      kernel, {Cast(x, DType::kFloat32), Cast(boxes, DType::kFloat32), Cast(images, DType::kInt64)},
      std::move(attrs), {{DType::kFloat32, {images.size(), x.dim(1), cells.at(0), cells.at(1)}}});
}

Values RoiAlign(const Site& op) {
  static const Op kKernel = {.name = "_RoiAlign", .shape = GivenShapes, .cpu = RoiAlignCpu};
  constexpr int64_t kMostSamples = 1 << 10;
  Ensure(op.Int("sampling_ratio") <= kMostSamples, "the sampling_ratio is over ", kMostSamples);
  return PoolWith(kKernel, op, op.input(1), op.input(2),
                  {op.Int("output_height"), op.Int("output_width")},
                  {{"half_pixel", OpsetOf(op) >= 16 &&
                                      op.String("coordinate_transformation_mode") == "half_pixel"},
                   {"takes_most", op.String("mode") == "max"},
                   {"sampling_ratio", op.Int("sampling_ratio")}});
}

Values MaxRoiPool(const Site& op) {
  static const Op kKernel = {.name = "_MaxRoiPool", .shape = GivenShapes, .cpu = MaxRoiPoolCpu};
  const Values parts = Split(op.input(1), 1, {1, 4});
  return PoolWith(kKernel, op, parts[1], parts[0], op.Get<Dims>("pooled_shape"), {});
}

// Gives [selected, 3]: the image, the class and the box.
Values NonMaxSuppression(const Site& op) {
  const Value scores = op.input(1).OfRank(3, "the scores");
  Value boxes = op.input(0).OfRank(3, "the boxes");
  if (op.Flag("center_point_box")) {
    const Values parts = Split(boxes, 2, {2, 2});
    boxes = Concat({parts[0] - parts[1] / 2, parts[0] + parts[1] / 2}, 2);
  }
  const auto setting = [&](size_t i, double fallback) {
    return op.optional(i) && op.input(i).size() > 0 ? Reshape(op.input(i), {})
                                                    : Scalar(fallback, DType::kFloat32);
  };
  const Value most =
      Cast(Clamp(Cast(setting(2, 0), DType::kInt64), 0, static_cast<double>(boxes.dim(1))),
           DType::kInt32);
  const Values images = Unstack(boxes, 0);
  Values rows = {Filled({0, 3}, 0, DType::kInt64)};
  for (int64_t image = 0; const Value& classes : Unstack(scores, 0)) {
    for (int64_t label = 0; const Value& of_class : Unstack(classes, 0)) {
      const Value kept = Apply("NonMaxSuppressionV3", {images.at(image), of_class, most,
                                                       setting(3, 0), setting(4, -INFINITY)});
      rows.push_back(Apply("ExpandDims", {Cast(kept, DType::kInt64), Index(1)}) *
                         IntList({0, 0, 1}) +
                     IntList({image, label++, 0}));
    }
    ++image;
  }
  return {Concat(rows, 0)};
}

}  // namespace

std::vector<NativeOp> RegionOps() {
  return {{"MaxRoiPool", MaxRoiPool},
          {"NonMaxSuppression", NonMaxSuppression, Gives<DType::kInt64>},
          {"RoiAlign", RoiAlign}};
}

}  // namespace graphkit::lower::onnx
