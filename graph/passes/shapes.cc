#include "graphkit/graph/passes/shapes.h"

#include <algorithm>
#include <map>

#include "graphkit/graph/formats/tensorflow/functions.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/graph/model/stored_tensor.h"
#include "graphkit/graph/model/topology.h"
#include "graphkit/graph/ops/core/bind.h"
#include "graphkit/graph/ops/core/node_traits.h"
#include "graphkit/graph/ops/core/placement.h"
#include "graphkit/graph/ops/core/resources.h"
#include "graphkit/graph/passes/deduce.h"
#include "graphkit/graph/passes/program.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {
namespace {

bool MayBePartial(const Spec& spec) {
  return (spec.dtype == DType::kInt32 || spec.dtype == DType::kInt64) && IsSmall(spec);
}

Tensor PartialOf(const Spec& spec, Dims values) {
  std::ranges::replace(values, Shape::kUnknownDim, ShapeContext::kUnknownValue);
  return Cast(Tensor::Of<int64_t>(spec.shape, {values.begin(), values.end()}), spec.dtype).value();
}

// Shape arithmetic such as {ShapeOf(x)[0], 10} keeps the sizes that are known.
void FindPartialValues(const Call& call, absl::Span<const Known* const> inputs, Knowns& outputs) {
  if (outputs.empty() || !std::ranges::all_of(outputs, MayBePartial, &Known::spec)) return;
  if (call.op->traits.kind == OpKind::kShape) {
    outputs[0].partial = PartialOf(outputs[0].spec(), inputs[0]->spec().shape.dims());
  } else if (call.op->traits.kind == OpKind::kRank && inputs[0]->spec().shape.has_rank()) {
    outputs[0].tensor = Tensor::Scalar<int32_t>(inputs[0]->spec().shape.rank());
  }
  // Unknown entries pass through an op that only moves them, like any others.
  if (!call.op->traits.moves_elements || call.op->evaluate != nullptr) return;
  Tensors stand_ins;
  for (const Known* input : inputs) {
    const Spec& spec = input->spec();
    const bool steers =
        IsHostInput(call, static_cast<int>(stand_ins.size()), static_cast<int>(inputs.size()));
    if (steers ? !input->tensor.has_data() : !MayBePartial(spec)) return;
    stand_ins.push_back(input->tensor.has_data() ? input->tensor
                        : !input->partial.is_null()
                            ? input->partial
                            : PartialOf(spec, Dims(spec.shape.num_elements(), Shape::kUnknownDim)));
  }
  const Tensors results = EvaluateAlone(call, RefsTo(stand_ins)).value_or(Tensors());
  for (size_t i = 0; i < results.size(); ++i) {
    const bool is_whole = std::ranges::count(ToInts(results[i]), ShapeContext::kUnknownValue) == 0;
    (is_whole ? outputs[i].tensor : outputs[i].partial) = results[i];
  }
}

DTypes DTypesOf(TensorRefs tensors) {
  DTypes dtypes;
  for (const Tensor* tensor : tensors) dtypes.push_back(tensor->dtype());
  return dtypes;
}

// A large constant is not expanded.
Knowns InferConst(const Graph& graph, const Node& node) {
  const absl::StatusOr<StoredTensor> stored = TensorAttr(graph, node, "value");
  if (!stored.ok()) return {};
  const Tensor abstract = Tensor::Abstract(stored->spec);
  return {{.tensor = IsSmall(stored->spec) ? stored->Expand().value_or(abstract) : abstract}};
}

Known OfOwnDType(const Node& node) {
  return KnownSpec({TypeAttr(node, "T").value_or(DType::kInvalid), Shape::UnknownRank()});
}

// TensorFlow notes the shape that a function was traced with, or the variable that it was given.
Known OfArgument(const Graph& body, const Node& argument) {
  Known known = OfOwnDType(argument);
  const bool is_resource = known.spec().dtype == DType::kResource;
  const auto shapes =
      AttrAs<std::vector<Shape>>(body, argument, is_resource ? "handle_shapes" : "_output_shapes");
  if (!shapes || shapes->size() != 1 || !shapes->front().ValidateKnownPart().ok()) return known;
  if (!is_resource) return KnownSpec({known.spec().dtype, shapes->front()});
  const auto dtypes = AttrAs<std::vector<DType>>(body, argument, "handle_dtypes");
  if (!dtypes || dtypes->size() != 1) return known;
  const Spec held = {dtypes->front(), shapes->front()};
  return {Tensor::Handle(
      DType::kResource,
      std::make_shared<VariableCell>(std::string(argument.name), held, nullptr, nullptr))};
}

// A shape that the exporter wrote down, for an output of which the rule could say nothing.
void TakeDeclaredShapes(const Graph& graph, const Node& node, Knowns& outputs) {
  const auto shapes = AttrAs<std::vector<Shape>>(graph, node, "_output_shapes");
  for (size_t i = 0; shapes && i < std::min(shapes->size(), outputs.size()); ++i) {
    if (!outputs[i].spec().shape.has_rank() && (*shapes)[i].ValidateKnownPart().ok())
      outputs[i] = KnownSpec({outputs[i].spec().dtype, (*shapes)[i]});
  }
}

// The same for two tensors only if no rule can tell them apart.
std::string KeyOf(const Tensor& tensor) {
  if (tensor.is_null()) return "";
  std::string content;
  if (const auto* cell = tensor.object<VariableCell>()) {
    content = ToString(cell->spec());
  } else if (tensor.has_data()) {
    content = IsHandle(tensor.dtype()) ? Cat(reinterpret_cast<uintptr_t>(tensor.bytes()))
                                       : EncodeAttr(tensor);
  }
  return Cat(tensor.spec(), content);
}

}  // namespace

// NOLINTBEGIN(misc-no-recursion): over calls, to a limited depth.
class ShapeInference::Walker {
 public:
  explicit Walker(const MetaGraph& meta) : meta_(meta) {
    constexpr int64_t kVisitsPerNode = 8;
    for (const Function& function : meta.functions())
      budget_ += kVisitsPerNode * function.body.size();
  }

  void Run(const Graph& graph, std::vector<Knowns>& known, int depth) {
    known.resize(graph.size());
    for (const NodeId id : ForwardOrder(graph)) {
      if (!known[id].empty()) continue;
      known[id] = Visit(graph, graph.node(id), known, depth);
      TakeDeclaredShapes(graph, graph.node(id), known[id]);
    }
  }

 private:
  // Cuts each loop at the edge that leads back into it.
  static std::vector<NodeId> ForwardOrder(const Graph& graph) {
    if (!HasKind(graph, OpKind::kNextIteration)) return DataflowOrder(graph);
    Graph cut = graph;
    for (NodeId id = 0; id < cut.size(); ++id) {
      auto& inputs = cut.node(id).inputs;
      const auto leads_back = [&](Endpoint input) {
        return KindOf(graph.node(input.node)) == OpKind::kNextIteration;
      };
      inputs.erase(std::ranges::remove_if(inputs, leads_back).begin(), inputs.end());
    }
    return DataflowOrder(cut);
  }

  Knowns Visit(const Graph& graph, const Node& node, const std::vector<Knowns>& known, int depth) {
    if (node.role == Node::Role::kArgument) return {OfArgument(graph, node)};
    if (KindOf(node) == OpKind::kConstant) return InferConst(graph, node);
    if (IsPlaceholder(node)) return {KnownSpec(meta_.PlaceholderSpec(node))};
    std::vector<Known> inputs;
    for (const auto [source, port] : node.inputs) {
      // An input of which nothing is known most likely has the node's own dtype.
      inputs.push_back(port >= 0 && port < std::ssize(known[source]) ? known[source][port]
                                                                     : OfOwnDType(node));
    }
    if (const auto target = CallTarget(meta_, graph, node)) {
      if (Knowns results = VisitCall(*target, inputs, depth); !results.empty()) return results;
    }
    const proto::OpDef* signature = FindSignature(node.op);
    if (signature == nullptr) signature = meta_.FindOpSignature(node.op);
    if (signature == nullptr) return {};
    DTypes dtypes;
    std::vector<const Known*> refs;
    for (const Known& input : inputs) {
      dtypes.push_back(input.spec().dtype);
      refs.push_back(&input);
    }
    absl::StatusOr<Call> call = Bind(*signature, graph, node, dtypes);
    if (!call.ok()) return {};
    if (signature != FindSignature(node.op)) call->op = nullptr;
    return InferOutputs(*call, refs).value_or(KnownTensors(call->UnknownOutputs()));
  }

  Knowns VisitCall(const FunctionName& target, const std::vector<Known>& inputs, int depth) {
    std::pair<FunctionName, std::vector<std::string>> key = {target, {}};
    for (const Known& input : inputs)
      key.second.insert(key.second.end(), {KeyOf(input.tensor), KeyOf(input.partial)});
    if (const auto found = calls_.find(key); found != calls_.end()) return found->second.results;
    Knowns results = VisitBody(target, inputs, depth);
    if (!results.empty()) calls_[std::move(key)] = {.inputs = inputs, .results = results};
    return results;
  }

  Knowns VisitBody(const FunctionName& target, const std::vector<Known>& inputs, int depth) {
    if (depth == kMaxCallDepth || budget_ <= 0) return {};
    const absl::StatusOr<Graph> body = Instantiate(meta_, target, FindSignature);
    if (!body.ok()) return {};
    budget_ -= body->size() + 1;
    const std::vector<NodeId> arguments = NodesWithRole(*body, Node::Role::kArgument);
    if (arguments.size() != inputs.size()) return {};
    std::vector<Knowns> known(body->size());
    for (size_t i = 0; i < inputs.size(); ++i) known[arguments[i]] = {inputs[i]};
    Run(*body, known, depth + 1);
    Knowns results;
    for (const NodeId id : NodesWithRole(*body, Node::Role::kResult)) {
      const auto [source, port] = body->node(id).inputs[0];
      results.push_back(port < std::ssize(known[source]) ? known[source][port]
                                                         : OfOwnDType(body->node(id)));
    }
    return results;
  }

  struct KnownCall {
    std::vector<Known> inputs;  // They keep alive the objects whose addresses are in the key.
    Knowns results;
  };

  const MetaGraph& meta_;
  std::map<std::pair<FunctionName, std::vector<std::string>>, KnownCall> calls_;
  int64_t budget_ = 200'000;  // Of nodes in function bodies, which calls can multiply without end.
};
// NOLINTEND(misc-no-recursion)

ShapeInference::ShapeInference(const MetaGraph& meta) : walker_(std::make_unique<Walker>(meta)) {}
ShapeInference::~ShapeInference() = default;

std::vector<Knowns> ShapeInference::Run(const Graph& graph, std::vector<Knowns> known) {
  walker_->Run(graph, known, 0);
  return known;
}

Known KnownValue(const Tensor& value) {
  const Tensor abstract = Tensor::Abstract(value.spec());
  return {.tensor = IsSmall(value.spec()) ? value.Clone().value_or(abstract) : abstract};
}

Knowns KnownTensors(const Tensors& tensors) {
  Knowns knowns;
  for (const Tensor& tensor : tensors) knowns.push_back({.tensor = tensor});
  return knowns;
}

absl::StatusOr<Knowns> InferOutputs(const Call& call, absl::Span<const Known* const> inputs) {
  // These have no kernel, or are there to be fed.
  if (call.name == "Placeholder" || call.name == "PlaceholderV2" ||
      call.name == "PlaceholderWithDefault") {
    const auto& shape = call.attrs.Get<Shape>("shape");
    GRAPHKIT_REQUIRE(inputs.empty() || Compatible(shape, inputs[0]->spec().shape),
                     "the default does not have shape ", shape);
    return Knowns{
        KnownSpec({call.output_dtypes[0], IsHandle(call.output_dtypes[0]) ? Shape{} : shape})};
  }
  Tensors values;
  absl::InlinedVector<const Tensor*, 4> partial_values;
  for (const Known* input : inputs) {
    const auto* cell = input->tensor.object<VariableCell>();
    const bool is_read =
        IsReference(input->spec().dtype) && !(call.takes_reference && values.empty());
    values.push_back(!is_read
                         ? input->tensor
                         : Tensor::Abstract({Dereferenced(input->spec().dtype),
                                             cell ? cell->spec().shape : Shape::UnknownRank()}));
    partial_values.push_back(input->partial.is_null() ? nullptr : &input->partial);
  }
  if (call.op != nullptr && !CheckRunnable(call, DTypesOf(RefsTo(values))).ok())
    return KnownTensors(call.UnknownOutputs());
  GRAPHKIT_ASSIGN_OR_RETURN(Deduced deduced,
                            Deduce(call, RefsTo(values), Folding::kSmall, partial_values));
  Tensors& outputs = deduced.outputs;
  if (call.op == nullptr || deduced.is_folded) return KnownTensors(outputs);
  // What a branch or a loop declares is good enough here, though a plan does not rely on it.
  const auto* declared = call.attrs.Find<std::vector<Shape>>("output_shapes");
  for (size_t i = 0;
       declared != nullptr && declared->size() == outputs.size() && i < outputs.size(); ++i) {
    if (!IsHandle(outputs[i].dtype()) && (*declared)[i].ValidateKnownPart().ok())
      outputs[i] = Tensor::Abstract({outputs[i].dtype(), (*declared)[i]});
  }
  if (call.takes_reference && !outputs.empty() && outputs[0].dtype() == values[0].dtype())
    outputs[0] = values[0];
  Knowns knowns = KnownTensors(outputs);
  FindPartialValues(call, inputs, knowns);
  return knowns;
}

std::vector<Knowns> InferShapes(const MetaGraph& meta, const Graph& graph,
                                std::vector<Knowns> known) {
  return ShapeInference(meta).Run(graph, std::move(known));
}

}  // namespace graphkit
