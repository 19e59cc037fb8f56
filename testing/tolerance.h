#pragma once

#include <cstdint>
#include <optional>

namespace graphkit::test {

// An element passes if |actual - expected| <= atol + rtol * |expected|, or if it is within `ulps`
// floats of the expected one. If any of the three is given, the others are 0. If none is, they go
// by the dtype, as in PyTorch:
//
//            float16  bfloat16  float32, complex64  float64, complex128  others
//   rtol     1e-3     1.6e-2    1.3e-6              1e-7                 0
//   atol     1e-5     1e-5      1e-5                1e-7                 0
//
// An infinity is near only to itself, and 0 equals -0.
struct Tolerance {
  std::optional<double> rtol;
  std::optional<double> atol;
  std::optional<int64_t> ulps;
  bool nan_equals_nan = true;
};

}  // namespace graphkit::test
