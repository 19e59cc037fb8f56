#include "graphkit/graph/passes/fuse/projections.h"

#include "graphkit/graph/ops/nn/fused.h"

namespace graphkit {
namespace {

// A product whose rows the projection could read as well if they lay further apart.
std::optional<ConvolutionLayer> ProductOf(const Projection& projection, const Program& program) {
  const Step& step = program.steps[projection.source.node];
  if (!projection.is_private || step.traits().kind != OpKind::kFusedConvolution)
    return std::nullopt;
  ConvolutionLayer layer = LayerOf(step.call);
  const int64_t width = layer.window.out_channels;
  int64_t last_column = 0;
  for (int axis = 0; const int64_t stride : projection.view.strides)
    last_column += (projection.view.shape[axis++] - 1) * (stride % width != 0 ? stride : 0);
  if (layer.window.axes.size() != 1 || layer.epilogue.adds_residual ||
      layer.epilogue.activation != ScalarFunction::kIdentity || last_column >= width)
    return std::nullopt;
  return layer;
}

absl::StatusOr<ConvolutionLayer> SideBySide(const std::vector<ConvolutionLayer>& layers) {
  ConvolutionLayer wide = {layers[0].window};
  int64_t& width = wide.window.out_channels = 0;
  for (const ConvolutionLayer& layer : layers) width += layer.window.out_channels;
  GRAPHKIT_ASSIGN_OR_RETURN(wide.filter,
                            Tensor::Allocate(DType::kFloat32, {wide.window.in_channels, width}));
  GRAPHKIT_ASSIGN_OR_RETURN(wide.epilogue.scale, Tensor::Allocate(DType::kFloat32, {width}));
  GRAPHKIT_ASSIGN_OR_RETURN(wide.epilogue.bias, Tensor::Allocate(DType::kFloat32, {width}));
  for (int64_t first = 0; const auto& [window, filter, epilogue] : layers) {
    const auto put = [&, count = window.out_channels](const Tensor& part, float absent,
                                                      const Tensor& whole) {
      Copy(part.is_null() ? Tensor::Scalar(absent) : part,
           whole.Slice(whole.rank() - 1, first, count));
    };
    put(filter, 0, wide.filter);
    put(epilogue.scale, 1, wide.epilogue.scale);
    put(epilogue.bias, 0, wide.epilogue.bias);
    first += window.out_channels;
  }
  return wide;
}

}  // namespace

void MergeProjections(absl::Span<Projection> projections, Rewriter& rewriter, Program& program) {
  std::vector<Projection*> merged;
  std::vector<NodeId> nodes;
  std::vector<ConvolutionLayer> layers;
  // From the last, since in cross-attention only k and v share their input.
  for (size_t i = projections.size(); i-- > 0;) {
    Projection& projection = projections[i];
    const NodeId id = projection.source.node;
    std::optional<ConvolutionLayer> layer = ProductOf(projection, program);
    if (!layer ||
        (!nodes.empty() && (program.graph.node(id).inputs != program.graph.node(nodes[0]).inputs ||
                            layer->window.in_channels != layers[0].window.in_channels)))
      continue;
    merged.insert(merged.begin(), &projection);
    nodes.insert(nodes.begin(), id);
    layers.insert(layers.begin(), *std::move(layer));
  }
  if (merged.size() < 2) return;
  const absl::StatusOr<ConvolutionLayer> wide = SideBySide(layers);
  if (!wide.ok()) return;  // There is no memory to spare for it.

  const int64_t width = wide->window.out_channels;
  for (int64_t i = 0, first = 0; Projection * projection : merged) {
    const int64_t own = layers[i++].window.out_channels;
    for (int64_t& stride : projection->view.strides) {
      if (stride % own == 0) stride = stride / own * width;
    }
    projection->source = {.node = nodes.back()};
    projection->offset = std::exchange(first, first + own);
  }
  program.steps[nodes.back()].outputs[0] =
      Tensor::Abstract({DType::kFloat32, wide->window.output_shape()});
  rewriter.Replace(nodes, FusedConvolutionCall(*wide), program.graph.node(nodes.back()).inputs);
}

}  // namespace graphkit
