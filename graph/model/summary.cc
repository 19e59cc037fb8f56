#include "graphkit/graph/model/summary.h"

#include <algorithm>

#include "graphkit/graph/formats/frontend.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/names.h"
#include "graphkit/graph/model/stored_tensor.h"
#include "graphkit/graph/model/topology.h"

namespace graphkit {
namespace {

void Count(const Spec& spec, int64_t bytes, Summary::Tensors& total) {
  ++total.count;
  total.elements = AddSizes(total.elements, spec.shape.num_elements());
  total.bytes = AddSizes(total.bytes, bytes);
}

int64_t ByteSize(const StoredTensor& constant) {
  const int64_t size = constant.spec.shape.num_elements();
  if (constant.spec.dtype != DType::kString) return size * SizeOf(constant.spec.dtype);
  const auto strings = constant.stored.data<std::string>();
  int64_t bytes =
      size == 0 ? 0 : MultiplySizes(size - std::ssize(strings), std::ssize(strings.back()));
  for (const std::string& text : strings) bytes = AddSizes(bytes, std::ssize(text));
  return bytes;
}

// The size of strings, and of a variable with no fixed shape, is not known here.
void CountVariable(Spec spec, Summary& summary) {
  if (!spec.shape.Validate().ok()) spec.shape = {0};
  const int64_t width = spec.dtype == DType::kString ? 0 : SizeOf(spec.dtype);
  Count(spec, spec.shape.num_elements() * width, summary.variables);
}

absl::Status CountNodes(const Frontend& frontend, const Graph& graph, Summary& summary) {
  struct Op {
    OpMeaning meaning;
    int64_t count = 0;
  };
  absl::flat_hash_map<absl::string_view, Op> ops;
  for (const Node& node : graph.nodes()) {
    if (node.role != Node::Role::kOp) continue;
    Op& op = ops[node.op];
    if (op.count++ == 0) op.meaning = frontend.MeaningOf(node.op);
    const Attr* value = op.meaning.is_constant ? node.FindAttr("value") : nullptr;
    if (const auto tensor = value != nullptr ? TensorInAttr(value->encoded) : std::nullopt) {
      GRAPHKIT_ASSIGN_OR_RETURN(const StoredTensor constant,
                                StoredTensor::Decode({.view = *tensor}, value->elements),
                                Describe(node));
      Count(constant.spec, ByteSize(constant), summary.constants);
    } else if (op.meaning.is_variable) {
      CountVariable({TypeAttr(node, "dtype").value_or(DType::kInvalid),
                     ShapeAttr(node, "shape").value_or(Shape{0})},
                    summary);
    }
  }
  for (const auto& [name, op] : ops) summary.all_ops[std::string(name)] += op.count;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Summary> Summarize(const Model& model) {
  GRAPHKIT_ASSIGN_OR_RETURN(const MetaGraph* meta, model.MainGraph());
  Summary summary{.name = model.name(),
                  .format = {.kind = model.kind(), .encoding = model.encoding()},
                  .tags = meta->tags(),
                  .functions = std::ssize(meta->functions()),
                  .signatures = meta->signatures()};
  const Frontend& frontend = Frontend::Of(*meta);
  for (const MetaGraph& other : model.meta_graphs()) {
    if (&other != meta) summary.other_tags.push_back(other.tags());
  }

  const Graph& graph = meta->graph();
  GRAPHKIT_RETURN_IF_ERROR(CountNodes(frontend, graph, summary), model.name());
  summary.ops = summary.all_ops;
  for (const auto& [op, count] : summary.ops) summary.nodes += count;
  for (const Function& function : meta->functions()) {
    GRAPHKIT_RETURN_IF_ERROR(CountNodes(frontend, function.body, summary), model.name(),
                             ": function ", Quote(function.name));
  }

  GRAPHKIT_ASSIGN_OR_RETURN(const std::optional<Checkpoint> checkpoint, model.OpenCheckpoint());
  if (checkpoint) {
    summary.checkpoint = checkpoint->tensors();
    summary.checkpoint.erase(std::string(Checkpoint::kObjectGraphKey));
    summary.variables = {};
    for (const auto& [key, spec] : summary.checkpoint) CountVariable(spec, summary);
  }

  summary.inputs = frontend.Inputs(*meta);
  for (const NodeId id : EvidentOutputs(*meta)) {
    summary.outputs.push_back({std::string(graph.node(id).name), std::string(graph.node(id).op)});
  }
  frontend.AddToSummary(*meta, summary);
  return summary;
}

absl::StatusOr<OpCounts> CountServedOps(const Model& model) {
  const Frontend& frontend = Frontend::Of(model);
  GRAPHKIT_ASSIGN_OR_RETURN(const Model view, frontend.Serve(model, {.by_key = false}));
  GRAPHKIT_ASSIGN_OR_RETURN(const MetaGraph* meta, view.MainGraph());
  OpCounts counts;
  const auto add = [&](const Graph& graph) {
    for (const Node& node : graph.nodes()) {
      if (node.role == Node::Role::kOp && !frontend.MeaningOf(node.op).is_marker)
        ++counts[std::string(node.op)];
    }
  };
  add(meta->graph());
  for (const Function& function : meta->functions()) add(function.body);
  return counts;
}

std::vector<NodeId> EvidentOutputs(const MetaGraph& meta) {
  const Graph& graph = meta.graph();
  const Frontend& frontend = Frontend::Of(meta);
  const Fanout fanout(graph);
  std::vector<NodeId> outputs;
  std::vector<NodeId> sources;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph.node(id);
    if (!fanout.of(id).empty() || !frontend.CanBeOutput(meta, node)) continue;
    (node.inputs.empty() ? sources : outputs).push_back(id);
  }
  if (outputs.empty()) outputs = std::move(sources);
  std::ranges::sort(outputs, {}, [&](NodeId id) { return graph.node(id).name; });
  return outputs;
}

absl::StatusOr<Signature> FindInterface(const MetaGraph& meta, absl::string_view key) {
  absl::StatusOr<Signature> named = meta.FindSignature(key.empty() ? "serving_default" : key);
  if (named.ok() || !key.empty()) return named;
  // ONNX and TensorFlow Lite always declare what they take and give.
  if (!meta.graph().own_names().empty() && !meta.signatures().empty())
    return meta.signatures().begin()->second;
  Signature evident;
  for (const NamedTensor& input : Frontend::Of(meta).Inputs(meta))
    evident.inputs[input.name] = input;
  for (const NodeId id : EvidentOutputs(meta)) {
    const std::string name = meta.graph().TensorName({.node = id});
    evident.outputs[name] = {name, {DType::kInvalid, Shape::UnknownRank()}};
  }
  return evident;
}

absl::StatusOr<NodeSummary> SummarizeNode(const Model& model, absl::string_view name) {
  GRAPHKIT_ASSIGN_OR_RETURN(const MetaGraph* meta, model.MainGraph());
  GRAPHKIT_ASSIGN_OR_RETURN(const NodePlace found, FindNode(*meta, name), model.name());
  const Graph* graph = &found.graph(*meta);
  const Node& node = graph->node(found.id);
  NodeSummary summary{
      .name = Cat(found.function != nullptr ? found.function->name + "/" : "", node.name)};
  if (node.role == Node::Role::kMissing) {
    return NotFound(model.name(), ": there is no node ", Quote(name),
                    ", though it is named as an input");
  }

  summary.op = std::string(node.op);
  summary.device = std::string(node.device);
  for (const Endpoint input : node.inputs)
    summary.inputs.push_back(graph->TensorName(input, /*terse=*/true));
  for (const NodeId control : node.controls)
    summary.inputs.push_back(Cat("^", graph->node(control).name));
  const Fanout fanout(*graph);
  for (const Use use : fanout.of(found.id))
    summary.consumers.emplace_back(graph->node(use.consumer).name);
  for (const Attr& attr : node.attrs) summary.attrs[std::string(attr.name)] = FormatAttr(attr);
  return summary;
}

}  // namespace graphkit
