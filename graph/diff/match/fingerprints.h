#pragma once

#include <array>
#include <vector>

#include "graphkit/graph/diff/normalize/normal_form.h"

namespace graphkit::diff {

// Hashes of an element and its surroundings, from the most telling to the least. One edit spoils
// only some of each element's, so those that remain still find its partner.
enum Print : uint8_t {
  kBothWays,  // All that it depends on, and all that depends on it.
  kWithin6,   // All within so many edges.
  kWithin3,
  kWithin2,
  kUpstream,  // All that it depends on.
  kWithin1,
  kContent,            // Its own label, and the weights that it stands for.
  kDownstream,         // All that depends on it.
  kUpstreamStructure,  // As above, without the values of weights.
  kDownstreamStructure,
  kPrintCount,
};

struct Fingerprint {
  uint64_t operator[](size_t print) const { return prints[print]; }
  uint64_t& operator[](size_t print) { return prints[print]; }

  std::array<uint64_t, kPrintCount> prints;
  uint64_t weights;  // See origins.h.
};

// By ElementId. Names play no part.
std::vector<Fingerprint> Fingerprints(const NormalForm& form);

}  // namespace graphkit::diff
