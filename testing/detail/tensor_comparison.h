// Comparing two tensors element by element, and saying what is wrong. Not a public header.
#pragma once

#include <variant>

#include "graphkit/testing/matcher.h"
#include "graphkit/testing/tolerance.h"

namespace graphkit::test::internal {

// |x - y| / (|x| + |y|) <= `largest`, unless |x - y| < `min_absolute`.
struct RelativeError {
  double largest;
  double min_absolute;
};

using Criterion = std::variant<Tolerance, RelativeError>;

// Both have data.
absl::StatusOr<Verdict> CompareTensors(const Tensor& actual, const Tensor& expected,
                                       const Criterion& criterion);

// Both have one spec and the same indices.
absl::StatusOr<Verdict> CompareEntries(const CooTensor& actual, const CooTensor& expected,
                                       const Criterion& criterion);

// Wide enough for any 64-bit integer.
using Number = std::complex<long double>;
// The elements in row-major order. Fails for strings.
absl::StatusOr<std::vector<Number>> NumbersOf(const Tensor& tensor);

// "0.5 at [2,1]"
std::string DescribeElement(const Tensor& tensor, int64_t offset);

}  // namespace graphkit::test::internal
