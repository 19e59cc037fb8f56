#include "graphkit/graph/divergence/compare_runs.h"

#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "graphkit/graph/divergence/explain.h"
#include "graphkit/graph/divergence/repro.h"
#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {
namespace divergence {
namespace {

using Values = std::vector<Tensor>;

// Other inputs that are as valid as these: the same elements, backwards.
absl::StatusOr<Values> Reversed(Values values) {
  for (Tensor& value : values) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor dense, value.Contiguous());
    GRAPHKIT_ASSIGN_OR_RETURN(
        value, dense.Reshape({dense.size()}).Slice(0, dense.size() - 1, dense.size(), -1).Clone());
    value = value.Reshape(dense.shape());
  }
  return values;
}

bool IsSaturated(const Tensor& output, double atol) {
  if (!IsFloat(output.dtype()) || output.size() == 0) return false;
  const absl::StatusOr<Tensor> wide = Cast(output, DType::kFloat64);
  return wide.ok() && std::ranges::all_of(wide->data<double>(), [&](double x) {
           return std::min(std::abs(x), std::abs(1 - x)) <= atol;
         });
}

class Comparer {
 public:
  Comparer(const Both<Model>& models, const RunDiffOptions& options, Diff& diff)
      : models_(models),
        options_(options),
        tolerances_{options.rtol, options.atol},
        diff_(diff),
        run_(diff.run.emplace(
            RunDiff{.rtol = options.rtol, .atol = options.atol, .seed = options.seed})) {}

  absl::Status Run() {
    GRAPHKIT_ASSIGN_OR_RETURN(experiment_,
                              Experiment::Make(models_, diff_, options_, run_.warnings));
    run_.trials = experiment_.is_random() ? options_.trials : 1;
    for (int trial = 0; trial < run_.trials; ++trial) {
      GRAPHKIT_ASSIGN_OR_RETURN(inputs_.emplace_back(), experiment_.Values(options_.seed, trial));
    }
    for (size_t i = 0; const Stimulus& input : experiment_.inputs) {
      run_.inputs.push_back(
          {.a = input.terminals[0].name,
           .b = input.terminals[1].name,
           .spec = inputs_[0][i++].spec(),
           .range = input.given.is_null() ? std::optional(input.range) : std::nullopt});
    }
    for (const int side : {0, 1}) GRAPHKIT_RETURN_IF_ERROR(RunTrials(side));
    GRAPHKIT_RETURN_IF_ERROR(Judge());
    if (run_.outputs_agree) GRAPHKIT_RETURN_IF_ERROR(WarnOfWeakEvidence());
    if (!options_.trace) return absl::OkStatus();
    // The verdict stands without it.
    if (const absl::Status traced = LookInside(); !traced.ok())
      run_.warnings.push_back(
          Cat(run_.causes.empty() ? "the models could not be traced: " : "there is no repro: ",
              traced.message()));
    return absl::OkStatus();
  }

 private:
  void Announce(absl::string_view stage) const {
    if (options_.progress) options_.progress(stage);
  }

  // One Session at a time, to need only the memory of one.
  absl::Status RunTrials(int side) {
    Announce(Cat("running ", models_[side].name()));
    GRAPHKIT_ASSIGN_OR_RETURN(const Session session,
                              Session::Create(models_[side], side == 0 ? options_.a : options_.b));
    const auto run = [&](const Values& values) -> absl::StatusOr<Values> {
      GRAPHKIT_ASSIGN_OR_RETURN(const Feeds feeds, experiment_.FeedsOf(side, values),
                                models_[side].name());
      return session.Run(feeds, experiment_.Fetches(side));
    };
    for (const Values& values : inputs_) {
      GRAPHKIT_ASSIGN_OR_RETURN(results_[side].emplace_back(), run(values));
    }
    if (side == 1 || inputs_.size() > 1) return absl::OkStatus();
    GRAPHKIT_ASSIGN_OR_RETURN(const Values others, Reversed(inputs_[0]));
    if (std::ranges::equal(others, inputs_[0], AreIdentical)) return absl::OkStatus();
    if (const absl::StatusOr<Values> probe = run(others); probe.ok()) results_[0].push_back(*probe);
    return absl::OkStatus();
  }

  absl::Status Judge() {
    for (size_t i = 0; const auto& [a, b] : experiment_.outputs) {
      RunDiff::Output output = {.a = a.name, .b = b.name, .spec = results_[0][0][i].spec()};
      GRAPHKIT_REQUIRE(!IsHandle(output.spec.dtype) && !IsHandle(results_[1][0][i].dtype()),
                       "output ", Quote(a.name), " has no elements to compare");
      for (int trial = 0; trial < run_.trials; ++trial) {
        GRAPHKIT_ASSIGN_OR_RETURN(
            const Measurement measured,
            MeasureOutputs(results_[0][trial][i], results_[1][trial][i], tolerances_));
        const auto severity = [](const Discrepancy& d) {
          return std::pair(!d.agrees(), d.absolute);
        };
        if (trial == 0 || severity(measured.discrepancy) > severity(output.discrepancy))
          output.discrepancy = measured.discrepancy;
        if (trial == 0 && measured.arrangement != Arrangement::kSame)
          run_.warnings.push_back(Cat("output ", Quote(a.name),
                                      " has another layout in B, and is compared across the two"));
        if (measured.discrepancy.agrees()) continue;
        if (std::exchange(run_.outputs_agree, false)) traced_trial_ = trial;
      }
      run_.outputs.push_back(std::move(output));
      ++i;
    }
    return absl::OkStatus();
  }

  absl::Status WarnOfWeakEvidence() {
    const std::vector<Values>& trials = results_[0];
    for (size_t i = 0; i < run_.outputs.size(); ++i) {
      bool is_constant = trials.size() > 1;
      bool is_saturated = true;
      for (const Values& trial : trials) {
        GRAPHKIT_ASSIGN_OR_RETURN(
            const Measurement change,
            MeasureOutputs(trials[0][i], trial[i], {10 * options_.rtol, 10 * options_.atol}));
        is_constant = is_constant && change.discrepancy.agrees();
        is_saturated = is_saturated && IsSaturated(trial[i], 10 * options_.atol);
      }
      if (!is_constant && !is_saturated) continue;
      run_.warnings.push_back(
          Cat("output ", Quote(run_.outputs[i].a),
              is_constant ? " hardly depends on the inputs" : " is saturated at 0 and 1",
              ", so its agreement proves little; try other inputs, or an earlier tensor"));
    }
    return absl::OkStatus();
  }

  void WarnOfRandomOps(const Both<const TracedRun*>& runs) {
    constexpr size_t kShown = 3;
    std::set<std::string> found;
    for (const TracedRun* run : runs) {
      ForEachReachableOp(run->stepper().meta(), run->program(),
                         [&](const Node& node, bool /*is_nested*/) {
                           if (absl::StartsWith(node.op, "Random") || node.op == "TruncatedNormal")
                             found.insert(Cat(Quote(node.name), " (", Printable(node.op), ")"));
                         });
    }
    if (found.empty()) return;
    const auto end = std::next(found.begin(), static_cast<int>(std::min(found.size(), kShown)));
    run_.warnings.push_back(Cat(
        "random ops make this comparison meaningless: ", absl::StrJoin(found.begin(), end, ", "),
        end == found.end() ? "" : ", ..."));
  }

  absl::Status LookInside() {
    Announce("tracing");
    const ThreadCountScope threads(options_.a.threads);
    Both<Feeds> feeds;
    for (const int side : {0, 1}) {
      GRAPHKIT_ASSIGN_OR_RETURN(feeds[side], experiment_.FeedsOf(side, inputs_[traced_trial_]));
    }
    GRAPHKIT_ASSIGN_OR_RETURN(
        TracedRun a, TracedRun::Start(models_[0], options_.a, feeds[0], experiment_.Fetches(0)));
    GRAPHKIT_ASSIGN_OR_RETURN(
        TracedRun b, TracedRun::Start(models_[1], options_.b, feeds[1], experiment_.Fetches(1)));
    WarnOfRandomOps({&a, &b});
    std::vector<bool> differs;
    differs.reserve(run_.outputs.size());
    for (const RunDiff::Output& output : run_.outputs)
      differs.push_back(!output.discrepancy.agrees());
    GRAPHKIT_ASSIGN_OR_RETURN(const Pairing pairing, Pairing::Make(experiment_, diff_, a, b));
    GRAPHKIT_ASSIGN_OR_RETURN(Trace trace, TraceRuns(a, b, pairing, differs, tolerances_));
    run_.points = std::move(trace.points);
    run_.causes = Explain(trace.faults, {&a, &b}, diff_);
    run_.first_non_finite_a = a.first_non_finite();
    run_.first_non_finite_b = b.first_non_finite();
    if (trace.faults.empty() && !run_.outputs_agree)
      run_.warnings.emplace_back(
          "no node differs when they are run one by one, so the difference comes from optimisation "
          "or from state");
    if (trace.faults.empty() || options_.repro.empty()) return absl::OkStatus();
    Announce("writing the repro");
    return WriteRepro(trace.faults[0], {&a, &b}, feeds, options_);
  }

  const Both<Model>& models_;
  const RunDiffOptions& options_;
  const Tolerances tolerances_;
  Diff& diff_;
  RunDiff& run_;
  Experiment experiment_;
  std::vector<Values> inputs_;         // By trial.
  Both<std::vector<Values>> results_;  // The same. A may have one more, for other inputs.
  int traced_trial_ = 0;
};

}  // namespace
}  // namespace divergence

absl::StatusOr<Diff> CompareRuns(const Model& a, const Model& b, const RunDiffOptions& options) {
  GRAPHKIT_REQUIRE(options.trials > 0, "there must be at least one trial");
  GRAPHKIT_REQUIRE(options.rtol >= 0 && options.atol >= 0, "a tolerance must not be negative");
  DiffOptions structure = options.structure;
  structure.list_pairs = true;
  GRAPHKIT_ASSIGN_OR_RETURN(Diff diff, Compare(a, b, structure));
  const divergence::Both<Model> models = {a, b};
  GRAPHKIT_RETURN_IF_ERROR(divergence::Comparer(models, options, diff).Run());
  return diff;
}

}  // namespace graphkit
