// Which inputs the trials are to have.
#pragma once

#include "graphkit/graph/divergence/landmarks.h"
#include "graphkit/graph/inputs/generator.h"

namespace graphkit::divergence {

// Recipes for one trial, the best first. The first that A can run is used.
using Choices = std::vector<inputs::Recipe>;

// Floats in [-1, 1), and sizes above 1 that differ from axis to axis and from trial to trial.
Choices OrdinaryTrial(uint64_t seed, int trial);

// Trials with other ranges and sizes than the `ordinary` ones, which ran. `work` is a rough count
// of the operations in one run; the less it is, the more trials there are.
std::vector<Choices> HarderTrials(const std::vector<inputs::Recipe>& ordinary,
                                  const Landmarks& landmarks, double work);

}  // namespace graphkit::divergence
