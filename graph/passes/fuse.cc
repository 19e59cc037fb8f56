#include "graphkit/graph/passes/fuse.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "graphkit/graph/model/topology.h"
#include "graphkit/graph/ops/window.h"
#include "graphkit/graph/passes/channel_affine.h"
#include "graphkit/kernels/gpu/routines.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {
namespace {

using cpu::Activation;

// The nodes that will become one kernel, and what they add up to.
struct Chain {
  std::vector<NodeId> nodes;
  std::string ops;
  Endpoint input;
  Tensor filter;
  cpu::Window window;
  ChannelAffine affine;
  std::optional<Endpoint> residual;
  Activation activation = Activation::kNone;
  float slope = 0;
};

// [..., inner] x [inner, columns] is a 1x1 convolution, which oneDNN packs and fuses best.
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

void StartFromConvolution(absl::string_view op, const Attrs& attrs, const Shape& input,
                          Chain& chain) {
  using enum ConvolutionKind;
  const ConvolutionKind kind = op == "Conv2D" ? k2D : op == "Conv3D" ? k3D : kDepthwise;
  chain.window = ConvolutionWindow(kind, attrs, input, chain.filter.shape()).value();
}

std::optional<Chain> Start(const Program& program, NodeId id) {
  const Node& node = program.graph.node(id);
  const Step& step = program.steps[id];
  const bool is_product = node.op == "MatMul" || absl::StartsWith(node.op, "BatchMatMul");
  const bool is_convolution =
      node.op == "Conv2D" || node.op == "Conv3D" || node.op == "DepthwiseConv2dNative";
  if (step.kind != Step::Kind::kStatic || step.kernel || (!is_product && !is_convolution))
    return std::nullopt;
  const Tensor* filter = program.constant(node.inputs[1]);
  if (filter == nullptr || filter->dtype() != DType::kFloat32) return std::nullopt;

  Chain chain{
      .nodes = {id}, .ops = std::string(node.op), .input = node.inputs[0], .filter = *filter};
  const Shape& input = program.value(chain.input)->shape();
  if (is_convolution) StartFromConvolution(node.op, step.call.attrs, input, chain);
  if (is_product && !StartFromProduct(step.call.attrs, input, chain)) return std::nullopt;
  return chain;
}

// Reads past a Pad of the spatial axes. It stays in the graph if anything else needs it.
void AbsorbPad(const Program& program, Chain& chain) {
  const Node& pad = program.graph.node(chain.input.node);
  if (pad.op != "Pad" || program.steps[chain.input.node].kind != Step::Kind::kStatic ||
      program.value(chain.input)->shape() != chain.window.input_shape())
    return;
  const Dims pads = ToInts(*program.constant(pad.inputs[1]));
  cpu::Window window = chain.window;
  const int64_t* pair = pads.data() + (window.channels_first ? 4 : 2);
  for (cpu::WindowAxis& axis : window.axes) {
    axis.input -= pair[0] + pair[1];
    axis.pad_before += pair[0];
    axis.pad_after += pair[1];
    if (std::max(axis.pad_before, axis.pad_after) >= axis.extent()) return;
    pair += 2;
  }
  if (program.value(pad.inputs[0])->shape() != window.input_shape()) return;
  chain.window = window;
  chain.input = pad.inputs[0];
  chain.ops = Cat("Pad+", chain.ops);
}

bool AbsorbActivation(const Node& node, const Attrs& attrs, Chain& chain) {
  using enum Activation;
  for (const auto& [op, activation] : {std::pair{"Relu", kRelu},
                                       {"Relu6", kRelu6},
                                       {"LeakyRelu", kLeakyRelu},
                                       {"Elu", kElu},
                                       {"Sigmoid", kSigmoid},
                                       {"Tanh", kTanh}}) {
    if (node.op == op) chain.activation = activation;
  }
  chain.slope = attrs.GetOr("alpha", 0.0F);
  return chain.activation != kNone;
}

bool AbsorbResidual(const Program& program, Use use, Chain& chain) {
  const Node& node = program.graph.node(use.consumer);
  if ((node.op != "Add" && node.op != "AddV2" && node.op != "AddN") || node.inputs.size() != 2)
    return false;
  const Endpoint other = node.inputs[1 - use.slot];
  if (program.value(other)->shape() != program.value(node.inputs[use.slot])->shape()) return false;
  chain.residual = other;
  return true;
}

class Fuser {
 public:
  Fuser(Program& program, cpu::WeightCache& weights, const Target& target)
      : program_(program),
        weights_(weights),
        target_(target),
        fanout_(program.graph),
        observed_(program.graph.size(), false),
        unavailable_(program.graph.size(), false) {
    for (const Endpoint fetch : program.fetches) observed_[fetch.node] = true;
    for (const NodeId target : program.targets) observed_[target] = true;
    for (const NodeId id : program.order) {
      for (const Endpoint input : program.graph.node(id).inputs) NoteSecondOutput(input);
    }
    for (const Endpoint fetch : program.fetches) NoteSecondOutput(fetch);
  }

  absl::Status Fuse(NodeId id) {
    std::optional<Chain> chain = Start(program_, id);
    if (!chain) return absl::OkStatus();
    AbsorbPad(program_, *chain);
    while (chain->activation == Activation::kNone && Extend(*chain)) {
    }
    const absl::Status status = Replace(*chain);
    return absl::IsUnimplemented(status) ? absl::OkStatus() : status;
  }

 private:
  // A fused kernel has only one output, so a node whose others are wanted cannot join a chain.
  void NoteSecondOutput(Endpoint used) {
    if (used.port > 0) unavailable_[used.node] = true;
  }

  bool Extend(Chain& chain) const {
    const NodeId last = chain.nodes.back();
    if (observed_[last] || fanout_.of(last).size() != 1) return false;
    const Use use = fanout_.of(last)[0];
    const Node& node = program_.graph.node(use.consumer);
    const Step& step = program_.steps[use.consumer];
    const Tensor& value = program_.steps[last].outputs[0];
    if (unavailable_[use.consumer] || step.kind != Step::Kind::kStatic || step.outputs.empty() ||
        step.outputs[0].spec() != value.spec()) {
      return false;
    }
    const int channel_axis = chain.window.channels_first ? 1 : value.rank() - 1;
    const bool joins = AbsorbActivation(node, step.call.attrs, chain) ||
                       (!chain.residual && (chain.affine.Absorb(program_, use, channel_axis) ||
                                            AbsorbResidual(program_, use, chain)));
    if (!joins) return false;
    chain.nodes.push_back(use.consumer);
    chain.ops += Cat("+", node.op);
    return true;
  }

  // The kernel takes the place of the chain's last node, by when the residual exists.
  absl::Status Replace(const Chain& chain) {
    const cpu::Epilogue epilogue = {.scale = chain.affine.scale(),
                                    .bias = chain.affine.bias(),
                                    .adds_residual = chain.residual.has_value(),
                                    .activation = chain.activation,
                                    .slope = chain.slope};
    GRAPHKIT_ASSIGN_OR_RETURN(
        const cpu::Routine routine,
        target_.device != nullptr
            ? gpu::FusedConvolution(chain.window, chain.filter, epilogue, weights_, target_)
            : cpu::FusedConvolution(chain.window, chain.filter, epilogue, weights_));
    GRAPHKIT_ASSIGN_OR_RETURN(Kernel kernel, KernelOf(routine, 0, epilogue.adds_residual ? 1 : 0));
    Node& node = program_.graph.node(chain.nodes.back());
    node.op = program_.graph.Retain(chain.ops);
    node.inputs = {chain.input};
    if (chain.residual) {
      node.inputs.push_back(*chain.residual);
      kernel.reusable_inputs = 1U << 1;
    }
    Step& step = program_.steps[chain.nodes.back()];
    step.outputs.resize(1);
    step.call = {};
    step.kernel = std::move(kernel);
    step.device = target_.device;
    for (const NodeId id : chain.nodes) unavailable_[id] = true;
    return absl::OkStatus();
  }

  Program& program_;
  cpu::WeightCache& weights_;
  const Target target_;
  const Fanout fanout_;
  std::vector<bool> observed_;     // Its value or its running is asked for.
  std::vector<bool> unavailable_;  // It cannot join a chain.
};

}  // namespace

absl::Status FuseConvolutions(Program& program, cpu::WeightCache& weights, const Target& target) {
  Fuser fuser(program, weights, target);
  for (const NodeId id : program.order) {
    GRAPHKIT_RETURN_IF_ERROR(fuser.Fuse(id), Describe(program.graph.node(id)));
  }
  program.Sweep();
  return absl::OkStatus();
}

}  // namespace graphkit
