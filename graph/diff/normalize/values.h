// Tensors compared, hashed and described by their values, however they are stored. Nothing here
// expands a repeated value or copies a mapped file.
#pragma once

#include <optional>
#include <string>

#include "graphkit/graph/diff/diff.h"
#include "graphkit/graph/diff/normalize/digest.h"
#include "graphkit/graph/model/stored_tensor.h"

namespace graphkit::diff {

// When two elements are equal. With no tolerance that is by their bits, so 0.0 is not -0.0.
struct Equality {
  bool is_exact() const { return rtol == 0 && atol == 0; }

  double rtol = 0;
  double atol = 0;
  bool nans_by_bits = false;  // Otherwise any NaN equals any other.
};

// For constants with one spec whose `stored` is not null. Nothing if they are equal.
std::optional<ElementDifferences> CompareElements(const StoredTensor& a, const StoredTensor& b,
                                                  const Equality& equality);

// The same for constants that are equal with no tolerance.
Digest DigestOf(const StoredTensor& constant, bool nans_by_bits = false);

// "min -1, max 1, mean 0.02" of the finite elements; empty unless they are real numbers.
std::string Statistics(const StoredTensor& constant);

}  // namespace graphkit::diff
