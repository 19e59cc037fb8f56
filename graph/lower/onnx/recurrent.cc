// RNN, GRU and LSTM. They are unrolled, and the product of the inputs is taken for all steps at
// once.
#include <deque>
#include <map>

#include "absl/strings/ascii.h"
#include "graphkit/graph/lower/onnx/ops.h"

namespace graphkit::lower::onnx {
namespace {

struct Activation {
  Value operator()(const Value& given) const {
    const Value x = clip ? Clamp(given, -*clip, *clip) : given;
    if (name == "sigmoid") return Apply("Sigmoid", {x});
    if (name == "tanh") return Apply("Tanh", {x});
    if (name == "relu") return Apply("Relu", {x});
    if (name == "softsign") return Apply("Softsign", {x});
    if (name == "softplus") return Apply("Softplus", {x});
    if (name == "affine") return x * alpha + beta;
    if (name == "scaledtanh") return Apply("Tanh", {x * beta}) * alpha;
    if (name == "hardsigmoid") return Clamp(x * alpha + beta, 0, 1);
    if (name == "leakyrelu") return PRelu(x, Scalar(alpha, x.dtype()));
    if (name == "elu") return Where(With("Less", x, 0), Apply("Expm1", {x}) * alpha, x);
    Ensure(name == "thresholdedrelu", "there is no activation ", Quote(name));
    return Where(With("Greater", x, alpha), x, Scalar(0, x.dtype()));
  }

  std::string name;
  double alpha = 0;
  double beta = 0;
  std::optional<double> clip;
};

// Those of all directions. Each takes the next of the alphas and the betas, if it has use for one.
std::vector<Activation> ActivationsOf(const Site& op, std::vector<std::string> names,
                                      int64_t directions) {
  for (size_t i = 0, count = directions == 2 ? names.size() : 0; i < count; ++i)
    names.push_back(names[i]);
  if (op.Has("activations")) names = op.Get<std::vector<std::string>>("activations");
  const auto listed = [&](absl::string_view attr) {
    const std::vector<float> all =
        op.Has(attr) ? op.Get<std::vector<float>>(attr) : std::vector<float>();
    return std::deque<double>(all.begin(), all.end());
  };
  std::array settings = {listed("activation_alpha"), listed("activation_beta")};
  const std::map<std::string, std::vector<double>> defaults = {
      {"affine", {1, 0}},    {"elu", {1}},           {"hardsigmoid", {0.2, 0.5}},
      {"leakyrelu", {0.01}}, {"scaledtanh", {0, 0}}, {"thresholdedrelu", {1}}};
  std::vector<Activation> activations;
  for (const std::string& name : names) {
    Activation& activation =
        activations.emplace_back(Activation{.name = absl::AsciiStrToLower(name)});
    if (op.Has("clip")) activation.clip = op.Float("clip");
    const auto found = defaults.find(activation.name);
    for (size_t i = 0; found != defaults.end() && i < found->second.size(); ++i) {
      (i == 0 ? activation.alpha : activation.beta) =
          settings[i].empty() ? found->second[i] : settings[i].front();
      if (!settings[i].empty()) settings[i].pop_front();
    }
  }
  return activations;
}

// One direction of a layer.
struct Cell {
  Values Gates(const Value& x, int64_t count) const { return Split(x, -1, Dims(count, hidden)); }
  Value Recur(const Value& h) const { return MatMul(h, weights, false, true); }

  const Site& op;
  int64_t hidden;
  Value weights;
  Value bias;  // Of the recurrent product, if the step must add it itself.
  Values peepholes;
  absl::Span<const Activation> activations;
};

// From the product of the step's input and the state, which begins with the output, to the next.
using CellStep = Values (*)(const Cell&, const Value&, const Values&);

Values StepRnn(const Cell& cell, const Value& x, const Values& state) {
  return {cell.activations[0](cell.Recur(state[0]) + x)};
}

Values StepGru(const Cell& cell, const Value& x, const Values& state) {
  const Value& h = state[0];
  const Values given = cell.Gates(x, 3);
  const Values recurrent = cell.Gates(cell.bias ? cell.Recur(h) + cell.bias : cell.Recur(h), 3);
  const Value update = cell.activations[0](given[0] + recurrent[0]);
  const Value reset = cell.activations[0](given[1] + recurrent[1]);
  const Value past = cell.op.Flag("linear_before_reset") ? reset * recurrent[2]
                                                         : cell.Gates(cell.Recur(reset * h), 3)[2];
  return {(1 - update) * cell.activations[1](given[2] + past) + update * h};
}

Values StepLstm(const Cell& cell, const Value& x, const Values& state) {
  const Values sums = cell.Gates(cell.Recur(state[0]) + x, 4);
  const auto gate = [&](size_t i, const Value& c) {
    return cell.activations[0](cell.peepholes.empty() ? sums[i] : sums[i] + cell.peepholes[i] * c);
  };
  const Value input = gate(0, state[1]);
  const Value forget = cell.op.Flag("input_forget") ? 1 - input : gate(2, state[1]);
  const Value c = forget * state[1] + input * cell.activations[1](sums[3]);
  Activation last = cell.activations[2];
  last.clip.reset();
  return {gate(1, c) * last(c), c};
}

// Gives the outputs of all steps, and then the last state. A sequence that has ended gives zeros.
Values Unroll(const Cell& cell, CellStep step, const Value& inputs, Values state,
              bool is_reversed) {
  const Values steps = Unstack(inputs, 0);
  const Value lengths = cell.op.optional(4) ? WithAxis(cell.op.input(4), 1) : Value();
  const Value zero = Scalar(0, inputs.dtype());
  Values outputs(steps.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    const size_t time = is_reversed ? steps.size() - 1 - i : i;
    Values next = step(cell, steps[time], state);
    outputs[time] = next[0];
    if (lengths) {
      const Value goes_on = With("Greater", lengths, static_cast<double>(time));
      outputs[time] = Where(goes_on, next[0], zero);
      for (size_t k = 0; k < state.size(); ++k) next[k] = Where(goes_on, next[k], state[k]);
    }
    state = std::move(next);
  }
  for (Value& part : state) part = lengths ? Where(With("Greater", lengths, 0), part, zero) : part;
  state.insert(state.begin(), outputs.empty()
                                  ? Filled({0, inputs.dim(1), cell.hidden}, 0, inputs.dtype())
                                  : Stack(outputs, 0));
  return state;
}

Values RunLayer(const Site& op, CellStep step, size_t states,
                const std::vector<std::string>& activations) {
  const bool has_batch_first = op.Flag("layout");
  const auto with_batch_second = [&](const Value& x) {
    return has_batch_first ? MoveAxis(x, 0, 1) : x;
  };
  const Value x = with_batch_second(op.input(0).OfRank(3, "the input"));
  const std::string direction = op.String("direction");
  Ensure(direction == "forward" || direction == "reverse" || direction == "bidirectional",
         "there is no direction ", Quote(direction));
  const int64_t directions = direction == "bidirectional" ? 2 : 1;
  const std::vector<Activation> all = ActivationsOf(op, activations, directions);
  Ensure(all.size() >= activations.size() * directions, "there are too few activations");
  const int64_t hidden = op.input(2).OfRank(3, "R").dim(2);
  Ensure(op.Int("hidden_size", hidden) == hidden, "the hidden_size does not suit ",
         op.input(2).shape());

  std::vector<Values> results(states + 1);
  for (int64_t d = 0; d < directions; ++d) {
    const auto own = [&](const Value& both) {
      Ensure(both.dim(0) == directions, both.shape(), " does not suit ",
             Plural(directions, "direction"));
      return WithoutAxes(Slice(both, 0, d, 1), {0});
    };
    Cell cell{.op = op,
              .hidden = hidden,
              .weights = own(op.input(2)),
              .activations = absl::MakeSpan(all).subspan(d * activations.size())};
    if (op.optional(7)) cell.peepholes = cell.Gates(own(op.input(7)), 3);
    Value inputs = MatMul(x, own(op.input(1)), false, true);
    if (op.optional(3)) {
      const Values biases = Split(own(op.input(3)), 0, Dims(2, inputs.dim(2)));
      if (op.Flag("linear_before_reset")) cell.bias = biases[1];
      inputs = inputs + (cell.bias ? biases[0] : biases[0] + biases[1]);
    }
    Values state;
    for (size_t i = 0; i < states; ++i)
      state.push_back(op.optional(5 + i) ? own(with_batch_second(op.input(5 + i)))
                                         : Filled({x.dim(1), hidden}, 0, x.dtype()));
    for (size_t i = 0;
         const Value& result : Unroll(cell, step, inputs, state, d == 1 || direction == "reverse"))
      results[i++].push_back(result);
  }
  Values outputs;
  for (const Values& by_direction : results) {
    const Value joined = Stack(by_direction, by_direction[0].rank() - 2);
    outputs.push_back(has_batch_first ? MoveAxis(joined, -2, 0) : joined);
  }
  return outputs;
}

}  // namespace

std::vector<NativeOp> RecurrentOps() {
  return {
      {"GRU", [](const Site& op) { return RunLayer(op, StepGru, 1, {"Sigmoid", "Tanh"}); }},
      {"LSTM",
       [](const Site& op) { return RunLayer(op, StepLstm, 2, {"Sigmoid", "Tanh", "Tanh"}); }},
      {"RNN", [](const Site& op) { return RunLayer(op, StepRnn, 1, {"Tanh"}); }},
  };
}

}  // namespace graphkit::lower::onnx
