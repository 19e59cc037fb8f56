// Tests that are meant to fail, to be skipped or to crash. process_test.cc and golden_test.cc run
// them and read what they print.
#include <csignal>

#include "graphkit/testing/testing.h"

namespace graphkit::test {
namespace {

GRAPHKIT_TEST(Planted, Leak, .modes = {Mode::kGraph}, .check_leaks = true) {
  static const Tensor tensor = Random({2, 3});
  static const Expr node = Constant(1);
  static const Session session = Must(TestSession::Underlying());
}

GRAPHKIT_TEST(Planted, RandomFailure) { EXPECT_THAT(Random({1}), TensorEq({5})); }

GRAPHKIT_TEST(Planted, Skipped, .skip = SkipIf(!IsBuiltWithRocm(), "it needs ROCm")) { FAIL(); }

GRAPHKIT_TEST(Planted, GpuOnly, .placement = Placement::kGpuOnly) { FAIL() << "It ran."; }

GRAPHKIT_TEST(Planted, ForcedGpu, .placement = Placement::kForceGpu) { FAIL() << "It ran."; }

GRAPHKIT_TEST(Planted, NoMode, .modes = {Mode::kEager}, .only = Api::kV1) {}

TEST(Planted, Crash) { std::raise(SIGSEGV); }

// These seem to be in a file of the working folder, so that it is that folder which changes.
#line 1 "planted_source.cc"
TEST(Planted, Inline) { EXPECT_THAT("say \"new\"\n", MatchesInline("old")); }
GRAPHKIT_TEST(Planted, Golden) {
  const float value = std::stof(Contents("value"));
  GraphBuilder graph;
  {
    const GraphScope scope(graph);
    Constant(value);
  }
  EXPECT_THAT(graph, MatchesGoldenGraph());
  EXPECT_THAT(Feed({value, 0.0}), MatchesGoldenTensor());
  EXPECT_THAT(Cat("first\n", value, "\nlast\n"), MatchesGoldenText());
  EXPECT_THAT(CallOp(Cat("Planted", value), {}), MatchesGoldenError("error"));
}
GRAPHKIT_TEST(Planted, Fickle) {
  EXPECT_THAT(ToString(CurrentSettings().mode), MatchesGoldenText());
}

}  // namespace
}  // namespace graphkit::test
