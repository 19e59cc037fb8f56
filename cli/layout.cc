#include "graphkit/kernels/layout/layout.h"

#include "graphkit/cli/command.h"
#include "graphkit/kernels/base/file.h"
#include "graphkit/kernels/tensor/npy.h"

namespace graphkit::cli {
namespace {

struct LayoutArguments {
  std::string in;
  std::string out;
  std::string from;
  std::string to;
  LayoutOptions options;
};

absl::StatusOr<Exit> ConvertLayout(const LayoutArguments& args) {
  GRAPHKIT_REQUIRE(!args.from.empty() && !args.to.empty(), "--from and --to are required");
  GRAPHKIT_ASSIGN_OR_RETURN(const Layout from, ParseLayout(args.from), "--from");
  GRAPHKIT_ASSIGN_OR_RETURN(const Layout to, ParseLayout(args.to), "--to");
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor x, LoadNpy(args.in));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor converted, ConvertLayout(x, from, to, args.options),
                            DisplayName(args.in));
  GRAPHKIT_RETURN_IF_ERROR(SaveNpy(converted, args.out));
  return Exit::kFine;
}

}  // namespace

Action LayoutCommand(Flags flags) {
  const auto args = std::make_shared<LayoutArguments>();
  flags.Positional("IN", args->in, "A .npy file");
  flags.Positional("OUT", args->out, "Where the result goes");
  flags.Value("--from", args->from, "The layout of IN, such as NHWC, NCHW, NCHW_VECT_C or HWIO")
      .Named("LAYOUT");
  flags.Value("--to", args->to, "The layout of OUT").Named("LAYOUT");
  flags.Value("--lanes", args->options.lanes, "Of a VECT layout: 4 or 32 (default: 4)").Named("N");
  flags.Switch("--pad", args->options.pad_channels, "Fill the last group of lanes with zeros");
  flags.Example("graphdiff layout image.npy planar.npy --from NHWC --to NCHW");
  return [args] { return ConvertLayout(*args); };
}

}  // namespace graphkit::cli
