#include "graphkit/testing/detail/tensor_comparison.h"

#include <cmath>
#include <limits>

#include "absl/strings/str_format.h"
#include "graphkit/kernels/layout/layout.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/format.h"
#include "graphkit/kernels/tensor/gap.h"

namespace graphkit::test::internal {
namespace {

using Real = long double;
constexpr Real kInfinity = std::numeric_limits<Real>::infinity();

struct FloatFormat {
  int digits;
  int min_exponent;
  double rtol;
  double atol;
};

std::optional<FloatFormat> FormatOf(DType dtype) {
  using enum DType;
  if (dtype == kFloat16) return FloatFormat{11, -14, 1e-3, 1e-5};
  if (dtype == kBFloat16) return FloatFormat{8, -126, 1.6e-2, 1e-5};
  if (dtype == kFloat32 || dtype == kComplex64) return FloatFormat{24, -126, 1.3e-6, 1e-5};
  if (dtype == kFloat64 || dtype == kComplex128) return FloatFormat{53, -1022, 1e-7, 1e-7};
  return std::nullopt;
}

// How many values of the format lie between 0 and the finite `x`, with its sign.
Real Ordinal(Real x, const std::optional<FloatFormat>& format) {
  if (!format || x == 0) return x;
  const int exponent = std::max(std::ilogb(x), format->min_exponent);
  const Real steps = std::ldexp(std::abs(x), format->digits - 1 - exponent) +
                     std::ldexp(Real(exponent - format->min_exponent), format->digits - 1);
  return std::copysign(steps, x);
}

bool IsNan(Number x) { return std::isnan(x.real()) || std::isnan(x.imag()); }

// Two digits, rounded up, so that a test which copies them passes.
std::string RoundedUp(Real x) {
  const Real unit = std::pow(Real{10}, std::floor(std::log10(x)) - 1);
  const auto printed = [&](Real units) { return absl::StrFormat("%.2Lg", units * unit); };
  const std::string nearest = printed(std::round(x / unit));
  return std::strtod(nearest.c_str(), nullptr) >= x ? nearest : printed(std::round(x / unit) + 1);
}

// How far apart two elements are, by each measure.
struct Distance {
  void Cover(const Distance& other) {
    absolute = std::max(absolute, other.absolute);
    relative = std::max(relative, other.relative);
    symmetric = std::max(symmetric, other.symmetric);
    ulps = std::max(ulps, other.ulps);
  }

  Real absolute = 0;
  Real relative = 0;
  Real symmetric = 0;
  Real ulps = 0;
};

class Judge {
 public:
  Judge(DType dtype, const Criterion& criterion) : format_(FormatOf(dtype)) {
    if (const auto* relative = std::get_if<RelativeError>(&criterion)) {
      relative_ = *relative;
      return;
    }
    tolerance_ = std::get<Tolerance>(criterion);
    if (format_ && !tolerance_.rtol && !tolerance_.atol && !tolerance_.ulps) {
      tolerance_.rtol = format_->rtol;
      tolerance_.atol = format_->atol;
    }
  }

  Distance Measure(Number x, Number y) const {
    const Real absolute = IsNan(x) && !tolerance_.nan_equals_nan ? kInfinity : Gap(x, y);
    if (absolute == 0 || absolute == kInfinity) return {absolute, absolute, absolute, absolute};
    return {.absolute = absolute,
            .relative = y == Number() ? kInfinity : absolute / std::abs(y),
            .symmetric = absolute / (std::abs(x) + std::abs(y)),
            .ulps = std::max(std::abs(Ordinal(x.real(), format_) - Ordinal(y.real(), format_)),
                             std::abs(Ordinal(x.imag(), format_) - Ordinal(y.imag(), format_)))};
  }

  bool Passes(const Distance& d, Number expected) const {
    if (d.absolute == 0 || d.absolute == kInfinity) return d.absolute == 0;
    if (relative_) return d.symmetric <= relative_->largest || d.absolute < relative_->min_absolute;
    return d.ulps <= tolerance_.ulps.value_or(0) ||
           IsWithinTolerance(d.absolute, std::abs(expected), tolerance_.rtol.value_or(0),
                             tolerance_.atol.value_or(0));
  }

  // `all` covers every element, and `failing` those that do not pass.
  std::string Advice(const Distance& all, const Distance& failing) const {
    if (all.absolute == kInfinity) return "no tolerance covers a NaN or an infinity";
    if (relative_) return "it would pass with a relative error of " + RoundedUp(failing.symmetric);
    constexpr Real kFewUlps = 1000;
    return Cat("it would pass with {.atol = ", RoundedUp(all.absolute), "}",
               all.relative == kInfinity ? "" : Cat(" or {.rtol = ", RoundedUp(all.relative), "}"),
               !format_ || all.ulps > kFewUlps
                   ? ""
                   : Cat(" or {.ulps = ", static_cast<int64_t>(all.ulps), "}"));
  }

 private:
  const std::optional<FloatFormat> format_;
  Tolerance tolerance_;
  std::optional<RelativeError> relative_;
};

struct Mismatches {
  int64_t count = 0;
  int64_t worst = 0;
  std::string advice;
};

// Of two tensors with one spec.
absl::StatusOr<Mismatches> FindMismatches(const Tensor& actual, const Tensor& expected,
                                          const Criterion& criterion) {
  Mismatches found;
  if (actual.dtype() == DType::kString) {
    const auto x = actual.ToVector<std::string>();
    const auto y = expected.ToVector<std::string>();
    for (int64_t i = 0; i < std::ssize(x); ++i) {
      if (x[i] != y[i] && found.count++ == 0) found.worst = i;
    }
    return found;
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Number> x, NumbersOf(actual));
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Number> y, NumbersOf(expected));
  const Judge judge(actual.dtype(), criterion);
  Distance all;
  Distance failing;
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    const Distance distance = judge.Measure(x[i], y[i]);
    all.Cover(distance);
    if (judge.Passes(distance, y[i])) continue;
    ++found.count;
    if (distance.absolute > failing.absolute) found.worst = i;
    failing.Cover(distance);
  }
  if (found.count > 0 && actual.dtype() != DType::kBool) found.advice = judge.Advice(all, failing);
  return found;
}

// Of two tensors with one dtype and size. It serves whether the shape went with the data or not.
std::string Rearrangement(const Tensor& actual, const Tensor& expected,
                          const Criterion& criterion) {
  const absl::StatusOr<Tensor> dense = actual.ContiguousOn(nullptr);
  if (!dense.ok() || actual.size() < 2) return "";
  const auto fits = [&](const absl::StatusOr<Tensor>& candidate) {
    if (!candidate.ok() || candidate->shape() != expected.shape()) return false;
    const absl::StatusOr<Mismatches> found = FindMismatches(*candidate, expected, criterion);
    return found.ok() && found->count == 0;
  };
  if (fits(dense->Reshape(expected.shape()))) return "it would match if it were reshaped";
  if (expected.rank() == 2 &&
      fits(dense->Reshape({expected.dim(1), expected.dim(0)}).Permute({1, 0})))
    return "it would match if it were transposed";
  constexpr int kLayouts = static_cast<int>(Layout::kOIHW_VECT_I) + 1;
  for (int pair = 0; pair < kLayouts * kLayouts; ++pair) {
    const auto from = static_cast<Layout>(pair / kLayouts);
    const auto to = static_cast<Layout>(pair % kLayouts);
    const absl::StatusOr<Shape> shape = ConvertLayout(expected.shape(), to, from);
    if (shape.ok() && fits(ConvertLayout(dense->Reshape(*shape), from, to)))
      return Cat("its data would match in another layout: it is ", from, " where ", to,
                 " is expected");
  }
  return "";
}

template <typename Wide>
absl::StatusOr<std::vector<Number>> Widen(const Tensor& tensor) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor wide, Cast(tensor, kDTypeOf<Wide>));
  return std::vector<Number>(wide.data<Wide>().begin(), wide.data<Wide>().end());
}

std::string Line(const std::string& text) { return text.empty() ? "" : "\n  " + text; }

// `index` is that of the worst.
std::string Describe(const Mismatches& found, const Tensor& actual, const Tensor& expected,
                     const Dims& index) {
  return Cat("where ", FormatCount(found.count), " of ", Plural(actual.size(), "element"),
             found.count == 1 ? " differs" : " differ", "\n  the worst is ",
             FormatElement(actual, found.worst), " at ", FormatDims(index), ", and should be ",
             FormatElement(expected, found.worst), Line(found.advice));
}

}  // namespace

absl::StatusOr<std::vector<Number>> NumbersOf(const Tensor& tensor) {
  const DType dtype = StorageType(tensor.dtype());
  GRAPHKIT_REQUIRE(dtype != DType::kString, "strings are not numbers");
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor dense, tensor.ContiguousOn(nullptr));
  const Tensor plain = dense.Bitcast(dtype, dense.shape());
  if (dtype == DType::kUInt64) return Widen<uint64_t>(plain);
  return IsInteger(dtype) ? Widen<int64_t>(plain) : Widen<Complex128>(plain);
}

std::string DescribeElement(const Tensor& tensor, int64_t offset) {
  return Cat(FormatElement(tensor, offset), " at ", FormatDims(tensor.shape().IndexOf(offset)));
}

absl::StatusOr<Verdict> CompareTensors(const Tensor& actual, const Tensor& expected,
                                       const Criterion& criterion) {
  if (actual.dtype() != expected.dtype())
    return Verdict{.why = Cat("whose dtype is ", actual.dtype(), ", not ", expected.dtype())};
  if (actual.shape() != expected.shape()) {
    return Verdict{.why = Cat("whose shape is ", actual.shape(), ", not ", expected.shape(),
                              actual.size() == expected.size()
                                  ? Line(Rearrangement(actual, expected, criterion))
                                  : "")};
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const Mismatches found, FindMismatches(actual, expected, criterion));
  if (found.count == 0) return Verdict{.matches = true};
  return Verdict{.why = Describe(found, actual, expected, actual.shape().IndexOf(found.worst)) +
                        Line(Rearrangement(actual, expected, criterion))};
}

absl::StatusOr<Verdict> CompareEntries(const CooTensor& actual, const CooTensor& expected,
                                       const Criterion& criterion) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Mismatches found,
                            FindMismatches(actual.values(), expected.values(), criterion));
  if (found.count == 0) return Verdict{.matches = true};
  const Dims within = actual.values().shape().IndexOf(found.worst);
  Dims index = ToInts(actual.indices().Slice(1, within[0], 1));
  index.insert(index.end(), within.begin() + 1, within.end());
  return Verdict{.why = Describe(found, actual.values(), expected.values(), index)};
}

}  // namespace graphkit::test::internal
