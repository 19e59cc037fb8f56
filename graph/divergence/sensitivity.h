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

  // Whether that movement, or an overflow in A, explains how one of the trial's outputs differs.
  absl::StatusOr<bool> Explains(const Trial& trial, size_t output, Tolerances tolerances) const;

 private:
  struct Movement {
    double largest = 0;
    int64_t count = 0;
  };
  std::vector<Movement> movements_;  // By output.
};

}  // namespace graphkit::divergence
