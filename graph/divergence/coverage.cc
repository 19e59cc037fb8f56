#include "graphkit/graph/divergence/coverage.h"

#include <set>

#include "graphkit/graph/divergence/walker.h"

namespace graphkit::divergence {
namespace {

// The nodes of one model that a change touches.
std::vector<std::string> NodesOf(const Change& change, int side) {
  if (change.part == Part::kVariable) return side == 0 ? change.holders_a : change.holders_b;
  const std::string& name = side == 0 ? change.a : change.b;
  if (change.part != Part::kNode || name.empty()) return {};
  return {name};
}

// Walks through the trials until `is_settled` holds.
absl::Status Walk(Walker& walker, int side, const std::vector<Trial>& trials,
                  absl::FunctionRef<bool()> is_settled) {
  std::set<const Experiment*> experiments;
  for (const Trial& trial : trials) {
    if (experiments.insert(trial.experiment).second)
      GRAPHKIT_RETURN_IF_ERROR(walker.Add(trial.experiment->programs[side]));
  }
  for (auto trial = trials.begin(); !is_settled() && trial != trials.end(); ++trial) {
    const Experiment& experiment = *trial->experiment;
    GRAPHKIT_ASSIGN_OR_RETURN(Feeds feeds, experiment.FeedsOf(side, trial->samples));
    Tensors arguments;
    for (const std::string& name : experiment.feeds[side]) arguments.push_back(feeds[name]);
    GRAPHKIT_RETURN_IF_ERROR(walker.Run(experiment.programs[side], std::move(arguments)));
  }
  return absl::OkStatus();
}

// Raises `reach`, which goes by change, to what the trials did in one model.
absl::Status CoverSide(const Model& model, int side, const RunDiffOptions& options,
                       const std::vector<Trial>& trials, const std::vector<Change>& changes,
                       std::map<size_t, Reach>& reach) {
  Walker walker(model, side == 0 ? options.a : options.b, {options.deadline, options.cancel});
  return Walk(walker, side, trials, [&] {
    bool is_open = false;
    for (auto& [change, so_far] : reach) {
      Reach here = Reach::kUnneeded;
      for (const std::string& node : NodesOf(changes[change], side))
        here = std::max(here, walker.ReachOf(node));
      so_far = std::max(so_far, here);
      is_open = is_open || (so_far == Reach::kNotYet && here == Reach::kNotYet);
    }
    return !is_open;
  });
}

}  // namespace

absl::Status FindCoverage(const Both<Model>& models, const RunDiffOptions& options,
                          const std::vector<Trial>& trials, Diff& diff) {
  std::map<size_t, Reach> reach;
  for (size_t i = 0; i < diff.changes.size(); ++i) {
    if (!NodesOf(diff.changes[i], 0).empty() || !NodesOf(diff.changes[i], 1).empty())
      reach[i] = Reach::kUnneeded;
  }
  // The content of a table has no node of its own.
  const int64_t untraced = std::ranges::count_if(diff.changes, [](const Change& change) {
    return change.part == Part::kAsset ||
           (change.part == Part::kVariable && change.holders_a.empty() && change.holders_b.empty());
  });
  if (untraced > 0 && diff.run->outputs_agree)
    diff.run->warnings.push_back(
        Cat("the trials show no effect of ", Plural(untraced, "change"),
            " to assets, tables or other stored values, and may not have reached them"));
  if (reach.empty() || trials.empty()) return absl::OkStatus();
  for (const int side : {0, 1}) {
    GRAPHKIT_RETURN_IF_ERROR(CoverSide(models[side], side, options, trials, diff.changes, reach),
                             models[side].name());
  }
  RunDiff& run = *diff.run;
  for (const auto& [change, how_far] : reach) {
    // A signature that did not run may need it.
    if (how_far == Reach::kUnneeded && run.failures.empty()) run.unneeded.push_back(change);
    if (how_far == Reach::kNotYet || (how_far == Reach::kUnneeded && !run.failures.empty()))
      run.never_reached.push_back(change);
    if (how_far == Reach::kRan && run.outputs_agree) run.without_effect.push_back(change);
  }
  return absl::OkStatus();
}

absl::Status WarnOfUnreached(const Both<Model>& models, const RunDiffOptions& options,
                             const std::vector<Trial>& trials, RunDiff& run) {
  for (const int side : {0, 1}) {
    Walker walker(models[side], side == 0 ? options.a : options.b,
                  {options.deadline, options.cancel});
    GRAPHKIT_RETURN_IF_ERROR(Walk(walker, side, trials, [&] { return walker.NotYetRun().empty(); }),
                             models[side].name());
    const std::vector<std::string> names = walker.NotYetRun();
    if (!names.empty())
      run.warnings.push_back(
          Cat(side == 0 ? "A" : "B", " has a branch or a loop that ",
              run.samples > 0 ? "the worst samples never enter" : "no trial entered", ", with ",
              Quote(names[0])));
  }
  return absl::OkStatus();
}

}  // namespace graphkit::divergence
