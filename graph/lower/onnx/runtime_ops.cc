#include "graphkit/graph/lower/onnx/runtime_ops.h"

#include <algorithm>

namespace graphkit::lower::onnx {
namespace {

// Stands for the standard's op on the real numbers. A quantised operand is followed by its scale
// and its zero point.
struct QuantizedOp {
  absl::string_view name;
  absl::string_view standard;
  size_t first_operand;
  size_t operands;      // 0 for all that follow.
  size_t output_scale;  // Its zero point comes next.
};

constexpr auto kQuantizedOps = std::to_array<QuantizedOp>({
    {"QGemm", "Gemm", 0, 2, 7},
    {"QLinearAdd", "Add", 0, 2, 6},
    {"QLinearAveragePool", "AveragePool", 0, 1, 3},
    {"QLinearConcat", "Concat", 2, 0, 0},
    {"QLinearGlobalAveragePool", "GlobalAveragePool", 0, 1, 3},
    {"QLinearLeakyRelu", "LeakyRelu", 0, 1, 3},
    {"QLinearMul", "Mul", 0, 2, 6},
    {"QLinearSigmoid", "Sigmoid", 0, 1, 3},
    {"QLinearSoftmax", "Softmax", 0, 1, 3},
    {"QLinearWhere", "Where", 1, 2, 7},
});

}  // namespace

Endpoint TranslateRuntimeOp(const Graph& graph, const Node& node, const Wires& inputs,
                            AddStandardOp add) {
  const auto* op = std::ranges::find(kQuantizedOps, node.op, &QuantizedOp::name);
  if (op == kQuantizedOps.end()) Refuse("this op of the domain ", Quote(kRuntimeDomain));
  const auto number = [&](absl::string_view attr, int64_t fallback) {
    return AttrAs<int64_t>(graph, node, attr).value_or(fallback);
  };
  if (number("channels_last", 0) != 0) Refuse("channels last");
  if (number("opset", 13) < 13) Refuse("the softmax of opsets before 13");
  const auto at = [&](size_t i) { return i < inputs.size() ? inputs[i] : Endpoint(); };

  Wires reals;
  if (op->standard == "Where") reals.push_back(at(0));
  const AttrList along = {{"axis", 1 - number("transB", 0)}};
  const size_t end = op->operands > 0 ? op->first_operand + 3 * op->operands : inputs.size();
  for (size_t i = op->first_operand; i < end; i += 3)
    reals.push_back(add("DequantizeLinear", {at(i), at(i + 1), at(i + 2)}, along, {}));

  AttrList attrs;
  // The bias is on the scale of the sums, and `alpha` applies to it too.
  if (op->standard == "Gemm" && at(6).node != kNoNode) {
    const Endpoint scale = add("Mul", {at(1), at(4)}, {}, {});
    reals.push_back(add("DequantizeLinear", {at(6), scale}, {{"axis", -1}}, {}));
    attrs.emplace_back("beta", AttrAs<float>(graph, node, "alpha").value_or(1));
  }
  const Endpoint result = add(op->standard, reals, attrs, node.attrs);
  const Endpoint scale = at(op->output_scale);
  if (op->standard == "Gemm" && scale.node == kNoNode) return result;
  const Endpoint zero_point = at(op->output_scale + 1);
  if (zero_point.node == kNoNode) Refuse("a result without a zero point");
  return add("QuantizeLinear", {result, scale, zero_point}, {}, {});
}

std::vector<std::string> RunnableRuntimeOps() {
  std::vector<std::string> names;
  names.reserve(kQuantizedOps.size());
  for (const QuantizedOp& op : kQuantizedOps) names.push_back(Cat(kRuntimeDomain, ".", op.name));
  return names;
}

}  // namespace graphkit::lower::onnx
