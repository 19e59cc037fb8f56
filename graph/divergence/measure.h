// How far apart two tensors are. All are on the CPU.
#pragma once

#include "graphkit/graph/diff/run_diff.h"

namespace graphkit::divergence {

struct Tolerances {
  double rtol = 0;
  double atol = 0;
};

// What one op may change by summing in another order, as a share of its largest result.
double RoundingOf(DType dtype);

// The ways in which one model's tensor can hold another's values.
enum class Arrangement : uint8_t { kSame, kChannelsFirst, kChannelsLast, kReshaped };

inline Arrangement InverseOf(Arrangement arrangement) {
  using enum Arrangement;
  return arrangement == kChannelsFirst  ? kChannelsLast
         : arrangement == kChannelsLast ? kChannelsFirst
                                        : arrangement;
}

// A contiguous tensor of `spec` with the values of `x`.
absl::StatusOr<Tensor> Rearranged(const Tensor& x, Arrangement arrangement, const Spec& spec);
// Those by which a tensor of shape `from` can become one that `to` admits, the plainest first.
std::vector<Arrangement> ArrangementsBetween(const Shape& from, const Shape& to);
Shape RearrangedShape(const Shape& from, Arrangement arrangement);

struct Measurement {
  Discrepancy discrepancy;
  Arrangement arrangement = Arrangement::kSame;  // From a to b.
  // Whether it is more than the rounding of one op explains, whatever the tolerances allow.
  bool is_significant = false;
};

// In the plainest arrangement that fits the shapes. Floats may be of different widths.
absl::StatusOr<Measurement> MeasureOutputs(const Tensor& a, const Tensor& b,
                                           const Tolerances& tolerances);
// In the arrangement that fits the values best, or `likely` if none stands out.
absl::StatusOr<Measurement> MeasureInner(const Tensor& a, const Tensor& b, Arrangement likely,
                                         const Tolerances& tolerances);

// Whether they have one spec and the same bytes. Variables count as their values.
bool AreIdentical(const Tensor& a, const Tensor& b);

// The first element that is a NaN or an infinity.
std::optional<double> FirstNonFinite(const Tensor& x);

}  // namespace graphkit::divergence
