// The two commands that print a model's normal form: in full, and as a digest.
#include "graphkit/graph/diff/canon.h"

#include "graphkit/cli/command.h"
#include "graphkit/cli/rule_flags.h"
#include "graphkit/graph/formats/tensorflow/model_files.h"

namespace graphkit::cli {
namespace {

struct CanonArguments {
  std::string model;
  LoadOptions load;
  RuleFlags rules;
};

std::shared_ptr<CanonArguments> Declare(Flags flags) {
  auto args = std::make_shared<CanonArguments>();
  flags.Positional("MODEL", args->model, "The model");
  flags.Tags(args->load);
  args->rules.Declare(flags);
  return args;
}

absl::StatusOr<Model> Load(const CanonArguments& args) {
  GRAPHKIT_RETURN_IF_ERROR(args.rules.Check());
  GRAPHKIT_ASSIGN_OR_RETURN(Model model, LoadModel(args.model, args.load));
  if (args.rules.ToOptions().scope != DiffOptions::Scope::kEverything) return model;
  if (const auto missing = DescribeMissingVariables(model))
    Note(Cat("note: ", *missing, ", so the result does not cover their values"));
  return model;
}

}  // namespace

Action CanonCommand(Flags flags) {
  flags.Example("git config diff.graph.textconv 'graphdiff canon --only graph'");
  return [args = Declare(flags)]() -> absl::StatusOr<Exit> {
    GRAPHKIT_ASSIGN_OR_RETURN(const Model model, Load(*args));
    GRAPHKIT_ASSIGN_OR_RETURN(const std::string text,
                              CanonicalText(model, args->rules.ToOptions()));
    return Print(text);
  };
}

Action HashCommand(Flags flags) {
  flags.Example("graphdiff hash saved_model/ --ignore weights");
  return [args = Declare(flags)]() -> absl::StatusOr<Exit> {
    GRAPHKIT_ASSIGN_OR_RETURN(const Model model, Load(*args));
    GRAPHKIT_ASSIGN_OR_RETURN(const std::string hash, ModelHash(model, args->rules.ToOptions()));
    return Print(Cat(hash, "  ", model.name(), "\n"));
  };
}

}  // namespace graphkit::cli
