#include "graphkit/graph/divergence/sensitivity.h"

#include <cmath>

#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/random.h"

namespace graphkit::divergence {
namespace {

// Moves each float by a random share of its rounding error; `direction` is 1 or -1.
absl::StatusOr<Tensor> Nudged(const Tensor& x, uint64_t seed, double direction) {
  if (!IsFloat(x.dtype())) return x;
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor wide, Cast(x, DType::kFloat64));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor nudged, RandomTensor(wide.spec(), seed));
  const double step = direction * RoundingOf(x.dtype());
  const absl::Span<const double> values = wide.data<double>();
  for (size_t i = 0; double& share : nudged.mutable_data<double>())
    share = values[i++] * (1 + step * share);
  return Cast(nudged, x.dtype());
}

}  // namespace

absl::StatusOr<Sensitivity> Sensitivity::Measure(TrialRunner& runner, const Trial& trial) {
  Sensitivity sensitivity;
  sensitivity.movements_.resize(trial.results[0].size());
  if (trial.experiment->keeps_state) return sensitivity;
  // One of two opposite steps crosses any threshold that lies that close.
  for (const double direction : {1, -1}) {
    Trial nudged = trial;
    for (uint64_t seed = 0; inputs::Sample & sample : nudged.samples) {
      GRAPHKIT_ASSIGN_OR_RETURN(sample.value, Nudged(sample.value, seed++, direction));
    }
    const absl::StatusOr<Values> results = runner.Run(0, nudged);
    for (size_t i = 0; results.ok() && i < results->size(); ++i) {
      GRAPHKIT_ASSIGN_OR_RETURN(
          const Measurement moved,
          MeasureOutputs(trial.results[0][i], (*results)[i], {.excuses_overflow = true}));
      if (std::isinf(moved.discrepancy.absolute)) continue;
      Movement& movement = sensitivity.movements_[i];
      movement.largest = std::max(movement.largest, moved.discrepancy.absolute);
      movement.count += moved.discrepancy.outside;
    }
  }
  return sensitivity;
}

absl::StatusOr<bool> Sensitivity::Explains(const Trial& trial, size_t output,
                                           Tolerances tolerances) const {
  const auto [largest, count] = movements_[output];
  tolerances.atol += 2 * largest;
  tolerances.excuses_overflow = true;
  GRAPHKIT_ASSIGN_OR_RETURN(
      const Measurement measured,
      MeasureOutputs(trial.results[0][output], trial.results[1][output], tolerances));
  const Discrepancy& d = measured.discrepancy;
  // The last is for integers, such as the index of the larger of two values that all but tie.
  return d.agrees() || !measured.is_significant ||
         (d.mismatch.empty() && d.absolute <= largest && d.outside <= count);
}

}  // namespace graphkit::divergence
