#include "graphkit/graph/diff/diff.h"

#include <unistd.h>

#include <cstdlib>
#include <future>

#include "graphkit/cli/command.h"
#include "graphkit/cli/rule_flags.h"
#include "graphkit/graph/report/json.h"
#include "graphkit/graph/report/text.h"

namespace graphkit::cli {
namespace {

struct Arguments {
  std::string a;
  std::string b;
  LoadOptions load;
  RuleFlags rules;
  DiffOptions options;  // Those that only this command has.
  std::string format;
  std::string output = "-";
  std::string color;
  bool quiet = false;
  bool all = false;
};

bool UsesColor(const Arguments& args) {
  if (args.color == "always" || args.color == "never") return args.color == "always";
  const char* no_color = std::getenv("NO_COLOR");
  return args.output == "-" && isatty(STDOUT_FILENO) != 0 &&
         (no_color == nullptr || *no_color == '\0');
}

absl::StatusOr<Exit> RunDiff(const Arguments& args) {
  GRAPHKIT_REQUIRE(args.a != "-" || args.b != "-", "only one model can come from standard input");
  auto loading_b = std::async([&] { return Model::Load(args.b, args.load); });
  GRAPHKIT_ASSIGN_OR_RETURN(const Model a, Model::Load(args.a, args.load));
  GRAPHKIT_ASSIGN_OR_RETURN(const Model b, loading_b.get());

  DiffOptions options = args.rules.ToOptions();
  options.weight_rtol = args.options.weight_rtol;
  options.weight_atol = args.options.weight_atol;
  options.like_tensorflow = args.options.like_tensorflow;
  options.search_budget = args.options.search_budget;
  GRAPHKIT_ASSIGN_OR_RETURN(const Diff diff, Compare(a, b, options));

  if (!args.quiet) {
    for (const std::string& note : diff.notes) Note(Cat("note: ", note));
  }
  if (!args.quiet || args.output != "-") {
    GRAPHKIT_RETURN_IF_ERROR(
        WriteFile(args.output, args.format == "json"
                                   ? ToJson(diff)
                                   : ToText(diff, {.all = args.all, .color = UsesColor(args)})));
  }
  return diff.equal() ? Exit::kFine : Exit::kDifferent;
}

}  // namespace

Action DiffCommand(Flags flags) {
  const auto args = std::make_shared<Arguments>();
  flags.Positional("A", args->a, "The old model");
  flags.Positional("B", args->b, "The new model");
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
  flags.Format(args->format);
  flags.Value("-o", args->output, "Write the report to a file").Named("FILE");
  flags.Switch("-q,--quiet", args->quiet, "Print nothing; the exit status tells");
  flags.Switch("--all", args->all, "List every change on its own");
  flags.Value("--color", args->color, "When to use colour (default: on a terminal)")
      .OneOf({"auto", "always", "never"});
  flags.Example("graphdiff old/ new/ --ignore weights");
  return [args] { return RunDiff(*args); };
}

}  // namespace graphkit::cli
