#include "graphkit/graph/passes/print.h"

#include "absl/strings/str_join.h"
#include "graphkit/graph/formats/tensorflow/saver.h"
#include "graphkit/graph/ops/nn/fused.h"
#include "graphkit/kernels/tensor/format.h"

namespace graphkit {
namespace {

// Only a few values are worth the room.
std::string ConstantText(const Tensor& value) {
  constexpr int64_t kMostShown = 4;
  const bool is_shown =
      !IsHandle(value.dtype()) && value.device() == nullptr && value.size() <= kMostShown;
  return Cat(value.spec(), is_shown ? " " + FormatValues(value) : "");
}

struct AttrText {
  std::string operator()(const Tensor& value) const { return ConstantText(value); }
  std::string operator()(const std::string& value) const { return Quote(value); }
  std::string operator()(const FunctionName& value) const { return Printable(value.name); }
  std::string operator()(bool value) const { return value ? "true" : "false"; }
  std::string operator()(const Dims& value) const { return FormatDims(value); }
  template <typename T>
  std::string operator()(const T& value) const {
    return Cat(value);
  }
  template <typename T>
  std::string operator()(const std::vector<T>& list) const {
    std::string text;
    for (const auto& value : list) text += Cat(text.empty() ? "" : ",", (*this)(value));
    return Cat("[", text, "]");
  }
};

// Dtypes are left out, since the tensors show them. So are a fused op's shape and label.
std::string AttrsText(const Call& call) {
  std::string text;
  for (const auto& [name, value] : call.attrs.entries()) {
    if (value.kind() == "type" || value.kind() == "list(type)" ||
        (IsFused(call) && (name == "shape" || name == "fused_ops")))
      continue;
    text += Cat(" ", name, "=", std::visit(AttrText(), static_cast<const AttrVariant&>(value)));
  }
  return text.empty() ? "" : Cat("     ", text, "\n");
}

std::string ShortText(absl::string_view name) { return Printable(WithoutCalls(name)); }

std::string ValuesText(const Program& program, absl::Span<const Endpoint> values) {
  return absl::StrJoin(values, ", ", [&](std::string* text, Endpoint value) {
    const Tensor* constant = program.constant(value);
    *text += constant != nullptr ? "const " + ConstantText(*constant)
             : value.port == 0   ? ShortText(program.graph.node(value.node).name)
                                 : ShortText(program.graph.TensorName(value));
  });
}

std::string StepText(const Program& program, NodeId id) {
  const Node& node = program.graph.node(id);
  const Step& step = program.steps[id];
  std::string text = Cat("  ", ShortText(node.name));
  for (const char* separator = ": "; const Tensor& output : step.outputs)
    text += Cat(std::exchange(separator, ", "), output.spec());
  if (step.kind == Step::Kind::kFeed) return text + " = feed\n";
  text += Cat(" = ", Printable(node.op), "(", ValuesText(program, node.inputs), ")");
  if (IsFused(step.call)) text += Cat(", for ", LabelOf(node.op, step.call));
  if (step.kernel && !step.kernel->implementation.empty())
    text += Cat(", by ", step.kernel->implementation);
  if (step.device != nullptr) text += Cat(", on ", DeviceName(step.device));
  if (step.kind == Step::Kind::kDynamic) text += ", shaped as it runs";
  if (step.guard.node != kNoNode)
    text += Cat(", if ", ValuesText(program, {step.guard}), " is live");
  return Cat(text, "\n", AttrsText(step.call));
}

}  // namespace

std::string ToString(const Program& program) {
  std::string text;
  for (const NodeId id : program.order) {
    if (program.steps[id].kind != Step::Kind::kConstant) text += StepText(program, id);
  }
  return Cat(text, "  return ", ValuesText(program, program.fetches), "\n");
}

}  // namespace graphkit
