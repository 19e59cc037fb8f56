// What shows only from outside a test: its leaks, its seed, its skipping and its crash.
#include <iostream>

#include "graphkit/testing/internal/planted.h"

namespace graphkit::test {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;

TEST(CheckLeaks, NamesWhatLeaked) {
  EXPECT_THAT(RunPlanted("Leak/*"),
              AllOf(HasSubstr("graph, held by its builder or by an Expr of it"),
                    HasSubstr("tensor float32[2,3]"), HasSubstr(R"(session of "graph")"),
                    EndsWith("It failed.")));
}

TEST(Random, AFailurePrintsASeedThatRepeatsIt) {
  const auto value = [](const std::string& mode, const std::string& environment) {
    const std::string output = RunPlanted("RandomFailure/" + mode, environment);
    return output.substr(output.find("the worst is"), 24);
  };
  EXPECT_THAT(RunPlanted("RandomFailure/*", "GRAPHKIT_SEED=77"), HasSubstr("GRAPHKIT_SEED=77"));
  EXPECT_EQ(value("eager", "GRAPHKIT_SEED=77"), value("graph", "GRAPHKIT_SEED=77"));
  EXPECT_NE(value("eager", "GRAPHKIT_SEED=77"), value("eager", ""));
}

TEST(Options, SkipOrFailWithTheReason) {
  EXPECT_THAT(RunPlanted("Skipped/*"), AllOf(HasSubstr("it needs ROCm"), EndsWith("It passed.")));
  EXPECT_THAT(RunPlanted("GpuOnly/*"), AllOf(HasSubstr("skipped: no GPU"), EndsWith("It passed.")));
  EXPECT_THAT(RunPlanted("ForcedGpu/*"), AllOf(HasSubstr("demands a device: no GPU"),
                                               Not(HasSubstr("It ran")), EndsWith("It failed.")));
  EXPECT_THAT(RunPlanted("NoMode/*"), HasSubstr("leave no mode"));
}

TEST(Main, PrintsAStackTraceOnACrash) {
  EXPECT_THAT(RunPlanted("Crash"), AllOf(HasSubstr("SIGSEGV"), HasSubstr("testing::Test::Run()")));
}

TEST(CapturedOutput, TakesCAndCppStreams) {
  const std::string text = [] {
    const CapturedOutput captured(stdout);
    std::cout << "one ";
    std::fputs("two", stdout);
    return captured.text();
  }();
  EXPECT_EQ(text, "one two");
  EXPECT_THAT(FailureOf([] { std::cerr << "careful"; }, Logs(HasSubstr("deprecated"))),
              HasSubstr(R"(which logs "careful")"));
}

TEST(TempFolder, GoesAwayWithItsFiles) {
  const std::filesystem::path file = [] {
    const TempFolder folder;
    EXPECT_EQ(Contents(folder.Write("a/b", "text")), "text");
    return folder.path();
  }();
  EXPECT_FALSE(std::filesystem::exists(file));
}

TEST(Process, KnowsItsPortsAndItsBuild) {
  EXPECT_THAT(PickUnusedPort(), AllOf(::testing::Gt(1023), ::testing::Ne(PickUnusedPort())));
  EXPECT_TRUE(IsBuiltWithCuda() || !IsGpuAvailable());
  EXPECT_EQ(GpuDeviceName().empty(), !IsGpuAvailable());
  EXPECT_EQ(GpuSupportsHalfMatMulAndConv(), IsGpuAvailable());
}

}  // namespace
}  // namespace graphkit::test
