#include "graphkit/graph/divergence/trials.h"

#include "graphkit/graph/report/wording.h"

namespace graphkit::divergence {
namespace {

// Unusual inputs can keep a loop from ending, so a harder trial gets only so much time.
constexpr std::chrono::seconds kLeastPatience(2);
constexpr int kPatienceFactor = 200;
constexpr int kMostTimeouts = 2;

bool AreDrawnAlike(const inputs::Sample& a, const inputs::Sample& b) {
  return a.value.shape() == b.value.shape() && a.range == b.range && a.is_default == b.is_default &&
         a.rare_values.size() == b.rare_values.size();
}

// Whether other inputs could make this error go away.
bool DependsOnInputs(const absl::Status& error) {
  return !absl::IsUnimplemented(error) && !IsStop(error) && !absl::IsDataLoss(error) &&
         !absl::IsFailedPrecondition(error);
}

absl::Status WithRemark(const absl::Status& error, const std::string& remark) {
  return {error.code(), Cat(error.message(), " (", remark, ")")};
}

// Follows the trials by the same ones backwards and then forwards again, so that each signature
// runs between two runs of each other one.
void AddRepeats(std::vector<Trial>& trials) {
  std::vector<Trial> repeats = trials;
  for (Trial& repeat : repeats) repeat.is_repeat = true;
  trials.insert(trials.end(), repeats.rbegin(), repeats.rend());
  trials.insert(trials.end(), repeats.begin(), repeats.end());
}

}  // namespace

RunDiff::Trial Trial::Record() const {
  RunDiff::Trial record = {
      .signature = experiment->signature, .is_harder = is_harder, .sample = sample};
  for (size_t i = 0; const auto& [a, b] : experiment->inputs) {
    const inputs::Sample& input = samples[i++];
    record.inputs.push_back({.a = a.name,
                             .b = b.name,
                             .spec = input.value.spec(),
                             .range = input.range,
                             .signature = record.signature,
                             .is_default = input.is_default,
                             .rare_values = input.rare_values,
                             .form = input.form});
  }
  return record;
}

std::vector<Trial> TrialRunner::RunRound(std::vector<Series>& round, bool is_harder) {
  std::vector<Trial> trials;
  CloseSession();
  for (Series& series : round) RunOnA(series, is_harder, trials);
  // B is not given the inputs that A failed on, and those may have left something behind in A.
  if (std::ranges::any_of(round, [](const Series& each) { return each.experiment->keeps_state; })) {
    AddRepeats(trials);
    Replay(0, round, trials);
  }
  Replay(1, round, trials);
  CloseSession();
  return trials;
}

absl::StatusOr<Values> TrialRunner::Run(int side, const Trial& trial) {
  const Model& model = models_[side];
  std::optional<Session>& session = sessions_[side];
  if (!session) {
    if (!keeps_both_) CloseSession();
    if (options_.progress) options_.progress(Cat("running ", model.name()));
    SessionOptions settings = side == 0 ? options_.a : options_.b;
    // B gets more, so that it does not fail for a little where A did not.
    if (trial.is_harder && settings.max_memory == 0) settings.max_memory = harder_memory_ << side;
    GRAPHKIT_ASSIGN_OR_RETURN(session, Session::Create(model, settings));
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const Feeds feeds, trial.experiment->FeedsOf(side, trial.samples),
                            model.name());
  const Clock::time_point start = Clock::now();
  RunOptions run = internal::LimitsOf(options_);
  if (trial.is_harder) {
    run.deadline = std::min(start + kLeastPatience + kPatienceFactor * slowest_[side],
                            options_.deadline.value_or(Clock::time_point::max()));
  }
  absl::StatusOr<Values> results = session->Run(feeds, trial.experiment->Fetches(side), run);
  if (!trial.is_harder) slowest_[side] = std::max(slowest_[side], Clock::now() - start);
  for (size_t i = 0; results.ok() && i < results->size(); ++i) {
    const Terminal& output = trial.experiment->outputs[i][side];
    Tensor& result = (*results)[i];
    GRAPHKIT_ASSIGN_OR_RETURN(result, RealValueOf(output, result));
    // Where the sizes would fit either way, only the declared shapes tell the layout.
    const Arrangement back = InverseOf(output.layout);
    if (back == Arrangement::kSame || result.rank() != output.spec.shape.rank()) continue;
    GRAPHKIT_ASSIGN_OR_RETURN(
        result, Rearranged(result, back, {result.dtype(), RearrangedShape(result.shape(), back)}));
  }
  return results;
}

void TrialRunner::RunOnA(Series& series, bool is_harder, std::vector<Trial>& trials) {
  int timeouts = 0;
  for (const Choices& choices : series.trials) {
    absl::StatusOr<Trial> trial = RunFirstThatWorks(*series.experiment, choices, is_harder);
    if (trial.ok()) {
      trials.push_back(*std::move(trial));
    } else if (!is_harder || IsOutOfTime()) {
      series.status = trial.status();
      return;
    } else if (absl::IsDeadlineExceeded(trial.status()) && ++timeouts == kMostTimeouts) {
      warnings_.push_back(
          Cat("A does not finish on some unusual inputs, so the harder trials were "
              "cut short: ",
              trial.status().message()));
      return;
    }
  }
}

absl::StatusOr<Trial> TrialRunner::RunFirstThatWorks(Experiment& experiment, const Choices& choices,
                                                     bool is_harder) {
  absl::Status first_error;
  std::vector<Trial> failed;
  for (const inputs::Recipe& recipe : choices) {
    Trial trial = {.experiment = &experiment, .recipe = recipe, .is_harder = is_harder};
    GRAPHKIT_ASSIGN_OR_RETURN(trial.samples, experiment.generator->Make(recipe));
    if (std::ranges::any_of(failed, [&](const Trial& earlier) {
          return std::ranges::equal(earlier.samples, trial.samples, AreDrawnAlike);
        }))
      continue;
    // B may take a narrower dtype, which the largest integers do not fit.
    const absl::Status fits =
        is_harder ? experiment.FeedsOf(1, trial.samples).status() : absl::OkStatus();
    absl::StatusOr<Values> results =
        fits.ok() || absl::IsFailedPrecondition(fits) ? Run(0, trial) : fits;
    if (results.ok()) {
      trial.results[0] = *std::move(results);
      return trial;
    }
    if (!DependsOnInputs(results.status())) return results.status();
    first_error.Update(results.status());
    failed.push_back(std::move(trial));
  }
  if (failed.size() == 1) return first_error;
  return WithRemark(
      first_error,
      Cat("with ", DescribeInputs(failed[0].Record().inputs), "; ",
          Plural(std::ssize(failed) - 1, "other set"),
          " of sizes failed too, so give RunDiffOptions::shapes or RunDiffOptions::inputs"));
}

void TrialRunner::Replay(int side, std::vector<Series>& round, std::vector<Trial>& trials) {
  CloseSession();
  std::vector<const Experiment*> failed;
  for (Trial& trial : std::exchange(trials, {})) {
    if (std::ranges::count(failed, trial.experiment) > 0) continue;
    absl::StatusOr<Values> results = Run(side, trial);
    if (results.ok()) {
      trial.results[side] = *std::move(results);
      trials.push_back(std::move(trial));
      continue;
    }
    // With the state that other trials left, A may refuse what it took before.
    if (side == 0 && (trial.is_harder || trial.is_repeat) && !IsOutOfTime()) continue;
    failed.push_back(trial.experiment);
    const bool names_inputs = side == 1 && !trial.samples.empty() && !IsOutOfTime();
    std::ranges::find(round, trial.experiment, &Series::experiment)
        ->status.Update(names_inputs
                            ? WithRemark(results.status(),
                                         Cat("A runs ", DescribeInputs(trial.Record().inputs)))
                            : results.status());
  }
}

}  // namespace graphkit::divergence
