#include "graphkit/graph/lower/numerics.h"

#include <cmath>

#include "absl/strings/match.h"
#include "graphkit/graph/formats/native/assembler.h"
#include "graphkit/graph/formats/onnx/frontend.h"
#include "graphkit/graph/formats/tflite/frontend.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/graph/model/topology.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {
namespace {

// The inputs that have the scale of an ONNX op's result. The zero point comes next.
constexpr auto kScaleOfResult = std::to_array<std::pair<absl::string_view, size_t>>({
    {"DequantizeLinear", 1},
    {"QGemm", 7},
    {"QLinearAdd", 6},
    {"QLinearAveragePool", 3},
    {"QLinearConcat", 0},
    {"QLinearConv", 6},
    {"QLinearGlobalAveragePool", 3},
    {"QLinearLeakyRelu", 3},
    {"QLinearMatMul", 6},
    {"QLinearMul", 6},
    {"QLinearSigmoid", 3},
    {"QLinearSoftmax", 3},
    {"QLinearWhere", 7},
    {"QuantizeLinear", 1},
});
// Quantisers let these work on the integers.
constexpr auto kKeepScale =
    std::to_array<absl::string_view>({"Flatten", "MaxPool", "Pad", "Reshape", "Resize", "Slice",
                                      "Squeeze", "Transpose", "Unsqueeze"});

Precision PrecisionOf(DType dtype) {
  return dtype == DType::kBFloat16  ? Precision::kBFloat16
         : dtype == DType::kFloat16 ? Precision::kFloat16
                                    : Precision::kFull;
}

Precision PrecisionOf(const Graph& graph, const Node& node, ModelKind kind) {
  const auto stored = TensorAttr(graph, node, "value");
  const bool is_quantized =
      kind == ModelKind::kTfLite
          ? node.FindAttr("scale") != nullptr && stored.ok() && IsInteger(stored->spec.dtype)
          : absl::StrContains(node.op, "uantize") || absl::StartsWith(node.op, "FakeQuant") ||
                absl::StartsWith(node.op, "QLinear") || absl::EndsWith(node.op, "Integer");
  if (is_quantized) return Precision::kQuantized;
  if (stored.ok()) return PrecisionOf(stored->spec.dtype);
  if (kind == ModelKind::kOnnx && node.op == "Cast")
    return PrecisionOf(onnx::DTypeOf(AttrAs<int64_t>(graph, node, "to").value_or(0)));
  return PrecisionOf(
      TypeAttr(node, node.op == "Cast" ? "DstT" : "dtype").value_or(DType::kInvalid));
}

std::optional<Quantizer> QuantizerOf(DType dtype, const std::optional<Tensor>& scale,
                                     const std::optional<Tensor>& zero_point) {
  if (!IsInteger(dtype) || SizeOf(dtype) > 2 || !scale || scale->size() != 1 ||
      !IsFloat(scale->dtype()))
    return std::nullopt;
  if (zero_point && (zero_point->size() != 1 || !IsInteger(zero_point->dtype())))
    return std::nullopt;
  const float step = Cast(*scale, DType::kFloat32).value().data<float>()[0];
  if (!(step > 0) || std::isinf(step)) return std::nullopt;
  return Quantizer{
      .dtype = dtype, .scale = step, .zero_point = zero_point ? ToInts(*zero_point)[0] : 0};
}

std::optional<Quantizer> InTfLite(const Graph& graph, Endpoint tensor) {
  const Node& node = graph.node(tensor.node);
  const std::string prefix = tflite::PrefixOfTensor(node, tensor.port);
  return QuantizerOf(TypeAttr(node, prefix + "dtype").value_or(DType::kInvalid),
                     AttrAs<Tensor>(graph, node, prefix + "scale"),
                     AttrAs<Tensor>(graph, node, prefix + "zero_point"));
}

std::optional<Quantizer> InOnnx(const Graph& graph, const Node& node) {
  const auto* entry =
      std::ranges::find(kScaleOfResult, node.op, &decltype(kScaleOfResult)::value_type::first);
  if (entry == kScaleOfResult.end()) return std::nullopt;
  const std::vector<Endpoint> inputs = native::InputsByPosition(graph, node);
  const auto stored = [&](size_t i) {
    return i < inputs.size() && inputs[i].node != kNoNode
               ? AttrAs<Tensor>(graph, graph.node(inputs[i].node), "value")
               : std::nullopt;
  };
  const std::optional<Tensor> zero_point = stored(entry->second + 1);
  if (!zero_point && (node.op != "QuantizeLinear" || inputs.size() > 2 ||
                      node.FindAttr("output_dtype") != nullptr))
    return std::nullopt;
  return QuantizerOf(zero_point ? zero_point->dtype() : DType::kUInt8, stored(entry->second),
                     zero_point);
}

// Those that an output needs, in order.
std::vector<NodeId> LiveNodes(const MetaGraph& meta) {
  std::vector<NodeId> roots;
  for (const auto& [key, signature] : meta.signatures()) {
    for (const auto& [name, output] : signature.outputs)
      roots.push_back(meta.graph().LocateTensor(output.name).node);
  }
  std::erase(roots, kNoNode);
  return DependencyOrder(meta.graph(), roots);
}

std::map<Endpoint, Quantizer> FindQuantizers(const Graph& graph, const std::vector<NodeId>& live,
                                             ModelKind kind) {
  std::map<Endpoint, Quantizer> found;
  for (const auto& [tensor, name] : graph.own_names()) {
    const auto own = kind == ModelKind::kTfLite ? InTfLite(graph, tensor)
                                                : InOnnx(graph, graph.node(tensor.node));
    if (own) found[tensor] = *own;
  }
  std::map<Endpoint, int> uses;
  for (const NodeId id : live) {
    for (const Endpoint input : graph.node(id).inputs)
      uses[input] += graph.node(id).op != "Shape" && graph.node(id).op != "SHAPE";
  }
  for (const NodeId id : live) {
    const Node& node = graph.node(id);
    if (node.inputs.empty()) continue;
    const Endpoint input = node.inputs[0];
    const Endpoint output = {.node = id};
    const bool converts =
        absl::EndsWithIgnoreCase(node.op, "quantize") || absl::EndsWith(node.op, "uantizeLinear");
    if (found.contains(output) && converts && uses[input] == 1 &&
        graph.node(input.node).op == native::kInputOp)
      found.try_emplace(input, found[output]);
    const bool keeps_scale =
        node.op == "DEQUANTIZE" || (std::ranges::count(kKeepScale, node.op) > 0 &&
                                    graph.node(input.node).op != "DequantizeLinear");
    if (found.contains(input) && keeps_scale) found.try_emplace(output, found[input]);
  }
  return found;
}

}  // namespace

std::pair<double, double> Quantizer::range() const {
  const double count = std::exp2(8 * SizeOf(dtype));
  const double least = (dtype == DType::kUInt8 || dtype == DType::kUInt16 ? 0 : -count / 2) -
                       static_cast<double>(zero_point);
  return {scale * least, scale * (least + count - 1)};
}

absl::StatusOr<Tensor> Quantizer::Decode(const Tensor& stored) const {
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor real, Tensor::Allocate(DType::kFloat32, stored.shape()));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor dense, stored.Contiguous());
  GRAPHKIT_RETURN_IF_ERROR(CastInto(dense, real));
  for (float& x : real.mutable_data<float>()) x = scale * (x - static_cast<float>(zero_point));
  return real;
}

absl::StatusOr<Tensor> Quantizer::Encode(const Tensor& real) const {
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor floats, Cast(real, DType::kFloat32));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor steps, floats.Clone());
  const auto [low, high] = range();
  for (float& x : steps.mutable_data<float>())
    x = static_cast<float>(std::round(std::clamp<double>(x, low, high) / scale) +
                           static_cast<double>(zero_point));
  return Cast(steps, dtype);
}

Numerics Numerics::Of(const Model& model) {
  Numerics numerics = {.kind = model.kind()};
  const absl::StatusOr<const MetaGraph*> meta = model.MainGraph();
  if (!meta.ok()) return numerics;
  const auto survey = [&](const Graph& graph, const std::vector<NodeId>& nodes) {
    for (const NodeId id : nodes)
      numerics.precision =
          std::max(numerics.precision, PrecisionOf(graph, graph.node(id), model.kind()));
  };
  const Graph& graph = (*meta)->graph();
  const std::vector<NodeId> live =
      IsTensorFlow(model.kind()) ? DataflowOrder(graph) : LiveNodes(**meta);
  survey(graph, live);
  for (const Function& function : (*meta)->functions())
    survey(function.body, DataflowOrder(function.body));
  if (IsTensorFlow(model.kind())) return numerics;
  const std::map<Endpoint, Quantizer> found = FindQuantizers(graph, live, model.kind());
  for (const auto& [tensor, name] : graph.own_names()) {
    if (const auto each = found.find(tensor); each != found.end())
      numerics.quantizers.emplace(name, each->second);
  }
  return numerics;
}

}  // namespace graphkit
