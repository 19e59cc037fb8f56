#include "graphkit/graph/divergence/evidence.h"

#include <cmath>
#include <numeric>

#include "graphkit/kernels/base/stop_condition.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit::divergence {
namespace {

using Trials = std::vector<const Trial*>;

bool IsAlwaysEmpty(const Trials& trials, size_t output) {
  return std::ranges::all_of(
      trials, [&](const Trial* trial) { return trial->results[0][output].size() == 0; });
}

// Whether one of A's outputs has floats, and `holds` for each of them in every trial.
bool AllFloats(const Trials& trials, size_t output, absl::FunctionRef<bool(double)> holds) {
  return !IsAlwaysEmpty(trials, output) && std::ranges::all_of(trials, [&](const Trial* trial) {
    const Tensor& x = trial->results[0][output];
    if (!IsFloat(x.dtype()) && !IsComplex(x.dtype())) return false;
    const absl::StatusOr<Tensor> wide = Cast(x, DType::kFloat64);
    return wide.ok() && std::ranges::all_of(wide->data<double>(), holds);
  });
}

bool HasNoNumbers(const Trials& trials, size_t output) {
  return IsAlwaysEmpty(trials, output) ||
         AllFloats(trials, output, [](double x) { return !std::isfinite(x); });
}

// Whether they differ in the elements that both have, since their sizes follow the inputs'.
absl::StatusOr<bool> Differ(const Tensor& a, const Tensor& b, double rtol) {
  const int64_t count = std::min(a.size(), b.size());
  Both<Tensor> starts = {a, b};
  for (Tensor& x : starts) {
    GRAPHKIT_ASSIGN_OR_RETURN(x, x.Contiguous());
    x = x.Reshape({x.size()}).Slice(0, 0, count);
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const Measurement change,
                            MeasureOutputs(starts[0], starts[1], {.rtol = rtol}));
  return !change.discrepancy.agrees();
}

// The outputs that stay the same, in the trials and for inputs of many other kinds.
absl::StatusOr<std::vector<size_t>> ConstantOutputs(const Trials& trials, Experiment& experiment,
                                                    TrialRunner& runner, double rtol) {
  const Trial& first = *trials[0];
  std::vector<size_t> constant(first.results[0].size());
  std::iota(constant.begin(), constant.end(), 0);
  const auto keep_same = [&](const Values& results) -> absl::Status {
    for (const size_t i : std::exchange(constant, {})) {
      GRAPHKIT_ASSIGN_OR_RETURN(const bool differs, Differ(first.results[0][i], results[i], rtol));
      if (!differs) constant.push_back(i);
    }
    return absl::OkStatus();
  };
  for (const Trial* trial : trials) GRAPHKIT_RETURN_IF_ERROR(keep_same(trial->results[0]));
  if (constant.empty()) return constant;

  // The first harder trials have ordinary values, in many ranges and sizes.
  constexpr size_t kOtherInputs = 8;
  const std::vector<Choices> others =
      HarderTrials({first.recipe}, Landmarks::Find({}, runner.models()), INFINITY);
  bool has_varied = false;
  for (const Choices& choices : absl::MakeSpan(others).subspan(0, kOtherInputs)) {
    if (constant.empty()) break;
    Trial other = {.experiment = &experiment, .recipe = choices[0], .is_harder = true};
    other.recipe.overrides_values = true;
    absl::StatusOr<std::vector<inputs::Sample>> samples = experiment.generator->Make(other.recipe);
    if (!samples.ok() || samples->empty()) break;
    other.samples = *std::move(samples);
    const absl::StatusOr<Values> results = runner.Run(0, other);
    if (IsStop(results.status())) break;
    if (results.ok()) GRAPHKIT_RETURN_IF_ERROR(keep_same(*results));
    has_varied = has_varied || results.ok();
  }
  if (!has_varied) constant.clear();
  return constant;
}

// The inputs with an axis that is left open, and that was 1 in every trial.
std::vector<std::string> InputsStuckAtOne(const Trials& trials) {
  std::vector<std::string> names;
  for (size_t i = 0; const inputs::Input& input : trials[0]->experiment->generator->inputs()) {
    const Shape open = input.value.is_null() ? input.shape.value_or(input.spec.shape) : Shape();
    bool is_stuck = false;
    for (int axis = 0; axis < open.rank(); ++axis) {
      is_stuck |= open[axis] == Shape::kUnknownDim && std::ranges::all_of(trials, [&](auto* trial) {
                    return trial->samples[i].value.dim(axis) == 1;
                  });
    }
    if (is_stuck) names.push_back(input.name);
    ++i;
  }
  return names;
}

// `output "y"`, or `output "y" (like 2 others)`.
std::string OneOfMany(const char* noun, const std::vector<std::string>& names) {
  return Cat(noun, " ", Quote(names[0]),
             names.size() > 1 ? Cat(" (like ", Plural(std::ssize(names) - 1, "other"), ")") : "");
}

}  // namespace

absl::Status CheckThereIsEvidence(const Trials& trials) {
  const auto no_evidence = [](const std::string& what) {
    return absl::FailedPreconditionError(
        Cat(what,
            " in both models; give inputs that suit them with RunDiffOptions::ranges, "
            "RunDiffOptions::shapes or RunDiffOptions::inputs"));
  };
  bool has_numbers = false;
  for (size_t i = 0; const auto& [a, b] : trials[0]->experiment->outputs) {
    if (AllFloats(trials, i, [](double x) { return std::isnan(x); }))
      return no_evidence(Cat("output ", Quote(a.name), " is all NaN"));
    has_numbers = has_numbers || !HasNoNumbers(trials, i);
    ++i;
  }
  return has_numbers ? absl::OkStatus() : no_evidence("the outputs are empty, infinite or NaN");
}

absl::StatusOr<std::vector<std::string>> WeakEvidence(const Trials& trials, Experiment& experiment,
                                                      TrialRunner& runner,
                                                      const Tolerances& tolerances) {
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<size_t> constant,
                            ConstantOutputs(trials, experiment, runner, tolerances.rtol));
  const auto is_tiny = [&](double x) { return std::abs(x) <= tolerances.atol; };
  const auto is_saturated = [&](double x) {
    return std::min(std::abs(x), std::abs(1 - x)) <= 10 * tolerances.atol;
  };
  std::map<absl::string_view, std::vector<std::string>> by_weakness;
  for (size_t i = 0; i < experiment.outputs.size(); ++i) {
    const char* weakness = HasNoNumbers(trials, i) ? "has no finite number"
                           : std::ranges::binary_search(constant, i)
                               ? "hardly depends on the inputs"
                           : AllFloats(trials, i, is_tiny)      ? "is no larger than atol"
                           : AllFloats(trials, i, is_saturated) ? "is saturated at 0 and 1"
                                                                : nullptr;
    if (weakness != nullptr) by_weakness[weakness].push_back(experiment.outputs[i][0].name);
  }
  std::vector<std::string> warnings;
  warnings.reserve(by_weakness.size() + 1);
  for (const auto& [weakness, names] : by_weakness) {
    warnings.push_back(Cat(OneOfMany("output", names), " ", weakness,
                           ", so its agreement proves little; try other inputs, or an earlier "
                           "tensor"));
  }
  if (const std::vector<std::string> stuck = InputsStuckAtOne(trials); !stuck.empty()) {
    warnings.push_back(Cat(OneOfMany("input", stuck),
                           " ran only with an unknown size at 1, which hides all that happens "
                           "along that axis; try RunDiffOptions::shapes"));
  }
  return warnings;
}

}  // namespace graphkit::divergence
