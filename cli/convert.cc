#include "absl/strings/ascii.h"
#include "graphkit/cli/command.h"
#include "graphkit/graph/model/save.h"

namespace graphkit::cli {
namespace {

namespace fs = std::filesystem;

struct Arguments {
  std::string in;
  std::string out;
  std::string to;
};

Encoding EncodingFor(const Arguments& args) {
  if (!args.to.empty()) return args.to == "text" ? Encoding::kText : Encoding::kBinary;
  const std::string extension = absl::AsciiStrToLower(fs::path(args.out).extension().string());
  for (const char* text : {".pbtxt", ".pbtext", ".prototxt", ".textproto", ".txtpb", ".txt"}) {
    if (extension == text) return Encoding::kText;
  }
  return args.out == "-" ? Encoding::kText : Encoding::kBinary;
}

absl::StatusOr<Exit> Convert(const Arguments& args) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Model model, Model::Load(args.in));
  const fs::path out = args.out;
  std::error_code ignored;
  const bool is_saved_model = model.kind() == ModelKind::kSavedModel;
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
  const auto args = std::make_shared<Arguments>();
  flags.Positional("IN", args->in, "The model");
  flags.Positional("OUT", args->out, "A file; or for a SavedModel, a new folder");
  flags
      .Value("--to", args->to,
             "The encoding (default: text for .pbtxt, .txt and \"-\", else binary)")
      .OneOf({"text", "binary"});
  flags.Example("graphdiff convert model.pb model.pbtxt");
  return [args] { return Convert(*args); };
}

}  // namespace graphkit::cli
