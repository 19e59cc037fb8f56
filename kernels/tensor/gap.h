// How far apart two elements are. The diff, the comparison of runs and the test matchers all
// measure with these, and each chooses the size that a relative tolerance is a share of.
#pragma once

#include <cmath>
#include <complex>
#include <concepts>
#include <cstdint>
#include <limits>

namespace graphkit {

// |a - b|, which is never NaN. Two NaNs have no gap, nor do equal infinities, nor 0.0 and -0.0. A
// NaN or an infinity is infinitely far from anything else.
template <std::floating_point T>
T Gap(T a, T b) {
  if (const T gap = std::abs(a - b); !std::isnan(gap)) return gap;
  return a == b || (std::isnan(a) && std::isnan(b)) ? 0 : std::numeric_limits<T>::infinity();
}

// The same for complex numbers. As in NumPy, one is a NaN if either of its parts is.
template <std::floating_point T>
T Gap(std::complex<T> a, std::complex<T> b) {
  const auto is_nan = [](std::complex<T> z) {
    return std::isnan(z.real()) || std::isnan(z.imag());
  };
  if (a == b || (is_nan(a) && is_nan(b))) return 0;
  const T gap = std::abs(a - b);
  return std::isnan(gap) ? std::numeric_limits<T>::infinity() : gap;
}

// For integers of any width and sign. It subtracts before it rounds, so it is 0 only if they are
// equal, even where a double cannot tell them apart.
template <std::integral A, std::integral B>
double Gap(A a, B b) {
  const __int128_t gap = __int128_t{a} - __int128_t{b};
  const __int128_t size = gap < 0 ? -gap : gap;
  // Converting all 128 bits is a slow call, which only a uint64 against a negative number needs.
  return size >> 64 == 0 ? static_cast<double>(static_cast<uint64_t>(size))
                         : static_cast<double>(size);
}

// Whether a tolerance covers the gap between two elements of about this `size`. None covers an
// infinite gap, and any covers a gap of 0.
template <std::floating_point T>
bool IsWithinTolerance(T gap, T size, double rtol, double atol) {
  return gap == 0 || (std::isfinite(gap) && gap <= atol + rtol * size);
}

}  // namespace graphkit
