#include "graphkit/graph/report/histogram.h"

#include <cmath>

#include "graphkit/kernels/tensor/cast.h"

namespace graphkit::report {
namespace {

// Calls visit(b - a, how many elements have it), a block at a time, and without expanding either.
template <typename Visit>
absl::Status ForEachDifference(const StoredTensor& a, const StoredTensor& b, Visit visit) {
  constexpr int64_t kBlock = 1 << 16;
  const int64_t stored = std::max(a.stored.size(), b.stored.size());
  for (int64_t begin = 0; begin < stored; begin += kBlock) {
    const auto block = [&](const Tensor& x) {
      const int64_t first = std::min(begin, x.size() - 1);
      return Cast(x.Slice(0, first, std::min(kBlock, x.size() - first)), DType::kFloat64);
    };
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor x, block(a.stored));
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor y, block(b.stored));
    const absl::Span<const double> before = x.data<double>();
    const absl::Span<const double> after = y.data<double>();
    for (size_t i = 0; i < std::max(before.size(), after.size()); ++i) {
      const double difference =
          after[std::min(i, after.size() - 1)] - before[std::min(i, before.size() - 1)];
      const bool repeats = begin + static_cast<int64_t>(i) == stored - 1;
      if (difference != 0 && std::isfinite(difference))
        visit(difference, repeats ? a.spec.shape.num_elements() - stored + 1 : 1);
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::optional<Histogram> DifferencesBetween(const StoredTensor& a, const StoredTensor& b) {
  const auto is_real = [](const StoredTensor& x) {
    return IsFloat(x.stored.dtype()) || IsInteger(x.stored.dtype());
  };
  if (!is_real(a) || !is_real(b) || a.spec.shape != b.spec.shape) return std::nullopt;
  Histogram histogram;
  double& limit = histogram.limit;
  const auto count = [&](double difference, int64_t times) {
    const auto bin = static_cast<size_t>((difference / limit + 1) / 2 * histogram.counts.size());
    histogram.counts[std::min(bin, histogram.counts.size() - 1)] += times;
  };
  if (!ForEachDifference(a, b,
                         [&](double difference, int64_t /*times*/) {
                           limit = std::max(limit, std::abs(difference));
                         })
           .ok() ||
      limit == 0 || !ForEachDifference(a, b, count).ok())
    return std::nullopt;
  return histogram;
}

}  // namespace graphkit::report
