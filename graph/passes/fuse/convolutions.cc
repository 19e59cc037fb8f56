#include "graphkit/graph/passes/fuse/convolutions.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "graphkit/graph/ops/nn/fused.h"
#include "graphkit/graph/ops/nn/window.h"
#include "graphkit/graph/passes/fuse/channel_affine.h"
#include "graphkit/graph/passes/fuse/rewriter.h"
#include "graphkit/kernels/cpu/vector_math.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {
namespace {

// The nodes that will become one step, and what they add up to.
struct Chain {
  std::vector<NodeId> nodes;
  Endpoint input;
  Tensor filter;
  Window window;
  ChannelAffine affine;
  std::optional<Endpoint> residual;
  ScalarFunction activation = ScalarFunction::kIdentity;
  float alpha = 0;
  int channel_axes = 1;  // How many of the last axes hold the channels, after a Reshape.

  ConvolutionLayer layer() const {
    return {window,
            filter,
            {.scale = affine.scale(),
             .bias = affine.bias(),
             .adds_residual = residual.has_value(),
             .activation = activation,
             .alpha = alpha}};
  }
};

// [..., inner] x [inner, columns] is a 1x1 convolution, and so shares its kernels.
bool StartFromProduct(const Attrs& attrs, const Shape& input, Chain& chain) {
  if (chain.filter.rank() != 2 || attrs.GetOr("transpose_a", false) || attrs.GetOr("adj_x", false))
    return false;
  if (attrs.GetOr("transpose_b", false) || attrs.GetOr("adj_y", false))
    chain.filter = chain.filter.Permute({1, 0});
  const int64_t rows = input.num_elements(0, input.rank() - 1);
  chain.window = {.in_channels = chain.filter.dim(0),
                  .out_channels = chain.filter.dim(1),
                  .axes = {{.input = rows, .output = rows}}};
  return true;
}

// Such as "abc,cde->abde", where the weights' first axes are the input's last.
bool StartFromEinsum(const Attrs& attrs, const Shape& input, Chain& chain) {
  const std::vector<absl::string_view> terms =
      absl::StrSplit(attrs.Get<std::string>("equation"), absl::ByAnyChar(",>"));
  const absl::string_view weights = absl::StripSuffix(terms[1], "-");
  for (size_t shared = 1; shared < weights.size() && chain.filter.IsContiguous(); ++shared) {
    absl::string_view rows = terms[0];
    const std::string letters = Cat(absl::StripPrefix(rows, "..."), weights.substr(shared));
    if (!absl::ConsumeSuffix(&rows, weights.substr(0, shared)) ||
        terms[2] != Cat(rows, weights.substr(shared)) || !std::ranges::all_of(letters, [&](char c) {
          return absl::ascii_isalpha(c) && std::ranges::count(letters, c) == 1;
        }))
      continue;
    const int64_t inner = chain.filter.shape().num_elements(0, static_cast<int64_t>(shared));
    chain.channel_axes = static_cast<int>(weights.size() - shared);
    chain.filter = chain.filter.Reshape({inner, chain.filter.size() / inner});
    return StartFromProduct({}, {input.num_elements() / inner, inner}, chain);
  }
  return false;
}

std::optional<Chain> Start(const Program& program, NodeId id) {
  using enum OpKind;
  const Node& node = program.graph.node(id);
  const Step& step = program.steps[id];
  const OpKind kind = step.traits().kind;
  const bool is_convolution =
      kind == kConvolution2D || kind == kConvolution3D || kind == kDepthwiseConvolution;
  if ((!is_convolution && kind != kProduct && kind != kEinsum) ||
      step.kind != Step::Kind::kStatic || node.inputs.size() != 2)
    return std::nullopt;
  const Tensor* filter = program.constant(node.inputs[1]);
  const Shape& input = program.value(node.inputs[0])->shape();
  if (filter == nullptr || filter->dtype() != DType::kFloat32 || input.num_elements() == 0 ||
      step.outputs[0].size() == 0)
    return std::nullopt;

  Chain chain{.nodes = {id}, .input = node.inputs[0], .filter = *filter};
  const Attrs& attrs = step.call.attrs;
  if (is_convolution) chain.window = ConvolutionWindow(kind, attrs, input, filter->shape()).value();
  if (kind == kProduct && !StartFromProduct(attrs, input, chain)) return std::nullopt;
  if (kind == kEinsum && !StartFromEinsum(attrs, input, chain)) return std::nullopt;
  return chain;
}

// Reads past a Pad of the spatial axes. It stays in the graph if anything else needs it.
void AbsorbPad(const Program& program, Chain& chain) {
  const Node& pad = program.graph.node(chain.input.node);
  const Step& step = program.steps[chain.input.node];
  if (step.traits().kind != OpKind::kZeroPad || step.kind != Step::Kind::kStatic ||
      program.value(chain.input)->shape() != chain.window.input_shape())
    return;
  const Dims pads = ToInts(*program.constant(pad.inputs[1]));
  Window window = chain.window;
  const int64_t* pair = pads.data() + (window.channels_first ? 4 : 2);
  for (WindowAxis& axis : window.axes) {
    axis.input -= pair[0] + pair[1];
    axis.pad_before += pair[0];
    axis.pad_after += pair[1];
    if (std::max(axis.pad_before, axis.pad_after) >= axis.extent()) return;
    pair += 2;
  }
  const Tensor& unpadded = *program.value(pad.inputs[0]);
  if (unpadded.shape() != window.input_shape() || unpadded.size() == 0) return;
  chain.window = window;
  chain.nodes.insert(chain.nodes.begin(), chain.input.node);
  chain.input = pad.inputs[0];
}

// Any function of the value alone will do, if it has a vector form.
bool AbsorbActivation(const Node& node, const Step& step, Chain& chain) {
  const std::optional<ScalarFunction> function = step.traits().function;
  const auto* alpha = step.call.attrs.Find<float>("alpha");
  if (!function || node.inputs.size() != 1 || cpu::VectorFormOf(*function) == nullptr ||
      scalar::FactsOf(*function).operands != (alpha != nullptr ? 2 : 1))
    return false;
  chain.activation = *function;
  chain.alpha = alpha != nullptr ? *alpha : 0;
  return true;
}

// A Reshape joins if the channels are still whole axes at the end.
bool AbsorbReshape(const Shape& shape, Chain& chain) {
  for (int axes = 1; axes <= shape.rank() && !chain.window.channels_first; ++axes) {
    if (shape.num_elements(shape.rank() - axes, shape.rank()) == chain.window.out_channels)
      return chain.channel_axes = axes, true;
  }
  return false;
}

bool AbsorbResidual(const Program& program, Use use, Chain& chain) {
  const Node& node = program.graph.node(use.consumer);
  if (node.inputs.size() != 2) return false;
  const Endpoint other = node.inputs[1 - use.slot];
  if (program.value(other)->shape() != program.value(node.inputs[use.slot])->shape()) return false;
  chain.residual = other;
  return true;
}

// Whether the consumer of `use`, which is the only use of the chain's value, can be part of it.
bool Absorb(const Program& program, Use use, Chain& chain) {
  const Step& step = program.steps[use.consumer];
  const Tensor& value = program.steps[chain.nodes.back()].outputs[0];
  if (step.traits().kind == OpKind::kReshape) return AbsorbReshape(step.outputs[0].shape(), chain);
  if (step.outputs[0].spec() != value.spec()) return false;
  const ChannelAxes axes = chain.window.channels_first
                               ? ChannelAxes{1, 2}
                               : ChannelAxes{value.rank() - chain.channel_axes, value.rank()};
  // A bias can come after the residual too, since it scales nothing.
  const bool adds = step.traits().function == ScalarFunction::kAdd;
  return AbsorbActivation(program.graph.node(use.consumer), step, chain) ||
         ((!chain.residual || adds) && chain.affine.Absorb(program, use, axes)) ||
         (!chain.residual && adds && AbsorbResidual(program, use, chain));
}

bool Extend(const Rewriter& rewriter, Chain& chain) {
  const std::optional<Use> use = rewriter.SoleUse(chain.nodes.back());
  if (!use || !rewriter.CanFuse(use->consumer) || !Absorb(rewriter.program(), *use, chain))
    return false;
  chain.nodes.push_back(use->consumer);
  return true;
}

}  // namespace

void FuseConvolutions(Program& program) {
  Rewriter rewriter(program);
  for (const NodeId id : program.order) {
    std::optional<Chain> chain = Start(program, id);
    if (!chain) continue;
    AbsorbPad(program, *chain);
    while (chain->activation == ScalarFunction::kIdentity && Extend(rewriter, *chain)) {
    }
    // The fused step takes the place of the chain's last node, by when the residual exists.
    Endpoints inputs = {chain->input};
    if (chain->residual) inputs.push_back(*chain->residual);
    rewriter.Replace(chain->nodes, FusedConvolutionCall(chain->layer()), std::move(inputs));
  }
  program.Sweep();
}

void FuseExpansions(Program& program) {
  Rewriter rewriter(program);
  const auto is_convolution = [&](NodeId id) {
    return program.steps[id].traits().kind == OpKind::kFusedConvolution;
  };
  for (const NodeId id : program.order) {
    if (!is_convolution(id)) continue;
    const NodeId producer = program.graph.node(id).inputs[0].node;
    if (!is_convolution(producer) || !rewriter.SoleUse(producer)) continue;
    const ConvolutionLayer expansion = LayerOf(program.steps[producer].call);
    const ConvolutionLayer depthwise = LayerOf(program.steps[id].call);
    if (cpu::SuitsExpandedDepthwise(expansion, depthwise))
      rewriter.Replace({producer, id}, ExpandedDepthwiseCall(expansion, depthwise),
                       program.graph.node(producer).inputs);
  }
  program.Sweep();
}

}  // namespace graphkit
