// The fused recurrent cells of TensorFlow 1.
#include "graphkit/graph/ops/core/composite.h"
#include "graphkit/graph/ops/core/families.h"

namespace graphkit {
namespace {

// [x, h] x weights + bias
Term Gates(Expansion& e, Term x, Term h, Term weights, Term bias) {
  return e.Add("BiasAdd", {e.Add("MatMul", {e.Add("ConcatV2", {x, h, e.Int(1)}), weights}), bias});
}

// The inputs are x, h, two matrices of weights and their biases.
absl::Status ExpandGruCell(Expansion& e) {
  const std::vector<Term> in = e.inputs();
  const Term h = in[1];
  const Term gates = e.Add("Sigmoid", {Gates(e, in[0], h, in[2], in[4])});
  const Term reset = e.Add("Split", {e.Int(1), gates}, {{"num_split", 2}});
  const Term update = reset.Output(1);
  const Term fresh = e.Add("Tanh", {Gates(e, in[0], e.Add("Mul", {h, reset}), in[3], in[5])});
  const Term kept = e.Add("Mul", {update, e.Add("Sub", {h, fresh})});
  return e.Return({reset, update, fresh, e.Add("AddV2", {kept, fresh})});
}

// The inputs are x, the cell's state, h, the weights, three vectors of peephole weights and the
// bias.
absl::Status ExpandLstmCell(Expansion& e) {
  const std::vector<Term> in = e.inputs();
  const Attrs& attrs = e.attrs();
  const Term parts =
      e.Add("Split", {e.Int(1), Gates(e, in[0], in[2], in[3], in[7])}, {{"num_split", 4}});
  const auto gate = [&](Term sum, Term state, Term peephole) {
    if (attrs.Get<bool>("use_peephole"))
      sum = e.Add("AddV2", {sum, e.Add("Mul", {state, peephole})});
    return e.Add("Sigmoid", {sum});
  };
  // The version without a forget bias also has its forget gate second, and not third.
  const auto* forget_bias = attrs.Find<float>("forget_bias");
  const Term forget_sum = forget_bias != nullptr
                              ? e.Add("AddV2", {parts.Output(2), e.Number(*forget_bias, parts)})
                              : parts.Output(1);
  const Term input = gate(parts, in[1], in[4]);
  const Term forget = gate(forget_sum, in[1], in[5]);
  const Term fresh = e.Add("Tanh", {parts.Output(forget_bias != nullptr ? 1 : 2)});
  Term state = e.Add("AddV2", {e.Add("Mul", {input, fresh}), e.Add("Mul", {forget, in[1]})});
  if (const float clip = attrs.Get<float>("cell_clip"); clip > 0)
    state = e.Add("ClipByValue", {state, e.Number(-clip, state), e.Number(clip, state)});
  const Term output = gate(parts.Output(3), state, in[6]);
  const Term squashed = e.Add("Tanh", {state});
  return e.Return(
      {input, state, forget, output, fresh, squashed, e.Add("Mul", {squashed, output})});
}

constexpr int kLstmOutputs = 7;

// The same inputs follow the number of steps to run, and x and the outputs have time first.
absl::StatusOr<Shapes> LstmBlockShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape x, c.WithRank(1, 3, "x"));
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape state, SharedShape(c, 2, 2));
  const std::optional<Shape> each = MergeShapes(state, {x[1], kUnknownDim});
  GRAPHKIT_REQUIRE(each, "states of shape ", state, " do not suit x of shape ", x);
  const Shape weights = {AddSizes(x[2], (*each)[1]), MultiplySizes(4, (*each)[1])};
  GRAPHKIT_REQUIRE(Compatible(c.shape(4), weights), "the weights must have shape ", weights,
                   ", not ", c.shape(4));
  return Shapes(kLstmOutputs, WithNewDim(*each, 0, x[0]));
}

// The steps that are not run give zeros.
absl::StatusOr<Tensors> LstmBlock(const EvaluateContext& c) {
  const Tensor& x = c.input(1);
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t steps, c.IntScalar(0, "seq_len_max"));
  GRAPHKIT_REQUIRE(steps >= 0 && steps <= x.dim(0), "seq_len_max is ", steps, ", but x has ",
                   Plural(x.dim(0), "step"));
  Tensors outputs(kLstmOutputs);
  for (Tensor& output : outputs) {
    GRAPHKIT_ASSIGN_OR_RETURN(output,
                              Tensor::Zeros(x.dtype(), WithNewDim(c.shape(2), 0, x.dim(0))));
  }
  Tensors inputs;
  for (const Tensor* input : c.inputs().subspan(1)) inputs.push_back(*input);
  GRAPHKIT_ASSIGN_OR_RETURN(const Expansion cell,
                            Expansion::Of(ExpandLstmCell, c.attrs(), RefsTo(inputs)));
  for (int64_t t = 0; t < steps && outputs[0].size() > 0; ++t) {
    inputs[0] = x.Slice(0, t, 1).Reshape(SubShape(x.shape(), 1));
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensors results,
                              cell.Evaluate(RefsTo(inputs), {c.scratch(), c.environment()}));
    for (int i = 0; i < kLstmOutputs; ++i) {
      GRAPHKIT_REQUIRE(results[i].shape() == c.shape(2), "the peephole weights do not suit ",
                       c.shape(2));
      Copy(results[i], outputs[i].Slice(0, t, 1));
    }
    inputs[1] = results[1];
    inputs[2] = results.back();
  }
  return outputs;
}

}  // namespace

std::vector<Op> RecurrentOps() {
  return {
      {.name = "BlockLSTM", .shape = LstmBlockShape, .evaluate = LstmBlock},
      {.name = "BlockLSTMV2", .shape = LstmBlockShape, .evaluate = LstmBlock},
      Composite<ExpandGruCell>("GRUBlockCell"),
      Composite<ExpandLstmCell>("LSTMBlockCell"),
  };
}

}  // namespace graphkit
