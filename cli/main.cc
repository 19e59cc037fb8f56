// The list of commands, and all that touches CLI11.
#include <array>
#include <csignal>
#include <cstdio>
#include <limits>

#include "CLI/CLI.hpp"
#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "graphkit/cli/command.h"
#include "graphkit/cli/progress.h"

namespace graphkit::cli {

Flags::Option Flags::Option::Named(const std::string& value_name) {
  return Option(option_->type_name(value_name));
}

Flags::Option Flags::Option::OneOf(const std::vector<std::string>& choices) {
  option_->check(CLI::IsMember(choices).description(""));
  return Named(absl::StrJoin(choices, "|"));
}

Flags::Option Flags::Option::CommaSeparated() { return Option(option_->delimiter(',')); }

Flags::Option Flags::Option::AtLeast(double minimum) {
  return Option(option_->check([minimum](const std::string& text) {
    return std::strtod(text.c_str(), nullptr) >= minimum
               ? ""
               : Cat("must be a number, at least ", minimum);
  }));
}

Flags Flags::Needing(const std::string& name) const {
  Flags dependent = *this;
  dependent.needed_ = app_->get_option(name);
  return dependent;
}

CLI::Option* Flags::Adopt(CLI::Option* option) const {
  return needed_ == nullptr ? option : option->needs(needed_)->group("With " + needed_->get_name());
}

void Flags::Positional(const std::string& name, std::string& value, const std::string& help) {
  app_->add_option(name, value, help)->required()->type_name("");
}

void Flags::Switch(const std::string& name, bool& value, const std::string& help) {
  Adopt(app_->add_flag(name, value, help));
}

template <typename T>
Flags::Option Flags::Value(const std::string& name, T& value, const std::string& help) {
  // One word each time, or a list would swallow the model's name.
  return Option(Adopt(app_->add_option(name, value, help))->allow_extra_args(false));
}
template Flags::Option Flags::Value(const std::string&, std::string&, const std::string&);
template Flags::Option Flags::Value(const std::string&, int&, const std::string&);
template Flags::Option Flags::Value(const std::string&, int64_t&, const std::string&);
template Flags::Option Flags::Value(const std::string&, double&, const std::string&);
template Flags::Option Flags::Value(const std::string&, std::vector<std::string>&,
                                    const std::string&);

void Flags::Example(const std::string& command_line) {
  app_->footer("Example:\n  " + command_line);
}

void Flags::MaxMemory(int64_t& bytes) {
  Adopt(app_->add_option("--max-memory", bytes,
                         "Fail rather than hold more tensors than this, such as 512M or 4G"))
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false).description(""))
      ->type_name("SIZE");
}

void Flags::Timeout(double& seconds) {
  Value("--timeout", seconds, "Give up after this long").Named("SECONDS").AtLeast(0);
}

void Flags::Tags(LoadOptions& options) {
  Value("--tags", options.tags, "Pick the meta graph of a SavedModel")
      .Named("A,B")
      .CommaSeparated();
}

void Flags::Format(std::string& format, const std::vector<std::string>& choices) {
  Value("--format", format, "How to print the result (default: text)").OneOf(choices);
}

namespace {

struct Command {
  const char* name;
  const char* help;
  Action (*declare)(Flags);
};

constexpr auto kCommands = std::to_array<Command>({
    {"diff", "Say what changed between two models (the default command)", DiffCommand},
    {"show", "Describe a model, or one of its nodes", ShowCommand},
    {"check", "Assert which ops a model has", CheckCommand},
    {"run", "Run a model", RunCommand},
    {"convert", "Write a model as binary or text, frozen, or in another layout", ConvertCommand},
    {"layout", "Convert a .npy file between layouts", LayoutCommand},
    {"canon", "Print a model as stable text, for git diff", CanonCommand},
    {"hash", "Print a digest that equal models share", HashCommand},
});

// In reverse, as CLI11 takes them, and with "diff" put in where no command is named.
std::vector<std::string> Arguments(absl::Span<char*> argv) {
  std::vector<std::string> words(argv.rbegin(), argv.rend() - 1);
  if (words.empty()) return words;
  const std::string& first = words.back();
  const bool is_command = std::ranges::count(kCommands, first, &Command::name) > 0;
  if (!is_command && first != "-h" && first != "--help" && first != "--version")
    words.emplace_back("diff");
  return words;
}

absl::StatusOr<Exit> Main(absl::Span<char*> argv) {
  CLI::App app("Compares, describes and runs TensorFlow, ONNX and TensorFlow Lite models.",
               "graphdiff");
  app.set_version_flag("--version", "graphdiff " GRAPHKIT_VERSION);
  app.require_subcommand(1);
  app.footer(
      "A model is a GraphDef, a MetaGraph, a SavedModel, a checkpoint, ONNX or TFLite;\n"
      "\"-\" is standard input, and HEAD~1:path is read from Git.\n"
      "Exit status: 0 equal or fine, 1 different, 2 trouble.\n\n"
      "Example:\n  graphdiff old/saved_model new/saved_model");
  std::map<const CLI::App*, Action> actions;
  for (const Command& command : kCommands) {
    CLI::App* parser = app.add_subcommand(command.name, command.help)->group("Commands");
    actions[parser] = command.declare(Flags(*parser));
  }
  try {
    app.parse(Arguments(argv));
  } catch (const CLI::Success& done) {
    app.exit(done);
    return Exit::kFine;
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    if (chosen.empty()) return Invalid("no command was given\n", app.help());
    return Invalid(Printable(error.what()), "; see graphdiff ", chosen[0]->get_name(), " --help");
  }
  const absl::Cleanup hider = [] { HideProgress(); };
  ShowProgress("working");
  return actions.at(app.get_subcommands()[0])();
}

}  // namespace
}  // namespace graphkit::cli

int main(int argc, char** argv) {
  using graphkit::cli::Exit;
  // A closed pipe ends the process quietly, even if the parent ignores that signal.
  std::signal(SIGPIPE, SIG_DFL);
  try {
    const absl::StatusOr<Exit> exit = graphkit::cli::Main({argv, static_cast<size_t>(argc)});
    if (exit.ok()) return static_cast<int>(*exit);
    graphkit::cli::Note(exit.status().message());
  } catch (const std::bad_alloc&) {
    std::fputs("graphdiff: out of memory\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "graphdiff: %s\n", error.what());
  }
  return static_cast<int>(Exit::kTrouble);
}
