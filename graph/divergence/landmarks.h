#pragma once

#include "graphkit/graph/divergence/terminals.h"

namespace graphkit::divergence {

// Values and sizes that random inputs would seldom hit, and at which two models may well part. Each
// list has those that come from a change first.
struct Landmarks {
  static Landmarks Find(const Diff& diff, const Both<Model>& models);

  Dims rows;                    // Of tables in which only a few elements changed.
  Dims keys;                    // Of the models' lookup tables.
  Dims limits;                  // Integers and sizes that an input's length may be held against.
  std::vector<double> numbers;  // Small constants that changed, and the thresholds of comparisons.
  std::vector<std::pair<double, double>> moves;  // The old and the new value of an element, sorted.
  bool tests_for_nan = false;
};

}  // namespace graphkit::divergence
