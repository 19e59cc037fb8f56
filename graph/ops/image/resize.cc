// Resizing NHWC images.
#include "graphkit/graph/ops/image/resize.h"

#include "graphkit/graph/ops/core/families.h"
#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/gpu/routines.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {
namespace {

Sampler SamplerOf(const KernelContext& c, int axis) {
  return {.size = c.shape(0)[axis],
          .scale = ResizeScale(c, axis),
          .aligns_corners = c.attr<bool>("align_corners"),
          .has_half_pixel_centers = c.attr<bool>("half_pixel_centers")};
}

// Calls visit(image, y, x, offset of that output pixel).
template <typename Visit>
void ForEachPixel(const Tensor& out, Visit visit) {
  if (out.size() == 0) return;
  const int64_t height = out.dim(1);
  const int64_t width = out.dim(2);
  const int64_t channels = out.dim(3);
  ParallelFor(out.dim(0) * height, width * channels, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      for (int64_t x = 0; x < width; ++x)
        visit(row / height, row % height, x, (row * width + x) * channels);
    }
  });
}

int64_t PixelOffset(const Shape& shape, int64_t image, int64_t y, int64_t x) {
  return ((image * shape[1] + y) * shape[2] + x) * shape[3];
}

absl::Status NearestCpu(const KernelContext& c) {
  const Sampler rows = SamplerOf(c, 1);
  const Sampler columns = SamplerOf(c, 2);
  const Shape& shape = c.shape(0);
  ForEachPixel(c.output(), [&](int64_t image, int64_t y, int64_t x, int64_t to) {
    CopyRun(c.input(0), PixelOffset(shape, image, rows.Nearest(y), columns.Nearest(x)), c.output(),
            to, shape[3]);
  });
  return absl::OkStatus();
}

absl::Status BilinearCpu(const KernelContext& c) {
  Tensor images = c.input(0);
  if (images.dtype() != DType::kFloat32) {
    GRAPHKIT_ASSIGN_OR_RETURN(images, c.scratch().Take(DType::kFloat32, c.shape(0)));
    GRAPHKIT_RETURN_IF_ERROR(CastInto(c.input(0), images));
  }
  const float* in = images.data<float>().data();
  float* out = c.output().mutable_data<float>().data();
  const Sampler rows = SamplerOf(c, 1);
  const Sampler columns = SamplerOf(c, 2);
  const int64_t channels = images.dim(3);
  ForEachPixel(c.output(), [&](int64_t image, int64_t y, int64_t x, int64_t to) {
    const Sampler::Pair row = rows.Between(y);
    const Sampler::Pair column = columns.Between(x);
    const auto pixel = [&](int64_t i, int64_t j) {
      return in + PixelOffset(images.shape(), image, i, j);
    };
    const float* top_left = pixel(row.low, column.low);
    const float* top_right = pixel(row.low, column.high);
    const float* bottom_left = pixel(row.high, column.low);
    const float* bottom_right = pixel(row.high, column.high);
    for (int64_t k = 0; k < channels; ++k) {
      out[to + k] = row.Mix(column.Mix(top_left[k], top_right[k]),
                            column.Mix(bottom_left[k], bottom_right[k]));
    }
  });
  return absl::OkStatus();
}

template <bool kInterpolates>
GpuSupport ResizeOnGpu() {
  const auto prepare = [](const ShapeContext& shapes, const Tensors&,
                          const Target&) -> absl::StatusOr<Kernel> {
    // Pixels pass through float32, which holds any byte too.
    const DType dtype = shapes.dtype(0);
    if (dtype != DType::kUInt8 && dtype != DType::kInt8)
      GRAPHKIT_RETURN_IF_ERROR(gpu::ExpectFloats(dtype));
    return Kernel{.run = [](const KernelContext& c) {
      const Tensor& out = c.output();
      gpu::Enqueue(gpu::ResizeTask{c.dtype(0), out.dim(0), out.dim(1), out.dim(2), out.dim(3),
                                   SamplerOf(c, 1), SamplerOf(c, 2), kInterpolates},
                   {&out, &c.input(0)});
      return absl::OkStatus();
    }};
  };
  return {.prepare = prepare, .host_inputs = 0b10};
}

}  // namespace

absl::StatusOr<Shapes> ResizeShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape x, c.WithRank(0, 4, "the images"));
  GRAPHKIT_REQUIRE(
      !c.attrs().GetOr("align_corners", false) || !c.attrs().GetOr("half_pixel_centers", false),
      "align_corners and half_pixel_centers exclude each other");
  GRAPHKIT_ASSIGN_OR_RETURN(Shape size, c.ShapeValue(1, "the size"));
  if (!size.has_rank()) size = Shape::UnknownDims(2);
  GRAPHKIT_REQUIRE(size.rank() == 2 && size[0] != 0 && size[1] != 0 && x[1] != 0 && x[2] != 0,
                   "cannot resize ", x, " to ", size);
  return Shapes{Shape{x[0], size[0], size[1], x[3]}};
}

float ResizeScale(const KernelContext& c, int axis) {
  const int64_t out = c.output().dim(axis);
  const int64_t less = c.attr<bool>("align_corners") && out > 1 ? 1 : 0;
  return static_cast<float>(c.shape(0)[axis] - less) / static_cast<float>(out - less);
}

std::vector<Op> ResizeOps() {
  return {
      {.name = "ResizeBilinear",
       .shape = ResizeShape,
       .cpu = BilinearCpu,
       .gpu = ResizeOnGpu<true>()},
      {.name = "ResizeNearestNeighbor",
       .shape = ResizeShape,
       .cpu = NearestCpu,
       .gpu = ResizeOnGpu<false>()},
  };
}

}  // namespace graphkit
