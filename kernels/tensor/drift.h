#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace graphkit {

// How far the numbers b lie from the numbers a.
struct Drift {
  int64_t count = 0;  // Of the pairs that differ. The next two are of those alone.
  double largest = 0;
  double squared_distance = 0;
  double squared_norm = 0;  // Of all of a.
};

// For `size` float32 numbers on each side, a multiple of 64, with any alignment. A pair differs if
// the tolerance does not cover it; or if there is no tolerance, if its bits do. Gives nothing
// unless all the numbers are finite.
std::optional<Drift> DriftOfFloats(const std::byte* a, const std::byte* b, int64_t size,
                                   double rtol, double atol);

// On the same terms.
bool HasNanFloat(const std::byte* x, int64_t size);

}  // namespace graphkit
