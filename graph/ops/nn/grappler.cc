// The fused ops that TensorFlow's own optimisers leave in a graph. They are taken apart again, so
// that graphkit's fusions and kernels apply.
#include <numbers>

#include "graphkit/graph/ops/core/composite.h"
#include "graphkit/graph/ops/core/families.h"

namespace graphkit {
namespace {

Term Gelu(Expansion& e, Term x, bool is_exact) {
  const auto times = [&](Term term, double factor) {
    return e.Add("Mul", {term, e.Number(factor, x)});
  };
  Term gate;
  if (is_exact) {
    gate = e.Add("Erf", {times(x, 1 / std::numbers::sqrt2)});
  } else {
    const Term cubic =
        e.Add("AddV2", {x, times(e.Add("Mul", {x, e.Add("Square", {x})}), 0.044715)});
    gate = e.Add("Tanh", {times(cubic, std::numbers::sqrt2 * std::numbers::inv_sqrtpi)});
  }
  return e.Add("Mul", {times(x, 0.5), e.Add("AddV2", {gate, e.Number(1, x)})});
}

// Applies the fused_ops attr to `x`. Their other operands are the inputs from the third on.
absl::Status FinishFused(Expansion& e, Term x) {
  constexpr std::array kActivations = {"Elu", "Relu", "Relu6", "Sigmoid", "Tanh"};
  const Attrs format = {{"data_format", e.attrs().GetOr<std::string>("data_format", "NHWC")}};
  const auto& names = e.attrs().Get<std::vector<std::string>>("fused_ops");
  int used = 2;
  for (const std::string& name : names)
    used += name == "FusedBatchNorm" ? 4 : name == "BiasAdd" || name == "Add" || name == "Prelu";
  GRAPHKIT_REQUIRE(!names.empty() && used == e.num_inputs(), "its fused_ops need ",
                   Plural(used, "input"), ", not ", e.num_inputs());

  auto operand = [&e, at = 2]() mutable { return e.input(at++); };
  for (const std::string& name : names) {
    if (name == "BiasAdd") {
      x = e.Add(name, {x, operand()}, format);
    } else if (name == "Add") {
      x = e.Add("AddV2", {x, operand()});
    } else if (name == "FusedBatchNorm") {
      Attrs attrs = format;
      attrs.Add("epsilon", e.attrs().Get<float>("epsilon"));
      attrs.Add("is_training", false);
      x = e.Add("FusedBatchNormV3", {x, operand(), operand(), operand(), operand()}, attrs);
    } else if (name == "LeakyRelu") {
      x = e.Add(name, {x}, {{"alpha", e.attrs().Get<float>("leakyrelu_alpha")}});
    } else if (name == "Prelu") {  // From TensorFlow.js's converter.
      const Term below = e.Add("Mul", {operand(), e.Add("Minimum", {x, e.Number(0, x)})});
      x = e.Add("AddV2", {e.Add("Relu", {x}), below});
    } else if (name == "GeluExact" || name == "GeluApproximate") {
      x = Gelu(e, x, name == "GeluExact");
    } else {
      GRAPHKIT_REQUIRE(std::ranges::count(kActivations, name) > 0, Quote(name),
                       " is not an op that can be fused");
      x = e.Add(name, {x});
    }
  }
  return e.Return({x});
}

Term OnFirstTwo(Expansion& e, absl::string_view op) {
  return e.Add(op, {e.input(0), e.input(1)}, e.attrs());
}

absl::Status ExpandFusedConvolution(Expansion& e) {
  GRAPHKIT_REQUIRE(e.attrs().Get<std::string>("filter_format") == "HWIO",
                   "the filter's format must be HWIO");
  return FinishFused(e, OnFirstTwo(e, "Conv2D"));
}
absl::Status ExpandFusedDepthwise(Expansion& e) {
  return FinishFused(e, OnFirstTwo(e, "DepthwiseConv2dNative"));
}
absl::Status ExpandFusedMatMul(Expansion& e) { return FinishFused(e, OnFirstTwo(e, "MatMul")); }

// With four inputs, the second is a size to resize to first.
absl::Status ExpandPaddedConvolution(Expansion& e) {
  const int last = e.num_inputs() - 1;
  Term x = e.input(0);
  if (last == 3) {
    const Attrs corners = {{"align_corners", e.attrs().Get<bool>("resize_align_corners")}};
    x = e.Cast(e.Add("ResizeBilinear", {x, e.input(1)}, corners), e.dtype(x));
  }
  x = e.Add("MirrorPad", {x, e.input(last - 1)}, e.attrs());
  return e.Return({e.Add("Conv2D", {x, e.input(last)}, e.attrs())});
}

// What FusedBatchNorm was at first. The inputs are x, the mean, the variance, beta and gamma.
absl::Status ExpandGlobalNormalization(Expansion& e) {
  const std::vector<Term> in = e.inputs();
  const Term epsilon = e.Number(e.attrs().Get<float>("variance_epsilon"), in[0]);
  Term gain = e.Add("Rsqrt", {e.Add("AddV2", {in[2], epsilon})});
  if (e.attrs().Get<bool>("scale_after_normalization")) gain = e.Add("Mul", {gain, in[4]});
  const Term scaled = e.Add("Mul", {e.Add("Sub", {in[0], in[1]}), gain});
  return e.Return({e.Add("BiasAdd", {scaled, in[3]})});
}

}  // namespace

std::vector<Op> GrapplerOps() {
  return {
      Composite<ExpandGlobalNormalization>("BatchNormWithGlobalNormalization"),
      Composite<ExpandPaddedConvolution>("FusedPadConv2D"),
      Composite<ExpandPaddedConvolution>("FusedResizeAndPadConv2D"),
      Composite<ExpandFusedConvolution>("_FusedConv2D"),
      Composite<ExpandFusedDepthwise>("_FusedDepthwiseConv2dNative"),
      Composite<ExpandFusedMatMul>("_FusedMatMul"),
  };
}

}  // namespace graphkit
