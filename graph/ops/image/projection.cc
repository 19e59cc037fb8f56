// Projective transforms of NHWC images, which also rotate, shear and zoom them.
#include <array>
#include <cmath>

#include "graphkit/graph/ops/core/families.h"
#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {
namespace {

enum class FillMode : uint8_t { kConstant, kNearest, kReflect, kWrap };

absl::StatusOr<FillMode> FillModeOf(const Attrs& attrs) {
  constexpr std::array<absl::string_view, 4> kNames = {"CONSTANT", "NEAREST", "REFLECT", "WRAP"};
  const auto& name = attrs.Get<std::string>("fill_mode");
  const auto* found = std::ranges::find(kNames, name);
  GRAPHKIT_REQUIRE(found != kNames.end(), Quote(name), " is not a fill_mode");
  return static_cast<FillMode>(found - kNames.begin());
}

// Where a coordinate falls within an axis. These are TensorFlow's rules, which reflect only once
// below zero, and wrap with a period that is one short.
float BringInside(FillMode mode, float x, float size) {
  const float last = size - 1;
  if (mode == FillMode::kConstant) return x;
  if (last <= 0) return 0;
  if (mode == FillMode::kWrap && (x < 0 || x > last)) {
    x += size * (x < 0 ? std::trunc(-x / last) + 1 : -std::trunc(x / last));
  } else if (mode == FillMode::kReflect && (x < 0 || x > last)) {
    const bool is_below = x < 0;
    x -= 2 * size * std::trunc(x / (2 * size));
    x = is_below ? (x < -size ? x + 2 * size : -x - 1) : (x >= size ? 2 * size - x - 1 : x);
  }
  return std::clamp(x, 0.0F, last);
}

absl::StatusOr<Shapes> ProjectionShape(const ShapeContext& c) {
  GRAPHKIT_RETURN_IF_ERROR(FillModeOf(c.attrs()).status());
  const auto& interpolation = c.attr<std::string>("interpolation");
  GRAPHKIT_REQUIRE(interpolation == "NEAREST" || interpolation == "BILINEAR", Quote(interpolation),
                   " is not an interpolation");
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape images, c.WithRank(0, 4, "the images"));
  GRAPHKIT_REQUIRE(Compatible(c.shape(1), {images[0], 8}) || Compatible(c.shape(1), {1, 8}),
                   "transforms of shape ", c.shape(1), " do not suit ", images);
  if (c.num_inputs() > 3) GRAPHKIT_RETURN_IF_ERROR(c.WithRank(3, 0, "the fill value").status());
  GRAPHKIT_ASSIGN_OR_RETURN(Shape size, c.ShapeValue(2, "the output shape"));
  if (!size.has_rank()) size = Shape::UnknownDims(2);
  GRAPHKIT_REQUIRE(size.rank() == 2 && size[0] != 0 && size[1] != 0, "cannot transform ", images,
                   " to ", size);
  return Shapes{Shape{images[0], size[0], size[1], images[3]}};
}

// Pixels are doubles, which hold any dtype's. Only a bilinear mix goes through float32.
class Projector {
 public:
  Projector(const KernelContext& c, const Tensor& images, double fill)
      : mode_(*FillModeOf(c.attrs())),
        is_nearest_(c.attr<std::string>("interpolation") == "NEAREST"),
        pixels_(images.data<double>().data()),
        shape_(images.shape()),
        outside_(shape_[3], fill) {}

  // `t` maps a pixel of the output to one of the input.
  void Sample(const float* t, int64_t image, float out_y, float out_x, double* out) const {
    const float depth = t[6] * out_x + t[7] * out_y + 1;
    if (depth == 0) {
      std::ranges::copy(outside_, out);
      return;
    }
    const float x = BringInside(mode_, (t[0] * out_x + t[1] * out_y + t[2]) / depth,
                                static_cast<float>(shape_[2]));
    const float y = BringInside(mode_, (t[3] * out_x + t[4] * out_y + t[5]) / depth,
                                static_cast<float>(shape_[1]));
    if (is_nearest_) {
      std::copy_n(PixelAt(image, std::round(y), std::round(x)), shape_[3], out);
      return;
    }
    const float top = std::floor(y);
    const float left = std::floor(x);
    const std::array corners = {PixelAt(image, top, left), PixelAt(image, top, left + 1),
                                PixelAt(image, top + 1, left), PixelAt(image, top + 1, left + 1)};
    for (int64_t k = 0; k < shape_[3]; ++k) {
      const auto across = [&](int i) {
        return (left + 1 - x) * static_cast<float>(corners[i][k]) +
               (x - left) * static_cast<float>(corners[i + 1][k]);
      };
      out[k] = (top + 1 - y) * across(0) + (y - top) * across(2);
    }
  }

 private:
  const double* PixelAt(int64_t image, double y, double x) const {
    if (!(y >= 0 && y < static_cast<double>(shape_[1]) && x >= 0 &&
          x < static_cast<double>(shape_[2])))
      return outside_.data();
    return pixels_ +
           ((image * shape_[1] + static_cast<int64_t>(y)) * shape_[2] + static_cast<int64_t>(x)) *
               shape_[3];
  }

  FillMode mode_;
  bool is_nearest_;
  const double* pixels_;
  Shape shape_;
  std::vector<double> outside_;
};

absl::Status ProjectionCpu(const KernelContext& c) {
  const Shape& shape = c.output().shape();
  if (c.output().size() == 0) return absl::OkStatus();
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor images, Cast(c.input(0), DType::kFloat64));
  GRAPHKIT_ASSIGN_OR_RETURN(
      Tensor fill, Cast(c.num_inputs() > 3 ? c.input(3) : Tensor::Scalar(0.0F), c.dtype(0)));
  GRAPHKIT_ASSIGN_OR_RETURN(fill, Cast(fill, DType::kFloat64));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor wide, c.scratch().Take(DType::kFloat64, shape));
  const Projector projector(c, images, fill.data<double>()[0]);
  const float* transforms = c.input(1).data<float>().data();
  double* out = wide.mutable_data<double>().data();
  ParallelFor(shape[0] * shape[1], 16 * shape[2], [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t image = row / shape[1];
      for (int64_t x = 0; x < shape[2]; ++x) {
        projector.Sample(transforms + 8 * (image % c.shape(1)[0]), image,
                         static_cast<float>(row % shape[1]), static_cast<float>(x),
                         out + (row * shape[2] + x) * shape[3]);
      }
    }
  });
  return CastInto(wide, c.output());
}

}  // namespace

std::vector<Op> ProjectionOps() {
  return {
      {.name = "ImageProjectiveTransformV2", .shape = ProjectionShape, .cpu = ProjectionCpu},
      {.name = "ImageProjectiveTransformV3", .shape = ProjectionShape, .cpu = ProjectionCpu},
  };
}

}  // namespace graphkit
