#pragma once

#include <string>
#include <vector>

#include "graphkit/graph/diff/diff.h"

namespace graphkit {

// Changes that are best told together.
struct ChangeGroup {
  enum class Reason : uint8_t {
    kAlone,
    kSameDifferences,  // Such as one attr changed on every batch norm.
    kOnlyValues,       // Tensors that keep their shapes, as after training.
    kSameScope,        // A layer or a function that came or went.
  };

  Reason reason = Reason::kAlone;
  std::string scope;  // For kSameScope, with its final "/".
  std::vector<const Change*> changes;
};

// Each group stands where its first change did.
std::vector<ChangeGroup> GroupChanges(const std::vector<const Change*>& changes);

// Its name in A, if it is in A.
inline const std::string& NameOf(const Change& change) {
  return change.type == Change::Type::kAdded ? change.b : change.a;
}

}  // namespace graphkit
