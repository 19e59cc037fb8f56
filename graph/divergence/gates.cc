#include "graphkit/graph/divergence/gates.h"

#include <numeric>

#include "absl/strings/str_format.h"
#include "graphkit/graph/divergence/align/likeness.h"
#include "graphkit/kernels/base/suggest.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit::divergence {
namespace {

bool IsNameOf(const RunDiff::Output& output, const std::string& name) {
  return name == output.a || name == output.b || name + ":0" == output.a || name + ":0" == output.b;
}

// An output that hardly leaves its mean, such as a sigmoid's near one half, would pass on that mean
// alone, and one with a mask on that mask.
double DecibelsOfOffset(absl::Span<const Tensor> values) {
  constexpr double kMost = 20;
  std::vector<float> all;
  for (const Tensor& value : values)
    std::ranges::copy_if(Cast(value, DType::kFloat32).value().ToVector<float>(),
                         std::back_inserter(all), [](float x) { return std::isfinite(x); });
  const Sketch unmasked = Sketch::Of(Tensor::Of({std::ssize(all)}, all));
  if (unmasked.rms == 0) return 0;
  const double power = std::transform_reduce(all.begin(), all.end(), 0.0, std::plus{},
                                             [](double x) { return x * x; }) /
                       static_cast<double>(all.size());
  const double of_mask = std::max(10 * std::log10(power / (unmasked.rms * unmasked.rms)), 0.0);
  return std::floor(of_mask + std::min(20 * std::log10(unmasked.rms / unmasked.deviation), kMost) +
                    1e-6);
}

}  // namespace

absl::Status ValidateCriteria(const RunDiffOptions& options) {
  GRAPHKIT_REQUIRE(options.rtol >= 0 && options.atol >= 0, "a tolerance must not be negative");
  for (const auto& [name, gate] : options.gates) {
    GRAPHKIT_REQUIRE(std::abs(gate.min_cosine.value_or(0)) <= 1,
                     "the least cosine must be from -1 to 1");
    GRAPHKIT_REQUIRE(std::isfinite(gate.min_snr.value_or(0)), "the least SNR must be a number");
    GRAPHKIT_REQUIRE(std::abs(gate.min_top1.value_or(0) - 0.5) <= 0.5,
                     "the least top-1 agreement must be from 0 to 1");
  }
  return absl::OkStatus();
}

Criteria::Criteria(const RunDiffOptions& options, const Both<Numerics>& numerics)
    : options_(options),
      keeps_tolerances_(options.keep_tolerances || options.rtol != RunDiffOptions().rtol ||
                        options.atol != RunDiffOptions().atol),
      adapts_(!keeps_tolerances_ &&
              !(IsTensorFlow(numerics[0].kind) && IsTensorFlow(numerics[1].kind))),
      moves_in_steps_(std::ranges::any_of(numerics, [](const Numerics& each) {
        return !IsTensorFlow(each.kind) && each.precision == Precision::kQuantized;
      })) {
  const auto& [a, b] = numerics;
  // Two int8 models differ in precision too if only one has a scale for each tensor, as against
  // dynamic quantisation.
  const bool are_alike = a.precision == b.precision && IsSameFormat(a.kind, b.kind) &&
                         a.quantizers.empty() == b.quantizers.empty();
  if (are_alike) return;
  noise_ = std::max(a.precision, b.precision);
  if (!adapts_ || noise_ == Precision::kFull) return;
  const auto which = static_cast<size_t>(noise_);
  by_default_.min_snr = std::array{0, 40, 25, 20}[which];
  reason_ = Cat(a.precision == b.precision ? "both are"
                : noise_ == a.precision    ? "A is"
                                           : "B is",
                std::array{"", " in float16", " in bfloat16", " quantised"}[which]);
}

bool Criteria::Assign(RunDiff::Output& output, absl::Span<const Tensor> values) const {
  const DType dtype = output.spec.dtype;
  if (!IsFloat(dtype) && !IsInteger(dtype)) return false;
  Gate& gate = output.gate;
  if (const auto all = options_.gates.find(""); all != options_.gates.end()) {
    // Ids are right or wrong, and one score has no rival.
    if (IsFloat(dtype)) gate = all->second;
    const bool has_rivals =
        IsInteger(dtype) || (output.spec.shape.rank() > 0 && output.spec.shape[-1] > 1);
    gate.min_top1 = has_rivals ? all->second.min_top1 : std::nullopt;
  }
  for (const auto& [name, own] : options_.gates) {
    if (name.empty() || !IsNameOf(output, name)) continue;
    for (const auto member : {&Gate::min_cosine, &Gate::min_snr, &Gate::min_top1}) {
      if (own.*member) gate.*member = own.*member;
    }
  }
  const bool gets_default = !gate && IsFloat(dtype) && by_default_;
  if (gets_default) gate.min_snr = *by_default_.min_snr + DecibelsOfOffset(values);
  output.has_tolerances = !gate || (keeps_tolerances_ && IsFloat(dtype));
  return gets_default;
}

absl::Status Criteria::ExpectAllUsed(const std::vector<RunDiff::Output>& outputs) const {
  std::vector<absl::string_view> names;
  names.reserve(outputs.size());
  for (const RunDiff::Output& output : outputs) names.emplace_back(output.a);
  for (const auto& entry : options_.gates) {
    const std::string& name = entry.first;
    const auto found =
        std::ranges::find_if(outputs, [&](const auto& output) { return IsNameOf(output, name); });
    GRAPHKIT_REQUIRE(name.empty() || found != outputs.end(), "there is no output ", Quote(name),
                     " to give a gate", DidYouMean(name, names));
    GRAPHKIT_REQUIRE(
        !entry.second.min_top1 ||
            std::ranges::any_of(
                outputs, [](const auto& output) { return output.gate.min_top1.has_value(); }),
        "no output has several scores in a row, which top-1 needs");
    if (name.empty() || !entry.second.min_top1 || !IsFloat(found->spec.dtype)) continue;
    GRAPHKIT_REQUIRE(found->spec.shape.rank() > 0 && found->spec.shape[-1] > 1, "output ",
                     Quote(name), " is ", found->spec, ", and top-1 needs several scores in a row");
  }
  return absl::OkStatus();
}

Discrepancy Gated(const RunDiff::Output& output, Discrepancy d) {
  // A NaN on one side passes no gate.
  if (!output.has_tolerances && std::isfinite(d.absolute)) d.outside = 0;
  const Gate& gate = output.gate;
  if (gate.min_cosine && d.absolute > 0 && !(std::max(d.cosine, -1.0) >= *gate.min_cosine))
    d.failed_gate = Cat("the cosine is below ", *gate.min_cosine);
  if (gate.min_snr && !(d.snr >= *gate.min_snr))
    d.failed_gate = Cat("the SNR is below ", *gate.min_snr, " dB");
  return d;
}

bool IsWorse(const RunDiff::Output& output, const Discrepancy& a, const Discrepancy& b) {
  const auto severity = [&](const Discrepancy& d) {
    return std::pair(!d.agrees(), !output.gate                                     ? d.absolute
                                  : output.gate.min_cosine && !output.gate.min_snr ? -d.cosine
                                                                                   : -d.snr);
  };
  return severity(a) > severity(b);
}

absl::StatusOr<Top1> Top1::Of(const Tensor& a, const Tensor& b) {
  const std::vector<Arrangement> fitting = ArrangementsBetween(b.shape(), a.shape());
  if (fitting.empty() || a.size() == 0 || IsFloat(a.dtype()) != IsFloat(b.dtype()) ||
      (!IsFloat(b.dtype()) && !IsInteger(b.dtype())))
    return Top1();
  const Spec wide = {DType::kFloat64, a.shape()};
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor first, Rearranged(a, Arrangement::kSame, wide));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor second, Rearranged(b, fitting[0], wide));
  const int64_t width = IsFloat(a.dtype()) && a.rank() > 0 ? a.dim(-1) : 1;
  Top1 count = {.rows = a.size() / width};
  for (int64_t row = 0; row < count.rows; ++row) {
    const auto x = first.data<double>().subspan(row * width, width);
    const auto y = second.data<double>().subspan(row * width, width);
    // Scores that are all equal have no top.
    const auto is_flat = [](absl::Span<const double> scores) {
      return std::ranges::min(scores) == std::ranges::max(scores);
    };
    count.same += width == 1
                      ? x[0] == y[0]
                      : is_flat(x) == is_flat(y) && std::ranges::max_element(x) - x.begin() ==
                                                        std::ranges::max_element(y) - y.begin();
  }
  return count;
}

void Top1::Judge(RunDiff::Output& output) const {
  if (!output.gate.min_top1) return;
  output.top1 = share();
  if (share() < *output.gate.min_top1)
    output.discrepancy.failed_gate =
        absl::StrFormat("top-1 is below %g%%", 100 * *output.gate.min_top1);
}

}  // namespace graphkit::divergence
