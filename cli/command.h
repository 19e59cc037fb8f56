// What a command needs in order to declare its flags, report and exit.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "graphkit/graph/model/model.h"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace graphkit::cli {

// As for `diff`.
enum class Exit : uint8_t { kFine = 0, kDifferent = 1, kTrouble = 2 };

using Action = std::function<absl::StatusOr<Exit>()>;

// A thin front to CLI11, whose header would cost each command's file ten seconds to compile. The
// variables must outlive the parse.
class Flags {
 public:
  class Option {
   public:
    explicit Option(CLI::Option* option) : option_(option) {}
    // How help shows the value.
    Option Named(const std::string& value_name);
    Option OneOf(const std::vector<std::string>& choices);
    // Also takes "a,b" for a list.
    Option CommaSeparated();
    Option AtLeast(double minimum);

   private:
    CLI::Option* option_;
  };

  explicit Flags(CLI::App& app) : app_(&app) {}

  // For declaring flags that may be given only with this one, and that help lists apart.
  Flags Needing(const std::string& name) const;

  void Positional(const std::string& name, std::string& value, const std::string& help);
  void Switch(const std::string& name, bool& value, const std::string& help);
  // T is std::string, int, int64_t, double, or std::vector<std::string> for a flag that repeats.
  template <typename T>
  Option Value(const std::string& name, T& value, const std::string& help);
  void Example(const std::string& command_line);

  // Those that several commands have.
  void MaxMemory(int64_t& bytes);
  void Timeout(double& seconds);
  void Tags(LoadOptions& options);
  void Format(std::string& format, const std::vector<std::string>& choices = {"text", "json"});

 private:
  CLI::Option* Adopt(CLI::Option* option) const;

  CLI::App* app_;
  CLI::Option* needed_ = nullptr;
};

// Each declares its flags, and returns what to do once they are parsed.
Action CanonCommand(Flags flags);
Action CheckCommand(Flags flags);
Action ConvertCommand(Flags flags);
Action DiffCommand(Flags flags);
Action HashCommand(Flags flags);
Action LayoutCommand(Flags flags);
Action RunCommand(Flags flags);
Action ShowCommand(Flags flags);

// A line on standard error. `text` must be safe to print.
void Note(absl::string_view text);

// Writes a result to standard output, and passes `exit` on.
absl::StatusOr<Exit> Print(absl::string_view text, Exit exit = Exit::kFine);

// As Model::Load, but "REVISION:path" is read from Git unless a file has that name.
absl::StatusOr<Model> LoadModel(const std::string& path, LoadOptions options);

// The library's messages name its options. This puts the flags that set them in their place.
std::string WithFlags(absl::string_view text);

// Loads a model to be shown or run, with a note if part of it was not understood.
absl::StatusOr<Model> LoadWithNotes(const std::string& path, const LoadOptions& options);

// Fails if writing a result to `path` would destroy a file of the model, or one of `inputs`.
absl::Status ExpectNothingOverwritten(const std::string& path, const Model& model,
                                      const std::vector<std::string>& inputs = {});

// For --timeout, where 0 is no limit.
std::optional<std::chrono::steady_clock::time_point> DeadlineAfter(double seconds);

// Splits NAME=VALUE at the first "=". `usage` is for the error.
absl::StatusOr<std::pair<std::string, std::string>> SplitPair(const std::string& text,
                                                              absl::string_view usage);

}  // namespace graphkit::cli
