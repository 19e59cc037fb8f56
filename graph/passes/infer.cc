#include "graphkit/graph/passes/infer.h"

#include <algorithm>

#include "graphkit/graph/ops/bind.h"

namespace graphkit {
namespace {

// A plan holds its constants for good, so a small input is not blown up into a huge one.
constexpr int64_t kMaxFoldedGrowth = int64_t{16} << 20;

absl::StatusOr<DType> DTypeOf(const Program& program, Endpoint endpoint) {
  const DTypes& dtypes = program.steps[endpoint.node].call.output_dtypes;
  GRAPHKIT_REQUIRE(endpoint.port < std::ssize(dtypes), "there is no tensor ",
                   Quote(program.graph.TensorName(endpoint)), ": ",
                   Describe(program.graph.node(endpoint.node)), " has ",
                   Plural(std::ssize(dtypes), "output"));
  return dtypes[endpoint.port];
}

bool IsWorthFolding(const Step& step, TensorRefs inputs) {
  if (!step.call.op->ignores_values && !std::ranges::all_of(inputs, &Tensor::has_data))
    return false;
  int64_t growth = 0;
  for (const Tensor& output : step.outputs) growth = AddSizes(growth, output.byte_size());
  for (const Tensor* input : inputs) growth -= input->has_data() ? input->byte_size() : 0;
  return growth <= kMaxFoldedGrowth;
}

absl::Status InferNode(Inference level, NodeId id, Program& program, Scratch& scratch) {
  Node& node = program.graph.node(id);
  Step& step = program.steps[id];
  DTypes dtypes;
  absl::InlinedVector<const Tensor*, 4> inputs;
  for (const Endpoint input : node.inputs) {
    GRAPHKIT_ASSIGN_OR_RETURN(dtypes.emplace_back(), DTypeOf(program, input));
    inputs.push_back(program.value(input));
  }
  GRAPHKIT_ASSIGN_OR_RETURN(step.call, Bind(program.graph, node, dtypes));

  const bool is_const = node.op == "Const";
  if (!is_const && (level == Inference::kDTypes || std::ranges::count(inputs, nullptr) > 0))
    return absl::OkStatus();
  absl::StatusOr<Tensors> outputs = step.call.Infer(inputs);
  if (absl::IsUnavailable(outputs.status())) return absl::OkStatus();
  GRAPHKIT_ASSIGN_OR_RETURN(step.outputs, std::move(outputs));
  step.kind = Step::Kind::kStatic;

  if (is_const) {
    step.outputs = {step.call.attrs.Get<Tensor>("value")};  // Still a view of the file.
  } else if (level == Inference::kValues && IsWorthFolding(step, inputs)) {
    GRAPHKIT_ASSIGN_OR_RETURN(step.outputs, step.call.Evaluate(inputs, scratch));
  } else {
    return absl::OkStatus();
  }
  step.kind = Step::Kind::kConstant;
  node.inputs.clear();
  return absl::OkStatus();
}

}  // namespace

absl::Status Infer(Inference level, Program& program) {
  for (const auto& [id, spec] : program.feeds) {
    program.steps[id].call.output_dtypes = {spec.dtype};
    program.steps[id].outputs = {Tensor::Abstract(spec)};
  }
  Scratch scratch;
  for (const NodeId id : program.order) {
    if (program.steps[id].kind == Step::Kind::kFeed) continue;
    GRAPHKIT_RETURN_IF_ERROR(InferNode(level, id, program, scratch),
                             Describe(program.graph.node(id)));
  }
  for (const Endpoint fetch : program.fetches)
    GRAPHKIT_RETURN_IF_ERROR(DTypeOf(program, fetch).status());
  program.Sweep();
  return absl::OkStatus();
}

void BypassIdentities(Program& program) {
  // One hop is enough, because the order has dealt with the view's own input already.
  const auto bypass = [&](Endpoint& endpoint) {
    const Step& step = program.steps[endpoint.node];
    if (step.kind != Step::Kind::kStatic || !step.call.op->is_view()) return;
    const Endpoint source = program.graph.node(endpoint.node).inputs[endpoint.port];
    if (program.value(source)->spec() == program.value(endpoint)->spec()) endpoint = source;
  };
  for (const NodeId id : program.order)
    std::ranges::for_each(program.graph.node(id).inputs, bypass);
  std::ranges::for_each(program.fetches, bypass);
  program.Sweep();
}

}  // namespace graphkit
