#include "graphkit/graph/lower/onnx/control_flow.h"

#include <algorithm>
#include <limits>

#include "graphkit/graph/formats/onnx/frontend.h"

namespace graphkit::lower::onnx {
namespace {

Wires Part(const Wires& wires, int64_t first, int64_t count) {
  Ensure(first >= 0 && count >= 0 && first + count <= std::ssize(wires),
         "its inputs and outputs do not suit those of its body");
  return {wires.begin() + first, wires.begin() + first + count};
}

Wires Joined(std::initializer_list<Wires> parts) {
  Wires all;
  for (const Wires& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

const Function& SubgraphOf(const ControlNode& node, absl::string_view attr) {
  const Function* function =
      node.meta.FindFunction(RequiredAttr<FunctionName>(node.graph, node.node, attr).name);
  Ensure(function != nullptr, "attr ", Quote(attr), " is no subgraph");
  return *function;
}

Dims CapturesOf(const ControlNode& node) {
  return RequiredAttr<Dims>(node.graph, node.node, graphkit::onnx::kCaptures);
}

// A condition or a count may be a vector of one.
Endpoint AsScalar(Writer& out, Endpoint x) {
  return out.Add("Reshape", {x, out.Constant(Tensor::Of<int64_t>({0}, {}))});
}

// What Loop and Scan share: a counter, a condition, the carried values, and a list for each output
// that is stacked.
struct Iteration {
  const Function& body;
  Endpoint count;
  Endpoint condition;
  Wires carried;
  Wires invariants;
  int64_t stacked = 0;
};

// From the counter, the condition, the carried values and the invariants, to the next condition,
// the carried values and the outputs to stack.
using IterationStep =
    absl::FunctionRef<Wires(Writer&, Endpoint, Endpoint, const Wires&, const Wires&)>;

// After no iteration, only what the body declares can tell the rank of an output.
Endpoint StackList(Writer& out, Endpoint list, DType dtype, const Shape& declared,
                   Endpoint iterations) {
  Endpoint shape = out.Constant(Tensor::Scalar(int32_t{-1}));
  if (declared.has_rank()) {
    std::vector<int32_t> sizes;
    for (const int64_t size : declared.dims())
      sizes.push_back(static_cast<int32_t>(std::max<int64_t>(size, 0)));
    shape = out.Add("SelectV2",
                    {out.Add("Equal", {iterations, out.Constant(Tensor::Scalar(int64_t{0}))}),
                     out.Constant(Tensor::Of<int32_t>({declared.rank()}, sizes)), shape});
  }
  return out.Add("TensorListStack", {list, shape}, {{"element_dtype", dtype}});
}

// Gives the carried values, and then the stacked outputs.
Wires Iterate(Writer& out, const Iteration& loop, IterationStep step) {
  constexpr int64_t kFirstCarried = 3;
  const int64_t carried = std::ssize(loop.carried);
  Wires state = Joined({{out.Constant(Tensor::Scalar(int64_t{0})), loop.count, loop.condition},
                        loop.carried,
                        loop.invariants});
  const int64_t first_list = std::ssize(state);
  DTypeList dtypes = out.dtypes(state);
  dtypes.insert(dtypes.end(), loop.stacked, DType::kVariant);

  DTypeList elements;
  const Writer::Written body =
      out.AddFunction(loop.body.name, dtypes, [&](Writer& in, const Wires& now) {
        const Wires invariants = Part(now, kFirstCarried + carried, std::ssize(loop.invariants));
        const Wires results =
            step(in, now[0], now[2], Part(now, kFirstCarried, carried), invariants);
        const Wires outputs = Part(results, 1 + carried, loop.stacked);
        elements = in.dtypes(outputs);
        Wires next = Joined({{in.Add("AddV2", {now[0], in.Constant(Tensor::Scalar(int64_t{1}))}),
                              now[1], AsScalar(in, results[0])},
                             Part(results, 1, carried),
                             invariants});
        for (const Endpoint output : outputs)
          next.push_back(in.Add("TensorListPushBack", {now[next.size()], output}));
        return next;
      });
  const Writer::Written condition =
      out.AddFunction(loop.body.name + "/condition", dtypes, [](Writer& in, const Wires& now) {
        return Wires{in.Add("LogicalAnd", {in.Add("Less", {now[0], now[1]}), now[2]})};
      });
  const Endpoint unknown = out.Constant(Tensor::Scalar(int32_t{-1}));
  for (const DType dtype : elements)
    state.push_back(out.Add("EmptyTensorList", {unknown, unknown}, {{"element_dtype", dtype}}));
  const Wires last =
      out.AddAll("While", state, {{"T", dtypes}, {"cond", condition.name}, {"body", body.name}});

  std::vector<Shape> declared;
  for (const Node& node : loop.body.body.nodes()) {
    if (node.role == Node::Role::kResult)
      declared.push_back(
          ShapeAttr(node, graphkit::onnx::kDeclaredShape).value_or(Shape::UnknownRank()));
  }
  Wires results = Part(last, kFirstCarried, carried);
  for (int64_t i = 0; i < loop.stacked; ++i)
    results.push_back(StackList(out, last.at(first_list + i), elements[i],
                                declared.at(declared.size() - loop.stacked + i), last[0]));
  return results;
}

}  // namespace

// Both branches are given all that either captures.
Wires TranslateIf(Writer& out, const ControlNode& node) {
  const Dims captures = CapturesOf(node);
  const Wires captured = Part(node.inputs, 1, std::ssize(node.inputs) - 1);
  const auto branch = [&](absl::string_view attr, int64_t first, int64_t count) {
    const Function& subgraph = SubgraphOf(node, attr);
    return out.AddFunction(subgraph.name, out.dtypes(captured), [&](Writer& in, const Wires& all) {
      return in.Inline(subgraph.body, Part(all, first, count));
    });
  };
  const Writer::Written no = branch("else_branch", 0, captures.at(0));
  const Writer::Written yes = branch("then_branch", captures[0], captures.at(1));
  return out.AddAll("If", Joined({{AsScalar(out, node.inputs[0])}, captured}),
                    {{"then_branch", yes.name}, {"else_branch", no.name}, {"Tout", yes.results}});
}

Wires TranslateLoop(Writer& out, const ControlNode& node) {
  const int64_t captures = CapturesOf(node).at(0);
  Wires inputs = node.inputs;
  inputs.resize(std::max<size_t>(inputs.size(), 2));
  const int64_t carried = std::ssize(inputs) - 2 - captures;
  const auto setting = [&](size_t i, const Tensor& fallback) {
    return inputs[i].node != kNoNode ? AsScalar(out, inputs[i]) : out.Constant(fallback);
  };
  const Iteration loop = {
      .body = SubgraphOf(node, "body"),
      .count = setting(0, Tensor::Scalar(std::numeric_limits<int64_t>::max())),
      .condition = setting(1, Tensor::Scalar(true)),
      .carried = Part(inputs, 2, carried),
      .invariants = Part(inputs, 2 + carried, captures),
      .stacked = std::max<int64_t>(native::OutputCountOf(node.graph, node.node) - carried, 0)};
  return Iterate(out, loop,
                 [&](Writer& in, Endpoint counter, Endpoint condition, const Wires& values,
                     const Wires& captured) {
                   return in.Inline(loop.body.body,
                                    Joined({{counter, condition}, values, captured}));
                 });
}

Wires TranslateScan(Writer& out, const ControlNode& node) {
  const int64_t captures = CapturesOf(node).at(0);
  const auto scanned = RequiredAttr<int64_t>(node.graph, node.node, "num_scan_inputs");
  Ensure(scanned > 0 && scanned <= std::ssize(node.inputs), "it cannot scan ",
         Plural(scanned, "input"));
  const int64_t carried = std::ssize(node.inputs) - scanned - captures;
  const auto setting = [&](absl::string_view attr, int64_t i) {
    const std::optional<Dims> list = AttrAs<Dims>(node.graph, node.node, attr);
    return list ? list->at(i) : 0;
  };
  const auto constant = [](Writer& in, int64_t number) {
    return in.Constant(Tensor::Scalar(number));
  };
  const auto reversed = [&](Endpoint x, int64_t axis) {
    return out.Add("ReverseV2", {x, out.Constant(Tensor::Of<int64_t>({1}, {axis}))});
  };
  Wires invariants = Part(node.inputs, carried, scanned + captures);
  for (int64_t i = 0; i < scanned; ++i) {
    if (setting("scan_input_directions", i) != 0)
      invariants[i] = reversed(invariants[i], setting("scan_input_axes", i));
  }
  const Endpoint sizes = out.Add("Shape", {invariants[0]}, {{"out_type", DType::kInt64}});
  const Iteration loop = {
      .body = SubgraphOf(node, "body"),
      .count = out.AddNative("Gather", {sizes, constant(out, setting("scan_input_axes", 0))}, 1,
                             {{"axis", 0}})[0],
      .condition = out.Constant(Tensor::Scalar(true)),
      .carried = Part(node.inputs, 0, carried),
      .invariants = invariants,
      .stacked = std::max<int64_t>(native::OutputCountOf(node.graph, node.node) - carried, 0)};
  Wires results = Iterate(
      out, loop,
      [&](Writer& in, Endpoint counter, Endpoint condition, const Wires& values, Wires given) {
        for (int64_t i = 0; i < scanned; ++i)
          given[i] =
              in.Add("GatherV2", {given[i], counter, constant(in, setting("scan_input_axes", i))});
        return Joined({{condition}, in.Inline(loop.body.body, Joined({values, given}))});
      });
  for (int64_t i = 0; i < loop.stacked; ++i) {
    Endpoint& output = results[carried + i];
    if (setting("scan_output_directions", i) != 0) output = reversed(output, 0);
    output =
        out.AddNative("_MoveFirstAxis", {output}, 1, {{"axis", setting("scan_output_axes", i)}})[0];
  }
  return results;
}

}  // namespace graphkit::lower::onnx
