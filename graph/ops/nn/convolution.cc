// Convolutions as the graph spells them. Those with a constant filter are usually replaced by
// passes/fuse/convolutions.h, which packs the filter once.
#include "graphkit/kernels/cpu/convolution.h"

#include "graphkit/graph/ops/core/families.h"
#include "graphkit/graph/ops/nn/window.h"
#include "graphkit/kernels/gpu/routines.h"

namespace graphkit {
namespace {

template <OpKind kKind>
Op Convolution(absl::string_view name) {
  const auto shape = [](const ShapeContext& c) -> absl::StatusOr<Shapes> {
    GRAPHKIT_ASSIGN_OR_RETURN(const Window window,
                              ConvolutionWindow(kKind, c.attrs(), c.shape(0), c.shape(1)));
    return Shapes{window.output_shape()};
  };
  const auto prepare = [](const ShapeContext& c, const Shapes&) -> absl::StatusOr<Kernel> {
    GRAPHKIT_ASSIGN_OR_RETURN(const Window window,
                              ConvolutionWindow(kKind, c.attrs(), c.shape(0), c.shape(1)));
    return KernelOf(cpu::Convolution(c.dtype(0), window));
  };
  const auto on_gpu = [](const ShapeContext& c, const Tensors&, const Target& target) {
    const Window window = ConvolutionWindow(kKind, c.attrs(), c.shape(0), c.shape(1)).value();
    return KernelOf(gpu::Convolution(c.dtype(0), window, target));
  };
  return {.name = name,
          .shape = shape,
          .prepare = prepare,
          .widens_half = true,
          .gpu = {.prepare = on_gpu},
          .traits = {.kind = kKind, .layout = LayoutRule::kImage}};
}

// The inputs are the shape of the result, the filter, and what the convolution makes of such a
// result.
template <OpKind kKind>
Op TransposedConvolution(absl::string_view name) {
  const auto shape = [](const ShapeContext& c) -> absl::StatusOr<Shapes> {
    constexpr int kRank = kKind == OpKind::kConvolution3D ? 5 : 4;
    GRAPHKIT_ASSIGN_OR_RETURN(const Shape filter, c.WithRank(1, kRank, "the filter"));
    GRAPHKIT_ASSIGN_OR_RETURN(const Shape given, c.WithRank(2, kRank, "the input"));
    GRAPHKIT_ASSIGN_OR_RETURN(Shape result, c.ShapeValue(0, "the input sizes"));
    if (!result.has_rank()) result = Shape::UnknownDims(kRank);
    if (result.rank() == 2 && kRank == 4) {  // Height and width only.
      result = WithNewDim(WithNewDim(result, IsChannelsFirst(c.attrs()) ? 0 : 2, filter[2]), 0,
                          given[0]);
    }
    GRAPHKIT_RETURN_IF_ERROR(result.ValidateKnownPart());
    GRAPHKIT_ASSIGN_OR_RETURN(const Window window,
                              ConvolutionWindow(kKind, c.attrs(), result, filter));
    GRAPHKIT_REQUIRE(Compatible(window.output_shape(), given), "a result of ", result,
                     " needs an input of ", window.output_shape(), ", not ", given);
    return Shapes{WithDim(result, 0, std::max(result[0], given[0]))};
  };
  const auto prepare = [](const ShapeContext& c, const Shapes& outputs) -> absl::StatusOr<Kernel> {
    GRAPHKIT_ASSIGN_OR_RETURN(const Window window,
                              ConvolutionWindow(kKind, c.attrs(), outputs[0], c.shape(1)));
    return KernelOf(cpu::TransposedConvolution(c.dtype(1), window), 2, 1);
  };
  const auto on_gpu = [](const ShapeContext& c, const Tensors& outputs, const Target& target) {
    const Window window =
        ConvolutionWindow(kKind, c.attrs(), outputs[0].shape(), c.shape(1)).value();
    return KernelOf(gpu::TransposedConvolution(c.dtype(1), window, target), 2, 1);
  };
  return {.name = name,
          .shape = shape,
          .prepare = prepare,
          .widens_half = true,
          .gpu = {.prepare = on_gpu, .host_inputs = 0b1},
          .traits = {.layout = LayoutRule::kImageAfterSizes}};
}

}  // namespace

std::vector<Op> ConvolutionOps() {
  using enum OpKind;
  return {
      Convolution<kConvolution2D>("Conv2D"),
      TransposedConvolution<kConvolution2D>("Conv2DBackpropInput"),
      Convolution<kConvolution3D>("Conv3D"),
      TransposedConvolution<kConvolution3D>("Conv3DBackpropInputV2"),
      Convolution<kDepthwiseConvolution>("DepthwiseConv2dNative"),
  };
}

}  // namespace graphkit
