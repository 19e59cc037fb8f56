#include "graphkit/graph/report/run_lines.h"

#include "absl/strings/str_join.h"
#include "graphkit/graph/diff/context.h"
#include "graphkit/graph/report/review.h"
#include "graphkit/graph/report/wording.h"

namespace graphkit {
namespace {

using Kind = RunLine::Kind;

constexpr size_t kMostShapes = 3;
constexpr size_t kMostInputs = 6;
constexpr size_t kMostOutputs = 20;
constexpr size_t kMostWarnings = 12;
constexpr size_t kMostChanges = 3;

class RunWriter {
 public:
  RunWriter(const Diff& diff, bool all) : diff_(diff), run_(*diff.run), all_(all) {}

  std::vector<RunLine> Write() && {
    std::vector<std::string> signatures;
    const auto note = [&](const auto& item) {
      if (std::ranges::count(signatures, item.signature) == 0) signatures.push_back(item.signature);
    };
    std::ranges::for_each(run_.tried, note);
    std::ranges::for_each(run_.outputs, note);
    std::ranges::for_each(run_.failures, note);
    for (const std::string& signature : signatures) {
      if (signatures.size() > 1) Add(Kind::kSignature, Cat("Signature ", Quote(signature)));
      WriteSignature(signature);
    }
    if (!run_.precision.empty())
      Add(Kind::kNote, Cat("that is the default, since ", run_.precision,
                           "; choose another with RunDiffOptions::gates"));
    WriteWarnings();
    WriteChanges(Kind::kWarning, run_.never_reached, "never reached by the trials");
    // Between two kinds of model nearly every node is a change.
    if (!all_ && diff_.context != nullptr && diff_.context->as_served) return std::move(lines_);
    WriteChanges(Kind::kNote, run_.without_effect, "ran, and had no effect on the outputs");
    // Beside a difference, these are mostly the other traced copies of its cause.
    if (all_ || !run_.outputs_differ())
      WriteChanges(Kind::kNote, run_.unneeded, "never reached, and not needed for these outputs");
    return std::move(lines_);
  }

 private:
  size_t Limit(size_t usual) const { return all_ ? SIZE_MAX : usual; }

  void Add(Kind kind, std::string text, std::string detail = "") {
    lines_.push_back({kind, std::move(text), std::move(detail)});
  }

  void AddRest(size_t count, size_t shown, const char* noun) {
    if (count > shown)
      Add(Kind::kConditions, AndMore(count - shown, Cat(noun, count - shown > 1 ? "s" : "")));
  }

  void WriteSignature(const std::string& signature) {
    std::vector<const RunDiff::Trial*> ordinary;
    int64_t harder = 0;
    for (const RunDiff::Trial& trial : run_.tried) {
      if (trial.signature != signature) continue;
      trial.is_harder ? void(++harder) : ordinary.push_back(&trial);
    }
    if (!ordinary.empty())
      Add(Kind::kConditions, run_.samples > 0 ? WorstSample(*ordinary[0]) : Conditions(ordinary));

    std::vector<const RunDiff::Output*> outputs;
    const RunDiff::Trial* telling = nullptr;
    for (const RunDiff::Output& output : run_.outputs) {
      if (output.signature != signature || (!output.trial && output.discrepancy.agrees())) continue;
      outputs.push_back(&output);
      if (output.trial && run_.tried[*output.trial].is_harder) telling = &run_.tried[*output.trial];
    }
    if (telling != nullptr) {
      Add(Kind::kConditions,
          Cat("those agree, but a harder trial does not: ", DescribeInputs(telling->inputs)));
    } else if (harder > 0) {
      Add(Kind::kConditions,
          Cat("and ", Plural(harder, "harder trial"), ", with other ranges and sizes"));
    }
    WriteOutputs(outputs);
    if (telling != nullptr && std::ranges::any_of(telling->inputs, [](const auto& input) {
          return input.range.has_value();
        }))
      Add(Kind::kNote,
          "if the models never meet such inputs, say so with RunDiffOptions::ranges and "
          "RunDiffOptions::shapes");
    for (const RunDiff::Failure& failure : run_.failures) {
      if (failure.signature == signature)
        Add(Kind::kWarning, Cat("no verdict: ", failure.error.message()));
    }
  }

  std::string WorstSample(const RunDiff::Trial& trial) const {
    const bool is_one = run_.differing_samples == 1;
    const char* verb = !run_.outputs_differ()
                           ? (is_one ? " has another top-1" : " have another top-1")
                       : is_one ? " differs"
                                : " differ";
    return Cat(Plural(run_.samples, "sample"),
               run_.differing_samples > 0
                   ? Cat(", of which ", FormatCount(run_.differing_samples), verb)
                   : "",
               "; the worst is ", Printable(trial.sample), ": ", DescribeInputs(trial.inputs));
  }

  // "3 trials from seed 0: x float32[2,4] [3,4] [4,4] in [-1, 1)"
  std::string Conditions(const std::vector<const RunDiff::Trial*>& trials) const {
    const std::vector<RunDiff::Input>& inputs = trials[0]->inputs;
    std::vector<std::string> phrases;
    for (size_t i = 0; i < std::min(inputs.size(), Limit(kMostInputs)); ++i) {
      std::vector<std::string> shapes;
      for (const RunDiff::Trial* trial : trials) {
        const std::string shape = ToString(trial->inputs[i].spec.shape);
        if (std::ranges::count(shapes, shape) == 0) shapes.push_back(shape);
      }
      if (shapes.size() > Limit(kMostShapes)) {
        shapes.resize(kMostShapes);
        shapes.emplace_back("...");
      }
      phrases.push_back(DescribeInput(inputs[i], absl::StrJoin(shapes, " ")));
    }
    if (phrases.size() < inputs.size())
      phrases.push_back(
          Cat("and ", FormatCount(std::ssize(inputs) - std::ssize(phrases)), " more"));
    const bool is_random = std::ranges::any_of(
        inputs, [](const auto& input) { return input.range || !input.form.empty(); });
    return Cat(Plural(std::ssize(trials), "trial"), is_random ? Cat(" from seed ", run_.seed) : "",
               inputs.empty() ? "" : ": ", absl::StrJoin(phrases, ", "));
  }

  void WriteOutputs(std::vector<const RunDiff::Output*> outputs) {
    const size_t shown = Limit(kMostOutputs);
    if (outputs.size() > shown)
      std::ranges::stable_partition(outputs,
                                    [](auto* each) { return !each->discrepancy.agrees(); });
    for (const RunDiff::Output* output : absl::MakeSpan(outputs).subspan(0, shown)) {
      Add(!output->discrepancy.agrees()        ? Kind::kDiffers
          : HasFailed(run_, output->signature) ? Kind::kUndecided
                                               : Kind::kAgrees,
          Cat(PairName(output->a, output->b), " ", output->spec), DistanceOf(*output));
    }
    AddRest(outputs.size(), shown, "more output");
  }

  void WriteWarnings() {
    const size_t shown = Limit(kMostWarnings);
    for (const std::string& warning : absl::MakeSpan(run_.warnings).subspan(0, shown))
      Add(Kind::kWarning, warning);
    AddRest(run_.warnings.size(), shown, "more warning");
    for (const auto& [side, first] :
         {std::pair{"A", run_.first_non_finite_a}, {"B", run_.first_non_finite_b}}) {
      if (first)
        Add(Kind::kWarning, Cat("the first ", first->is_nan ? "NaN" : "infinity", " in ", side,
                                " is at ", Quote(first->node), " (", Printable(first->op), ")"));
    }
  }

  // "2 changed nodes and 1 changed variable never reached by the trials: a, b, c"
  void WriteChanges(Kind kind, const std::vector<size_t>& changes, const char* what) {
    if (changes.empty()) return;
    const int64_t variables = std::ranges::count(changes, Part::kVariable,
                                                 [&](size_t i) { return diff_.changes[i].part; });
    std::vector<std::string> names;
    for (const Review::Entry& entry :
         all_ ? std::vector<Review::Entry>() : ReviewChanges(diff_, changes))
      names.push_back(entry.name);
    if (names.empty()) {
      for (const size_t i : changes) names.push_back(RealName(diff_.changes[i]));
    }
    if (names.size() > Limit(kMostChanges)) {
      names.resize(kMostChanges);
      names.emplace_back("...");
    }
    std::vector<std::string> counts;
    if (variables < std::ssize(changes))
      counts.push_back(Plural(std::ssize(changes) - variables, "changed node"));
    if (variables > 0) counts.push_back(Plural(variables, "changed variable"));
    Add(kind, Cat(absl::StrJoin(counts, " and "), " ", what, ": ", absl::StrJoin(names, ", ")));
  }

  const Diff& diff_;
  const RunDiff& run_;
  const bool all_;
  std::vector<RunLine> lines_;
};

}  // namespace

bool HasFailed(const RunDiff& run, const std::string& signature) {
  return std::ranges::count(run.failures, signature, &RunDiff::Failure::signature) > 0;
}

std::vector<RunLine> RunLines(const Diff& diff, bool all) { return RunWriter(diff, all).Write(); }

}  // namespace graphkit
