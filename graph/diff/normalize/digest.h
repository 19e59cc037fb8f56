// Content hashes. They are the same on every platform, and ModelHash() depends on them.
#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace graphkit::diff {

// XXH3's 128 bits.
struct Digest {
  static Digest Of(absl::string_view bytes);

  // A digest of this one followed by more.
  Digest Then(Digest next) const;
  Digest Then(absl::string_view bytes) const { return Then(Of(bytes)); }

  friend auto operator<=>(const Digest&, const Digest&) = default;

  uint64_t high = 0;
  uint64_t low = 0;
};

// 32 hexadecimal digits.
std::string ToString(Digest digest);

// A quick hash of two hashes, for guiding the search; never for a verdict.
constexpr uint64_t Mix(uint64_t a, uint64_t b) {
  uint64_t x = a * 0x9e3779b97f4a7c15 + b + 1;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

}  // namespace graphkit::diff
