#include "graphkit/graph/diff/diff.h"

#include <unistd.h>

#include <cstdlib>
#include <future>

#include "absl/strings/match.h"
#include "graphkit/cli/command.h"
#include "graphkit/cli/npz.h"
#include "graphkit/cli/progress.h"
#include "graphkit/cli/rule_flags.h"
#include "graphkit/cli/run_diff_flags.h"
#include "graphkit/cli/samples.h"
#include "graphkit/graph/divergence/recording.h"
#include "graphkit/graph/report/html.h"
#include "graphkit/graph/report/json.h"
#include "graphkit/graph/report/markdown.h"
#include "graphkit/graph/report/text.h"
#include "graphkit/graph/report/wording.h"
#include "graphkit/kernels/base/file.h"

namespace graphkit::cli {
namespace {

struct DiffArguments {
  std::string a;
  std::string b;
  LoadOptions load;
  RuleFlags rules;
  RunDiffFlags run;
  DiffOptions options;  // Those that only this command has.
  std::string format;
  std::string output = "-";
  std::string color;
  bool quiet = false;
  bool all = false;
};

bool UsesColor(const DiffArguments& args) {
  if (args.color == "always" || args.color == "never") return args.color == "always";
  const char* no_color = std::getenv("NO_COLOR");
  return args.output == "-" && isatty(STDOUT_FILENO) != 0 &&
         (no_color == nullptr || *no_color == '\0');
}

absl::StatusOr<std::string> RenderReport(const DiffArguments& args, const Diff& diff,
                                         const Model& a, const Model& b) {
  if (args.format == "json") return ToJson(diff);
  if (args.format == "markdown") return ToMarkdown(diff);
  if (args.format == "dot") return ToDot(diff, a, b);
  if (args.format == "html") return ToHtml(diff, a, b);
  return ToText(diff, {.all = args.all, .color = UsesColor(args)});
}

// B, if it is what NumPy saved and not a model.
absl::StatusOr<std::optional<Recording>> LoadRecording(const DiffArguments& args) {
  if (!args.run.run || !absl::EndsWithIgnoreCase(args.b, ".npz")) return std::nullopt;
  GRAPHKIT_REQUIRE(
      args.run.b_with.empty() && !args.run.inputs.asks_for_random() &&
          args.run.plain.trials == RunDiffOptions().trials,
      "a recording is not run, so --b-with, --seed, --shape and --trials do not apply");
  GRAPHKIT_ASSIGN_OR_RETURN(const Bytes content, ReadFile(args.b));
  GRAPHKIT_ASSIGN_OR_RETURN(NamedArrays arrays, DecodeArrays(content), DisplayName(args.b));
  return Recording{.name = args.b, .arrays = std::move(arrays)};
}

absl::StatusOr<Exit> DiffModels(const DiffArguments& args) {
  GRAPHKIT_REQUIRE(args.a != "-" || args.b != "-", "only one model can come from standard input");
  GRAPHKIT_ASSIGN_OR_RETURN(std::optional<RunDiffOptions> run, args.run.ToOptions());
  GRAPHKIT_RETURN_IF_ERROR(args.rules.Check(/*runs=*/run.has_value()));
  ShowProgress("loading");
  GRAPHKIT_ASSIGN_OR_RETURN(const std::optional<Recording> recording, LoadRecording(args));
  auto loading_b = std::async(recording ? std::launch::deferred : std::launch::async,
                              [&] { return LoadModel(args.b, args.load); });
  GRAPHKIT_ASSIGN_OR_RETURN(const Model a, LoadModel(args.a, args.load));
  GRAPHKIT_ASSIGN_OR_RETURN(const Model b, recording ? a : loading_b.get());
  std::vector<std::string> files = args.run.inputs.Files();
  files.insert(files.end(), {args.run.data, recording ? args.b : ""});
  for (const Model* model : {&a, &b})
    GRAPHKIT_RETURN_IF_ERROR(ExpectNothingOverwritten(args.output, *model, files));
  if (!args.run.data.empty()) {
    GRAPHKIT_ASSIGN_OR_RETURN(
        run->data, OpenSamples(args.run.data, a, b, args.rules.ToOptions().signature), "--data");
  }

  DiffOptions options = args.rules.ToOptions();
  options.weight_rtol = args.options.weight_rtol;
  options.weight_atol = args.options.weight_atol;
  options.like_tensorflow = args.options.like_tensorflow;
  options.search_budget = args.options.search_budget;
  options.list_pairs = args.format == "html" || args.format == "dot";
  const bool reports = !args.quiet || args.output != "-";
  if (run) {
    run->signature = options.signature;
    run->structure = options;
    run->trace = reports || !run->repro.empty();
    run->progress = ShowProgress;
  }
  ShowProgress("comparing");
  GRAPHKIT_ASSIGN_OR_RETURN(const Diff diff, recording ? CompareWithRecording(a, *recording, *run)
                                             : run     ? CompareRuns(a, b, *run)
                                                       : Compare(a, b, options));

  if (!args.quiet) {
    for (const std::string& note : diff.notes) Note(Cat("note: ", note));
    if (run && !run->repro.empty() && diff.run->causes.empty())
      Note("note: there is no cause, and so no repro");
  }
  if (reports) {
    GRAPHKIT_ASSIGN_OR_RETURN(const std::string report, RenderReport(args, diff, a, b));
    HideProgress();
    GRAPHKIT_RETURN_IF_ERROR(WriteFile(args.output, WithFlags(report)));
  }
  if (!run) return diff.equal() ? Exit::kFine : Exit::kDifferent;
  if (diff.run->outputs_differ()) return Exit::kDifferent;
  for (const RunDiff::Failure& failure : diff.run->failures) Note(ToString(failure));
  return diff.run->outputs_agree ? Exit::kFine : Exit::kTrouble;
}

}  // namespace

Action DiffCommand(Flags flags) {
  const auto args = std::make_shared<DiffArguments>();
  flags.Positional("A", args->a, "The old model");
  flags.Positional("B", args->b,
                   "The new model; or with --run, a .npz that another runtime recorded");
  flags.Tags(args->load);
  args->rules.Declare(flags);
  flags
      .Value("--weight-rtol", args->options.weight_rtol,
             "Weights may differ by this share of the larger")
      .Named("R")
      .AtLeast(0);
  flags.Value("--weight-atol", args->options.weight_atol, "And by this much more")
      .Named("A")
      .AtLeast(0);
  flags.Switch("--like-tensorflow", args->options.like_tensorflow,
               "Give the verdict of tf.test.assert_equal_graph_def");
  flags
      .Value("--search-budget", args->options.search_budget,
             "Steps of search before --ignore names gives up")
      .Named("N")
      .AtLeast(0);
  flags.Format(args->format, {"text", "markdown", "json", "html", "dot"});
  flags.Value("-o", args->output, "Write the report to a file").Named("FILE");
  flags.Switch("-q,--quiet", args->quiet, "Print nothing; the exit status tells");
  flags.Switch("--all", args->all, "List every changed node, in the place of layers");
  flags.Value("--color", args->color, "When to use colour (default: on a terminal)")
      .OneOf({"auto", "always", "never"});
  args->run.Declare(flags);
  flags.Example("graphdiff old/ new/ --ignore weights");
  return [args] { return DiffModels(*args); };
}

}  // namespace graphkit::cli
