// What the manual and --help say of the command.
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "graphkit/testing/internal/shell.h"

namespace graphkit::test {
namespace {

using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::Not;

// The lines of the first code block after `marker` in a page.
std::string CodeAfter(const std::string& page, const std::string& marker) {
  const std::string text = Contents(page);
  const size_t start = text.find('\n', text.find("```", text.find(marker))) + 1;
  return text.substr(start, text.find("```", start) - start);
}

TEST_F(Graphdiff, WorksInGitAsTheManualSays) {
  const Outcome setup = Shell(
      "set -e; git init -q repo; cd repo; git config user.name t; git config user.email "
      "t@example.com\n" +
      CodeAfter("docs/comparing.md", "## Git") +
      "graphdiff convert ../v1.pbtxt model.pb; cp -r ../testdata/keras/exported/ saved; git add .; "
      "git commit -qm one\n"
      "graphdiff convert ../v2.pbtxt model.pb; cp -r ../testdata/keras/exported_elsewhere/. saved");
  ASSERT_EQ(setup.status, 0) << setup.err;
  EXPECT_THAT(Shell("cd repo; git diff model.pb").out,
              HasSubstr("\n+node dense_1/activation = Tanh\n"));
  EXPECT_THAT(Shell("cd repo; git diff saved/saved_model.pb"),
              FieldsAre(0, Not(HasSubstr("@@")), ""));
  EXPECT_THAT(Shell("cd repo; git difftool -y -t graphdiff model.pb").out,
              HasSubstr("op: Relu -> Tanh"));
  EXPECT_THAT(Shell("cd repo; cp model.pb new.pb; git add new.pb; git difftool -y -t graphdiff "
                    "--cached new.pb")
                  .out,
              HasSubstr("16 nodes added"));
  EXPECT_THAT(Shell("cd repo; cp -r ../testdata/keras/retrained/. saved\n" +
                    CodeAfter("docs/comparing.md", "whole folders"))
                  .out,
              HasSubstr("12 variables changed"));
}

// Each "$ graphdiff ..." in the manual is followed by what it prints.
TEST_F(Graphdiff, PrintsWhatTheManualShows) {
  int commands = 0;
  for (const char* page : {"README.md", "docs/cli.md", "docs/comparing.md", "docs/divergence.md",
                           "docs/files.md", "docs/running.md"}) {
    const std::vector<std::string> parts = absl::StrSplit(Contents(page), "\n$ ");
    for (size_t i = 1; i < parts.size(); ++i, ++commands) {
      const std::pair<std::string, std::string> shown =
          absl::StrSplit(parts[i].substr(0, parts[i].find("```")), absl::MaxSplits('\n', 1));
      const std::string printed = Shell(shown.first + " 2>&1").out;
      EXPECT_EQ(absl::StripTrailingAsciiWhitespace(printed),
                absl::StripTrailingAsciiWhitespace(shown.second))
          << page << ": " << shown.first;
    }
  }
  EXPECT_GE(commands, 5);
}

TEST_F(Graphdiff, EveryCommandHasAnExampleAndEveryFlagIsInTheManual) {
  const auto words = [&](const std::string& script) -> std::vector<std::string> {
    return absl::StrSplit(Shell(script).out, '\n', absl::SkipEmpty());
  };
  const std::string manual = Contents("docs/cli.md");
  const auto commands =
      words(R"(graphdiff --help | sed -n '/^Commands/,/^$/s/^  \([a-z]*\) .*/\1/p')");
  EXPECT_GE(commands.size(), 8);
  for (const std::string& command : commands) {
    const std::string help = Cat("graphdiff ", command, " --help");
    EXPECT_THAT(Shell(help), FieldsAre(0, HasSubstr("Example:\n"), ""));
    for (const std::string& flag : words(help + " | grep -o -e '^  --[a-z-]*' | cut -c 3-"))
      EXPECT_THAT(manual, HasSubstr(flag)) << command;
  }
}

}  // namespace
}  // namespace graphkit::test
