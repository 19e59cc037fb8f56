#include "absl/strings/ascii.h"
#include "graphkit/cli/command.h"
#include "graphkit/cli/inputs.h"
#include "graphkit/graph/exec/freeze.h"
#include "graphkit/graph/formats/tensorflow/model_files.h"
#include "graphkit/graph/model/save.h"
#include "graphkit/graph/model/summary.h"
#include "graphkit/graph/passes/change_layout.h"
#include "graphkit/kernels/base/file.h"

namespace graphkit::cli {
namespace {

namespace fs = std::filesystem;

struct ConvertArguments {
  std::string in;
  std::string out;
  std::string to;
  std::string layout;
  LoadOptions load;
  bool freeze = false;
  std::string signature;
  std::vector<std::string> outputs;
  std::string checkpoint;
};

Encoding EncodingFor(const ConvertArguments& args) {
  if (!args.to.empty()) return args.to == "text" ? Encoding::kText : Encoding::kBinary;
  const std::string extension = absl::AsciiStrToLower(fs::path(args.out).extension().string());
  for (const char* text : {".pbtxt", ".pbtext", ".prototxt", ".textproto", ".txtpb", ".txt"}) {
    if (extension == text) return Encoding::kText;
  }
  return args.out == "-" ? Encoding::kText : Encoding::kBinary;
}

// A GraphDef has no signatures, so the note says which tensors the keys stood for.
absl::StatusOr<Model> FreezeInterface(const Model& model, const ConvertArguments& args) {
  GRAPHKIT_ASSIGN_OR_RETURN(const MetaGraph* meta, model.MainGraph());
  GRAPHKIT_ASSIGN_OR_RETURN(const Signature interface, FindInterface(*meta, args.signature),
                            model.name());
  FreezeOptions options = {.checkpoint = args.checkpoint};
  for (const std::string& name : args.outputs) {
    GRAPHKIT_ASSIGN_OR_RETURN(options.keep.emplace_back(),
                              inputs::ResolveName(name, interface.outputs, *meta, args.signature),
                              model.name(), ": output ", Quote(name));
  }
  std::string note = "note: the frozen graph has";
  for (const auto* tensors : {&interface.inputs, &interface.outputs}) {
    for (const auto& [key, tensor] : *tensors) {
      if (args.outputs.empty()) options.keep.push_back(tensor.name);
      note += Cat("\n  ", tensors == &interface.inputs ? "in  " : "out ", Printable(tensor.name),
                  key == tensor.name ? "" : Cat(" (", Printable(key), ")"));
    }
  }
  GRAPHKIT_ASSIGN_OR_RETURN(Model frozen, Freeze(model, options));
  if (args.outputs.empty()) Note(note);
  return frozen;
}

// A frozen graph no longer knows the files that it was made from, so saving cannot spare them.
absl::Status ExpectFreezingSparesInputs(const Model& model, const ConvertArguments& args) {
  std::error_code ignored;
  GRAPHKIT_REQUIRE(!fs::is_directory(args.out, ignored), DisplayName(args.out),
                   ": is a folder, and a frozen graph is a file");
  GRAPHKIT_ASSIGN_OR_RETURN(fs::path checkpoint, FindCheckpoint(args.checkpoint));
  if (checkpoint.extension() == ".index") checkpoint.replace_extension();
  // The variables beside such a graph would be of no use any more.
  const bool replaces_saver = model.kind() != ModelKind::kGraphDef &&
                              fs::equivalent(args.out, model.path(), ignored) &&
                              model.OpenCheckpoint().value_or(std::nullopt);
  GRAPHKIT_REQUIRE(
      !replaces_saver && !IsDataOf(args.out, model) && !IsPartOfCheckpoint(args.out, checkpoint),
      DisplayName(args.out), ": is a part of what is being frozen; write somewhere else");
  return absl::OkStatus();
}

absl::StatusOr<Exit> Convert(const ConvertArguments& args) {
  GRAPHKIT_REQUIRE(args.freeze || (args.signature.empty() && args.outputs.empty() &&
                                   args.checkpoint.empty() && args.load.tags.empty()),
                   "--signature, --output, --checkpoint and --tags are for --freeze");
  GRAPHKIT_ASSIGN_OR_RETURN(Model model, LoadModel(args.in, args.load));
  if (args.freeze) {
    GRAPHKIT_RETURN_IF_ERROR(ExpectFreezingSparesInputs(model, args));
    GRAPHKIT_ASSIGN_OR_RETURN(model, FreezeInterface(model, args));
  }
  if (!args.layout.empty()) {
    GRAPHKIT_ASSIGN_OR_RETURN(
        model, ChangeLayout(model, args.layout == "NCHW" ? Layout::kNCHW : Layout::kNHWC));
  }
  fs::path out = args.out;
  std::error_code ignored;
  const bool is_saved_model = model.kind() == ModelKind::kSavedModel;
  // A folder may have stood for the version or the checkpoint in it.
  if (fs::is_directory(out, ignored) && fs::equivalent(args.in, out, ignored))
    out = is_saved_model ? model.path().parent_path() : model.path();
  if (is_saved_model && (fs::is_directory(out, ignored) ||
                         (!out.has_extension() && out != "-" && !fs::exists(out, ignored)))) {
    GRAPHKIT_RETURN_IF_ERROR(SaveFolder(model, out, EncodingFor(args)));
    return Exit::kFine;
  }
  GRAPHKIT_RETURN_IF_ERROR(SaveFile(model, out, EncodingFor(args)));
  const auto folder = [&](const fs::path& file) {
    return fs::absolute(file, ignored).parent_path();
  };
  if (is_saved_model && out != "-" && !fs::equivalent(folder(out), folder(model.path()), ignored)) {
    Note("note: only the graph was written; name a folder to copy the variables and assets too");
  }
  return Exit::kFine;
}

}  // namespace

Action ConvertCommand(Flags flags) {
  const auto args = std::make_shared<ConvertArguments>();
  flags.Positional("IN", args->in, "The model");
  flags.Positional("OUT", args->out, "A file; or for a SavedModel, a new folder or its own");
  flags
      .Value("--to", args->to,
             "The encoding (default: text for .pbtxt, .txt and \"-\", else binary)")
      .OneOf({"text", "binary"});
  flags.Value("--layout", args->layout, "Rewrite convolutions and poolings to this")
      .OneOf({"NHWC", "NCHW"});
  flags.Switch("--freeze", args->freeze, "Write a GraphDef in which the variables are constants");
  flags.Tags(args->load);
  flags.Value("--signature", args->signature, "The one to freeze (default: serving_default)")
      .Named("KEY");
  flags
      .Value("--output", args->outputs,
             "Freeze just what this needs (default: the evident outputs)")
      .Named("NAME");
  flags.Value("--checkpoint", args->checkpoint, "Freeze with these values, and not the model's own")
      .Named("PREFIX");
  flags.Example("graphdiff convert model.pb model.pbtxt");
  return [args] { return Convert(*args); };
}

}  // namespace graphkit::cli
