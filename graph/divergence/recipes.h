// Which inputs the trials are to have.
#pragma once

#include "graphkit/graph/divergence/terminals.h"
#include "graphkit/graph/inputs/generator.h"

namespace graphkit::divergence {

// Recipes for one trial, the best first. The first that A can run is used.
using Choices = std::vector<inputs::Recipe>;

// Floats in [-1, 1), and sizes above 1 that differ from axis to axis and from trial to trial.
Choices OrdinaryTrial(uint64_t seed, int trial);

// Values that random inputs would seldom hit, and at which two models may well part.
struct Landmarks {
  static Landmarks Find(const Diff& diff, const Both<const MetaGraph*>& metas);

  Dims ids;                           // The rows of tables in which only a few elements changed.
  std::vector<inputs::Range> ranges;  // Around changed scalars, and the thresholds of comparisons.
};

// Trials with other ranges and sizes than the `ordinary` ones, which ran. `work` is a rough count
// of the operations in one run; the less it is, the more trials there are.
std::vector<Choices> HarderTrials(const std::vector<inputs::Recipe>& ordinary,
                                  const Landmarks& landmarks, double work);

}  // namespace graphkit::divergence
