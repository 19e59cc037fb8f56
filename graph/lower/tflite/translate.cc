#include "graphkit/graph/lower/tflite/translate.h"

#include <algorithm>
#include <deque>
#include <map>

#include "absl/strings/match.h"
#include "graphkit/graph/formats/tflite/frontend.h"
#include "graphkit/graph/lower/tflite/constants.h"
#include "graphkit/graph/lower/tflite/ops.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/proto/meta_graph.pb.h"

// NOLINTBEGIN(misc-no-recursion): the Writer limits the depth.
namespace graphkit::lower::tflite {
namespace {

namespace format = graphkit::tflite;

constexpr absl::string_view kPrefix = "tflite::";
constexpr auto kGraphOps = std::to_array<absl::string_view>(
    {"ASSIGN_VARIABLE", "CALL_ONCE", "DENSIFY", "HASHTABLE", "HASHTABLE_FIND", "HASHTABLE_IMPORT",
     "HASHTABLE_SIZE", "IF", "READ_VARIABLE", "STABLEHLO_COMPOSITE", "VAR_HANDLE", "WHILE"});

const std::vector<NativeOp>& AllOps() {
  static const std::vector<NativeOp>& all = *[] {
    auto* ops = new std::vector<NativeOp>;
    for (const auto family : {ActivationOps, ArithmeticOps, ArrayOps, ImageOps, LayerOps,
                              RecurrentOps, ReductionOps, SoftmaxOps})
      std::ranges::copy(family(), std::back_inserter(*ops));
    RegisterNativeOps(kPrefix, *ops);
    return ops;
  }();
  return all;
}

// As the file declares it.
Spec SpecOf(const Graph& graph, const Node& node, int32_t port) {
  if (node.op == format::kConstantOp) return Take(TensorAttr(graph, node, "value")).spec;
  const std::string prefix = format::PrefixOfTensor(node, port);
  return {RequiredAttr<DType>(graph, node, prefix + "dtype"),
          RequiredAttr<Shape>(graph, node, prefix + "shape")};
}

std::string VariableNameOf(const Node& handle) {
  return Cat(Quote(StringAttr(handle, "container").value_or("")), "/",
             StringAttr(handle, "shared_name").value_or(""));
}

Endpoint Reshaped(Writer& out, Endpoint x, const Dims& dims) {
  return out.Add(
      "Reshape",
      {x, out.Constant(Tensor::Of<int64_t>({std::ssize(dims)}, {dims.begin(), dims.end()}))});
}

Endpoint HandleOf(Writer& out, const std::string& name, const Spec& spec) {
  return out.Add("VarHandleOp", {},
                 {{"shared_name", name}, {"dtype", spec.dtype}, {"shape", spec.shape}});
}

// `value`, once the nodes of `effects` have run.
Endpoint After(Writer& out, const Wires& effects, Endpoint value) {
  const Endpoint later = out.Add("Identity", {value});
  for (const Endpoint effect : effects) out.node(later.node).controls.push_back(effect.node);
  return later;
}

class TfLiteTranslator final : public Translator {
 public:
  explicit TfLiteTranslator(const MetaGraph& meta) : meta_(meta) { AllOps(); }

  absl::string_view prefix() const override { return kPrefix; }

  // A program may resize any input.
  Shape Accepted(const Shape& declared) const override {
    return declared.has_rank() ? Shape::UnknownDims(declared.rank()) : declared;
  }

  Wires Translate(Writer& out, const Graph& graph, const Node& node, Wires inputs) override {
    const absl::string_view op = node.op;
    if (op == format::kConstantOp) return {TranslateConstant(out, graph, node)};
    if (op == format::kVariableOp) return {ReadState(out, graph, node)};
    if (op == format::kUnwrittenOp) Reject("nothing gives this tensor a value");
    if (node.FindAttr(format::kIsCustom) != nullptr) return Flex(out, node, inputs);
    if (op == "DENSIFY") return out.AddAll("Identity", inputs);
    if (op == "IF") return If(out, graph, node, inputs);
    if (op == "WHILE") return While(out, graph, node, inputs);
    if (op == "CALL_ONCE") return CallOnce(out, SubgraphOf(graph, node, "init_subgraph_index"));
    if (op == "STABLEHLO_COMPOSITE") {
      const Function& body = SubgraphOf(graph, node, "decomposition_subgraph_index");
      return out.AddAll("IdentityN", out.Inline(body.body, inputs, body.name + "/"));
    }
    if (op == "VAR_HANDLE")
      return {HandleOf(out, VariableNameOf(node), SpecOfVariable(VariableNameOf(node)))};
    if (op == "READ_VARIABLE")
      return out.AddAll("ReadVariableOp", inputs, {{"dtype", SpecOf(graph, node, 0).dtype}});
    if (op == "ASSIGN_VARIABLE") return out.AddAll("AssignVariableOp", inputs);
    if (op == "HASHTABLE") {
      const std::string name = Cat("table ", RequiredAttr<int64_t>(graph, node, "table_id"));
      return out.AddAll("HashTableV2", {}, {{"shared_name", name}}, node.attrs);
    }
    if (op == "HASHTABLE_FIND")
      return out.AddAll("LookupTableFindV2",
                        {inputs.at(0), inputs.at(1), Reshaped(out, inputs.at(2), {})});
    if (op == "HASHTABLE_IMPORT") return out.AddAll("LookupTableImportV2", inputs);
    if (op == "HASHTABLE_SIZE") return {Reshaped(out, out.Add("LookupTableSizeV2", inputs), {1})};
    return Builtin(out, graph, node, inputs);
  }

  // The runtime runs every op of a subgraph, so its outputs wait for all that changes state.
  void FinishMain(Writer& out, std::vector<Wires>& values) override {
    const Graph& graph = meta_.graph();
    std::set<Endpoint> outputs;
    for (const auto& [key, signature] : meta_.signatures()) {
      for (const auto& [name, tensor] : signature.outputs)
        outputs.insert(graph.LocateTensor(tensor.name));
    }
    NodeId begin = 0;
    for (const int64_t end : meta_.header()
                                 .collection_def()
                                 .at(std::string(native::kSubgraphEnds))
                                 .int64_list()
                                 .value()) {
      Wires effects;
      for (NodeId id = begin; id < end; ++id) {
        const Node& node = graph.node(id);
        if (!node.controls.empty() || native::OutputCountOf(graph, node) == 0)
          effects.push_back(values[id].at(0));
      }
      for (auto at = outputs.lower_bound({begin, 0});
           !effects.empty() && at != outputs.end() && at->node < end; ++at) {
        Endpoint& value = values[at->node].at(at->port);
        if (graph.node(at->node).op != native::kInputOp) value = After(out, effects, value);
      }
      begin = static_cast<NodeId>(end);
    }
  }

 private:
  Wires Builtin(Writer& out, const Graph& graph, const Node& node, Wires inputs) {
    const Wires sources = native::InputsByPosition(graph, node);
    std::deque<std::string> names;
    std::vector<Attr> attrs(node.attrs.begin(), node.attrs.end());
    for (size_t i = 0; i < sources.size(); ++i) {
      if (sources[i].node == kNoNode) continue;
      const Node& source = graph.node(sources[i].node);
      for (const char* name : {"scale", "zero_point", "quantized_dimension"}) {
        if (const Attr* attr =
                source.FindAttr(format::PrefixOfTensor(source, sources[i].port) + name))
          attrs.push_back(
              {names.emplace_back(PrefixOfInput(i) + name), attr->encoded, attr->elements});
      }
    }
    const int64_t count = native::OutputCountOf(graph, node);
    DTypeList dtypes;
    for (int32_t port = 0; port < count; ++port) dtypes.push_back(SpecOf(graph, node, port).dtype);
    const std::vector<size_t> states = StateInputsOf(node.op);
    for (const size_t i : states) {
      Ensure(i < sources.size() && sources[i].node != kNoNode &&
                 graph.node(sources[i].node).op == format::kVariableOp,
             "input ", i, " must be a variable");
      // An earlier op may have changed it.
      if (!node.controls.empty()) inputs[i] = ReadState(out, graph, graph.node(sources[i].node));
      dtypes.push_back(out.dtype(inputs[i]));
    }
    Wires outputs = out.AddNative(node.op, inputs, std::ssize(dtypes),
                                  {{std::string(kOutputDTypes), dtypes}}, attrs);
    Wires writes;
    for (const size_t i : states) {
      const Node& variable = graph.node(sources[i].node);
      const Endpoint value =
          Reshaped(out, outputs[count + writes.size()], StateSpecOf(graph, variable).shape.dims());
      writes.push_back(out.Add("AssignVariableOp", {StateHandleOf(out, graph, variable), value}));
    }
    outputs.resize(count);
    for (Endpoint& output : outputs) output = writes.empty() ? output : After(out, writes, output);
    return outputs;
  }

  static Wires Flex(Writer& out, const Node& node, const Wires& inputs) {
    if (!absl::StartsWith(node.op, "Flex")) Refuse("a custom op");
    Ensure(node.FindAttr("custom_options") == nullptr, "its options are damaged");
    const absl::string_view op = node.op.substr(4);
    const Op* kernel = FindOp(op);
    if (kernel == nullptr || kernel->traits.types != nullptr) Refuse("this TensorFlow op");
    return out.AddAll(op, inputs, {}, node.attrs);
  }

  // Control flow.

  const Function& SubgraphOf(const Graph& graph, const Node& node, absl::string_view attr) const {
    return *meta_.FindFunction(RequiredAttr<FunctionName>(graph, node, attr).name);
  }

  Writer::Written AsFunction(Writer& out, const Graph& graph, const Node& node,
                             absl::string_view attr, const Wires& arguments) const {
    const Function& subgraph = SubgraphOf(graph, node, attr);
    return out.AddFunction(subgraph.name, out.dtypes(arguments),
                           [&](Writer& in, const Wires& given) {
                             Wires results = in.Inline(subgraph.body, given);
                             if (attr == "cond_subgraph_index")
                               results.at(0) = Reshaped(in, results.at(0), {});
                             return results;
                           });
  }

  Wires If(Writer& out, const Graph& graph, const Node& node, Wires inputs) const {
    inputs.at(0) = Reshaped(out, inputs.at(0), {});
    const Wires arguments(inputs.begin() + 1, inputs.end());
    const Writer::Written yes = AsFunction(out, graph, node, "then_subgraph_index", arguments);
    const Writer::Written no = AsFunction(out, graph, node, "else_subgraph_index", arguments);
    return out.AddAll("If", inputs,
                      {{"then_branch", yes.name}, {"else_branch", no.name}, {"Tout", yes.results}});
  }

  Wires While(Writer& out, const Graph& graph, const Node& node, const Wires& inputs) const {
    return out.AddAll("While", inputs,
                      {{"cond", AsFunction(out, graph, node, "cond_subgraph_index", inputs).name},
                       {"body", AsFunction(out, graph, node, "body_subgraph_index", inputs).name}});
  }

  // State.

  // Runs `set` on a variable's handle unless the variable has a value.
  static Endpoint Initialize(Writer& out, Endpoint handle, const std::string& name,
                             absl::FunctionRef<void(Writer&, Endpoint)> set) {
    const Writer::Written nothing = out.AddFunction("(nothing)", {DType::kResource},
                                                    [](Writer&, const Wires&) { return Wires(); });
    const Writer::Written first =
        out.AddFunction(name, {DType::kResource}, [&](Writer& in, const Wires& given) {
          set(in, given[0]);
          return Wires();
        });
    return out.Add(
        "If", {out.Add("VarIsInitializedOp", {handle}), handle},
        {{"then_branch", nothing.name}, {"else_branch", first.name}, {"Tout", DTypeList()}});
  }

  static Wires CallOnce(Writer& out, const Function& subgraph) {
    const Endpoint flag = HandleOf(out, Cat("has run ", subgraph.name), {DType::kBool, {}});
    return {Initialize(out, flag, subgraph.name, [&](Writer& in, Endpoint handle) {
      in.Inline(subgraph.body, {});
      in.Add("AssignVariableOp", {handle, in.Constant(Tensor::Scalar(true))});
    })};
  }

  static Spec StateSpecOf(const Graph& graph, const Node& variable) {
    const Spec spec = SpecOf(graph, variable, 0);
    Dims dims = spec.shape.dims();
    std::ranges::replace(dims, Shape::kUnknownDim, 1);
    return {spec.dtype, ShapeAttr(variable, "first_shape").value_or(dims)};
  }

  Endpoint StateHandleOf(Writer& out, const Graph& graph, const Node& variable) {
    const size_t number = states_.try_emplace(&variable, states_.size()).first->second;
    return HandleOf(out, Cat("state ", number), StateSpecOf(graph, variable));
  }

  // It starts as zeros, and int8 as its zero point.
  Endpoint ReadState(Writer& out, const Graph& graph, const Node& variable) {
    const Spec spec = StateSpecOf(graph, variable);
    const std::optional<Tensor> zero_point = AttrAs<Tensor>(graph, variable, "zero_point");
    const int64_t zero = spec.dtype == DType::kInt8 && zero_point ? ToInts(*zero_point).at(0) : 0;
    const Endpoint handle = StateHandleOf(out, graph, variable);
    const Endpoint ready = Initialize(out, handle, "(zeros)", [&](Writer& in, Endpoint own) {
      const Dims& dims = spec.shape.dims();
      const Endpoint sizes =
          in.Constant(Tensor::Of<int64_t>({std::ssize(dims)}, {dims.begin(), dims.end()}));
      in.Add("AssignVariableOp",
             {own, in.Add("Fill", {sizes, in.Constant(Take(graphkit::Cast(Tensor::Scalar(zero),
                                                                          spec.dtype)))})});
    });
    const Endpoint value = out.Add("ReadVariableOp", {handle}, {{"dtype", spec.dtype}});
    out.node(value.node).controls.push_back(ready.node);
    return Reshaped(out, value, spec.shape.dims());
  }

  // A handle does not say what it holds, but the ops that read and assign it do.
  Spec SpecOfVariable(const std::string& name) {
    const auto survey = [&](const Graph& graph) {
      for (const Node& node : graph.nodes()) {
        const bool assigns = node.op == "ASSIGN_VARIABLE" && node.inputs.size() == 2;
        if ((!assigns && node.op != "READ_VARIABLE") || node.inputs.empty()) continue;
        const Node& handle = graph.node(node.inputs[0].node);
        if (handle.op != "VAR_HANDLE") continue;
        const Spec spec = assigns
                              ? SpecOf(graph, graph.node(node.inputs[1].node), node.inputs[1].port)
                              : SpecOf(graph, node, 0);
        Spec& known = variables_->try_emplace(VariableNameOf(handle), spec).first->second;
        known.shape = CommonShape(known.shape, spec.shape);
      }
    };
    if (!variables_) {
      variables_.emplace();
      survey(meta_.graph());
      for (const Function& function : meta_.functions()) survey(function.body);
    }
    Ensure(variables_->contains(name), "nothing tells what the variable holds");
    return variables_->at(name);
  }

  const MetaGraph& meta_;
  std::map<const Node*, size_t> states_;
  std::optional<std::map<std::string, Spec>> variables_;
};

}  // namespace

std::unique_ptr<Translator> NewTranslator(const MetaGraph& meta) {
  return std::make_unique<TfLiteTranslator>(meta);
}

std::vector<std::string> RunnableOps() {
  std::vector<std::string> names(kGraphOps.begin(), kGraphOps.end());
  for (const NativeOp& op : AllOps()) names.emplace_back(op.name);
  return names;
}

}  // namespace graphkit::lower::tflite
// NOLINTEND(misc-no-recursion)
