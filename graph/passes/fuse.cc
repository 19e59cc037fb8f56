#include "graphkit/graph/passes/fuse.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "graphkit/graph/model/topology.h"
#include "graphkit/graph/ops/nn/window.h"
#include "graphkit/graph/passes/channel_affine.h"
#include "graphkit/kernels/cpu/convolution.h"
#include "graphkit/kernels/gpu/routines.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {
namespace {

// The nodes that will become one kernel, and what they add up to.
struct Chain {
  std::vector<NodeId> nodes;
  std::string ops;
  Endpoint input;
  Tensor filter;
  Window window;
  ChannelAffine affine;
  std::optional<Endpoint> residual;
  Activation activation = Activation::kNone;
  float slope = 0;
  int channel_axes = 1;  // How many of the last axes hold the channels, after a Reshape.

  cpu::ConvolutionLayer layer() const {
    return {window,
            filter,
            {.scale = affine.scale(),
             .bias = affine.bias(),
             .adds_residual = residual.has_value(),
             .activation = activation,
             .slope = slope}};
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
    if (chain.filter.size() == 0) return false;
    chain.channel_axes = static_cast<int>(weights.size() - shared);
    chain.filter = chain.filter.Reshape({inner, chain.filter.size() / inner});
    return StartFromProduct({}, {input.num_elements() / inner, inner}, chain);
  }
  return false;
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
  const bool is_einsum = node.op == "Einsum" && node.inputs.size() == 2;
  if (step.kind != Step::Kind::kStatic || step.kernel ||
      (!is_product && !is_convolution && !is_einsum))
    return std::nullopt;
  const Tensor* filter = program.constant(node.inputs[1]);
  if (filter == nullptr || filter->dtype() != DType::kFloat32) return std::nullopt;

  Chain chain{
      .nodes = {id}, .ops = std::string(node.op), .input = node.inputs[0], .filter = *filter};
  const Shape& input = program.value(chain.input)->shape();
  if (is_convolution) StartFromConvolution(node.op, step.call.attrs, input, chain);
  if (is_product && !StartFromProduct(step.call.attrs, input, chain)) return std::nullopt;
  if (is_einsum && !StartFromEinsum(step.call.attrs, input, chain)) return std::nullopt;
  return chain;
}

// Reads past a Pad of the spatial axes. It stays in the graph if anything else needs it.
void AbsorbPad(const Program& program, Chain& chain) {
  const Node& pad = program.graph.node(chain.input.node);
  if (pad.op != "Pad" || program.steps[chain.input.node].kind != Step::Kind::kStatic ||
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

// A Reshape joins if the channels are still whole axes at the end.
bool AbsorbReshape(const Shape& shape, Chain& chain) {
  for (int axes = 1; axes <= shape.rank() && !chain.window.channels_first; ++axes) {
    if (shape.num_elements(shape.rank() - axes, shape.rank()) == chain.window.out_channels)
      return chain.channel_axes = axes, true;
  }
  return false;
}

// It can come after the residual too, since it scales nothing.
bool IsBias(const Node& node) {
  return absl::StartsWith(node.op, "BiasAdd") || node.op == "Add" || node.op == "AddV2";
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
  Fuser(Program& program, WeightCache& weights, const Target& target)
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
    absl::Status status = ReplaceWithProducer(*chain);
    if (absl::IsUnimplemented(status)) status = ReplaceAlone(*chain);
    return absl::IsUnimplemented(status) ? absl::OkStatus() : status;
  }

 private:
  // A fused kernel has only one output, so a node whose others are wanted cannot join a chain.
  void NoteSecondOutput(Endpoint used) {
    if (used.port > 0) unavailable_[used.node] = true;
  }

  bool CanJoin(NodeId id) const {
    const Step& step = program_.steps[id];
    return !unavailable_[id] && step.kind == Step::Kind::kStatic && !step.outputs.empty();
  }

  bool Join(NodeId id, Chain& chain) const {
    chain.nodes.push_back(id);
    chain.ops += Cat("+", program_.graph.node(id).op);
    return true;
  }

  // x * Sigmoid(x)
  bool ExtendBySwish(absl::Span<const Use> uses, Chain& chain) const {
    const auto op = [&](Use use) { return program_.graph.node(use.consumer).op; };
    const auto [sigmoid, product] =
        op(uses[0]) == "Sigmoid" ? std::pair(uses[0], uses[1]) : std::pair(uses[1], uses[0]);
    const absl::Span<const Use> gated = fanout_.of(sigmoid.consumer);
    if (op(sigmoid) != "Sigmoid" || op(product) != "Mul" || observed_[sigmoid.consumer] ||
        gated.size() != 1 || gated[0].consumer != product.consumer || !CanJoin(product.consumer))
      return false;
    chain.activation = Activation::kSwish;
    return Join(sigmoid.consumer, chain) && Join(product.consumer, chain);
  }

  bool Extend(Chain& chain) const {
    const NodeId last = chain.nodes.back();
    const absl::Span<const Use> uses = fanout_.of(last);
    if (observed_[last]) return false;
    if (uses.size() == 2) return ExtendBySwish(uses, chain);
    if (uses.size() != 1 || !CanJoin(uses[0].consumer)) return false;
    const Use use = uses[0];
    const Node& node = program_.graph.node(use.consumer);
    const Step& step = program_.steps[use.consumer];
    const Tensor& value = program_.steps[last].outputs[0];
    if (node.op == "Reshape")
      return AbsorbReshape(step.outputs[0].shape(), chain) && Join(use.consumer, chain);
    if (step.outputs[0].spec() != value.spec()) return false;
    const ChannelAxes axes = chain.window.channels_first
                                 ? ChannelAxes{1, 2}
                                 : ChannelAxes{value.rank() - chain.channel_axes, value.rank()};
    return (AbsorbActivation(node, step.call.attrs, chain) ||
            ((!chain.residual || IsBias(node)) && chain.affine.Absorb(program_, use, axes)) ||
            (!chain.residual && AbsorbResidual(program_, use, chain))) &&
           Join(use.consumer, chain);
  }

  absl::Status ReplaceAlone(const Chain& chain) {
    const auto [window, filter, epilogue] = chain.layer();
    GRAPHKIT_ASSIGN_OR_RETURN(
        const Routine routine,
        target_.device != nullptr
            ? gpu::FusedConvolution(window, filter, epilogue, weights_, target_)
            : cpu::FusedConvolution(window, filter, epilogue, weights_));
    replaced_.emplace(chain.nodes.back(), chain);
    return Replace(chain, routine, window.flops());
  }

  // Together with the chain before it, if nothing else reads what that gives.
  absl::Status ReplaceWithProducer(Chain chain) {
    const auto found = replaced_.find(chain.input.node);
    const auto has_one_use = [&](NodeId id) {
      return !observed_[id] && fanout_.of(id).size() == 1;
    };
    if (target_.device != nullptr || found == replaced_.end() || !has_one_use(found->first) ||
        !has_one_use(program_.graph.node(chain.nodes[0]).inputs[0].node))
      return Unimplemented("there is no such chain");
    const Chain& producer = found->second;
    GRAPHKIT_ASSIGN_OR_RETURN(const Routine routine,
                              cpu::ExpandedDepthwise(producer.layer(), chain.layer(), weights_));
    chain.input = producer.input;
    chain.ops = Cat(producer.ops, "+", chain.ops);
    return Replace(chain, routine, producer.window.flops() + chain.window.flops());
  }

  // The kernel takes the place of the chain's last node, by when the residual exists.
  absl::Status Replace(const Chain& chain, const Routine& routine, double flops) {
    GRAPHKIT_ASSIGN_OR_RETURN(Kernel kernel, KernelOf(routine, 0, chain.residual ? 1 : 0));
    kernel.flops = flops;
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
  WeightCache& weights_;
  const Target target_;
  const Fanout fanout_;
  std::vector<bool> observed_;        // Its value or its running is asked for.
  std::vector<bool> unavailable_;     // It cannot join a chain.
  std::map<NodeId, Chain> replaced_;  // By their last nodes.
};

}  // namespace

absl::Status FuseConvolutions(Program& program, WeightCache& weights, const Target& target,
                              const StopCondition& stop) {
  Fuser fuser(program, weights, target);
  for (const NodeId id : program.order) {
    GRAPHKIT_RETURN_IF_ERROR(stop.Check());
    GRAPHKIT_RETURN_IF_ERROR(fuser.Fuse(id), Describe(program.graph.node(id)));
  }
  program.Sweep();
  return absl::OkStatus();
}

}  // namespace graphkit
