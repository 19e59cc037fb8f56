// Whether the outputs of some trials could have shown a difference. `trials` are those of one
// signature, and there is at least one.
#pragma once

#include "graphkit/graph/divergence/trials.h"

namespace graphkit::divergence {

// Fails if an output is all NaN, or if no output ever holds a finite number.
absl::Status CheckThereIsEvidence(const std::vector<const Trial*>& trials);

// A warning for each reason why agreement proves little. It may run A on a few more inputs.
absl::StatusOr<std::vector<std::string>> WeakEvidence(const std::vector<const Trial*>& trials,
                                                      Experiment& experiment, TrialRunner& runner,
                                                      const Tolerances& tolerances);

}  // namespace graphkit::divergence
