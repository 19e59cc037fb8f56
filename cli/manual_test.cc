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
      CodeAfter("docs/git.md", "## `git diff` and `git difftool`") +
      "graphdiff convert ../v1.pbtxt model.pb; cp -r ../testdata/keras/exported/ saved; git add .; "
      "git commit -qm one\n"
      "graphdiff convert ../v2.pbtxt model.pb; cp -r ../testdata/keras/exported_elsewhere/. saved");
  ASSERT_EQ(setup.status, 0) << setup.err;
  EXPECT_THAT(Shell("cd repo; git diff model.pb").out,
              HasSubstr("\n+node dense_1/activation = Tanh\n"));
  EXPECT_THAT(Shell("cd repo; git diff saved/saved_model.pb"),
              FieldsAre(0, Not(HasSubstr("@@")), ""));
  EXPECT_THAT(Shell("cd repo; git difftool -y -t graphdiff model.pb").out,
              HasSubstr("Relu -> Tanh"));
  EXPECT_THAT(Shell("cd repo; cp model.pb new.pb; git add new.pb; git difftool -y -t graphdiff "
                    "--cached new.pb")
                  .out,
              HasSubstr("layers added"));
  EXPECT_THAT(Shell("cd repo; cp -r ../testdata/keras/retrained/. saved; git diff saved"),
              FieldsAre(0, HasSubstr("\n+  value: float32[3,3,"), ""));
  EXPECT_THAT(Shell("cd repo; git difftool -y -t graphdiff saved"),
              FieldsAre(0, HasSubstr("variables changed"), ""));
}

TEST_F(Graphdiff, ReadsModelsFromGit) {
  // A filter stands in for Git LFS, which is one too.
  const Outcome setup = Shell(
      "set -e; git init -q repo; cd repo; git config user.name t; git config user.email "
      "t@example.com\n"
      "git config filter.packed.clean base64; git config filter.packed.smudge 'base64 -d'\n"
      "echo '*.data-* filter=packed' > .gitattributes; mkdir 'a b'; cp -rL "
      "../testdata/keras/exported 'a b/saved'\n"
      "cp -rL ../testdata/checkpoints/kinds .; cp ../v1.pbtxt m.pbtxt; git add .; git commit -qm "
      "one\n"
      "cp -r ../testdata/keras/retrained/. 'a b/saved'; git commit -qam two; mkdir ../tmp");
  ASSERT_EQ(setup.status, 0) << setup.err;
  const auto in_repo = [&](const std::string& command) {
    return Shell("export TMPDIR=$PWD/tmp; cd repo; " + command);
  };
  EXPECT_THAT(
      in_repo("cd 'a b'; graphdiff HEAD~1:saved saved"),
      FieldsAre(1, HasSubstr("HEAD~1:saved -> saved: the same graph; 11 of 11 weights changed"),
                ""));
  for (const char* pair :
       {"'HEAD:a b/saved/' 'a b/saved'", "'HEAD:a b/saved/saved_model.pb' 'a b/saved'",
        "HEAD:kinds/ckpt kinds/ckpt", "HEAD:kinds/ckpt.index HEAD~1:./kinds/ckpt",
        "HEAD:m.pbtxt m.pbtxt"})
    EXPECT_THAT(in_repo(Cat("graphdiff -q ", pair)), FieldsAre(0, "", "")) << pair;
  EXPECT_EQ(in_repo("cd kinds; graphdiff -q HEAD:m.pbtxt ../m.pbtxt").status, 0);
  EXPECT_THAT(in_repo("graphdiff HEAD:other m.pbtxt"),
              FieldsAre(2, "", HasSubstr("HEAD:other: there is no such file")));
  EXPECT_THAT(in_repo("graphdiff nowhere:m.pbtxt m.pbtxt"),
              FieldsAre(2, "", HasSubstr("git says")));
  EXPECT_EQ(in_repo("cp ../v2.pbtxt HEAD:m.pbtxt; graphdiff -q HEAD:m.pbtxt ../v2.pbtxt").status,
            0);
  EXPECT_EQ(Shell("ls -A tmp").out, "");
}

// Each "$ graphdiff ..." in the manual is followed by what it prints.
TEST_F(Graphdiff, PrintsWhatTheManualShows) {
  int commands = 0;
  for (const char* page : {"README.md", "docs/cli.md", "docs/comparing.md", "docs/divergence.md",
                           "docs/files.md", "docs/reports.md", "docs/running.md"}) {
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
