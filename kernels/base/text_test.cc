#include "graphkit/kernels/base/text.h"

#include "graphkit/kernels/base/suggest.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

TEST(Printable, EscapesWhatCouldActOnATerminal) {
  EXPECT_EQ(Printable("a\x1b[2J\n\r\x7f"), R"(a\x1b[2J\n\x0d\x7f)");
  EXPECT_EQ(Printable("\xc2\x9b"), R"(\xc2\x9b)");  // A C1 control.
  EXPECT_EQ(Printable(std::string{'\xe2', '\x80', '\xae'}),
            R"(\xe2\x80\xae)");  // Right-to-left override.
  EXPECT_EQ(Printable("\xc0\x9b\xff\xe2\x82"),
            R"(\xc0\x9b\xff\xe2\x82)");  // Overlong, invalid, cut.
}

TEST(Printable, LeavesTextInAnyScript) { EXPECT_EQ(Printable("modèle 模型 🙂"), "modèle 模型 🙂"); }

TEST(Quote, EscapesQuotesAndBackslashes) { EXPECT_EQ(Quote(R"(a"b\c)"), R"("a\"b\\c")"); }

TEST(Format, Numbers) {
  EXPECT_EQ(FormatNumber(0.001F), "0.001");
  EXPECT_EQ(FormatNumber(1e-5F), "1e-05");
  EXPECT_EQ(FormatNumber(-0.0F), "-0");
  EXPECT_EQ(FormatNumber(std::nextafter(1.0F, 2.0F)), "1.0000001");
  EXPECT_EQ(FormatCount(-123456), "-123,456");
  EXPECT_EQ(Plural(1, "node"), "1 node");
  EXPECT_EQ(Plural(1000, "node"), "1,000 nodes");
  EXPECT_EQ(FormatBytes(999), "999 B");
  EXPECT_EQ(FormatBytes(999'999), "1.0 MB");
  EXPECT_EQ(FormatBytes(INT64_MAX), "9.2 EB");
}

TEST(DidYouMean, FindsTyposAndMissingScopes) {
  const std::vector<absl::string_view> names = {"logits", "model/dense/Relu", "x", "y"};
  EXPECT_EQ(DidYouMean("Logit", names), R"(; did you mean "logits"?)");
  EXPECT_EQ(DidYouMean("Relu", names), R"(; did you mean "model/dense/Relu"?)");
  EXPECT_EQ(DidYouMean("import/logits", names), R"(; did you mean "logits"?)");
  EXPECT_EQ(DidYouMean("z", names), "");
}

}  // namespace
}  // namespace graphkit::test
