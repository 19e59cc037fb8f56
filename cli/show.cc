#include "graphkit/cli/command.h"
#include "graphkit/graph/report/json.h"
#include "graphkit/graph/report/text.h"

namespace graphkit::cli {
namespace {

struct Arguments {
  std::string model;
  LoadOptions load;
  std::string format;
  std::string node;
};

absl::StatusOr<Exit> Show(const Arguments& args) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Model model, LoadWithNotes(args.model, args.load));
  const bool json = args.format == "json";
  if (!args.node.empty()) {
    GRAPHKIT_ASSIGN_OR_RETURN(const NodeSummary node, SummarizeNode(model, args.node));
    return Print(json ? ToJson(node) : ToText(node));
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const Summary summary, Summarize(model));
  return Print(json ? ToJson(summary) : ToText(summary));
}

}  // namespace

Action ShowCommand(Flags flags) {
  const auto args = std::make_shared<Arguments>();
  flags.Positional("MODEL", args->model, "The model");
  flags.Tags(args->load);
  flags.Format(args->format);
  flags.Value("--node", args->node, "Describe this node, or function/node").Named("NAME");
  flags.Example("graphdiff show saved_model/");
  return [args] { return Show(*args); };
}

}  // namespace graphkit::cli
