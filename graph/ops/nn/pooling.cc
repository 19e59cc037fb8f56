// Maximum and average pooling over two or three spatial axes.
#include "graphkit/kernels/cpu/pooling.h"

#include "graphkit/graph/ops/core/families.h"
#include "graphkit/graph/ops/nn/window.h"
#include "graphkit/kernels/cpu/reduce.h"
#include "graphkit/kernels/gpu/routines.h"

namespace graphkit {
namespace {

absl::StatusOr<Window> PoolingWindow(const Attrs& attrs, const Shape& image, int rank) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims sizes, SpatialEntries(attrs, "ksize", rank));
  return SlideWindow(attrs, image, sizes);
}

// MaxPool can also take the maximum of each group of neighbouring channels, if it does no more.
struct ChannelGroups {
  static std::optional<ChannelGroups> Of(const Attrs& attrs) {
    const Dims& sizes = attrs.Get<Dims>("ksize");
    const int axis = IsChannelsFirst(attrs) ? 1 : 3;
    if (sizes.size() != 4 || sizes[axis] <= 1 || std::ranges::count(sizes, 1) != 3 ||
        sizes != attrs.Get<Dims>("strides"))
      return std::nullopt;
    return ChannelGroups{.axis = axis, .size = sizes[axis]};
  }

  int axis;
  int64_t size;
};

template <Pool kKind, int kRank>
absl::StatusOr<Shapes> PoolingShape(const ShapeContext& c) {
  if (const auto groups = ChannelGroups::Of(c.attrs());
      groups && kKind == Pool::kMax && kRank == 4) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Shape x, c.WithRank(0, 4, "the input"));
    GRAPHKIT_REQUIRE(Divides(groups->size, x[groups->axis]), "the channels of ", x,
                     " do not divide into groups of ", groups->size);
    return Shapes{WithDim(x, groups->axis, DivideSize(x[groups->axis], groups->size))};
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const Window window, PoolingWindow(c.attrs(), c.shape(0), kRank));
  return Shapes{window.output_shape()};
}

absl::Status PoolChannels(const KernelContext& c) {
  const auto [axis, size] = *ChannelGroups::Of(c.attrs());
  const Tensor out = AsRows(c.output(), axis + 1);
  return cpu::Reduce(Reduction::kMax, c.input(0).Reshape({out.dim(0), size, out.dim(1)}),
                     {false, true, false}, out, c.scratch());
}

template <Pool kKind, int kRank>
absl::StatusOr<Kernel> PreparePooling(const ShapeContext& c, const Shapes& /*outputs*/) {
  if (ChannelGroups::Of(c.attrs())) return Kernel{.run = PoolChannels};
  GRAPHKIT_ASSIGN_OR_RETURN(const Window window, PoolingWindow(c.attrs(), c.shape(0), kRank));
  return KernelOf(cpu::Pooling(kKind, c.dtype(0), window), 0, 0);
}

template <Pool kKind, int kRank>
Op Pooling(absl::string_view name) {
  const auto on_gpu = [](const ShapeContext& c, const Tensors&,
                         const Target&) -> absl::StatusOr<Kernel> {
    const absl::StatusOr<Window> window = PoolingWindow(c.attrs(), c.shape(0), kRank);
    if (!window.ok()) return Unimplemented("the GPU kernel does not pool channels");
    return KernelOf(gpu::Pooling(kKind, c.dtype(0), *window), 0, 0);
  };
  return {.name = name,
          .shape = PoolingShape<kKind, kRank>,
          .prepare = PreparePooling<kKind, kRank>,
          .widens_half = true,
          .gpu = {.prepare = on_gpu},
          .traits = {.layout = LayoutRule::kImage}};
}

// MaxPoolV2 has inputs in the place of two attrs.
absl::StatusOr<Attrs> WithWindowInputs(const ShapeContext& c) {
  Attrs attrs = c.attrs();
  for (int i = 1; const char* name : {"ksize", "strides"}) {
    GRAPHKIT_ASSIGN_OR_RETURN(Dims entries, c.IntVector(i++, name));
    attrs.Add(name, std::move(entries));
  }
  return attrs;
}

absl::StatusOr<Shapes> MaxPoolV2Shape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Attrs attrs, WithWindowInputs(c));
  return PoolingShape<Pool::kMax, 4>({attrs, c.inputs()});
}

absl::Status MaxPoolV2Cpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Attrs attrs, WithWindowInputs(c));
  GRAPHKIT_ASSIGN_OR_RETURN(const Kernel kernel,
                            (PreparePooling<Pool::kMax, 4>({attrs, c.inputs()}, {})));
  return kernel.run({attrs, c.inputs(), {&c.output()}, c.scratch()});
}

}  // namespace

std::vector<Op> PoolingOps() {
  using enum Pool;
  return {
      Pooling<kAverage, 4>("AvgPool"),
      Pooling<kAverage, 5>("AvgPool3D"),
      Pooling<kMax, 4>("MaxPool"),
      Pooling<kMax, 5>("MaxPool3D"),
      {.name = "MaxPoolV2", .shape = MaxPoolV2Shape, .cpu = MaxPoolV2Cpu, .widens_half = true},
  };
}

}  // namespace graphkit
