#include "graphkit/cli/command.h"
#include "graphkit/graph/exec/dry_run.h"
#include "graphkit/graph/model/summary.h"
#include "graphkit/kernels/base/suggest.h"

namespace graphkit::cli {
namespace {

struct CheckArguments {
  std::string model;
  LoadOptions load;
  std::vector<std::string> nodes;
  std::vector<std::string> has;
  std::vector<std::string> lacks;
  bool runnable = false;
  std::string signature;
};

absl::Status CheckNode(const Model& model, const std::string& name, const std::string& op) {
  GRAPHKIT_ASSIGN_OR_RETURN(const NodeSummary node, SummarizeNode(model, name));
  GRAPHKIT_REQUIRE(node.op == op, model.name(), ": node ", Quote(name), " is ", Printable(node.op),
                   ", not ", Printable(op));
  return absl::OkStatus();
}

absl::Status CheckHas(const Summary& summary, const std::string& op) {
  std::vector<absl::string_view> present;
  for (const auto& [name, count] : summary.all_ops) present.emplace_back(name);
  GRAPHKIT_REQUIRE(summary.all_ops.contains(op), summary.name, ": has no ", Printable(op),
                   DidYouMean(op, present));
  return absl::OkStatus();
}

absl::Status CheckLacks(const Summary& summary, const std::string& op) {
  const auto found = summary.all_ops.find(op);
  GRAPHKIT_REQUIRE(found == summary.all_ops.end(), summary.name, ": has ",
                   Plural(found->second, Printable(op) + " node"));
  return absl::OkStatus();
}

// What --runnable checks, by key: the chosen signature, or else all. A model that has none is run
// from its placeholders to its evident outputs, under an empty key.
absl::StatusOr<std::map<std::string, Signature>> Interfaces(const MetaGraph& meta,
                                                            const std::string& chosen) {
  std::map<std::string, Signature> interfaces;
  if (chosen.empty()) interfaces = meta.signatures();
  // These are for the loader, and not for callers.
  std::erase_if(interfaces,
                [](const auto& entry) { return entry.first.starts_with("__saved_model_"); });
  if (interfaces.empty()) {
    GRAPHKIT_ASSIGN_OR_RETURN(interfaces[chosen], FindInterface(meta, chosen));
  }
  return interfaces;
}

absl::StatusOr<Exit> Check(const CheckArguments& args) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Model model, LoadWithNotes(args.model, args.load));
  GRAPHKIT_ASSIGN_OR_RETURN(const MetaGraph* meta, model.MainGraph());
  GRAPHKIT_ASSIGN_OR_RETURN(const Summary summary, Summarize(model));

  std::vector<absl::Status> results;
  for (const std::string& pair : args.nodes) {
    GRAPHKIT_ASSIGN_OR_RETURN(const auto node, SplitPair(pair, "--node NAME=OP"));
    results.push_back(CheckNode(model, node.first, node.second));
  }
  for (const std::string& op : args.has) results.push_back(CheckHas(summary, op));
  for (const std::string& op : args.lacks) results.push_back(CheckLacks(summary, op));
  std::string runnable;
  if (args.runnable) {
    GRAPHKIT_ASSIGN_OR_RETURN(const auto interfaces, Interfaces(*meta, args.signature),
                              model.name());
    for (const auto& [key, interface] : interfaces) {
      const std::string subject =
          Cat(model.name(), ": ", key.empty() ? "" : Cat("signature ", Quote(key), " "));
      results.push_back(WithContext(DryRun(model, interface), subject, "cannot run"));
      if (results.back().ok() && !key.empty()) runnable += Cat(subject, "can run\n");
    }
  } else if (!args.signature.empty()) {
    results.push_back(WithContext(meta->FindSignature(args.signature).status(), model.name()));
  }
  GRAPHKIT_REQUIRE(!results.empty(), "there is nothing to check; see graphdiff check --help");

  std::string failures;
  for (const absl::Status& result : results) {
    if (!result.ok()) failures += Cat(result.message(), "\n");
  }
  if (!failures.empty()) return Print(runnable + failures, Exit::kDifferent);
  return Print(
      Cat(runnable, model.name(), ": ", Plural(std::ssize(results), "check"), " passed\n"));
}

}  // namespace

Action CheckCommand(Flags flags) {
  const auto args = std::make_shared<CheckArguments>();
  flags.Positional("MODEL", args->model, "The model");
  flags.Tags(args->load);
  flags.Value("--node", args->nodes, "This node, or function/node, has this op").Named("NAME=OP");
  flags.Value("--has", args->has, "Some node has this op, in a function or not")
      .Named("OP")
      .CommaSeparated();
  flags.Value("--lacks", args->lacks, "No node has this op").Named("OP").CommaSeparated();
  flags.Switch("--runnable", args->runnable,
               "Each signature can be planned, and its variables have values");
  flags
      .Value("--signature", args->signature,
             "This signature exists, and is the only one for --runnable")
      .Named("KEY");
  flags.Example("graphdiff check frozen.pb --has Conv2D --lacks VarHandleOp --node logits=MatMul");
  return [args] { return Check(*args); };
}

}  // namespace graphkit::cli
