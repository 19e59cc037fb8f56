// The recurrent ops, unrolled. Each gives its new state after its outputs.
#include <functional>

#include "graphkit/graph/formats/tflite/frontend.h"
#include "graphkit/graph/lower/tflite/ops.h"

namespace graphkit::lower::tflite {
namespace {

Value CellActivation(const Site& op, const Value& x) {
  return op.String("fused_activation_function") == "TANH" ? Apply("Tanh", {x}) : Activate(op, x);
}

Value Weighted(const Site& op, const Value& x, size_t weights) {
  op.input(weights).OfRank(2, "the weights");
  return MultiplyByWeights(x, Operand::Of(op, weights), op.Flag("asymmetric_quantize_inputs"));
}

// One direction of a layer. Its state begins with its output.
struct Cell {
  // What does not depend on the state, for all steps at once.
  Values inputs;
  Values state;
  std::function<Values(const Values& inputs, const Values& state)> step;
};

// Gives the outputs of all steps, and then the last state.
Values Unroll(const Site& op, Cell cell, bool is_reversed = false) {
  const auto finish = [&](const Value& outputs) {
    cell.state.insert(cell.state.begin(), outputs);
    return cell.state;
  };
  if (op.input(0).rank() == 2) return finish((cell.state = cell.step(cell.inputs, cell.state))[0]);
  const int64_t axis = op.Flag("time_major") ? 0 : 1;
  std::vector<Values> by_step;
  for (const Value& input : cell.inputs) {
    const Values steps = Unstack(input.OfRank(3, "the input"), axis);
    by_step.resize(steps.size());
    for (size_t time = 0; time < steps.size(); ++time) by_step[time].push_back(steps[time]);
  }
  Values outputs(by_step.size());
  for (size_t i = 0; i < by_step.size(); ++i) {
    const size_t time = is_reversed ? by_step.size() - 1 - i : i;
    cell.state = cell.step(by_step[time], cell.state);
    outputs[time] = cell.state[0];
  }
  return finish(Stack(outputs, axis));
}

Value StateOf(const Site& op, size_t input, int64_t width) {
  Ensure(width > 0, "the state is empty");
  return Reshape(op.input(input), {op.input(input).size() / width, width});
}

// The weights of the input, those of the state, the bias and the state follow each other.
Cell RnnCell(const Site& op, size_t first) {
  return {.inputs = {Weighted(op, op.input(0), first) + op.input(first + 2)},
          .state = {StateOf(op, first + 3, op.input(first).dim(0))},
          .step = [&op, first](const Values& x, const Values& state) {
            return Values{CellActivation(op, x[0] + Weighted(op, state[0], first + 1))};
          }};
}

// Where an LSTM's inputs are. Those of the gates come in the order below, and the first is absent
// if the input gate is the complement of the forget gate.
struct LstmInputs {
  enum Gate : uint8_t { kInput, kForget, kCell, kOutput };

  size_t weights(size_t gate) const { return first + gate; }
  size_t recurrent(size_t gate) const { return first + 4 + gate; }
  size_t peephole(size_t gate) const { return first + 8 + std::min<size_t>(gate, 2); }
  size_t bias(size_t gate) const { return first + 11 + gate; }
  size_t projection() const { return first + 15; }
  size_t projection_bias() const { return first + 16; }

  size_t first = 1;
  size_t state = 18;
  size_t norms = 20;
};

// `start` gives the part of a gate that does not depend on the state.
Cell LstmWithoutStep(const Site& op, LstmInputs at, absl::FunctionRef<Value(size_t)> start) {
  if (op.Flag("diagonal_recurrent_tensors")) Refuse("diagonal recurrent weights");
  if (op.Has("kernel_type") && op.String("kernel_type") != "FULL") Refuse("the basic kernel");
  const Value recurrent = op.input(at.recurrent(LstmInputs::kOutput)).OfRank(2, "the weights");
  Cell cell = {.state = {StateOf(op, at.state, recurrent.dim(1)),
                         StateOf(op, at.state + 1, recurrent.dim(0))}};
  for (const size_t gate : {0, 1, 2, 3})
    cell.inputs.push_back(
        start(op.optional(at.weights(gate)) ? gate : size_t{LstmInputs::kForget}));
  return cell;
}

Value Clipped(const Value& x, double limit) { return limit > 0 ? Clamp(x, -limit, limit) : x; }

Cell FloatLstmCell(const Site& op, LstmInputs at) {
  using enum LstmInputs::Gate;
  const bool has_norms = static_cast<bool>(op.optional(at.norms + kForget));
  Cell cell = LstmWithoutStep(op, at, [&](size_t gate) {
    const Value product = Weighted(op, op.input(0), at.weights(gate));
    return has_norms ? product : product + op.input(at.bias(gate));
  });
  cell.step = [&op, at, has_norms](const Values& x, const Values& state) {
    const auto sum = [&](size_t gate, const Value& c) {
      Value total = Weighted(op, state[0], at.recurrent(gate)) + x[gate];
      if (gate != kCell && op.optional(at.peephole(gate)))
        total = total + Operand::Of(op, at.peephole(gate)).Real() * c;
      if (!has_norms) return total;
      constexpr double kEpsilon = 1e-8;
      const Value centered = total - Reduce("Mean", total, {-1});
      const Value factor = Apply("Rsqrt", {Reduce("Mean", centered * centered, {-1}) + kEpsilon});
      return centered * factor * op.input(at.norms + gate) + op.input(at.bias(gate));
    };
    const Value forget = Apply("Sigmoid", {sum(kForget, state[1])});
    const Value input =
        op.optional(at.weights(kInput)) ? Apply("Sigmoid", {sum(kInput, state[1])}) : 1 - forget;
    const Value c = Clipped(forget * state[1] + input * CellActivation(op, sum(kCell, {})),
                            op.Float("cell_clip"));
    Value h = Apply("Sigmoid", {sum(kOutput, c)}) * CellActivation(op, c);
    if (!op.optional(at.projection())) return Values{h, c};
    h = Weighted(op, h, at.projection());
    return Values{
        Clipped(op.optional(at.projection_bias()) ? h + op.input(at.projection_bias()) : h,
                op.Float("proj_clip")),
        c};
  };
  return cell;
}

Value IntegerSums(const Operand& x, const Operand& weights, const Value& bias = {}) {
  const Value sums = MultiplyIntegers(x.Centered(DType::kInt16), weights.value, DType::kInt32);
  return bias ? sums + bias : sums;
}

// The gates are 16 bits wide, with three before the point, and so is the cell with its own number.
Cell IntegerLstmCell(const Site& op, LstmInputs at) {
  using enum LstmInputs::Gate;
  using Fixed = cpu::FixedPoint<16>;
  constexpr float kGateScale = 1.0F / 4096;
  constexpr int kHiddenIntermediate = 4;
  const Quantization hidden =
      Quantization::Of(op, graphkit::tflite::PrefixOfIntermediate(kHiddenIntermediate));
  const float cell_scale = Operand::Of(op, at.state + 1).scale();
  const int cell_bits = 15 + static_cast<int>(std::lround(std::log2(cell_scale)));
  if (op.optional(at.norms + kForget) || op.input(0).dtype() != DType::kInt8 || !hidden ||
      cell_bits < 0 || cell_bits > 6 ||
      op.Has(graphkit::tflite::PrefixOfIntermediate(kHiddenIntermediate + 1) + "dtype"))
    Refuse("this form of quantised LSTM");

  const Encoding words = Encoding::Whole(DType::kInt16);
  const auto to_gate = [&op](const Operand& x, size_t weights, const Value& bias) {
    const Operand matrix = Operand::Of(op, weights);
    return Rescale(IntegerSums(x, matrix, bias),
                   {Multiplier::Of(matrix.scale() * x.scale() / kGateScale)});
  };
  Cell cell = LstmWithoutStep(op, at, [&](size_t gate) {
    return Clamp(to_gate(Operand::Of(op, 0), at.weights(gate), op.input(at.bias(gate))), words.low,
                 words.high);
  });
  const auto table = [&](int64_t (*function)(int64_t, int), int bits) {
    return Tabulate<int32_t>({1 << 16}, [&](int64_t i) { return function(i + words.low, bits); });
  };
  cell.step = [=, &op, logistic = table(Fixed::Logistic, 3), tanh = table(Fixed::Tanh, 3),
               cell_tanh = table(Fixed::Tanh, cell_bits)](const Values& x, const Values& state) {
    const auto saturated = [&](const Value& y) { return Clamp(y, words.low, words.high); };
    const auto read = [&](const Value& values, const Value& y) {
      return Gather(values, y - words.low, 0);
    };
    const Operand output = {state[0], Operand::Of(op, at.state).quantization};
    const auto gate = [&](size_t which, const Value& c) {
      Value total = saturated(to_gate(output, at.recurrent(which), {}) + x[which]);
      if (const Operand peephole = Operand::Of(op, at.peephole(which));
          which != kCell && peephole.value)
        total = saturated(total +
                          Rescale(peephole.Centered() * c,
                                  {Multiplier::Of(cell_scale * peephole.scale() / kGateScale)}));
      return read(which == kCell ? tanh : logistic, total);
    };
    const Value old = Cast(state[1], DType::kInt32);
    const Value forget = gate(kForget, old);
    const Value input = op.optional(at.weights(kInput)) ? gate(kInput, old) : Fixed::kOne - forget;
    const Value sum = Rescale(forget * old, {Multiplier::Dividing(15)}) +
                      Rescale(input * gate(kCell, {}), {Multiplier::Dividing(15 + cell_bits)});
    const Value c =
        Clipped(saturated(sum), std::trunc(std::min(op.Float("cell_clip") / cell_scale, 32767.0)));

    Encoding bytes = Encoding::Whole(DType::kInt8);
    bytes.zero_point = hidden.zero_point();
    Value h = Rescale(gate(kOutput, c) * read(cell_tanh, c),
                      {Multiplier::Of(std::ldexp(1 / hidden.scale(), -30))}, bytes);
    if (const Operand projection = Operand::Of(op, at.projection()); projection.value) {
      bytes.zero_point = output.quantization.zero_point();
      h = Rescale(IntegerSums({h, hidden}, projection, op.optional(at.projection_bias())),
                  {Multiplier::Of(projection.scale() * hidden.scale() / output.scale())}, bytes);
      h = Clipped(h, std::trunc(std::min(op.Float("proj_clip") / output.scale(), 127.0)));
    }
    return Values{h, c};
  };
  return cell;
}

Values Lstm(const Site& op) {
  return Unroll(op, IsFloat(op.input(0).dtype()) ? FloatLstmCell(op, {}) : IntegerLstmCell(op, {}));
}

Values BothWays(const Site& op, Cell forward, Cell backward, size_t extra_input) {
  if (op.optional(extra_input) && op.input(extra_input).size() > 0) Refuse("an auxiliary input");
  const Values there = Unroll(op, std::move(forward));
  const Values back = Unroll(op, std::move(backward), /*is_reversed=*/true);
  Values results = op.Flag("merge_outputs") ? Values{Concat({there[0], back[0]}, -1)}
                                            : Values{there[0], back[0]};
  for (const Values* direction : {&there, &back})
    results.insert(results.end(), direction->begin() + 1, direction->end());
  return results;
}

Values BidirectionalLstm(const Site& op) {
  constexpr size_t kNone = 100;
  return BothWays(op, FloatLstmCell(op, {.first = 1, .state = 35, .norms = kNone}),
                  FloatLstmCell(op, {.first = 18, .state = 37, .norms = kNone}), 39);
}

// A filter over the features, and then one over their last values in time.
Values Svdf(const Site& op) {
  const Operand x = Operand::Of(op, 0);
  const Operand features = Operand::Of(op, 1);
  const Operand times = Operand::Of(op, 2);
  const Operand state = Operand::Of(op, 4);
  const int64_t batch = op.input(0).OfRank(2, "the input").dim(0);
  const int64_t filters = op.input(2).OfRank(2, "the weights").dim(0);
  const int64_t memory = times.value.dim(1);
  const int64_t rank = op.Int("rank");
  Ensure(rank > 0, "the rank cannot be ", rank);
  const bool is_integer = x.is_quantized();
  const Value latest = is_integer
                           ? Rescale(IntegerSums(x, features),
                                     {Multiplier::Of(x.scale() * features.scale() / state.scale())},
                                     Encoding::Whole(op.input(4).dtype()))
                           : Weighted(op, x.value, 1);
  const Value history =
      Concat({Slice(Reshape(op.input(4), {batch, filters, memory}), 2, 1, memory - 1),
              WithAxis(latest, 2)},
             2);
  const Value products =
      is_integer ? Cast(history, DType::kInt32) * times.Centered() : history * times.Real();
  Value sums = WithoutAxes(
      Reduce("Sum", Reshape(products, {batch, filters / rank, rank * memory}), {2}), {2});
  if (op.optional(3)) sums = sums + op.input(3);
  if (!is_integer) return {CellActivation(op, sums), history};
  // The kernel for integers leaves the activation to the output's range.
  Encoding to = Encoding::Whole(op.output_dtype());
  to.zero_point = Encoding::Of(op).zero_point;
  return {
      Rescale(sums, {Multiplier::Of(state.scale() * times.scale() / Encoding::Of(op).scale)}, to),
      history};
}

}  // namespace

std::vector<size_t> StateInputsOf(absl::string_view op) {
  if (op == "LSTM" || op == "UNIDIRECTIONAL_SEQUENCE_LSTM") return {18, 19};
  if (op == "BIDIRECTIONAL_SEQUENCE_LSTM") return {35, 36, 37, 38};
  if (op == "RNN" || op == "UNIDIRECTIONAL_SEQUENCE_RNN" || op == "SVDF") return {4};
  return op == "BIDIRECTIONAL_SEQUENCE_RNN" ? std::vector<size_t>{4, 8} : std::vector<size_t>();
}

std::vector<NativeOp> RecurrentOps() {
  const Lowering rnn = [](const Site& op) { return Unroll(op, RnnCell(op, 1)); };
  return {
      {"BIDIRECTIONAL_SEQUENCE_LSTM", BidirectionalLstm},
      {"BIDIRECTIONAL_SEQUENCE_RNN",
       [](const Site& op) { return BothWays(op, RnnCell(op, 1), RnnCell(op, 5), 9); }},
      {"LSTM", Lstm},
      {"RNN", rnn},
      {"SVDF", Svdf},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", Lstm},
      {"UNIDIRECTIONAL_SEQUENCE_RNN", rnn},
  };
}

}  // namespace graphkit::lower::tflite
