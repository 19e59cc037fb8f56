// Comparing with DiffOptions::ignore_nodes.
#include "graphkit/graph/diff/canon.h"
#include "graphkit/testing/internal/changes.h"

namespace graphkit::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

std::vector<std::string> WithoutDebug(const std::string& a, const std::string& b) {
  return Changes(a, b, {.ignore_nodes = {"debug"}});
}

// Two inputs, and a write to a variable.
std::string Sources() {
  return PlaceholderText("x") + PlaceholderText("z") + OpText("v", "VariableV2") +
         OpText("write", "Assign", {"v", "x"});
}

TEST(IgnoredNodes, EachOutputOfAnIdentityNStandsForItsOwnInput) {
  const std::string both = Sources() + OpText("debug", "IdentityN", {"x", "z"}) +
                           OpText("debug_1", "IdentityN", {"debug:1", "debug"});
  const std::string plain = Sources() + OpText("y", "Sub", {"x", "z"});
  EXPECT_THAT(WithoutDebug(plain, both + OpText("y", "Sub", {"debug", "debug:1"})), IsEmpty());
  EXPECT_THAT(WithoutDebug(plain, both + OpText("y", "Sub", {"debug_1:1", "debug_1"})), IsEmpty());
  EXPECT_THAT(WithoutDebug(plain, both + OpText("y", "Sub", {"debug:1", "debug"})),
              ElementsAre("~y input 0: x -> z; input 1: z -> x"));
}

TEST(IgnoredNodes, TheLaterOutputsOfOtherOpsStayApart) {
  const auto model = [](const std::string& op, const std::string& data, const std::string& port) {
    return Sources() + OpText("debug_" + op, op, {data, "z"}) +
           OpText("y", "Neg", {Cat("debug_", op, ":", port)});
  };
  EXPECT_THAT(WithoutDebug(model("Switch", "x", "1"), model("RefSwitch", "x", "1")), IsEmpty());
  EXPECT_THAT(WithoutDebug(model("Switch", "x", "1"), model("Switch", "x", "0")), Not(IsEmpty()));
  EXPECT_THAT(WithoutDebug(model("Switch", "x", "1"), model("Switch", "v", "1")), Not(IsEmpty()));
  EXPECT_THAT(WithoutDebug(model("Split", "x", "1"), model("Split", "x", "2")), Not(IsEmpty()));
}

TEST(IgnoredNodes, UsersWaitForWhatTheyWaitedFor) {
  const std::string free = Sources() + OpText("y", "Neg", {"z"});
  const std::string waits = Sources() + OpText("y", "Neg", {"z", "^write"});
  for (const std::string& detour : {
           OpText("debug", "NoOp", {"^write"}) + OpText("y", "Neg", {"z", "^debug"}),
           OpText("debug", "Identity", {"z", "^write"}) + OpText("y", "Neg", {"debug"}),
           OpText("debug", "Identity", {"write"}) + OpText("y", "Neg", {"z", "^debug"}),
           OpText("debug", "Print", {"z", "write"}) + OpText("y", "Neg", {"debug"}),
           OpText("debug", "IdentityN", {"write", "z"}) + OpText("y", "Neg", {"debug:1"}),
           OpText("debug", "NoOp", {"^write"}) + OpText("debug_1", "Identity", {"z", "^debug"}) +
               OpText("y", "Neg", {"debug_1", "^write"}),
       }) {
    EXPECT_THAT(WithoutDebug(waits, Sources() + detour), IsEmpty()) << detour;
    EXPECT_THAT(WithoutDebug(free, Sources() + detour), ElementsAre("~y control: none -> write"))
        << detour;
    EXPECT_THAT(Changes(free, Sources() + detour,
                        {.ignore_control_edges = true, .ignore_nodes = {"debug"}}),
                IsEmpty());
  }
}

TEST(IgnoredNodes, ACheckOfOtherValuesVanishes) {
  const std::string body = Sources() + OpText("h", "Neg", {"write"}) + OpText("g", "Neg", {"h"});
  EXPECT_THAT(WithoutDebug(body + OpText("y", "Neg", {"g"}),
                           body + OpText("debug/less", "Less", {"z", "h"}) +
                               OpText("debug/assert", "Assert", {"debug/less", "x"}) +
                               OpText("y", "Neg", {"g", "^debug/assert"})),
              IsEmpty());
}

TEST(IgnoredNodes, APivotStillTellsTheBranch) {
  const auto model = [](const std::string& branch) {
    return Sources() + OpText("s", "Switch", {"x", "z"}) + OpText("debug", "Identity", {branch}) +
           OpText("y", "Const", {"^debug"});
  };
  EXPECT_THAT(WithoutDebug(model("s:1"), model("s:1")), IsEmpty());
  EXPECT_THAT(WithoutDebug(model("s:1"), model("s:0")), Not(IsEmpty()));
}

TEST(IgnoredNodes, VanishFromALoop) {
  const auto loop = [](const std::string& next) {
    return PlaceholderText("x") + OpText("a", "Merge", {"x", "b"}) + OpText("c", "Neg", {"a"}) +
           OpText("b", "NextIteration", {next});
  };
  EXPECT_THAT(WithoutDebug(loop("c"), loop("debug_1") + OpText("debug", "Identity", {"c"}) +
                                          OpText("debug_1", "Identity", {"debug"}) +
                                          OpText("_debug", "NoOp", {"^debug"})),
              IsEmpty());
}

TEST(IgnoredNodes, AreBypassedInFunctions) {
  const auto function = [](const std::string& nodes, const std::string& result,
                           const std::string& awaited) {
    return Cat(
        "library { function { signature { name: 'f' input_arg { name: 'x' type: DT_FLOAT } ",
        "input_arg { name: 'v' type: DT_RESOURCE } output_arg { name: 'y' type: DT_FLOAT } }",
        "node_def { name: 'n' op: 'Neg' input: 'x' }",
        "node_def { name: 'write' op: 'AssignVariableOp' input: ['v', 'x'] }", nodes,
        " ret { key: 'y' value: '", result, "' } control_ret { key: 'c' value: '", awaited,
        "' } } }");
  };
  const std::string plain = function("", "n:y:0", "write");
  const std::string both =
      "node_def { name: 'debug' op: 'IdentityN' input: ['x', 'n:y:0'] attr { key: 'T' value { "
      "list { type: [DT_FLOAT, DT_FLOAT] } } } }";
  EXPECT_THAT(WithoutDebug(plain, function(both, "debug:output:1", "write")), IsEmpty());
  EXPECT_THAT(WithoutDebug(plain, function(both, "debug:output:0", "write")), Not(IsEmpty()));
  EXPECT_THAT(WithoutDebug(plain, function("node_def { name: 'debug' op: 'NoOp' input: '^write' }",
                                           "n:y:0", "debug")),
              IsEmpty());
  EXPECT_THAT(
      WithoutDebug(plain, function("node_def { name: 'debug' op: 'NoOp' }", "n:y:0", "debug")),
      ElementsAre("-f/c"));
}

TEST(IgnoredNodes, SignaturesFollowThem) {
  const auto model = [](const std::string& nodes, const std::string& output) {
    return Cat("graph_def { ", Sources(), nodes, " } signature_def { key: 's' value { outputs { ",
               "key: 'y' value { name: '", output, ":0' } } } }");
  };
  EXPECT_THAT(WithoutDebug(model("", "x"), model(OpText("debug", "Identity", {"x"}), "debug")),
              IsEmpty());
  for (const std::vector<std::string>& inputs :
       {std::vector<std::string>{"z"}, std::vector<std::string>{"x", "^write"}}) {
    EXPECT_THAT(WithoutDebug(model(OpText("debug", "Identity", {"x"}), "debug"),
                             model(OpText("debug", "Identity", inputs), "debug")),
                Not(IsEmpty()));
  }
}

TEST(IgnoredNodes, AreCountedAndMustLeaveSomething) {
  const Model a = Must(Model::Parse(Sources(), "a"));
  const Model b = Must(Model::Parse(Sources() + OpText("debug", "Print", {"x"}), "b"));
  EXPECT_THAT(Must(Compare(a, b, {.ignore_nodes = {"debug"}})).notes,
              ElementsAre("left out 0 nodes of 4 in a and 1 node of 5 in b"));
  const Model saved = Must(Model::Load("testdata/keras/exported"));
  for (const DiffOptions& all : {DiffOptions{.ignore_nodes = {"Print|"}},
                                 DiffOptions{.ignore_nodes = {"^[a-m]", "^[^a-m]"}}}) {
    EXPECT_THAT(Compare(a, b, all), FailsWith(HasSubstr("a: every node (4) matches")));
    EXPECT_THAT(Compare(saved, saved, all), FailsWith(HasSubstr("nothing is left to compare")));
    EXPECT_THAT(ModelHash(a, all), FailsWith(HasSubstr("nothing is left to compare")));
    EXPECT_THAT(FailureOf(a, Not(EqualsGraph(b, all))), HasSubstr("nothing is left to compare"));
  }
}

}  // namespace
}  // namespace graphkit::test
