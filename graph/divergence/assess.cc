#include "graphkit/graph/divergence/assess.h"

#include <set>

#include "graphkit/graph/divergence/evidence.h"
#include "graphkit/graph/divergence/sensitivity.h"

namespace graphkit::divergence {
namespace {

// Whether floats were made up in a range that the usual tolerances were not chosen for.
bool HasLargeFloats(const Trial& trial) {
  return std::ranges::any_of(trial.samples, [](const inputs::Sample& sample) {
    return IsFloat(sample.value.dtype()) && sample.range &&
           std::max(-sample.range->first, sample.range->second) > 1;
  });
}

}  // namespace

absl::StatusOr<std::vector<Assessment>> Assess(const Trial& trial,
                                               absl::Span<const RunDiff::Output> outputs,
                                               const Criteria& criteria, TrialRunner& runner) {
  const RunDiffOptions& options = criteria.options();
  const Tolerances tolerances = {options.rtol, options.atol};
  const bool allows_rounding = trial.is_harder || criteria.allows_rounding() ||
                               (options.allow_rounding_in_wide_ranges && HasLargeFloats(trial));
  std::optional<Sensitivity> sensitivity;
  std::vector<Assessment> all;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& a = trial.results[0][i];
    const Tensor& b = trial.results[1][i];
    GRAPHKIT_REQUIRE(!IsHandle(a.dtype()) && !IsHandle(b.dtype()), "output ", Quote(outputs[i].a),
                     " has no elements to compare");
    GRAPHKIT_ASSIGN_OR_RETURN(const Measurement measured, MeasureOutputs(a, b, tolerances));
    Assessment& seen =
        all.emplace_back(Assessment{measured, Gated(outputs[i], measured.discrepancy)});
    // Half precision may overflow or round far apart on unusual inputs, so there only a gross error
    // counts.
    constexpr double kGrossSnr = 15;
    if (const Discrepancy& d = measured.discrepancy; trial.is_harder && outputs[i].gate &&
                                                     d.mismatch.empty() &&
                                                     (d.snr >= kGrossSnr || std::isinf(d.absolute)))
      seen.discrepancy = {};
    if (outputs[i].gate.min_top1) {
      GRAPHKIT_ASSIGN_OR_RETURN(seen.top1, Top1::Of(a, b));
    }
    if (!allows_rounding || seen.discrepancy.outside == 0 ||
        (measured.is_significant && criteria.moves_in_steps()))
      continue;
    if (measured.is_significant && !sensitivity) {
      GRAPHKIT_ASSIGN_OR_RETURN(sensitivity, Sensitivity::Measure(runner, trial));
    }
    seen.is_rounded_apart =
        !measured.is_significant || sensitivity->Explains(trial, i, measured, tolerances);
    if (seen.is_rounded_apart) seen.discrepancy.outside = 0;
  }
  return all;
}

void SettleGuesses(Experiment& experiment, absl::Span<Trial> trials,
                   std::vector<std::string>& warnings) {
  const Trial* first = std::ranges::find(trials, &experiment, &Trial::experiment);
  if (first == trials.end()) return;
  const std::vector<size_t> open = std::exchange(experiment.guessed_outputs, {});
  std::vector<std::tuple<bool, double, int64_t, bool, size_t, size_t>> pairs;
  for (const size_t i : open) {
    for (const size_t k : open) {
      const Discrepancy d = MeasureOutputs(first->results[0][i], first->results[1][k], {})
                                .value_or(Measurement())
                                .discrepancy;
      pairs.emplace_back(!d.mismatch.empty(), -d.snr, d.outside, i != k, i, k);
    }
  }
  std::ranges::sort(pairs);
  std::map<size_t, size_t> partners;
  std::set<size_t> taken;
  for (const auto& pair : pairs) {
    if (!partners.contains(std::get<4>(pair)) && taken.insert(std::get<5>(pair)).second)
      partners[std::get<4>(pair)] = std::get<5>(pair);
  }
  const std::vector<Both<Terminal>> guessed = experiment.outputs;
  for (const auto& [i, k] : partners) {
    experiment.outputs[i][1] = guessed[k][1];
    warnings.push_back(Cat("output ", Quote(guessed[i][0].name), " is paired with ",
                           Quote(guessed[k][1].name), " only by their values"));
  }
  for (Trial& trial : trials) {
    if (trial.experiment != &experiment) continue;
    const Values results = trial.results[1];
    for (const auto& [i, k] : partners) trial.results[1][i] = results[k];
  }
}

void WorstSamples::Add(Trial trial, const std::vector<Assessment>& seen,
                       absl::Span<const RunDiff::Output> outputs) {
  const auto shared = std::make_shared<const Trial>(std::move(trial));
  const bool is_blank = !CheckThereIsEvidence({shared.get()}).ok();
  by_output_.resize(seen.size());
  bool differs = false;
  for (size_t i = 0; i < seen.size(); ++i) {
    const Kept next = {shared, seen[i].discrepancy, is_blank,
                       seen[i].top1.rows > 0 ? seen[i].top1.share() : 1};
    Kept& kept = by_output_[i];
    differs |= !next.discrepancy.agrees() || next.top1 < 1;
    if (kept.trial == nullptr ||
        (next.rank() != kept.rank() ? next.rank() < kept.rank()
                                    : IsWorse(outputs[i], next.discrepancy, kept.discrepancy)))
      kept = next;
  }
  ++count;
  differing += differs;
  blank += is_blank;
}

std::vector<Trial> WorstSamples::Take() && {
  std::ranges::stable_sort(by_output_, {}, [](const Kept& each) {
    return std::pair(each.rank(), each.discrepancy.snr);
  });
  std::vector<Trial> trials;
  std::set<const Trial*> seen;
  for (const Kept& each : by_output_) {
    if (seen.insert(each.trial.get()).second) trials.push_back(*each.trial);
  }
  return trials;
}

}  // namespace graphkit::divergence
