#pragma once

#include <array>

#include "absl/container/flat_hash_map.h"
#include "graphkit/graph/diff/match/matching.h"

namespace graphkit::diff {

// Finds the keys that exactly one element of each side has. All of A must be added before B.
class SoleHolders {
 public:
  explicit SoleHolders(size_t size_of_a) : holders_(size_of_a) {}

  // Both return whether A has had the key before.
  bool AddA(uint64_t key, ElementId a) {
    const auto [entry, is_new] = holders_.try_emplace(key, std::array{a, kNoElement});
    if (!is_new) entry->second[kA] = kSeveral;
    return !is_new;
  }
  bool AddB(uint64_t key, ElementId b) {
    const auto entry = holders_.find(key);
    if (entry == holders_.end()) return false;
    entry->second[kB] = entry->second[kB] == kNoElement ? b : kSeveral;
    return true;
  }

  // For a key of A's: its holder in B if both are alone with it, or else kNoElement.
  ElementId Partner(uint64_t key) const {
    const auto [a, b] = holders_.at(key);
    return a == kSeveral || b == kSeveral ? kNoElement : b;
  }

 private:
  static constexpr ElementId kSeveral = -2;

  absl::flat_hash_map<uint64_t, std::array<ElementId, 2>> holders_;
};

}  // namespace graphkit::diff
