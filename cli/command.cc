#include "graphkit/cli/command.h"

#include <cstdio>

#include "absl/strings/str_replace.h"
#include "graphkit/cli/git.h"
#include "graphkit/cli/progress.h"
#include "graphkit/graph/formats/tensorflow/model_files.h"
#include "graphkit/kernels/base/file.h"

namespace graphkit::cli {

void Note(absl::string_view text) {
  HideProgress();
  std::fputs(Cat("graphdiff: ", WithFlags(text), "\n").c_str(), stderr);
}

absl::StatusOr<Exit> Print(absl::string_view text, Exit exit) {
  HideProgress();
  GRAPHKIT_RETURN_IF_ERROR(WriteFile("-", text));
  return exit;
}

std::string WithFlags(absl::string_view text) {
  return absl::StrReplaceAll(text,
                             {{"CompareRuns()", "--run"},
                              {"RunDiffOptions::data", "--data"},
                              {"RunDiffOptions::gates", "--min-snr, --min-cosine or --min-top1"},
                              {"RunDiffOptions::atol", "--atol"},
                              {"RunDiffOptions::inputs", "--input"},
                              {"RunDiffOptions::outputs", "--output"},
                              {"RunDiffOptions::pairs", "--map"},
                              {"RunDiffOptions::ranges", "--range"},
                              {"RunDiffOptions::shapes", "--shape"},
                              {"RunDiffOptions::signature", "--signature"},
                              {"SessionOptions::initialize", "--initialize"},
                              {"TextOptions::all", "--all"}});
}

absl::StatusOr<Model> LoadModel(const std::string& path, LoadOptions options) {
  if (!IsGitPath(path)) return Model::Load(path, options);
  GRAPHKIT_ASSIGN_OR_RETURN(const std::filesystem::path copy, CopyFromGit(path), Printable(path));
  options.name = path;
  return Model::Load(copy, options);
}

absl::StatusOr<Model> LoadWithNotes(const std::string& path, const LoadOptions& options) {
  ShowProgress("loading " + DisplayName(path));
  GRAPHKIT_ASSIGN_OR_RETURN(Model model, LoadModel(path, options));
  if (!model.skipped_field().empty()) {
    Note(Cat("note: ", model.name(), ": ", model.skipped_field(), "; such fields are skipped"));
  }
  ShowProgress("working on " + model.name());
  return model;
}

absl::Status ExpectNothingOverwritten(const std::string& path, const Model& model,
                                      const std::vector<std::string>& inputs) {
  if (path.empty() || path == "-") return absl::OkStatus();
  const auto is_target = [&](const std::filesystem::path& file) {
    std::error_code ignored;
    return std::filesystem::is_regular_file(path, ignored) &&
           std::filesystem::equivalent(path, file, ignored);
  };
  GRAPHKIT_REQUIRE(!is_target(model.path()) && !IsDataOf(path, model), DisplayName(path),
                   ": that would overwrite the model ", model.name(), "; write somewhere else");
  GRAPHKIT_REQUIRE(std::ranges::none_of(inputs, is_target), DisplayName(path),
                   ": that would overwrite an input; write somewhere else");
  return absl::OkStatus();
}

std::optional<std::chrono::steady_clock::time_point> DeadlineAfter(double seconds) {
  using Clock = std::chrono::steady_clock;
  constexpr double kLongestWait = 1e9;
  if (seconds == 0) return std::nullopt;
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(
                            std::chrono::duration<double>(std::min(seconds, kLongestWait)));
}

absl::StatusOr<std::pair<std::string, std::string>> SplitPair(const std::string& text,
                                                              absl::string_view usage) {
  const size_t equals = text.find('=');
  GRAPHKIT_REQUIRE(equals != std::string::npos && equals > 0 && equals + 1 < text.size(),
                   "expected ", usage, ", not ", Quote(text));
  return std::pair(text.substr(0, equals), text.substr(equals + 1));
}

}  // namespace graphkit::cli
