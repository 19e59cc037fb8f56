#pragma once

#include <cstdint>

namespace graphkit {

// On bools, kMin is "all" and kMax is "any". NaN wins both.
enum class Reduction : uint8_t { kSum, kMean, kProduct, kMin, kMax };

// Padding takes no part in either: it is never the maximum, and the average does not count it.
enum class Pool : uint8_t { kMax, kAverage };

}  // namespace graphkit
