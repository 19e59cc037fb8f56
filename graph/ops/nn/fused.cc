#include "graphkit/graph/ops/nn/fused.h"

#include "graphkit/graph/ops/nn/window.h"
#include "graphkit/graph/ops/state/elements.h"
#include "graphkit/kernels/cpu/attention.h"
#include "graphkit/kernels/cpu/channels_last.h"
#include "graphkit/kernels/cpu/gemm.h"
#include "graphkit/kernels/gpu/routines.h"
#include "graphkit/kernels/tensor/memory.h"

namespace graphkit {
namespace {

using Names = std::vector<std::string>;

// The attrs that hold a layer's weights and epilogue.
struct LayerAttrs {
  absl::string_view filter, scale, bias, activation, alpha;
};
constexpr LayerAttrs kOwn = {"filter", "scale", "bias", "activation", "alpha"};
constexpr LayerAttrs kExpansion = {"expansion_filter", "expansion_scale", "expansion_bias",
                                   "expansion_activation", "expansion_alpha"};

constexpr auto kAttentionSizes = std::to_array<std::pair<const char*, int64_t Attention::*>>({
    {"outer", &Attention::outer},
    {"inner", &Attention::inner},
    {"queries", &Attention::queries},
    {"keys", &Attention::keys},
    {"depth", &Attention::depth},
    {"value_depth", &Attention::value_depth},
});

// In the order of RowProgram::Extent.
constexpr auto kExtents = std::to_array<absl::string_view>({"all", "row", "column", "element"});
constexpr absl::string_view kRowMean = "Mean";

std::string NameOf(ScalarFunction function) { return std::string(scalar::FactsOf(function).name); }

ScalarFunction FunctionNamed(const std::string& name) {
  const auto* found = std::ranges::find(scalar::kFacts, name, &scalar::Facts::name);
  GRAPHKIT_CHECK(found != scalar::kFacts.end());
  return static_cast<ScalarFunction>(found - scalar::kFacts.begin());
}

// What would change nothing is left out.
void WriteLayer(const ConvolutionLayer& layer, const LayerAttrs& names, Attrs& attrs) {
  const Epilogue& epilogue = layer.epilogue;
  attrs.Add(names.filter, layer.filter);
  if (!epilogue.scale.is_null()) attrs.Add(names.scale, epilogue.scale);
  if (!epilogue.bias.is_null()) attrs.Add(names.bias, epilogue.bias);
  if (epilogue.adds_residual) attrs.Add("adds_residual", true);
  if (epilogue.activation != ScalarFunction::kIdentity)
    attrs.Add(names.activation, NameOf(epilogue.activation));
  if (scalar::FactsOf(epilogue.activation).operands > 1) attrs.Add(names.alpha, epilogue.alpha);
}

ConvolutionLayer ReadLayer(const Attrs& attrs, const LayerAttrs& names) {
  return {ReadWindow(attrs),
          attrs.Get<Tensor>(names.filter),
          {.scale = attrs.GetOr(names.scale, Tensor()),
           .bias = attrs.GetOr(names.bias, Tensor()),
           .adds_residual = attrs.GetOr("adds_residual", false),
           .activation =
               FunctionNamed(attrs.GetOr(names.activation, NameOf(ScalarFunction::kIdentity))),
           .alpha = attrs.GetOr(names.alpha, 0.0F)}};
}

// The window in the attrs is the depthwise one, and the expansion gives its input.
ConvolutionLayer ReadExpansion(const Attrs& attrs) {
  ConvolutionLayer layer = ReadLayer(attrs, kExpansion);
  layer.window.groups = 1;
  layer.window.out_channels = layer.window.in_channels;
  layer.window.in_channels = layer.filter.size() / layer.window.out_channels;
  for (WindowAxis& axis : layer.window.axes) axis = {.input = axis.input, .output = axis.input};
  return layer;
}

RowProgram ReadRows(const Attrs& attrs) {
  const auto& functions = attrs.Get<Names>("functions");
  const auto& extents = attrs.Get<Names>("extents");
  const auto extent_of = [&](size_t value) {
    return static_cast<RowProgram::Extent>(std::ranges::find(kExtents, extents[value]) -
                                           kExtents.begin());
  };
  RowProgram program = {.rows = attrs.Get<int64_t>("rows"),
                        .columns = attrs.Get<int64_t>("columns")};
  const size_t inputs = extents.size() - functions.size();
  for (size_t i = 0; i < inputs; ++i) program.inputs.push_back(extent_of(i));
  for (size_t i = 0; i < functions.size(); ++i) {
    RowProgram::Function function = RowProgram::RowMean();
    if (functions[i] != kRowMean) function = FunctionNamed(functions[i]);
    program.steps.push_back({.function = function,
                             .extent = extent_of(inputs + i),
                             .a = static_cast<int>(attrs.Get<Dims>("a")[i]),
                             .b = static_cast<int>(attrs.Get<Dims>("b")[i])});
  }
  return program;
}

// The views are the output's and then the inputs'. Each has an offset and four strides.
Attention ReadAttention(const Attrs& attrs) {
  Attention attention = {.q_scale = attrs.Get<float>("q_scale"),
                         .k_scale = attrs.Get<float>("k_scale")};
  for (const auto& [name, field] : kAttentionSizes) attention.*field = attrs.Get<int64_t>(name);
  const auto view = [&](size_t i) {
    const auto* strides = attrs.Get<Dims>("strides").data() + 4 * i;
    return Attention::View{attrs.Get<Dims>("offsets")[i], Dims(strides, strides + 4)};
  };
  attention.output = view(0);
  for (size_t i = 1; i < attrs.Get<Dims>("offsets").size(); ++i)
    attention.inputs.push_back(view(i));
  for (size_t i = 0; const std::string& function : attrs.Get<Names>("functions")) {
    attention.adjustments.push_back({FunctionNamed(function),
                                     attrs.Get<Dims>("keeps_where")[i] != 0,
                                     attrs.Get<std::vector<float>>("fillers")[i]});
    ++i;
  }
  return attention;
}

absl::StatusOr<Kernel> PrepareConvolution(const Attrs& attrs, const KernelChoice& choice) {
  const auto [window, filter, epilogue] = ReadLayer(attrs, kOwn);
  const auto on_cpu = choice.only_onednn ? cpu::OneDnnFusedConvolution : cpu::FusedConvolution;
  GRAPHKIT_ASSIGN_OR_RETURN(
      Kernel kernel,
      KernelOf(choice.target.device != nullptr
                   ? gpu::FusedConvolution(window, filter, epilogue, choice.weights, choice.target)
                   : on_cpu(window, filter, epilogue, choice.weights),
               0, epilogue.adds_residual ? 1 : 0));
  kernel.flops = window.flops();
  if (epilogue.adds_residual && choice.target.device == nullptr) kernel.reusable_inputs = 1U << 1;
  return kernel;
}

absl::StatusOr<Kernel> PrepareExpanded(const Attrs& attrs, const KernelChoice& choice) {
  const ConvolutionLayer expansion = ReadExpansion(attrs);
  const ConvolutionLayer depthwise = ReadLayer(attrs, kOwn);
  GRAPHKIT_ASSIGN_OR_RETURN(
      Kernel kernel, KernelOf(cpu::ExpandedDepthwise(expansion, depthwise, choice.weights), 0, 0));
  kernel.flops = expansion.window.flops() + depthwise.window.flops();
  return kernel;
}

Kernel KernelOfRows(const RowProgram& program, const KernelChoice& choice) {
  const auto compile = choice.target.device != nullptr ? gpu::Compile : cpu::Compile;
  const auto run = [routine = compile(program)](const KernelContext& c) {
    return routine(c.inputs(), c.output(), c.scratch());
  };
  return Kernel{.run = run, .implementation = "rows", .reusable_inputs = ~0U};
}

absl::StatusOr<Kernel> PrepareRows(const Attrs& attrs, const KernelChoice& choice) {
  return KernelOfRows(ReadRows(attrs), choice);
}

template <ScalarFunction kFunction>
absl::StatusOr<Kernel> PrepareActivation(const Attrs& attrs, const KernelChoice& choice) {
  constexpr auto kEach = RowProgram::Extent::kElement;
  return KernelOfRows({attrs.Get<Shape>("shape").num_elements(), 1, {kEach}, {{kFunction, kEach}}},
                      choice);
}

absl::StatusOr<Kernel> PrepareAttention(const Attrs& attrs, const KernelChoice& choice) {
  const Attention attention = ReadAttention(attrs);
  const auto attend = choice.target.device != nullptr ? gpu::Attend : cpu::Attend;
  const auto run = [attention, attend](const KernelContext& c) {
    return attend(attention, c.inputs(), c.output(), c.scratch());
  };
  return Kernel{.run = run, .implementation = "attention", .flops = attention.flops()};
}

absl::StatusOr<Kernel> PrepareItemProduct(const Attrs& attrs, const KernelChoice& choice) {
  constexpr int64_t kRowsAtOnce = 128;
  const auto& weights = attrs.Get<Tensor>("filter");
  const int64_t depth = weights.dim(0);
  const int64_t columns = weights.dim(1);
  const int64_t rows = attrs.Get<Shape>("shape").num_elements() / columns;
  GRAPHKIT_ASSIGN_OR_RETURN(const WeightCache::Packed packed,
                            cpu::PackedMatrix(weights, {}, choice.weights));
  const auto multiply = [=, runs = cpu::RunsAt({0}, depth)](const Tensor& items,
                                                            const Tensor& out) {
    cpu::Multiply({.rows = items.size() / depth,
                   .columns = columns,
                   .a = cpu::FloatsOf(items),
                   .a_pitch = depth,
                   .runs = runs,
                   .b = cpu::FloatsOf(*packed),
                   .c = out.mutable_data<float>().data(),
                   .c_pitch = columns});
  };
  const auto map = std::make_shared<const ItemMap>(DivideUp(kRowsAtOnce, rows), multiply);
  const auto run = [map](const KernelContext& c) {
    return MapItem(map, c.input(0), c.input(1).data<int32_t>()[0], c.output());
  };
  return Kernel{.run = run,
                .implementation = "gemm",
                .flops = 2 * static_cast<double>(rows * weights.size())};
}

// An op whose kernel has more to choose from than Op::prepare is told.
struct FusedOp {
  Op op;
  absl::StatusOr<Kernel> (*prepare)(const Attrs&, const KernelChoice&);
};

template <auto kPrepare>
constexpr FusedOp Fused(absl::string_view name, OpKind kind) {
  const auto shape = [](const ShapeContext& c) -> absl::StatusOr<Shapes> {
    return Shapes{c.attr<Shape>("shape")};
  };
  const auto prepare = [](const ShapeContext& c, const Shapes& /*outputs*/) {
    WeightCache weights;
    return kPrepare(c.attrs(), {weights});
  };
  return {{.name = name, .shape = shape, .prepare = prepare, .traits = {.kind = kind}}, kPrepare};
}

template <ScalarFunction kFunction>
constexpr FusedOp Activation(absl::string_view name) {
  FusedOp fused = Fused<PrepareActivation<kFunction>>(name, OpKind::kFusedActivation);
  fused.op.traits.function = kFunction;
  return fused;
}

constexpr std::array kFusedOps = {
    Fused<PrepareConvolution>("_FusedConvolution", OpKind::kFusedConvolution),
    Fused<PrepareExpanded>("_ExpandedDepthwise", OpKind::kExpandedDepthwise),
    Fused<PrepareRows>("_FusedRows", OpKind::kFusedRows),
    Fused<PrepareAttention>("_FusedAttention", OpKind::kFusedAttention),
    Fused<PrepareItemProduct>("_ItemProduct", OpKind::kItemProduct),
    Activation<ScalarFunction::kGelu>("_Gelu"),
    Activation<ScalarFunction::kTanhGelu>("_TanhGelu"),
    Activation<ScalarFunction::kSwish>("_Swish"),
};

// Null for any other kind.
const FusedOp* FindFused(const OpTraits& traits) {
  const auto* found = std::ranges::find_if(kFusedOps, [&](const FusedOp& each) {
    return each.op.traits.kind == traits.kind && each.op.traits.function == traits.function;
  });
  return found != kFusedOps.end() ? found : nullptr;
}

Call CallOf(OpKind kind, std::optional<ScalarFunction> function = {}) {
  const Op& op = FindFused({.kind = kind, .function = function})->op;
  return {.name = op.name, .op = &op, .output_dtypes = {DType::kFloat32}};
}

}  // namespace

Call FusedConvolutionCall(const ConvolutionLayer& layer) {
  Call call = CallOf(OpKind::kFusedConvolution);
  WriteWindow(layer.window, call.attrs);
  WriteLayer(layer, kOwn, call.attrs);
  return call;
}

Call ExpandedDepthwiseCall(const ConvolutionLayer& expansion, const ConvolutionLayer& depthwise) {
  Call call = CallOf(OpKind::kExpandedDepthwise);
  WriteLayer(expansion, kExpansion, call.attrs);
  WriteWindow(depthwise.window, call.attrs);
  WriteLayer(depthwise, kOwn, call.attrs);
  return call;
}

Call FusedRowsCall(const RowProgram& program) {
  Names extents;
  Names functions;
  Dims a;
  Dims b;
  extents.reserve(program.inputs.size() + program.steps.size());
  for (const RowProgram::Extent extent : program.inputs)
    extents.emplace_back(kExtents[static_cast<size_t>(extent)]);
  for (const RowProgram::Step& step : program.steps) {
    const auto* function = std::get_if<ScalarFunction>(&step.function);
    functions.push_back(function != nullptr ? NameOf(*function) : std::string(kRowMean));
    extents.emplace_back(kExtents[static_cast<size_t>(step.extent)]);
    a.push_back(step.a);
    b.push_back(step.b);
  }
  Call call = CallOf(OpKind::kFusedRows);
  call.attrs = {{"rows", program.rows},
                {"columns", program.columns},
                {"functions", functions},
                {"a", a},
                {"b", b},
                {"extents", extents}};
  return call;
}

Call FusedAttentionCall(const Attention& attention) {
  Dims offsets = {attention.output.offset};
  Dims strides = attention.output.strides;
  for (const Attention::View& view : attention.inputs) {
    offsets.push_back(view.offset);
    strides.insert(strides.end(), view.strides.begin(), view.strides.end());
  }
  Names functions;
  Dims keeps_where;
  std::vector<float> fillers;
  for (const Attention::Adjustment& adjustment : attention.adjustments) {
    functions.push_back(NameOf(adjustment.function));
    keeps_where.push_back(adjustment.keeps_where);
    fillers.push_back(adjustment.filler);
  }
  Call call = CallOf(OpKind::kFusedAttention);
  call.attrs = {{"q_scale", attention.q_scale},
                {"k_scale", attention.k_scale},
                {"offsets", offsets},
                {"strides", strides},
                {"functions", functions},
                {"keeps_where", keeps_where},
                {"fillers", fillers}};
  for (const auto& [name, field] : kAttentionSizes) call.attrs.Add(name, attention.*field);
  return call;
}

Call ItemProductCall(const Tensor& weights) {
  Call call = CallOf(OpKind::kItemProduct);
  call.attrs.Add("filter", weights);
  return call;
}

Call FusedActivationCall(ScalarFunction function) {
  return CallOf(OpKind::kFusedActivation, function);
}

bool IsFused(const Call& call) {
  return call.op != nullptr && FindFused(call.op->traits) != nullptr;
}

ConvolutionLayer LayerOf(const Call& call) { return ReadLayer(call.attrs, kOwn); }

std::string LabelOf(absl::string_view op, const Call& call) {
  return IsFused(call) ? call.attrs.Get<std::string>("fused_ops") : std::string(op);
}

absl::StatusOr<Kernel> PrepareFused(const Call& call, const KernelChoice& choice) {
  return FindFused(call.op->traits)->prepare(call.attrs, choice);
}

}  // namespace graphkit
