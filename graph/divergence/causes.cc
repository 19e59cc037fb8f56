#include "graphkit/graph/divergence/causes.h"

#include "absl/container/flat_hash_set.h"
#include "graphkit/graph/divergence/explain.h"
#include "graphkit/graph/divergence/repro.h"
#include "graphkit/kernels/base/parallel.h"

namespace graphkit::divergence {
namespace {

// Signatures often share their layers, or have copies of them that use the same weights.
void AddNewCauses(std::vector<RunDiff::Cause> causes, RunDiff& run) {
  absl::flat_hash_set<std::string> nodes;
  absl::flat_hash_set<std::vector<size_t>> explanations;
  for (const RunDiff::Cause& known : run.causes) {
    nodes.insert(known.a);
    if (!known.changes.empty()) explanations.insert(known.changes);
  }
  for (RunDiff::Cause& cause : causes) {
    if (!nodes.contains(cause.a) && !explanations.contains(cause.changes))
      run.causes.push_back(std::move(cause));
  }
}

}  // namespace

absl::StatusOr<bool> FindCauses(const Both<Model>& models, const RunDiffOptions& options,
                                const Trial& trial, const std::vector<bool>& differs, Diff& diff) {
  if (options.progress) options.progress("tracing");
  const ThreadCountScope threads(options.a.threads);
  const Experiment& experiment = *trial.experiment;
  Both<Feeds> feeds;
  for (const int side : {0, 1}) {
    GRAPHKIT_ASSIGN_OR_RETURN(feeds[side], experiment.FeedsOf(side, trial.samples));
  }
  const RunOptions limits = {.deadline = options.deadline};
  GRAPHKIT_ASSIGN_OR_RETURN(
      TracedRun a, TracedRun::Start(models[0], options.a, limits, feeds[0], experiment.Fetches(0)));
  GRAPHKIT_ASSIGN_OR_RETURN(
      TracedRun b, TracedRun::Start(models[1], options.b, limits, feeds[1], experiment.Fetches(1)));
  GRAPHKIT_ASSIGN_OR_RETURN(const Pairing pairing, Pairing::Make(experiment, diff, a, b));
  GRAPHKIT_ASSIGN_OR_RETURN(Trace trace,
                            TraceRuns(a, b, pairing, differs, {options.rtol, options.atol}));

  RunDiff& run = *diff.run;
  if (run.points.empty()) run.points = std::move(trace.points);
  if (!run.first_non_finite_a) run.first_non_finite_a = a.first_non_finite();
  if (!run.first_non_finite_b) run.first_non_finite_b = b.first_non_finite();
  if (trace.faults.empty()) return false;
  const bool wants_repro = run.causes.empty() && !options.repro.empty();
  AddNewCauses(Explain(trace.faults, {&a, &b}, diff), run);
  if (!wants_repro) return true;
  if (options.progress) options.progress("writing the repro");
  const absl::Status written = WriteRepro(trace.faults[0], {&a, &b}, feeds, options);
  if (written.ok()) return true;
  const bool has_inputs =
      WriteWholeRepro(models, trial.experiment->signature, feeds[0], options).ok();
  run.warnings.push_back(Cat(
      has_inputs ? "the repro runs the whole models: " : "there is no repro: ", written.message()));
  return true;
}

}  // namespace graphkit::divergence
