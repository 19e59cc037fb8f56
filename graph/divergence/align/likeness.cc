#include "graphkit/graph/divergence/align/likeness.h"

#include <algorithm>
#include <numeric>

#include "graphkit/kernels/base/throwing.h"

namespace graphkit::divergence {
namespace {

constexpr size_t kMostPermutedAxes = 5;
constexpr int64_t kSampleSize = 1024;

bool IsMask(float x) { return x <= -9e3F; }

Dims Unmoved(size_t rank) {
  Dims order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Dims Permuted(const Dims& dims, const Dims& order) {
  Dims result;
  for (const int64_t axis : order) result.push_back(dims[axis]);
  return result;
}

// To channels first, and to channels last. Each undoes the other.
std::vector<Dims> ChangesOfLayout(size_t rank) {
  if (rank < 3) return {};
  std::vector<Dims> orders(2, Unmoved(rank));
  std::rotate(orders[0].begin() + 1, orders[0].end() - 1, orders[0].end());
  std::rotate(orders[1].begin() + 1, orders[1].begin() + 2, orders[1].end());
  if (rank == 3) orders.pop_back();
  return orders;
}

// Of the element that is at `place` after the reordering.
int64_t OffsetBefore(const Tensor& view, int64_t place) {
  int64_t offset = 0;
  for (int axis = view.rank() - 1; axis >= 0; place /= view.dim(axis--))
    offset += place % view.dim(axis) * view.strides()[axis];
  return offset;
}

Fit SampledFit(const Tensor& from, const Tensor& to, const Reordering& reordering, Bounds bounds) {
  // A stride that is near no simple share of the size meets all rows and all channels.
  constexpr double kGoldenRatio = 0.6180339887498949;
  const Tensor view = from.Reshape(reordering.dims).Permute(reordering.order);
  const absl::Span<const float> xs = from.data<float>();
  const absl::Span<const float> ys = to.data<float>();
  double n = 0, sum_x = 0, sum_y = 0, xx = 0, xy = 0, yy = 0,
         squares = 0;  // NOLINT(readability-isolate-declaration)
  for (int64_t i = 0; i < std::min(to.size(), kSampleSize); ++i) {
    const int64_t place =
        to.size() <= kSampleSize
            ? i
            : static_cast<int64_t>(std::fmod(static_cast<double>(i) * kGoldenRatio, 1) *
                                   static_cast<double>(to.size()));
    const float first = xs[OffsetBefore(view, place)];
    if ((IsMask(first) && IsMask(ys[place])) || !std::isfinite(first - ys[place])) continue;
    const double x = std::clamp(first, bounds.low, bounds.high);
    const double y = std::clamp(ys[place], bounds.low, bounds.high);
    ++n;
    sum_x += x;
    sum_y += y;
    xx += x * x;
    xy += x * y;
    yy += y * y;
    squares += (x - y) * (x - y);
  }
  const double spread = std::sqrt((n * xx - sum_x * sum_x) * (n * yy - sum_y * sum_y));
  return {.reordering = reordering,
          .error = n > 0 ? std::sqrt(squares / n) : 0,
          .correlation = spread > 0 ? (n * xy - sum_x * sum_y) / spread : 0};
}

}  // namespace

Dims Squeezed(Dims dims) {
  dims.erase(std::ranges::remove(dims, 1).begin(), dims.end());
  return dims;
}

Sketch Sketch::Of(const Tensor& x) {
  double count = 0;
  double sum = 0;
  double squares = 0;
  for (const float value : x.data<float>()) {
    if (IsMask(value) || !std::isfinite(value)) continue;
    ++count;
    sum += value;
    squares += double{value} * value;
  }
  if (count == 0) return {.size = x.size()};
  const double mean = sum / count;
  return {.size = x.size(),
          .mean = mean,
          .rms = std::sqrt(squares / count),
          .deviation = std::sqrt(std::max(squares / count - mean * mean, 0.0))};
}

bool Sketch::MayMatch(const Sketch& other, double allowance) const {
  return size == other.size &&
         std::max(std::abs(mean - other.mean), std::abs(rms - other.rms)) <= allowance * rms;
}

std::vector<Reordering> ReorderingsBetween(const Shape& from, const Shape& to) {
  if (from.num_elements() != to.num_elements()) return {};
  const Dims source = Squeezed(from.dims());
  const Dims target = Squeezed(to.dims());
  std::vector<Reordering> all;
  if (source == target) all.push_back({source, Unmoved(source.size())});
  for (const Dims& order : ChangesOfLayout(from.rank())) {
    if (Squeezed(Permuted(from.dims(), order)) == target) all.push_back({from.dims(), order});
  }
  if (source != target) all.push_back({source, Unmoved(source.size()), all.empty()});
  Dims order = Unmoved(source.size());
  while (source.size() == target.size() && source.size() <= kMostPermutedAxes &&
         std::ranges::next_permutation(order).found) {
    if (Permuted(source, order) == target) all.push_back({source, order, false});
  }
  if (source.size() == target.size()) return all;

  // An image may be flattened on one side, and in the other layout.
  if (source.size() > target.size()) {
    for (const Dims& change : ChangesOfLayout(from.rank()))
      all.push_back({from.dims(), change, false});
    return all;
  }
  const std::vector<Dims> changes = ChangesOfLayout(to.rank());
  for (size_t i = 0; i < changes.size(); ++i)
    all.push_back({Permuted(to.dims(), changes[i]), changes[changes.size() - 1 - i], false});
  return all;
}

Tensor Reordered(const Tensor& x, const Reordering& reordering, const Shape& to) {
  return Take(x.Reshape(reordering.dims).Permute(reordering.order).Contiguous()).Reshape(to);
}

std::vector<Fit> SampledFits(const Tensor& from, const Tensor& to, Bounds bounds) {
  std::vector<Fit> fits;
  for (const Reordering& reordering : ReorderingsBetween(from.shape(), to.shape()))
    fits.push_back(SampledFit(from, to, reordering, bounds));
  return fits;
}

void Unmask(Tensor& x, Tensor& y) {
  if (std::ranges::none_of(x.data<float>(), IsMask)) return;
  x = Take(x.Clone());
  y = Take(y.Clone());
  for (size_t i = 0; float& value : x.mutable_data<float>()) {
    if (float& other = y.mutable_data<float>()[i++]; IsMask(value) && IsMask(other))
      value = other = 0;
  }
}

double RelativeError(const Tensor& x, const Tensor& y, Bounds bounds) {
  constexpr double kWeightOfPeak = 0.2;
  double signal = 0;
  double noise = 0;
  float largest = 0;
  float peak = 0;
  const absl::Span<const float> ys = y.data<float>();
  for (size_t i = 0; const float given : x.data<float>()) {
    const float other = ys[i++];
    if (IsMask(given) && IsMask(other)) continue;
    if (!std::isfinite(given - other)) {
      if (given == other || (std::isnan(given) && std::isnan(other))) continue;
      return INFINITY;
    }
    const float value = std::clamp(given, bounds.low, bounds.high);
    const float error = std::abs(value - std::clamp(other, bounds.low, bounds.high));
    signal += double{value} * value;
    noise += double{error} * error;
    largest = std::max(largest, std::abs(value));
    peak = std::max(peak, error);
  }
  return noise == 0 ? 0 : std::max(std::sqrt(noise / signal), kWeightOfPeak * peak / largest);
}

std::optional<Fit> Match(const Tensor& from, const Tensor& to, const Sketch& of_to,
                         double allowance, Bounds bounds) {
  constexpr double kLuckOfSample = 3;
  std::vector<Fit> fits = SampledFits(from, to, bounds);
  std::ranges::stable_sort(fits, {}, &Fit::error);
  for (Fit& fit : absl::MakeSpan(fits).subspan(0, 3)) {
    if (fit.error > kLuckOfSample * allowance * of_to.rms) break;
    fit.error = RelativeError(Reordered(from, fit.reordering, to.shape()), to, bounds);
    if (fit.error <= allowance) return fit;
  }
  return std::nullopt;
}

}  // namespace graphkit::divergence
