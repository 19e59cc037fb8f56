// Maximum and average pooling over two or three spatial axes.
#include "graphkit/kernels/cpu/pooling.h"

#include "graphkit/graph/ops/core/families.h"
#include "graphkit/graph/ops/nn/window.h"
#include "graphkit/kernels/gpu/routines.h"

namespace graphkit {
namespace {

template <int kRank>
absl::StatusOr<Window> PoolingWindow(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims sizes, SpatialEntries(c.attrs(), "ksize", kRank));
  return SlideWindow(c.attrs(), c.shape(0), sizes);
}

template <Pool kKind, int kRank>
Op Pooling(absl::string_view name) {
  const auto shape = [](const ShapeContext& c) -> absl::StatusOr<Shapes> {
    GRAPHKIT_ASSIGN_OR_RETURN(const Window window, PoolingWindow<kRank>(c));
    return Shapes{window.output_shape()};
  };
  const auto prepare = [](const ShapeContext& c, const Shapes&) -> absl::StatusOr<Kernel> {
    GRAPHKIT_ASSIGN_OR_RETURN(const Window window, PoolingWindow<kRank>(c));
    return KernelOf(cpu::Pooling(kKind, c.dtype(0), window), 0, 0);
  };
  const auto on_gpu = [](const ShapeContext& c, const Tensors&, const Target& target) {
    return KernelOf(gpu::Pooling(kKind, c.dtype(0), PoolingWindow<kRank>(c).value(), target), 0, 0);
  };
  return {.name = name,
          .shape = shape,
          .prepare = prepare,
          .widens_half = true,
          .gpu = {.prepare = on_gpu},
          .traits = {.layout = LayoutRule::kImage}};
}

}  // namespace

std::vector<Op> PoolingOps() {
  using enum Pool;
  return {
      Pooling<kAverage, 4>("AvgPool"),
      Pooling<kAverage, 5>("AvgPool3D"),
      Pooling<kMax, 4>("MaxPool"),
      Pooling<kMax, 5>("MaxPool3D"),
  };
}

}  // namespace graphkit
