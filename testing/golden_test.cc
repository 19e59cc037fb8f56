#include "graphkit/testing/detail/source_file.h"
#include "graphkit/testing/internal/planted.h"

namespace graphkit::test {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr const char* kUpdate = "GRAPHKIT_UPDATE_GOLDENS=1";

class Golden : public ::testing::Test {
 protected:
  Golden() { WriteSource(""); }

  // As it was when the program was built.
  fs::path WriteSource(const std::string& text) const {
    fs::path path = folder_.Write("planted_source.cc", text);
    fs::last_write_time(path, fs::last_write_time(path) - std::chrono::years(10));
    return path;
  }
  std::string RunWith(const std::string& value, const std::string& environment = "") const {
    folder_.Write("value", value);
    return RunPlanted("Golden/*", environment, folder_);
  }

  const TempFolder folder_;
};

TEST_F(Golden, FilesAreMadeCheckedAndRewritten) {
  EXPECT_THAT(RunWith("1"), AllOf(HasSubstr("there is no golden file"), HasSubstr(kUpdate),
                                  EndsWith("It failed.")));
  EXPECT_THAT(RunWith("1", kUpdate), EndsWith("It passed."));
  EXPECT_EQ(Contents(folder_.path() / "goldens/Planted.Golden.error.txt"),
            "NOT_FOUND: Planted1(): there is no such op\n");
  folder_.Write("goldens/Planted.Golden.txt",
                "\xEF\xBB\xBF"
                "first\r\n1\r\nlast");
  EXPECT_THAT(RunWith("1"), EndsWith("It passed."));
  EXPECT_THAT(RunWith("1", kUpdate), Not(HasSubstr("Rewrote")));

  EXPECT_THAT(RunWith("2"),
              AllOf(HasSubstr("Planted.Golden.pbtxt"), HasSubstr("1 -> "),
                    HasSubstr("the worst is 2 at [0], and should be 1"),
                    HasSubstr("from line 2 on:\n  - \"1\"\n  + \"2\"\nIf that is right"),
                    HasSubstr("+ \"NOT_FOUND: Planted2()"), EndsWith("It failed.")));
  EXPECT_THAT(RunWith("2", kUpdate), EndsWith("It passed."));
  EXPECT_THAT(RunWith("2"), EndsWith("It passed."));
}

TEST_F(Golden, ModesThatDisagreeCannotRewriteEachOther) {
  EXPECT_THAT(RunPlanted("Fickle/*", kUpdate, folder_),
              AllOf(HasSubstr("An earlier check"), EndsWith("It failed.")));
}

TEST_F(Golden, AnInlineStringIsRewrittenInItsSource) {
  const fs::path source =
      WriteSource("f(MatchesInline(\"old\"));\r\ng(MatchesInline(\"old\"));\r\n");
  EXPECT_THAT(RunPlanted("Inline", "", folder_),
              AllOf(HasSubstr("- \"old\""), HasSubstr(kUpdate), EndsWith("It failed.")));
  EXPECT_THAT(RunPlanted("Inline", kUpdate, folder_), EndsWith("It passed."));
  const std::string rewritten =
      "f(MatchesInline(R\"(say \"new\"\r\n)\"));\r\ng(MatchesInline(\"old\"));\r\n";
  EXPECT_EQ(Contents(source), rewritten);
  EXPECT_THAT(RunPlanted("Inline", kUpdate, folder_), HasSubstr("build it again"));
  EXPECT_EQ(Contents(source), rewritten);
}

TEST(SourceFile, FindsALiteralAmongLookAlikes) {
  const std::string source = R"x(F("a"); char c = '"';
// F("a")
/* F("a") */ G(";F(\"a\")", F(
   "" R"(a)"), F("b"));
H(F("a"), F("a"));
F(a);)x";
  for (const int line : {3, 4}) {
    const internal::Literal found = Must(internal::FindLiteral(source, line, "F", "a"));
    EXPECT_EQ(source.substr(found.begin, found.end - found.begin), R"x("" R"(a)")x");
  }
  EXPECT_THAT(internal::FindLiteral(source, 5, "F", "a"), FailsWith(HasSubstr("two calls")));
  EXPECT_THAT(internal::FindLiteral(source, 6, "F", "a"), FailsWith(HasSubstr("not a string")));
}

TEST(SourceFile, ReadsBackWhatItWrites) {
  for (const std::string& value :
       std::vector<std::string>{"", "plain", "a\\b", ")\" )x\"", "\r\n\t\0011", "ü\n"}) {
    EXPECT_THAT(internal::FindLiteral("F(" + internal::ToLiteral(value) + ");", 1, "F", value),
                IsOk());
  }
}

}  // namespace
}  // namespace graphkit::test
