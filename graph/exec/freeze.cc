#include "graphkit/graph/exec/freeze.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "absl/strings/match.h"
#include "graphkit/graph/exec/session.h"
#include "graphkit/graph/formats/tensorflow/encode.h"
#include "graphkit/graph/formats/tensorflow/functions.h"
#include "graphkit/graph/formats/tensorflow/inline.h"
#include "graphkit/graph/formats/tensorflow/saver.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/graph/model/save.h"
#include "graphkit/graph/model/storage.h"
#include "graphkit/graph/model/topology.h"
#include "graphkit/graph/ops/core/node_traits.h"
#include "graphkit/graph/ops/core/resources.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/graph/passes/program.h"

namespace graphkit {
namespace {

using Role = Node::Role;

// For each tensor that was a resource and is now a value, its dtype.
using FrozenTensors = std::map<Endpoint, DType>;

bool IsLoop(const Node& node) { return KindOf(node) == OpKind::kLoop; }
bool PassesOn(const Node& node) {
  const Op* op = FindOp(node.op);
  return IsLoop(node) || KindOf(node) == OpKind::kSwitch || KindOf(node) == OpKind::kMerge ||
         (op != nullptr && internal::ForwardsInputs(*op));
}

// TensorFlow can run some ops only through XLA, such as a grouped convolution on the CPU.
bool IsForXla(const Node& call) {
  const Attr* attr = call.FindAttr("_XlaMustCompile");
  return KindOf(call) == OpKind::kCall && attr != nullptr && attr->encoded == EncodeAttr(true);
}

void Spread(const Graph& graph, FrozenTensors& frozen) {
  const Fanout fanout(graph);
  for (std::vector<std::pair<Endpoint, DType>> pending(frozen.begin(), frozen.end());
       !pending.empty();) {
    const auto [source, dtype] = pending.back();
    pending.pop_back();
    for (const auto [id, slot] : fanout.of(source.node)) {
      const Node& node = graph.node(id);
      if (slot == Use::kControl || node.inputs[slot] != source || !PassesOn(node)) continue;
      const int32_t first = KindOf(node) == OpKind::kMerge ? 0 : slot;
      for (int32_t port = first; port <= (KindOf(node) == OpKind::kSwitch ? 1 : first); ++port) {
        if (frozen.try_emplace({.node = id, .port = port}, dtype).second)
          pending.push_back({{.node = id, .port = port}, dtype});
      }
    }
  }
}

// What was there only to order the reads of variables.
void DropIdleControls(Graph& graph, absl::Span<const NodeId> order, std::vector<bool> idle) {
  for (const NodeId id : order) {
    Node& node = graph.node(id);
    if (node.role != Role::kOp) continue;
    node.controls.erase(
        std::ranges::remove_if(node.controls, [&](NodeId control) { return idle[control]; })
            .begin(),
        node.controls.end());
    if (node.op == "NoOp" && node.controls.empty()) idle[id] = true;
  }
}

// NOLINTBEGIN(misc-no-recursion): over functions, to a limited depth.
class Freezer {
 public:
  explicit Freezer(const MetaGraph& meta) : meta_(meta) {}

  // Encoded, as a part of a GraphDef.
  const std::string& library() const { return library_; }

  absl::Status Rewrite(Graph& graph, absl::Span<const NodeId> order, FrozenTensors& frozen) {
    Spread(graph, frozen);
    std::vector<bool> is_read(graph.size(), false);
    for (const NodeId id : order) {
      is_read[id] = KindOf(graph.node(id)) == OpKind::kReadVariable;
      const std::string context = Describe(graph.node(id));
      if (graph.node(id).role == Role::kOp)
        GRAPHKIT_RETURN_IF_ERROR(RewriteNode(graph, id, frozen), context);
    }
    DropIdleControls(graph, order, std::move(is_read));
    return absl::OkStatus();
  }

 private:
  absl::Status RewriteNode(Graph& graph, NodeId id, const FrozenTensors& frozen) {
    Node& node = graph.node(id);
    const Op* op = FindOp(node.op);
    GRAPHKIT_REQUIRE(op == nullptr || op->effect != Effect::kWritesVariable,
                     "changes a variable, which a frozen graph cannot");
    GRAPHKIT_REQUIRE(op == nullptr || op->effect != Effect::kNamesResource,
                     "has state that a frozen graph cannot hold");
    RemoveAttr(graph, id, "_class");
    if (node.op == "RefSwitch" || node.op == "RefEnter" || node.op == "RefIdentity")
      node.op.remove_prefix(3);
    if (node.op == "IsVariableInitialized") return AnswerInitialized(graph, id);

    std::vector<DType> dtypes;
    for (const Endpoint input : node.inputs)
      dtypes.push_back(frozen.contains(input) ? frozen.at(input) : DType::kInvalid);
    GRAPHKIT_RETURN_IF_ERROR(RewriteFunctions(
        graph, id,
        absl::MakeSpan(dtypes).subspan(KindOf(node) == OpKind::kBranch && !dtypes.empty() ? 1
                                                                                          : 0)));
    if (std::ranges::count(dtypes, DType::kInvalid) == std::ssize(dtypes)) return absl::OkStatus();
    node.other_fields = {};
    for (const char* name : {"_output_shapes", "_read_only_resource_inputs"})
      RemoveAttr(graph, id, name);
    return PassesOn(node) || !FunctionsOf(meta_, graph, node).empty()
               ? Retype(graph, id, dtypes)
               : ReadValue(graph, id, dtypes[0]);
  }

  static absl::Status AnswerInitialized(Graph& graph, NodeId id) {
    ChangeOp(graph, id, "Const", {{"dtype", DType::kBool}, {"value", Tensor::Scalar(true)}});
    for (const Endpoint input : std::exchange(graph.node(id).inputs, {}))
      graph.node(id).controls.push_back(input.node);
    return absl::OkStatus();
  }

  static absl::Status ReadValue(Graph& graph, NodeId id, DType dtype) {
    const Node& node = graph.node(id);
    const DType indices = TypeAttr(node, "Tindices").value_or(DType::kInt32);
    if (node.op == "VarIsInitializedOp") return AnswerInitialized(graph, id);
    if (KindOf(node) == OpKind::kReadVariable) {
      ChangeOp(graph, id, "Identity", {{"T", dtype}});
    } else if (node.op == "VariableShape") {
      ChangeOp(graph, id, "Shape",
               {{"T", dtype}, {"out_type", TypeAttr(node, "out_type").value_or(DType::kInt32)}});
    } else if (node.op == "ResourceGatherNd" ||
               (node.op == "ResourceGather" &&
                AttrAs<int64_t>(graph, node, "batch_dims").value_or(0) == 0)) {
      ChangeOp(graph, id, node.op.substr(std::strlen("Resource")),
               {{"Tparams", dtype}, {"Tindices", indices}});
    } else {
      return Unimplemented("uses a variable in a way that cannot be frozen");
    }
    return absl::OkStatus();
  }

  // `dtypes` has kInvalid for each input that stays as it was.
  static absl::Status Retype(Graph& graph, NodeId id, absl::Span<const DType> dtypes) {
    const Node& node = graph.node(id);
    const char* name = node.FindAttr("Tin") != nullptr ? "Tin" : "T";
    auto list = AttrAs<std::vector<DType>>(graph, node, name);
    if (!list) {
      SetAttr(graph, id, "T", std::ranges::max(dtypes));
      return absl::OkStatus();
    }
    GRAPHKIT_REQUIRE(list->size() <= dtypes.size(), "has too few inputs");
    dtypes = dtypes.last(list->size());
    auto shapes =
        IsLoop(node) ? AttrAs<std::vector<Shape>>(graph, node, "output_shapes") : std::nullopt;
    for (size_t i = 0; i < dtypes.size(); ++i) {
      if (dtypes[i] == DType::kInvalid) continue;
      (*list)[i] = dtypes[i];
      if (shapes && i < shapes->size()) (*shapes)[i] = Shape::UnknownRank();
    }
    SetAttr(graph, id, name, *list);
    if (shapes) SetAttr(graph, id, "output_shapes", *shapes);
    return absl::OkStatus();
  }

  absl::Status RewriteFunctions(Graph& graph, NodeId id, absl::Span<const DType> arguments) {
    const bool is_loop = IsLoop(graph.node(id));
    for (const Attr& attr : absl::Span<const Attr>(graph.node(id).attrs)) {
      if (TensorInAttr(attr.encoded)) continue;
      absl::StatusOr<AttrData> data = DecodeAttr(graph.Share(attr.encoded));
      absl::Span<FunctionName> functions;
      if (auto* one = data.ok() ? std::get_if<FunctionName>(&*data) : nullptr)
        functions = absl::MakeSpan(one, 1);
      if (auto* many = data.ok() ? std::get_if<std::vector<FunctionName>>(&*data) : nullptr)
        functions = absl::MakeSpan(*many);
      for (FunctionName& function : functions) {
        GRAPHKIT_ASSIGN_OR_RETURN(
            function, Specialize(function, {arguments.begin(), arguments.end()}, is_loop));
      }
      if (!functions.empty()) SetAttr(graph, id, attr.name, *data);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<FunctionName> Specialize(const FunctionName& function,
                                          const std::vector<DType>& arguments, bool is_loop) {
    const auto [entry, is_new] =
        names_.try_emplace({function, arguments}, Cat(function.name, "_frozen_", names_.size()));
    FunctionName frozen = {.name = entry->second};
    if (!is_new) return frozen;
    GRAPHKIT_REQUIRE(depth_ < kMaxCallDepth && names_.size() < kMaxFunctions,
                     "there are too many functions, or they nest too deeply");
    ++depth_;
    GRAPHKIT_ASSIGN_OR_RETURN(Graph body, Instantiate(meta_, function, FindSignature));
    GRAPHKIT_RETURN_IF_ERROR(RewriteBody(body, arguments, is_loop), "function ",
                             Quote(function.name));
    const auto find_signature = [&](absl::string_view op) {
      return FindSignature(op) ? FindSignature(op) : meta_.FindOpSignature(op);
    };
    GRAPHKIT_ASSIGN_OR_RETURN(const std::string encoded,
                              EncodeFunction(frozen.name, body, find_signature));
    library_ += encoded;
    --depth_;
    return frozen;
  }

  absl::Status RewriteBody(Graph& body, const std::vector<DType>& arguments, bool is_loop) {
    GRAPHKIT_RETURN_IF_ERROR(
        Inliner(meta_, body, FindSignature, IsForXla).InlineBefore(DataflowOrder(body)));
    FrozenTensors frozen;
    for (size_t i = 0; const NodeId id : NodesWithRole(body, Role::kArgument)) {
      if (i < arguments.size() && arguments[i] != DType::kInvalid)
        SetAttr(body, id, "T", frozen[{.node = id}] = arguments[i]);
      ++i;
    }
    GRAPHKIT_RETURN_IF_ERROR(Rewrite(body, DataflowOrder(body), frozen));
    for (const NodeId id : NodesWithRole(body, Role::kResult)) {
      const auto found = frozen.find(body.node(id).inputs[0]);
      if (found == frozen.end()) continue;
      if (!is_loop) return Unimplemented("returns a variable, which cannot be frozen");
      SetAttr(body, id, "T", found->second);
    }
    return absl::OkStatus();
  }

  static constexpr size_t kMaxFunctions = 100'000;

  const MetaGraph& meta_;
  std::map<std::pair<FunctionName, std::vector<DType>>, std::string> names_;
  std::string library_;
  int depth_ = 0;
};
// NOLINTEND(misc-no-recursion)

// Turns the variables among `nodes` into constants.
absl::StatusOr<FrozenTensors> EmbedVariables(const Session& session, absl::Span<const NodeId> nodes,
                                             Graph& graph) {
  std::vector<NodeId> variables;
  std::vector<std::string> names;
  for (const NodeId id : nodes) {
    if (!IsVariable(graph.node(id))) continue;
    variables.push_back(id);
    names.push_back(graph.TensorName({.node = id}));
  }
  GRAPHKIT_ASSIGN_OR_RETURN(std::vector<Tensor> values, session.Run({}, names));
  FrozenTensors frozen;
  for (size_t i = 0; i < values.size(); ++i) {
    if (auto* cell = values[i].object<VariableCell>()) {
      GRAPHKIT_ASSIGN_OR_RETURN(values[i], cell->Read());
      frozen[{.node = variables[i]}] = values[i].dtype();
    }
    GRAPHKIT_REQUIRE(!IsHandle(values[i].dtype()), "variable ", Quote(names[i]), " holds a ",
                     values[i].dtype());
    ChangeOp(graph, variables[i], "Const", {{"dtype", values[i].dtype()}, {"value", values[i]}});
  }
  return frozen;
}

absl::StatusOr<std::vector<NodeId>> InlineAndFindRoots(const MetaGraph& meta,
                                                       const FreezeOptions& options, Graph& graph) {
  GRAPHKIT_REQUIRE(!options.keep.empty(), "there is no output to keep");
  Inliner inliner(meta, graph, FindSignature, IsForXla);
  std::vector<NodeId> roots;
  for (const std::string& name : options.keep) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Endpoint root, inliner.FindTensor(name));
    roots.push_back(root.node);
  }
  GRAPHKIT_RETURN_IF_ERROR(inliner.InlineBefore(roots));
  for (const auto& [tensor, placeholder] : options.cuts) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Endpoint cut, inliner.FindTensor(tensor));
    roots.push_back(
        AddNode(graph, placeholder.name, "Placeholder", {},
                {{"dtype", placeholder.spec.dtype}, {"shape", placeholder.spec.shape}}));
    for (NodeId id = 0; id < graph.size(); ++id)
      std::ranges::replace(graph.node(id).inputs, cut, Endpoint{.node = roots.back()});
  }
  for (const NodeId id : DependencyOrder(graph, roots))
    GRAPHKIT_REQUIRE(!IsMissing(graph.node(id)), Quote(graph.node(id).name),
                     " is needed, but is not in the graph");
  return roots;
}

}  // namespace

absl::StatusOr<Model> Freeze(const Model& model, const FreezeOptions& options) {
  GRAPHKIT_RETURN_IF_ERROR(internal::ExpectTensorFlow(model, "frozen"));
  GRAPHKIT_ASSIGN_OR_RETURN(const MetaGraph* meta, model.MainGraph());
  GRAPHKIT_RETURN_IF_ERROR(ExpectNothingSkipped(model));
  Graph graph = meta->graph();
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<NodeId> roots,
                            InlineAndFindRoots(*meta, options, graph), model.name());
  const std::vector<NodeId> order = DependencyOrder(graph, roots);
  GRAPHKIT_ASSIGN_OR_RETURN(
      const Session session,
      Session::Create(model, {.optimize = false, .checkpoint = options.checkpoint}));
  GRAPHKIT_ASSIGN_OR_RETURN(FrozenTensors frozen, EmbedVariables(session, order, graph));
  Freezer freezer(*meta);
  GRAPHKIT_RETURN_IF_ERROR(freezer.Rewrite(graph, order, frozen), model.name());

  std::string encoded = EncodeNodes(graph, DependencyOrder(graph, roots));
  encoded += freezer.library() + EncodeProducerVersion(meta->producer_version());
  return Model::FromBinary(ModelKind::kGraphDef, Bytes::Own(std::move(encoded)), model.name());
}

}  // namespace graphkit
