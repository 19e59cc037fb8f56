#include "graphkit/graph/divergence/measure.h"

#include <cmath>
#include <cstring>

#include "graphkit/graph/ops/core/resources.h"
#include "graphkit/kernels/layout/memory_format.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/gap.h"

namespace graphkit::divergence {
namespace {

// As float32, float64, int64 or uint64. A complex number is two floats.
absl::StatusOr<Tensor> Plain(const Tensor& x, bool is_wide) {
  using enum DType;
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor dense, x.Contiguous());
  const DType part = x.dtype() == kComplex64    ? kFloat32
                     : x.dtype() == kComplex128 ? kFloat64
                                                : StorageType(x.dtype());
  const DType plain = IsFloat(part)     ? (is_wide ? kFloat64 : kFloat32)
                      : part == kUInt64 ? kUInt64
                                        : kInt64;
  return Cast(dense.Bitcast(part, {dense.byte_size() / SizeOf(part)}), plain);
}

// A median, since a few huge values, such as those of a mask, must not hide all the others.
template <typename T>
double TypicalMagnitude(absl::Span<const T> values) {
  std::vector<double> sample;
  for (size_t i = 0; i < values.size(); i += values.size() / 1024 | 1) {
    if (const double x = std::abs(static_cast<double>(values[i])); x > 0) sample.push_back(x);
  }
  if (sample.empty()) return 0;
  std::ranges::nth_element(sample, sample.begin() + std::ssize(sample) / 2);
  return sample[sample.size() / 2];
}

template <typename A, typename B>
Measurement MeasureNumbers(absl::Span<const A> a, absl::Span<const B> b,
                           const Tolerances& tolerances, double rounding) {
  const double typical = TypicalMagnitude(a);
  Discrepancy d = {.total = std::ssize(a)};
  double largest = 0;
  std::array<double, 3> products{};  // aa, ab, bb
  double noise = 0;
  bool stands_out = false;
  for (size_t i = 0; i < a.size(); ++i) {
    const auto x = static_cast<double>(a[i]);
    const auto y = static_cast<double>(b[i]);
    const double error = std::is_integral_v<A> ? Gap(a[i], b[i]) : Gap(x, y);
    if (std::isinf(error)) {
      ++d.outside;
      d.absolute = d.relative = INFINITY;
      continue;
    }
    if (!std::isfinite(x)) continue;
    largest = std::max(largest, std::abs(x));
    products = {products[0] + x * x, products[1] + x * y, products[2] + y * y};
    noise += error * error;
    d.absolute = std::max(d.absolute, error);
    if (const double size = std::max(std::abs(x), std::abs(y));
        error > d.relative * size && size > tolerances.atol)
      d.relative = error / size;
    const bool is_outside =
        std::is_integral_v<A>
            ? error > 0
            : !IsWithinTolerance(error, std::abs(x), tolerances.rtol, tolerances.atol);
    d.outside += is_outside;
    stands_out |= is_outside & (error >= 10 * rounding * (std::abs(x) + typical));
  }
  const double norms = std::sqrt(products[0]) * std::sqrt(products[2]);
  d.cosine = norms > 0 ? products[1] / norms : d.absolute == 0 ? 1 : 0;
  if (d.absolute > 0)
    d.snr = std::isinf(d.absolute) || std::isinf(noise) ? -INFINITY
                                                        : 10 * std::log10(products[0] / noise);
  d.scaled = d.absolute == 0 ? 0 : d.absolute / (largest > 0 ? largest : d.absolute);
  if (std::isnan(d.scaled)) d.scaled = INFINITY;
  return {.discrepancy = d, .is_significant = stands_out || d.scaled > rounding};
}

// No type holds both an int64 and a uint64, so each tensor keeps its own.
Measurement MeasureIntegers(const Tensor& a, const Tensor& b, const Tolerances& tolerances) {
  const auto against_b = [&](auto values) {
    return b.dtype() == DType::kUInt64 ? MeasureNumbers(values, b.data<uint64_t>(), tolerances, 0)
                                       : MeasureNumbers(values, b.data<int64_t>(), tolerances, 0);
  };
  return a.dtype() == DType::kUInt64 ? against_b(a.data<uint64_t>()) : against_b(a.data<int64_t>());
}

// Of tensors with one shape.
absl::StatusOr<Measurement> MeasureElements(const Tensor& a, const Tensor& b,
                                            const Tolerances& tolerances) {
  if (AreIdentical(a, b)) return Measurement{.discrepancy = {.total = a.size()}};
  if (a.dtype() == DType::kString) {
    const auto x = a.ToVector<std::string>();
    const auto y = b.ToVector<std::string>();
    Discrepancy d = {.total = a.size()};
    for (size_t i = 0; i < x.size(); ++i) d.outside += x[i] != y[i];
    d.scaled = d.outside > 0 ? 1 : 0;
    return Measurement{.discrepancy = d, .is_significant = d.outside > 0};
  }
  const auto is_wide = [](DType dtype) {
    return dtype == DType::kFloat64 || dtype == DType::kComplex128;
  };
  const bool needs_doubles = is_wide(a.dtype()) || is_wide(b.dtype());
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor x, Plain(a, needs_doubles));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor y, Plain(b, needs_doubles));
  const double rounding = std::max(RoundingOf(a.dtype()), RoundingOf(b.dtype()));
  if (!IsFloat(x.dtype())) return MeasureIntegers(x, y, tolerances);
  return needs_doubles ? MeasureNumbers(x.data<double>(), y.data<double>(), tolerances, rounding)
                       : MeasureNumbers(x.data<float>(), y.data<float>(), tolerances, rounding);
}

absl::StatusOr<Measurement> MeasureBest(const Tensor& a, const Tensor& b,
                                        absl::Span<const Arrangement> arrangements,
                                        const Tolerances& tolerances) {
  const bool are_alike = a.dtype() == b.dtype() || (IsFloat(a.dtype()) && IsFloat(b.dtype())) ||
                         (IsInteger(a.dtype()) && IsInteger(b.dtype()));
  if (!are_alike || arrangements.empty()) {
    return Measurement{
        .discrepancy = {.mismatch = Cat(a.spec(), " against ", b.spec()), .scaled = INFINITY},
        .is_significant = true};
  }
  std::optional<Measurement> best;
  for (const Arrangement arrangement : arrangements) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor x, Rearranged(a, arrangement, {a.dtype(), b.shape()}));
    GRAPHKIT_ASSIGN_OR_RETURN(Measurement next, MeasureElements(x, b, tolerances));
    next.arrangement = arrangement;
    // Another arrangement must fit clearly better than the first, and not by chance.
    if (!best || 1 - next.discrepancy.cosine < (1 - best->discrepancy.cosine) / 2) best = next;
    if (!best->is_significant || best->discrepancy.cosine > 0.999) break;
  }
  return *best;
}

Tensor ViewIn(const Tensor& x, Arrangement arrangement) {
  return arrangement == Arrangement::kChannelsFirst  ? WithChannelsFirst(x)
         : arrangement == Arrangement::kChannelsLast ? WithChannelsLast(x)
                                                     : x;
}

Tensor ValueOf(const Tensor& x) {
  auto* variable = x.object<VariableCell>();
  return variable != nullptr ? variable->Read().value_or(Tensor()) : x;
}

template <typename T>
std::optional<double> FirstNonFinite(absl::Span<const T> values) {
  const auto found = std::ranges::find_if_not(values, [](T x) { return std::isfinite(x); });
  return found == values.end() ? std::nullopt : std::optional<double>(*found);
}

}  // namespace

double RoundingOf(DType dtype) {
  using enum DType;
  return dtype == kBFloat16                          ? 3e-2
         : dtype == kFloat16                         ? 4e-3
         : dtype == kFloat32 || dtype == kComplex64  ? 1e-5
         : dtype == kFloat64 || dtype == kComplex128 ? 1e-12
                                                     : 0;
}

absl::StatusOr<Tensor> Rearranged(const Tensor& x, Arrangement arrangement, const Spec& spec) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor values, Cast(ViewIn(x, arrangement), spec.dtype));
  return values.Reshape(spec.shape);
}

Shape RearrangedShape(const Shape& from, Arrangement arrangement) {
  Dims dims = from.dims();
  if (arrangement == Arrangement::kChannelsFirst)
    std::rotate(dims.begin() + 1, dims.end() - 1, dims.end());
  if (arrangement == Arrangement::kChannelsLast)
    std::rotate(dims.begin() + 1, dims.begin() + 2, dims.end());
  return dims;
}

std::vector<Arrangement> ArrangementsBetween(const Shape& from, const Shape& to) {
  using enum Arrangement;
  std::vector<Arrangement> found;
  for (const Arrangement each : {kSame, kChannelsFirst, kChannelsLast}) {
    if ((each == kSame || (from.rank() >= 3 && from.rank() <= 5)) &&
        Compatible(RearrangedShape(from, each), to))
      found.push_back(each);
  }
  return found;
}

absl::StatusOr<Measurement> MeasureOutputs(const Tensor& a, const Tensor& b,
                                           const Tolerances& tolerances) {
  const std::vector<Arrangement> all = ArrangementsBetween(a.shape(), b.shape());
  return MeasureBest(a, b, absl::MakeSpan(all).subspan(0, 1), tolerances);
}

absl::StatusOr<Measurement> MeasureInner(const Tensor& a, const Tensor& b, Arrangement likely,
                                         const Tolerances& tolerances) {
  std::vector<Arrangement> all = ArrangementsBetween(a.shape(), b.shape());
  if (a.shape() != b.shape() && a.size() == b.size()) all.push_back(Arrangement::kReshaped);
  std::ranges::stable_partition(all, [&](Arrangement each) { return each == likely; });
  return MeasureBest(a, b, all, tolerances);
}

bool AreIdentical(const Tensor& a, const Tensor& b) {
  if (a.spec() == b.spec() && a.bytes() == b.bytes() && a.strides() == b.strides()) return true;
  const Tensor x = ValueOf(a);
  const Tensor y = ValueOf(b);
  if (x.spec() != y.spec() || SizeOf(x.dtype()) == 0) return false;
  if (x.dtype() == DType::kString) return x.ToVector<std::string>() == y.ToVector<std::string>();
  const auto dense = [](const Tensor& t) {
    return t.IsContiguous() ? t : t.Clone().value_or(Tensor());
  };
  const Tensor left = dense(x);
  const Tensor right = dense(y);
  return x.size() == 0 || (left.has_data() && right.has_data() &&
                           std::memcmp(left.bytes(), right.bytes(), left.byte_size()) == 0);
}

std::optional<double> FirstNonFinite(const Tensor& x) {
  if (!IsFloat(x.dtype()) && !IsComplex(x.dtype())) return std::nullopt;
  const bool is_wide = x.dtype() == DType::kFloat64 || x.dtype() == DType::kComplex128;
  const absl::StatusOr<Tensor> plain = Plain(x, is_wide);
  if (!plain.ok()) return std::nullopt;
  return is_wide ? FirstNonFinite(plain->data<double>()) : FirstNonFinite(plain->data<float>());
}

}  // namespace graphkit::divergence
