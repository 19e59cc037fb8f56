#pragma once

#include <array>
#include <optional>

#include "graphkit/graph/model/stored_tensor.h"

namespace graphkit::report {

// Of b - a, over the elements where that is finite and not 0.
struct Histogram {
  double limit = 0;  // The bins cover [-limit, limit].
  std::array<int64_t, 41> counts{};
};

// Nothing unless they are real numbers of one shape, and some differ.
std::optional<Histogram> DifferencesBetween(const StoredTensor& a, const StoredTensor& b);

}  // namespace graphkit::report
