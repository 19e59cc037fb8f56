#include "graphkit/graph/divergence/compare_runs.h"

#include <list>

#include "absl/container/flat_hash_set.h"
#include "graphkit/graph/diff/context.h"
#include "graphkit/graph/divergence/assess.h"
#include "graphkit/graph/divergence/causes.h"
#include "graphkit/graph/divergence/coverage.h"
#include "graphkit/graph/divergence/evidence.h"
#include "graphkit/graph/divergence/signatures.h"
#include "graphkit/graph/formats/tensorflow/saver.h"
#include "graphkit/graph/lower/lower.h"
#include "graphkit/graph/model/summary.h"
#include "graphkit/graph/report/wording.h"

namespace graphkit {
namespace divergence {
namespace {

// Whether these rules can leave out a difference that a run would show.
bool HideDifferences(const DiffOptions& rules) {
  return rules.ignore_weights || rules.ignore_control_edges || !rules.ignore_attrs.empty() ||
         !rules.ignore_nodes.empty() || !rules.ignore_variables.empty() ||
         rules.scope != DiffOptions::Scope::kEverything || rules.weight_rtol != 0 ||
         rules.weight_atol != 0 || rules.like_tensorflow;
}

// A node by the tensor that a Session has for it, if that is its own.
std::string PlainNameOf(const std::string& node, const std::string& tensor) {
  const absl::string_view path = SplitTensorName(tensor).first;
  const bool is_own = path.substr(path.rfind('/') + 1) == node.substr(node.rfind('/') + 1);
  return WithoutCalls(is_own ? path : node);
}

// One signature's part in the comparison.
struct Progress {
  Experiment experiment;
  std::optional<size_t> first_output;  // Among the RunDiff's.
  std::optional<size_t> differing;     // The first trial that shows a difference.
  bool is_beyond_rounding = false;     // Whether any difference is.
  int rounded_apart = 0;               // Trials that differ, but only by rounding.
  absl::Status status;
  std::vector<Top1> top1;  // By output.
};

class Comparer {
 public:
  Comparer(const Both<Model>& models, Both<Numerics> numerics, const RunDiffOptions& options,
           Diff& diff)
      : models_(models),
        numerics_(std::move(numerics)),
        options_(options),
        criteria_(options, numerics_),
        tolerances_{.rtol = options.rtol, .atol = options.atol},
        diff_(diff),
        run_(diff.run.emplace(
            RunDiff{.rtol = options.rtol, .atol = options.atol, .seed = options.seed})),
        runner_(models, options, run_.warnings) {}

  void Run() {
    if (const absl::Status designed = DesignExperiments(); !designed.ok())
      run_.failures.push_back({.error = designed});
    if (options_.data == nullptr) {
      RunOrdinaryTrials();
      RunHarderTrials();
    } else if (!signatures_.empty()) {
      signatures_.front().status = RunData(signatures_.front());
    }
    for (Progress& each : signatures_) Conclude(each);
    runner_.CloseSession();
    if (trials_.empty() && run_.failures.empty() && !run_.outputs_differ())
      run_.failures.push_back({options_.signature, Invalid("there is no output to compare")});
    if (const absl::Status used = criteria_.ExpectAllUsed(run_.outputs);
        !used.ok() && run_.failures.empty())
      run_.failures.push_back({run_.outputs.empty() ? "" : run_.outputs[0].signature, used});
    run_.outputs_agree = run_.failures.empty() && !run_.outputs_differ();

    // The verdict stands without these.
    if (options_.trace) {
      const bool is_converted = !IsSameFormat(numerics_[0].kind, numerics_[1].kind) ||
                                (criteria_.noise() != Precision::kFull && !IsTensorFlowPair());
      const absl::Status covered = !is_converted ? FindCoverage(models_, options_, trials_, diff_)
                                   : run_.outputs_agree
                                       ? WarnOfUnreached(models_, options_, trials_, run_)
                                       : absl::OkStatus();
      if (!covered.ok())
        run_.warnings.push_back(Cat("it is not known which changes ran: ", covered.message()));
      // Within a gate, or behind a quantiser, a change has an effect and is let pass.
      if (HasGates() || criteria_.moves_in_steps()) run_.without_effect.clear();
      TraceSignatures();
    }
    absl::flat_hash_set<std::string> seen;
    std::erase_if(run_.warnings,
                  [&](const std::string& text) { return !seen.insert(text).second; });
  }

 private:
  absl::Status DesignExperiments() {
    RunDiffOptions given = options_;
    if (options_.data != nullptr) {
      GRAPHKIT_ASSIGN_OR_RETURN(sample_, options_.data());
      GRAPHKIT_REQUIRE(sample_, "the data has no sample");
      for (const auto& [name, value] : sample_->inputs)
        GRAPHKIT_REQUIRE(given.inputs.emplace(name, value).second, "input ", Quote(name),
                         " is in the data, and is given too");
    }
    GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<RunDiffOptions> split,
                              SplitBySignature(models_, numerics_, given, run_));
    for (const RunDiffOptions& options : split) {
      if (absl::Status added = AddExperiment(options); !added.ok())
        run_.failures.push_back({options.signature, std::move(added)});
    }
    return absl::OkStatus();
  }

  absl::Status AddExperiment(const RunDiffOptions& options) {
    GRAPHKIT_ASSIGN_OR_RETURN(Terminals terminals,
                              PairTerminals(models_, numerics_, diff_, options, run_));
    if (terminals.outputs.empty()) return absl::OkStatus();  // B lacks them all.
    GRAPHKIT_ASSIGN_OR_RETURN(Experiment experiment, Experiment::Make(models_, std::move(terminals),
                                                                      options, run_.warnings));
    signatures_.push_back({.experiment = std::move(experiment)});
    return absl::OkStatus();
  }

  void RunOrdinaryTrials() {
    std::vector<Series> round;
    for (Progress& each : signatures_) {
      Series& series = round.emplace_back(Series{.experiment = &each.experiment});
      const int count = each.experiment.is_random() ? options_.trials : 1;
      for (int trial = 0; trial < count; ++trial)
        series.trials.push_back(OrdinaryTrial(options_.seed, trial));
      run_.trials = std::max(run_.trials, count);
    }
    RunAndJudge(round, /*is_harder=*/false);
    for (Progress& each : signatures_) {
      if (Agrees(each)) each.status = CheckThereIsEvidence(TrialsOf(each));
    }
  }

  void RunHarderTrials() {
    const auto is_open = [](const Progress& each) {
      return Agrees(each) && each.experiment.is_random();
    };
    // A quantised model is not meant for other ranges, and nor is a gate that the caller chose.
    const bool is_quantized = criteria_.noise() == Precision::kQuantized && !IsTensorFlowPair();
    if (std::ranges::none_of(signatures_, is_open) || !options_.gates.empty() || is_quantized)
      return;
    // What the report is to ignore still counts for the outputs.
    const DiffOptions& rules = options_.structure;
    const absl::StatusOr<Diff> whole =
        HideDifferences(rules) && IsSameFormat(numerics_[0].kind, numerics_[1].kind)
            ? Compare(models_[0], models_[1], {.ignore_names = rules.ignore_names})
            : diff_;
    if (whole.ok() && whole->equal() && options_.a.checkpoint == options_.b.checkpoint) return;
    const Landmarks landmarks = Landmarks::Find(whole.ok() ? *whole : diff_, models_);
    const Summary summary = Summarize(models_[0]).value_or(Summary());
    constexpr int64_t kRoomForValues = int64_t{2} << 30;
    runner_.set_harder_memory(kRoomForValues +
                              4 * (summary.constants.bytes + summary.variables.bytes));
    std::vector<Series> round;
    for (Progress& each : signatures_) {
      if (!is_open(each)) continue;
      // Each weight is used at least once, and a node or an element of an input costs far more.
      constexpr double kOverhead = 100;
      double work = static_cast<double>(summary.constants.elements + summary.variables.elements) +
                    kOverhead * static_cast<double>(each.experiment.programs[0].order.size());
      std::vector<inputs::Recipe> ordinary;
      for (const Trial* trial : TrialsOf(each)) ordinary.push_back(trial->recipe);
      for (const inputs::Sample& sample : TrialsOf(each).back()->samples)
        work += kOverhead * static_cast<double>(sample.value.size());
      round.push_back({&each.experiment, HarderTrials(ordinary, landmarks, work)});
    }
    RunAndJudge(round, /*is_harder=*/true);
    for (const Progress& each : signatures_) {
      if (is_open(each) && !TrialsOf(each).back()->is_harder)
        run_.warnings.push_back(
            About(each.experiment.signature, "A runs none of the harder trials"));
    }
  }

  void RunAndJudge(std::vector<Series>& round, bool is_harder) {
    std::vector<Trial> trials = runner_.RunRound(round, is_harder);
    for (Progress& each : signatures_) AddSignature(each, absl::MakeSpan(trials));
    for (Trial& trial : trials) {
      Progress& progress = ProgressOf(trial.experiment);
      if (!progress.status.ok() || (is_harder && progress.differing)) continue;
      if (!trial.is_repeat) run_.tried.push_back(trial.Record());
      trials_.push_back(std::move(trial));
      progress.status = Judge(progress);
    }
    for (const Series& series : round) ProgressOf(series.experiment).status.Update(series.status);
  }

  // Runs each sample through both models. The worst become the trials.
  absl::Status RunData(Progress& progress) {
    runner_.set_keeps_both(true);
    for (const inputs::Input& input : progress.experiment.generator->inputs()) {
      GRAPHKIT_REQUIRE(
          !input.value.is_null() || input.shape || !input.default_value.is_null(),
          "the data lacks the input ", Quote(input.name),
          "; give it with RunDiffOptions::inputs, or have it made up with RunDiffOptions::shapes");
    }
    const Feeds first = sample_->inputs;
    WorstSamples worst;
    absl::Status status;
    while (sample_ && status.ok()) {
      if (options_.progress)
        options_.progress(
            Cat("sample ", FormatCount(worst.count + 1), ": ", Printable(sample_->name)));
      status = WithContext(RunSample(progress, first, worst), Cat("sample ", Quote(sample_->name)));
      absl::StatusOr<std::optional<DataSample>> next = status.ok() ? options_.data() : status;
      status = next.status();
      sample_ = std::move(next).value_or(std::nullopt);
    }
    run_.samples = worst.count;
    run_.differing_samples = worst.differing;
    if (worst.blank > 0)
      run_.warnings.push_back(
          Cat("an output is all NaN, or none holds a number, in ", Plural(worst.blank, "sample")));
    for (Trial& trial : std::move(worst).Take()) {
      run_.tried.push_back(trial.Record());
      trials_.push_back(std::move(trial));
      GRAPHKIT_RETURN_IF_ERROR(Judge(progress));
    }
    run_.trials = static_cast<int>(trials_.size());
    return status.ok() && !progress.differing ? CheckThereIsEvidence(TrialsOf(progress)) : status;
  }

  absl::Status RunSample(Progress& progress, const Feeds& first, WorstSamples& worst) {
    GRAPHKIT_REQUIRE(std::ranges::equal(first, sample_->inputs, {}, &Feeds::value_type::first,
                                        &Feeds::value_type::first),
                     "has other inputs than the first");
    Trial trial = {.experiment = &progress.experiment,
                   .recipe = OrdinaryTrial(options_.seed, 0)[0],
                   .sample = sample_->name};
    GRAPHKIT_ASSIGN_OR_RETURN(trial.samples,
                              progress.experiment.SamplesOf(sample_->inputs, trial.recipe));
    for (const int side : {0, 1}) {
      GRAPHKIT_ASSIGN_OR_RETURN(trial.results[side], runner_.Run(side, trial));
    }
    AddSignature(progress, {&trial, 1});
    GRAPHKIT_ASSIGN_OR_RETURN(const auto seen,
                              Assess(trial, OutputsOf(progress), criteria_, runner_));
    for (size_t i = 0; i < seen.size(); ++i) progress.top1[i].Add(seen[i].top1);
    worst.Add(std::move(trial), seen, OutputsOf(progress));
    return absl::OkStatus();
  }

  // Judges the last of the trials.
  absl::Status Judge(Progress& progress) {
    const Trial& trial = trials_.back();
    GRAPHKIT_ASSIGN_OR_RETURN(const auto all,
                              Assess(trial, OutputsOf(progress), criteria_, runner_));
    for (size_t i = 0; i < all.size(); ++i) {
      RunDiff::Output& output = OutputsOf(progress)[i];
      const Assessment& seen = all[i];
      const Discrepancy& d = seen.discrepancy;
      if (options_.data == nullptr && !trial.is_harder) progress.top1[i].Add(seen.top1);
      const bool is_turned = seen.measured.arrangement != Arrangement::kSame ||
                             progress.experiment.outputs[i][1].layout != Arrangement::kSame;
      if (is_turned && IsSameFormat(numerics_[0].kind, numerics_[1].kind))
        run_.warnings.push_back(Cat("output ", Quote(output.a),
                                    " has another layout in B, and is compared across the two"));
      if (trial.is_harder && d.agrees()) continue;
      if (!output.trial || IsWorse(output, d, output.discrepancy)) {
        output.spec = trial.results[0][i].spec();
        output.discrepancy = d;
        output.trial = RecordOf(trial);
      }
      if (d.agrees()) continue;
      if (!progress.differing) progress.differing = trials_.size() - 1;
      progress.is_beyond_rounding |= seen.measured.is_significant || !d.failed_gate.empty();
    }
    progress.rounded_apart +=
        !trial.is_repeat && std::ranges::any_of(all, &Assessment::is_rounded_apart);
    return absl::OkStatus();
  }

  // Lists its inputs and outputs, once there is a trial of it.
  void AddSignature(Progress& progress, absl::Span<Trial> trials) {
    Experiment& experiment = progress.experiment;
    const Trial* first = std::ranges::find(trials, &experiment, &Trial::experiment);
    if (progress.first_output || first == trials.end()) return;
    SettleGuesses(experiment, trials, run_.warnings);
    std::ranges::move(first->Record().inputs, std::back_inserter(run_.inputs));
    progress.first_output = run_.outputs.size();
    progress.top1.resize(experiment.outputs.size());
    for (size_t i = 0; const auto& [a, b] : experiment.outputs) {
      Values values;
      for (const Trial& trial : trials) {
        if (trial.experiment == &experiment) values.push_back(trial.results[0][i]);
      }
      run_.outputs.push_back({.a = a.name,
                              .b = b.name,
                              .spec = first->results[0][i++].spec(),
                              .signature = experiment.signature});
      if (criteria_.Assign(run_.outputs.back(), values)) run_.precision = criteria_.reason();
    }
  }

  absl::Span<RunDiff::Output> OutputsOf(const Progress& progress) {
    return absl::MakeSpan(run_.outputs)
        .subspan(progress.first_output.value_or(0), progress.top1.size());
  }

  bool HasGates() const {
    return !std::ranges::all_of(run_.outputs, &RunDiff::Output::has_tolerances);
  }
  bool IsTensorFlowPair() const {
    return IsTensorFlow(numerics_[0].kind) && IsTensorFlow(numerics_[1].kind);
  }

  // Its place in RunDiff::tried, where a repeat has none of its own.
  size_t RecordOf(const Trial& trial) const {
    size_t place = 0;
    for (const Trial& each : trials_) {
      if (each.experiment == trial.experiment && each.recipe.seed == trial.recipe.seed &&
          (options_.data == nullptr || &each == &trial))
        break;
      place += !each.is_repeat;
    }
    return place;
  }

  void Conclude(Progress& progress) {
    for (size_t i = 0; i < progress.top1.size(); ++i) {
      RunDiff::Output& output = run_.outputs[*progress.first_output + i];
      if (!output.trial || !progress.status.ok()) continue;
      progress.top1[i].Judge(output);
      if (output.discrepancy.agrees() || progress.differing) continue;
      const auto is_that = [&](const Trial& each) { return RecordOf(each) == output.trial; };
      progress.differing = std::ranges::find_if(trials_, is_that) - trials_.begin();
      progress.is_beyond_rounding = true;
    }
    if (Agrees(progress)) progress.status = WarnOfWeakEvidence(progress);
    if (progress.differing && !progress.is_beyond_rounding)
      run_.warnings.push_back(About(progress.experiment.signature,
                                    "the differences are as small as the rounding of outputs this "
                                    "large; a larger RunDiffOptions::atol would let them pass"));
    if (criteria_.noise() == Precision::kQuantized && options_.data == nullptr &&
        progress.experiment.is_random() && !IsTensorFlowPair())
      run_.warnings.emplace_back(
          "made-up inputs are unlike those that a quantised model was calibrated on; give real "
          "ones with RunDiffOptions::data");
    if (!progress.status.ok())
      run_.failures.push_back({progress.experiment.signature, progress.status});
  }

  absl::Status WarnOfWeakEvidence(Progress& progress) {
    GRAPHKIT_ASSIGN_OR_RETURN(
        std::vector<std::string> warnings,
        WeakEvidence(TrialsOf(progress), progress.experiment, runner_, tolerances_));
    if (progress.rounded_apart > 0)
      warnings.push_back(Cat("the outputs are beyond the tolerances in ",
                             Plural(progress.rounded_apart, "trial"),
                             criteria_.allows_rounding() ? "" : " with unusual inputs",
                             ", but no more than rounding, or an overflow in A, explains"));
    const Trial& last = *TrialsOf(progress).back();
    const auto is_made_up_text = [](const inputs::Sample& sample) {
      return !sample.range && !sample.form.empty();
    };
    if (last.is_harder && std::ranges::any_of(last.samples, is_made_up_text))
      warnings.emplace_back(
          "the models are not equal, and made-up strings can miss a change to a regular "
          "expression, to a "
          "rare hash bucket or to long text; try real data too, with RunDiffOptions::inputs");
    for (const std::string& warning : warnings)
      run_.warnings.push_back(About(progress.experiment.signature, warning));
    return absl::OkStatus();
  }

  std::string About(const std::string& signature, const std::string& text) const {
    return signatures_.size() > 1 ? Cat("signature ", Quote(signature), ": ", text) : text;
  }

  // Looks for causes in each signature that differs. If none does, the first gives the plot.
  void TraceSignatures() {
    std::vector<size_t> chosen;
    for (const Progress& each : signatures_) {
      if (each.differing) chosen.push_back(*each.differing);
    }
    if (chosen.empty() && !trials_.empty()) chosen = {0};
    for (const size_t trial : chosen) Trace(trials_[trial]);
  }

  void Trace(const Trial& trial) {
    const Progress& progress = ProgressOf(trial.experiment);
    std::vector<bool> differs(trial.results[0].size());
    for (size_t i = 0; i < differs.size(); ++i)
      differs[i] = !run_.outputs[*progress.first_output + i].discrepancy.agrees();
    const absl::StatusOr<bool> found =
        FindCauses(models_, numerics_, criteria_.noise(), options_, trial, differs, diff_);
    if (!found.ok()) {
      run_.warnings.push_back(Cat("the models could not be traced: ", found.status().message()));
    } else if (!*found && progress.differing) {
      run_.warnings.push_back(About(trial.experiment->signature,
                                    "no node differs when they are run one by one, so the "
                                    "difference comes from optimisation or from state"));
    }
  }

  static bool Agrees(const Progress& progress) {
    return progress.status.ok() && !progress.differing;
  }

  Progress& ProgressOf(const Experiment* experiment) {
    return *std::ranges::find_if(
        signatures_, [&](const Progress& each) { return &each.experiment == experiment; });
  }

  std::vector<const Trial*> TrialsOf(const Progress& progress) const {
    std::vector<const Trial*> own;
    for (const Trial& trial : trials_) {
      if (trial.experiment == &progress.experiment) own.push_back(&trial);
    }
    return own;
  }

  const Both<Model>& models_;
  const Both<Numerics> numerics_;
  const RunDiffOptions& options_;
  const Criteria criteria_;
  const Tolerances tolerances_;
  Diff& diff_;
  RunDiff& run_;
  TrialRunner runner_;
  std::list<Progress> signatures_;  // Trials point into it.
  std::vector<Trial> trials_;
  std::optional<DataSample> sample_;  // The next of the data.
};

}  // namespace
}  // namespace divergence

absl::StatusOr<Diff> CompareRuns(const Model& a, const Model& b, const RunDiffOptions& options) {
  GRAPHKIT_REQUIRE(options.trials > 0, "there must be at least one trial");
  GRAPHKIT_RETURN_IF_ERROR(divergence::ValidateCriteria(options));
  DiffOptions structure = options.structure;
  structure.list_pairs = true;
  // Causes are traced to the nodes of the files, which a served view does not have.
  std::optional<Diff> served;
  if (structure.scope == DiffOptions::Scope::kServed && IsSameFormat(a.kind(), b.kind())) {
    if (structure.signature.empty()) structure.signature = options.signature;
    GRAPHKIT_ASSIGN_OR_RETURN(served, Compare(a, b, structure));
    structure.scope = DiffOptions::Scope::kEverything;
  }
  GRAPHKIT_ASSIGN_OR_RETURN(Diff diff, Compare(a, b, structure));
  if (served) internal::AttachServed(*std::move(served), /*is_told=*/true, diff);
  divergence::Both<Model> models = {a, b};
  for (Model& model : models) {
    GRAPHKIT_ASSIGN_OR_RETURN(model, Lower(model));
  }
  divergence::Comparer(models, {Numerics::Of(a), Numerics::Of(b)}, options, diff).Run();
  GRAPHKIT_RETURN_IF_ERROR(StopCondition{.cancel = options.cancel}.Check());
  for (RunDiff::Cause& cause : diff.run->causes) {
    if (!cause.name.empty()) continue;
    const std::string in_a = divergence::PlainNameOf(cause.a, cause.tensor_a);
    const std::string in_b = divergence::PlainNameOf(cause.b, cause.tensor_b);
    cause.name = in_a == in_b || in_b.empty() ? in_a : in_a.empty() ? in_b : Cat(in_a, " / ", in_b);
  }
  const RunDiff& run = *diff.run;
  if (run.outputs_agree || run.outputs_differ() || options.allow_no_verdict) return diff;
  return absl::Status(run.failures[0].error.code(), ToString(run.failures[0]));
}

}  // namespace graphkit
