#include "graphkit/cli/command.h"

#include <cstdio>

#include "graphkit/cli/progress.h"
#include "graphkit/kernels/base/file.h"

namespace graphkit::cli {

void Note(absl::string_view text) {
  HideProgress();
  std::fputs(Cat("graphdiff: ", text, "\n").c_str(), stderr);
}

absl::StatusOr<Exit> Print(absl::string_view text, Exit exit) {
  HideProgress();
  GRAPHKIT_RETURN_IF_ERROR(WriteFile("-", text));
  return exit;
}

absl::StatusOr<Model> LoadWithNotes(const std::string& path, const LoadOptions& options) {
  ShowProgress("loading " + DisplayName(path));
  GRAPHKIT_ASSIGN_OR_RETURN(Model model, Model::Load(path, options));
  if (!model.skipped_field().empty()) {
    Note(Cat("note: ", model.name(), ": ", model.skipped_field(), "; such fields are skipped"));
  }
  ShowProgress("working on " + model.name());
  return model;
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
