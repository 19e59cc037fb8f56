#pragma once

#include <array>
#include <vector>

#include "graphkit/graph/diff/normalize/normal_form.h"

namespace graphkit::diff {

enum Side : uint8_t { kA, kB };

// An element of each side whose label and sources are to be disregarded, or none.
using Blanks = std::array<ElementId, 2>;
inline constexpr Blanks kNoBlanks = {kNoElement, kNoElement};

// A one-to-one pairing of some elements of A with some of B. Paired elements are of one kind, and
// their scopes are paired.
class Matching {
 public:
  Matching(const NormalForm& a, const NormalForm& b)
      : partners_{std::vector(a.size(), kNoElement), std::vector(b.size(), kNoElement)} {}

  // kNoElement if there is none.
  ElementId partner(Side side, ElementId id) const { return partners_[side][id]; }
  bool IsFree(Side side, ElementId id) const { return partner(side, id) == kNoElement; }

  void Pair(ElementId a, ElementId b) {
    partners_[kA][a] = b;
    partners_[kB][b] = a;
  }
  void Unpair(ElementId a) {
    partners_[kB][partner(kA, a)] = kNoElement;
    partners_[kA][a] = kNoElement;
  }

 private:
  std::array<std::vector<ElementId>, 2> partners_;
};

}  // namespace graphkit::diff
