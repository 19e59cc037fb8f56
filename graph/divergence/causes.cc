#include "graphkit/graph/divergence/causes.h"

#include "absl/container/flat_hash_set.h"
#include "graphkit/graph/divergence/align/excerpt.h"
#include "graphkit/graph/divergence/align/findings.h"
#include "graphkit/graph/divergence/explain.h"
#include "graphkit/graph/divergence/repro.h"
#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/base/throwing.h"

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

class CauseFinder {
 public:
  CauseFinder(const Both<Model>& models, const RunDiffOptions& options, const Trial& trial,
              const std::vector<bool>& differs, Diff& diff)
      : models_(models),
        options_(options),
        experiment_(*trial.experiment),
        differs_(differs),
        diff_(diff),
        run_(*diff.run),
        feeds_{Take(experiment_.FeedsOf(0, trial.samples)),
               Take(experiment_.FeedsOf(1, trial.samples))} {}

  bool ByStructure() {
    TracedRun a = Start(0);
    TracedRun b = Start(1);
    const Pairing pairing = Take(Pairing::Make(experiment_, diff_, a, b));
    Trace trace = Take(TraceRuns(a, b, pairing, differs_, {options_.rtol, options_.atol}));
    if (run_.points.empty()) run_.points = std::move(trace.points);
    NoteNonFinite(a, b);
    if (trace.faults.empty()) return false;
    if (WantsRepro()) Repro(WriteRepro(trace.faults[0], {&a, &b}, feeds_, options_));
    AddNewCauses(Explain(trace.faults, {&a, &b}, diff_), run_);
    return true;
  }

  // Without `finds_causes`, it only measures the layers.
  void ByValues(const Both<Numerics>& numerics, Precision noise, bool finds_causes) {
    Both<TracedRun> runs = {Start(0), Start(1)};
    Replay a(runs[0], numerics[0]);
    Replay b(runs[1], numerics[1]);
    AlignOptions how = {.precision = noise, .differs = differs_};
    for (const auto& [in_a, in_b] : experiment_.inputs) {
      if (!in_a.tensor.empty() && !in_b.tensor.empty())
        how.inputs.push_back(
            {Endpoint{runs[0].FeedNode(in_a.tensor)}, Endpoint{runs[1].FeedNode(in_b.tensor)}});
    }
    const Alignment alignment = Align(a, b, how);
    Findings findings = Findings::Of(b, &a, alignment.ties, differs_, noise != Precision::kFull);
    if (run_.layers.empty()) run_.layers = std::move(findings.layers);
    if (!finds_causes) return;
    if (run_.points.empty()) run_.points = std::move(findings.points);
    std::ranges::move(findings.warnings, std::back_inserter(run_.warnings));
    if (!findings.faults.empty() && WantsRepro()) {
      Repro(Attempt([&] {
        const Excerpts excerpts = Excerpts::Of(a, b, alignment, *findings.faults[0]);
        Take(WriteRepro(excerpts.encoded, excerpts.inputs, options_));
      }));
    }
    for (size_t i = 0; i < findings.causes.size() && numerics[0].kind == numerics[1].kind &&
                       noise == Precision::kFull;
         ++i) {
      const Tie& fault = *findings.faults[i];
      findings.causes[i].changes =
          ChangesIn({WithConstants(a, fault.partner_stretch), WithConstants(b, fault.stretch)},
                    {&a.run(), &b.run()}, diff_);
    }
    AddNewCauses(std::move(findings.causes), run_);
    if (std::ranges::none_of(run_.outputs, [](const RunDiff::Output& output) {
          return std::isinf(output.discrepancy.absolute);
        }))
      return;
    for (const int side : {0, 1}) runs[side] = Finished(side);
    NoteNonFinite(runs[0], runs[1]);
  }

 private:
  static std::vector<NodeId> WithConstants(const Replay& replay, const Tie::Stretch& stretch) {
    std::vector<NodeId> nodes = stretch.nodes;
    for (const NodeId id : stretch.nodes) {
      for (const Endpoint input : replay.node(id).inputs) {
        if (replay.run().IsConstant(input.node)) nodes.push_back(input.node);
      }
    }
    return nodes;
  }

  TracedRun Start(int side) const {
    return Take(TracedRun::Start(models_[side], side == 0 ? options_.a : options_.b,
                                 internal::LimitsOf(options_), feeds_[side],
                                 experiment_.Fetches(side)));
  }
  TracedRun Finished(int side) const {
    TracedRun run = Start(side);
    for (const Endpoint fetch : run.program().fetches) Take(run.AdvanceTo(fetch.node));
    return run;
  }

  void NoteNonFinite(const TracedRun& a, const TracedRun& b) {
    if (!run_.first_non_finite_a) run_.first_non_finite_a = a.first_non_finite();
    if (!run_.first_non_finite_b) run_.first_non_finite_b = b.first_non_finite();
  }

  bool WantsRepro() const {
    if (!run_.causes.empty() || options_.repro.empty()) return false;
    if (options_.progress) options_.progress("writing the repro");
    return true;
  }
  // Falls back on the whole models if the least parts could not be written.
  void Repro(const absl::Status& written) {
    if (written.ok()) return;
    const bool has_inputs =
        WriteWholeRepro(models_, experiment_.signature, feeds_[0], options_).ok();
    run_.warnings.push_back(
        Cat(has_inputs ? "the repro runs the whole models: " : "there is no repro: ",
            written.message()));
  }

  const Both<Model>& models_;
  const RunDiffOptions& options_;
  const Experiment& experiment_;
  const std::vector<bool>& differs_;
  const Diff& diff_;
  RunDiff& run_;
  const Both<Feeds> feeds_;
};

}  // namespace

absl::StatusOr<bool> FindCauses(const Both<Model>& models, const Both<Numerics>& numerics,
                                Precision noise, const RunDiffOptions& options, const Trial& trial,
                                const std::vector<bool>& differs, Diff& diff) {
  if (options.progress) options.progress("tracing");
  const ThreadCountScope threads(options.a.threads);
  return Attempt([&] {
    CauseFinder finder(models, options, trial, differs, diff);
    // In a converted or optimised model, only the values can tell which tensors correspond.
    const bool by_structure = IsTensorFlow(numerics[0].kind) && IsTensorFlow(numerics[1].kind);
    const bool is_explained = !by_structure || finder.ByStructure();
    if (!by_structure || noise != Precision::kFull)
      finder.ByValues(numerics, noise, /*finds_causes=*/!by_structure);
    return is_explained;
  });
}

}  // namespace graphkit::divergence
