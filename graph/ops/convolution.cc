// Convolutions as the graph spells them. Those with a constant filter are usually replaced by
// passes/fuse.h, which packs the filter once.
#include "graphkit/kernels/cpu/convolution.h"

#include "graphkit/graph/ops/registry.h"
#include "graphkit/graph/ops/window.h"

namespace graphkit {
namespace {

template <ConvolutionKind kKind>
Op Convolution(absl::string_view name) {
  const auto shape = [](const ShapeContext& c) -> absl::StatusOr<Shapes> {
    GRAPHKIT_ASSIGN_OR_RETURN(const cpu::Window window,
                              ConvolutionWindow(kKind, c.attrs(), c.shape(0), c.shape(1)));
    return Shapes{window.output_shape()};
  };
  const auto prepare = [](const ShapeContext& c, const Shapes&) -> absl::StatusOr<Kernel> {
    GRAPHKIT_ASSIGN_OR_RETURN(const cpu::Window window,
                              ConvolutionWindow(kKind, c.attrs(), c.shape(0), c.shape(1)));
    return KernelOf(cpu::Convolution(c.dtype(0), window));
  };
  return {.name = name, .shape = shape, .prepare = prepare, .widens_half = true};
}

// The inputs are the shape of the result, the filter, and what the convolution makes of such a
// result.
template <ConvolutionKind kKind>
Op TransposedConvolution(absl::string_view name) {
  const auto shape = [](const ShapeContext& c) -> absl::StatusOr<Shapes> {
    GRAPHKIT_ASSIGN_OR_RETURN(Dims dims, c.IntVector(0, "the input sizes"));
    if (dims.size() == 2 && c.shape(1).rank() == 4 &&
        c.shape(2).rank() == 4) {  // Height and width only.
      dims.insert(IsChannelsFirst(c.attrs()) ? dims.begin() : dims.end(), c.shape(1)[2]);
      dims.insert(dims.begin(), c.shape(2)[0]);
    }
    const Shape result(dims);
    GRAPHKIT_RETURN_IF_ERROR(result.Validate());
    GRAPHKIT_ASSIGN_OR_RETURN(const cpu::Window window,
                              ConvolutionWindow(kKind, c.attrs(), result, c.shape(1)));
    GRAPHKIT_REQUIRE(window.output_shape() == c.shape(2), "a result of ", result,
                     " needs an input of ", window.output_shape(), ", not ", c.shape(2));
    return Shapes{result};
  };
  const auto prepare = [](const ShapeContext& c, const Shapes& outputs) -> absl::StatusOr<Kernel> {
    GRAPHKIT_ASSIGN_OR_RETURN(const cpu::Window window,
                              ConvolutionWindow(kKind, c.attrs(), outputs[0], c.shape(1)));
    return KernelOf(cpu::TransposedConvolution(c.dtype(1), window), 2, 1);
  };
  return {.name = name, .shape = shape, .prepare = prepare, .widens_half = true};
}

}  // namespace

std::vector<Op> ConvolutionOps() {
  using enum ConvolutionKind;
  return {
      Convolution<k2D>("Conv2D"),
      TransposedConvolution<k2D>("Conv2DBackpropInput"),
      Convolution<k3D>("Conv3D"),
      TransposedConvolution<k3D>("Conv3DBackpropInputV2"),
      Convolution<kDepthwise>("DepthwiseConv2dNative"),
  };
}

}  // namespace graphkit
