#include "graphkit/graph/divergence/repro.h"

#include "absl/strings/str_replace.h"
#include "graphkit/graph/exec/freeze.h"
#include "graphkit/graph/formats/tensorflow/records.h"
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

std::string CommandFor(const Both<std::string>& models, const RunDiffOptions& options) {
  return Cat("graphdiff ", models[0], " ", models[1], " --run --no-optimize --rtol ", options.rtol,
             " --atol ", options.atol, SettingsOf("--a-with", options.a),
             SettingsOf("--b-with", options.b));
}

// Gives the name of the file. NumPy would drop the zero bytes that an Example or an image may end
// in.
absl::StatusOr<std::string> SaveInput(const Tensor& value, const std::filesystem::path& folder,
                                      size_t number) {
  const auto strings =
      value.dtype() == DType::kString ? value.ToVector<std::string>() : std::vector<std::string>();
  const bool needs_records =
      std::ranges::any_of(strings, [](const std::string& text) { return text.ends_with('\0'); });
  std::string records;
  for (const std::string& text : strings) records += EncodeRecord(text);
  std::string file = Cat("repro_input_", number, needs_records ? ".tfrecord" : ".npy");
  GRAPHKIT_RETURN_IF_ERROR(needs_records ? WriteFile(folder / file, records)
                                         : SaveNpy(value, folder / file));
  return file;
}

absl::Status WriteScript(const std::filesystem::path& folder, const std::string& command) {
  return WriteFile(folder / "run.sh", Cat("cd \"$(dirname \"$0\")\" &&\n", command, " \"$@\"\n"));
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
    std::string command =
        Cat(CommandFor({"a.pb", "b.pb"}, options), " --output", ShellWord(outputs[0]), " --map",
            ShellWord(Cat(outputs[0], "=", outputs[1])));
    Both<FreezeOptions> parts = {
        FreezeOptions{.keep = {outputs[0]}, .checkpoint = options.a.checkpoint},
        FreezeOptions{.keep = {outputs[1]}, .checkpoint = options.b.checkpoint}};
    for (size_t i = 0; i < values.size(); ++i) {
      const std::string name = Cat("repro_input_", i);
      parts[0].cuts.push_back({fetches[i], {name, values[i].spec()}});
      parts[1].cuts.push_back(
          {name_of(1, fault.inputs[i].ends[1]), {name, fault.inputs[i].spec_in_b}});
      GRAPHKIT_ASSIGN_OR_RETURN(const std::string file, SaveInput(values[i], folder, i));
      command += Cat(" --input ", name, "=", file);
    }
    for (const int side : {0, 1}) {
      GRAPHKIT_ASSIGN_OR_RETURN(const Model part,
                                Freeze(runs[side]->stepper().model(), parts[side]));
      GRAPHKIT_RETURN_IF_ERROR(
          SaveFile(part, folder / (side == 0 ? "a.pb" : "b.pb"), Encoding::kBinary));
    }
    return WriteScript(folder, command);
  });
}

absl::Status WriteRepro(const Both<std::string>& encoded,
                        const std::vector<std::pair<std::string, Tensor>>& inputs,
                        const RunDiffOptions& options) {
  return WriteFolder(options.repro, [&](const std::filesystem::path& folder) -> absl::Status {
    std::string command = CommandFor({"a.pb", "b.pb"}, options) + " --output result";
    for (size_t i = 0; const auto& [name, value] : inputs) {
      GRAPHKIT_ASSIGN_OR_RETURN(const std::string file, SaveInput(value, folder, i++));
      command += Cat(" --input ", name, "=", file);
    }
    for (const int side : {0, 1})
      GRAPHKIT_RETURN_IF_ERROR(WriteFile(folder / (side == 0 ? "a.pb" : "b.pb"), encoded[side]));
    return WriteScript(folder, command);
  });
}

absl::Status WriteWholeRepro(const Both<Model>& models, const std::string& signature,
                             const Feeds& feeds, const RunDiffOptions& options) {
  Both<std::string> paths;
  for (const int side : {0, 1}) {
    GRAPHKIT_REQUIRE(!models[side].path().empty(), "a model is in no file");
    paths[side] = ShellWord(std::filesystem::absolute(models[side].path()).string()).substr(1);
  }
  return WriteFolder(options.repro, [&](const std::filesystem::path& folder) -> absl::Status {
    std::string command = Cat(CommandFor(paths, options),
                              signature.empty() ? "" : " --signature" + ShellWord(signature),
                              options.a.initialize ? " --initialize" : "");
    for (size_t i = 0; const auto& [tensor, value] : feeds) {
      GRAPHKIT_ASSIGN_OR_RETURN(const std::string file, SaveInput(value, folder, i++));
      command += " --input" + ShellWord(Cat(tensor, "=", file));
    }
    return WriteScript(folder, command);
  });
}

}  // namespace graphkit::divergence
