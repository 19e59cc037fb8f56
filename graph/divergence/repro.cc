#include "graphkit/graph/divergence/repro.h"

#include "absl/strings/str_replace.h"
#include "graphkit/graph/exec/freeze.h"
#include "graphkit/graph/model/save.h"
#include "graphkit/kernels/base/file.h"
#include "graphkit/kernels/tensor/npy.h"

namespace graphkit::divergence {
namespace {

std::string ShellWord(absl::string_view text) {
  return Cat(" '", absl::StrReplaceAll(text, {{"'", R"('\'')"}}), "'");
}

std::string SettingsOf(const char* flag, const SessionOptions& options) {
  return options.device == "cpu" ? "" : Cat(" ", flag, ShellWord(options.device));
}

}  // namespace

absl::Status WriteRepro(const Fault& fault, const Both<const TracedRun*>& runs,
                        const Both<Feeds>& feeds, const RunDiffOptions& options) {
  const auto name_of = [&](int side, Endpoint endpoint) {
    return runs[side]->program().graph.TensorName(endpoint);
  };
  std::vector<std::string> fetches;
  fetches.reserve(fault.inputs.size());
  for (const Link& link : fault.inputs) fetches.push_back(name_of(0, link.ends[0]));
  SessionOptions plain = options.a;
  plain.optimize = false;
  GRAPHKIT_ASSIGN_OR_RETURN(const Session session,
                            Session::Create(runs[0]->stepper().model(), plain));
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Tensor> values, session.Run(feeds[0], fetches));

  return WriteFolder(options.repro, [&](const std::filesystem::path& folder) -> absl::Status {
    const Both<std::string> outputs = {name_of(0, fault.end[0]), name_of(1, fault.end[1])};
    std::string command = Cat("graphdiff a.pb b.pb --run --no-optimize --rtol ", options.rtol,
                              " --atol ", options.atol, SettingsOf("--a-with", options.a),
                              SettingsOf("--b-with", options.b), " --output", ShellWord(outputs[0]),
                              " --map", ShellWord(Cat(outputs[0], "=", outputs[1])));
    Both<FreezeOptions> parts = {
        FreezeOptions{.keep = {outputs[0]}, .checkpoint = options.a.checkpoint},
        FreezeOptions{.keep = {outputs[1]}, .checkpoint = options.b.checkpoint}};
    for (size_t i = 0; i < values.size(); ++i) {
      const std::string name = Cat("repro_input_", i);
      parts[0].cuts.push_back({fetches[i], {name, values[i].spec()}});
      parts[1].cuts.push_back(
          {name_of(1, fault.inputs[i].ends[1]), {name, fault.inputs[i].spec_in_b}});
      GRAPHKIT_RETURN_IF_ERROR(SaveNpy(values[i], folder / (name + ".npy")));
      command += Cat(" --input ", name, "=", name, ".npy");
    }
    for (const int side : {0, 1}) {
      GRAPHKIT_ASSIGN_OR_RETURN(const Model part,
                                Freeze(runs[side]->stepper().model(), parts[side]));
      GRAPHKIT_RETURN_IF_ERROR(
          SaveFile(part, folder / (side == 0 ? "a.pb" : "b.pb"), Encoding::kBinary));
    }
    return WriteFile(folder / "run.sh", Cat("cd \"$(dirname \"$0\")\" &&\n", command, " \"$@\"\n"));
  });
}

}  // namespace graphkit::divergence
