#pragma once

#include "graphkit/graph/divergence/trials.h"

namespace graphkit::divergence {

// How far A's outputs move when the inputs of a trial change by no more than rounding. The inputs
// of a harder trial may be far larger than those that the tolerances were chosen for, and then two
// models that compute the same can round far apart.
class Sensitivity {
 public:
  // Runs A twice more. A model with state is taken not to move at all.
  static absl::StatusOr<Sensitivity> Measure(TrialRunner& runner, const Trial& trial);

  // Whether that movement, or an infinity in A, explains each element that differs in one of the
  // trial's outputs.
  bool Explains(const Trial& trial, size_t output, const Measurement& measured,
                const Tolerances& tolerances) const;

 private:
  std::vector<Values> nudged_results_;
};

}  // namespace graphkit::divergence
