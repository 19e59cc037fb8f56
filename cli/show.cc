#include "graphkit/cli/command.h"
#include "graphkit/graph/lower/lower.h"
#include "graphkit/graph/model/names.h"
#include "graphkit/graph/passes/shapes.h"
#include "graphkit/graph/report/html.h"
#include "graphkit/graph/report/json.h"
#include "graphkit/graph/report/text.h"

namespace graphkit::cli {
namespace {

struct ShowArguments {
  std::string model;
  LoadOptions load;
  std::string format;
  std::string node;
};

// A node in a function is inferred from the dtypes of the function's arguments alone.
std::vector<Spec> OutputsOf(const MetaGraph& meta, NodePlace place) {
  const std::vector<Knowns> known = InferShapes(meta, place.graph(meta));
  std::vector<Spec> specs;
  for (const Known& output : known[place.id]) specs.push_back(output.spec());
  return specs;
}

// For a node of the main graph of an ONNX or TensorFlow Lite model.
absl::StatusOr<std::vector<Spec>> OutputsOfNative(const Model& model, NodeId id) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Model lowered, Lower(model));
  const MetaGraph& meta = lowered.meta_graphs()[0];
  const std::vector<Knowns> known = InferShapes(meta, meta.graph());
  std::vector<Spec> specs;
  for (const auto& [tensor, name] : model.meta_graphs()[0].graph().OwnNamesOf(id)) {
    const auto [node, port] = meta.graph().LocateTensor(name);
    if (port < std::ssize(known[node])) specs.push_back(known[node][port].spec());
  }
  return specs;
}

absl::StatusOr<Exit> Draw(const ShowArguments& args, const Model& model) {
  GRAPHKIT_REQUIRE(args.node.empty(), "--node goes with text or json");
  GRAPHKIT_ASSIGN_OR_RETURN(const std::string picture,
                            args.format == "dot" ? ToDot(model) : ToHtml(model));
  return Print(picture);
}

absl::StatusOr<Exit> Show(const ShowArguments& args) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Model model, LoadWithNotes(args.model, args.load));
  GRAPHKIT_ASSIGN_OR_RETURN(const MetaGraph* meta, model.MainGraph());
  if (args.format == "html" || args.format == "dot") return Draw(args, model);
  const bool json = args.format == "json";
  if (!args.node.empty()) {
    GRAPHKIT_ASSIGN_OR_RETURN(NodeSummary node, SummarizeNode(model, args.node));
    GRAPHKIT_ASSIGN_OR_RETURN(const NodePlace place, FindNode(*meta, args.node));
    if (IsTensorFlow(model.kind())) {
      node.outputs = OutputsOf(*meta, place);
    } else if (place.function == nullptr) {
      node.outputs = OutputsOfNative(model, place.id).value_or(std::vector<Spec>());
    }
    return Print(json ? ToJson(node) : ToText(node));
  }
  GRAPHKIT_ASSIGN_OR_RETURN(Summary summary, Summarize(model));
  if (absl::StatusOr<OpCounts> served = CountServedOps(model); served.ok())
    summary.served_ops = *std::move(served);
  // The other formats declare what their outputs are.
  if (IsTensorFlow(model.kind())) {
    const std::vector<Knowns> known = InferShapes(*meta, meta->graph());
    for (Summary::Output& output : summary.outputs) {
      const Knowns& outputs = known[meta->graph().Find(output.name)];
      if (!outputs.empty()) output.spec = outputs[0].spec();
    }
  }
  return Print(json ? ToJson(summary) : ToText(summary));
}

}  // namespace

Action ShowCommand(Flags flags) {
  const auto args = std::make_shared<ShowArguments>();
  flags.Positional("MODEL", args->model, "The model");
  flags.Tags(args->load);
  flags.Format(args->format, {"text", "json", "html", "dot"});
  flags.Value("--node", args->node, "Describe this node, by its name or a unique end of that")
      .Named("NAME");
  flags.Example("graphdiff show saved_model/");
  return [args] { return Show(*args); };
}

}  // namespace graphkit::cli
