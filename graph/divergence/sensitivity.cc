#include "graphkit/graph/divergence/sensitivity.h"

#include <cmath>

#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/random.h"

namespace graphkit::divergence {
namespace {

// An output that moves by more than this many roundings has jumped, as one does after a Floor.
constexpr double kMostAmplification = 100;

// Moves each float by a random share of its rounding error; `direction` is 1 or -1. Whole numbers,
// which may be ids, and the rare values are exact, and stay.
absl::StatusOr<Tensor> Nudged(const inputs::Sample& sample, uint64_t seed, double direction) {
  const Tensor& x = sample.value;
  if (!IsFloat(x.dtype())) return x;
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor wide, Cast(x, DType::kFloat64));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor nudged, RandomTensor(wide.spec(), seed));
  const double step = direction * RoundingOf(x.dtype());
  const absl::Span<const double> values = wide.data<double>();
  for (size_t i = 0; double& share : nudged.mutable_data<double>()) {
    const double value = values[i++];
    const bool is_exact =
        value == std::floor(value) || std::ranges::count(sample.rare_values, value) > 0;
    share = is_exact ? value : value * (1 + step * share);
  }
  return Cast(nudged, x.dtype());
}

// As doubles, in the layout of `like`. Null for what has no such form.
Tensor Doubles(const Tensor& x, const Tensor& like) {
  const std::vector<Arrangement> fitting = ArrangementsBetween(x.shape(), like.shape());
  if (fitting.empty() ||
      (!IsFloat(x.dtype()) && !IsInteger(x.dtype()) && x.dtype() != DType::kBool))
    return {};
  return Rearranged(x, fitting[0], {DType::kFloat64, like.shape()}).value_or(Tensor());
}

}  // namespace

absl::StatusOr<Sensitivity> Sensitivity::Measure(TrialRunner& runner, const Trial& trial) {
  Sensitivity sensitivity;
  if (trial.experiment->keeps_state) return sensitivity;
  // One of two opposite steps crosses any threshold that lies that close.
  for (const double direction : {1, -1}) {
    Trial nudged = trial;
    for (uint64_t seed = 0; inputs::Sample & sample : nudged.samples) {
      GRAPHKIT_ASSIGN_OR_RETURN(sample.value, Nudged(sample, seed++, direction));
    }
    if (absl::StatusOr<Values> results = runner.Run(0, nudged); results.ok())
      sensitivity.nudged_results_.push_back(*std::move(results));
  }
  return sensitivity;
}

bool Sensitivity::Explains(const Trial& trial, size_t output, const Measurement& measured,
                           const Tolerances& tolerances) const {
  if (!measured.is_significant) return true;
  const Tensor& result = trial.results[0][output];
  const Both<Tensor> wide = {Doubles(result, trial.results[1][output]),
                             Doubles(trial.results[1][output], trial.results[1][output])};
  if (!measured.discrepancy.mismatch.empty() || wide[0].is_null()) return false;
  const absl::Span<const double> a = wide[0].data<double>();
  const absl::Span<const double> b = wide[1].data<double>();

  std::vector<double> moves(a.size());
  for (const Values& results : nudged_results_) {
    const Tensor moved = Doubles(results[output], wide[0]);
    for (size_t i = 0; !moved.is_null() && i < a.size(); ++i) {
      if (const double move = std::abs(moved.data<double>()[i] - a[i]); std::isfinite(move))
        moves[i] = std::max(moves[i], move);
    }
  }
  // Two steps tell little of any one element, so each is allowed the largest move of any. A jump
  // counts only for the element that made it.
  double largest = 0;
  for (const double x : a) largest = std::isfinite(x) ? std::max(largest, std::abs(x)) : largest;
  double smooth = 0;
  for (const double move : moves) {
    if (move <= kMostAmplification * RoundingOf(result.dtype()) * largest)
      smooth = std::max(smooth, move);
  }
  int64_t explained = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    const double allowed =
        IsFloat(result.dtype()) ? tolerances.atol + tolerances.rtol * std::abs(a[i]) : 0;
    const double error = std::abs(a[i] - b[i]);
    explained += std::isinf(a[i])
                     ? a[i] != b[i]
                     : error > allowed && error <= allowed + 2 * std::max(smooth, moves[i]);
  }
  return explained >= measured.discrepancy.outside;
}

}  // namespace graphkit::divergence
