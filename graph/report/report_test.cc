#include "graphkit/graph/report/json.h"
#include "graphkit/graph/report/text.h"
#include "graphkit/testing/internal/support.h"
#include "nlohmann/json.hpp"

namespace graphkit::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

Diff DiffOf(const std::string& a, const std::string& b) {
  return Must(Compare(Must(Model::Parse(a, "a")), Must(Model::Parse(b, "b"))));
}

// A chain of `count` nodes, each made by link(name, input, position).
std::string Chain(int count,
                  absl::FunctionRef<std::string(const std::string&, const std::string&, int)> link,
                  const std::string& scope = "") {
  std::string graph = PlaceholderText("x");
  for (int i = 0; i < count; ++i)
    graph += link(Cat(scope, "n", i), i == 0 ? "x" : Cat(scope, "n", i - 1), i);
  return graph + OpText("y", "Identity", {Cat(scope, "n", count - 1)});
}

std::string Norms(const std::string& epsilon, const std::string& scope = "") {
  return Chain(
      48,
      [&](const std::string& name, const std::string& input, int) {
        return OpText(name, "Norm", {input}, {{"epsilon", "f: " + epsilon}});
      },
      scope);
}

TEST(DiffText, GroupsRepeatsAndRenames) {
  EXPECT_EQ(ToText(DiffOf(Norms("0.001", "dense/"), Norms("1e-5", "dense_3/")), {.by_node = true}),
            R"(a -> b: 48 nodes changed, 48 renamed

Nodes
  ~ 48 nodes (Norm): dense/n0, dense/n1, dense/n2, ...
      epsilon: 0.001 -> 1e-05

Renamed
  dense/* -> dense_3/*, 48 nodes
)");
}

TEST(DiffText, PutsWhatBreaksCallersFirst) {
  const auto model = [](const char* dtype, float last, const char* output) {
    return ConstText("a", Tensor::Of<float>({3}, {1, last, 3 * last})) +
           PlaceholderText("x", dtype) + OpText(output, "Mul", {"a", "x"});
  };
  EXPECT_EQ(ToText(DiffOf(model("DT_FLOAT", 2, "y"), model("DT_HALF", 3, "z")), {.by_node = true}),
            R"(a -> b: 2 nodes changed, 1 renamed

Breaks callers
  ~ x (Placeholder)
      dtype: float32 -> float16
  ~ y is now z

Nodes
  ~ a (Const)
      value: 2 of 3 elements differ
        first at [1]: 2 -> 3
        worst at [2]: 6 -> 9

Renamed
  y -> z
)");
}

TEST(DiffText, KeepsALargeDiffShortUnlessAllIsWanted) {
  const auto numbered = [](int start) {
    return Chain(500, [=](const std::string& name, const std::string& input, int i) {
      return OpText(name, "Op", {input}, {{"k", Cat("i: ", start + i)}});
    });
  };
  const Diff diff = DiffOf(numbered(0), numbered(1000));
  EXPECT_LT(std::ranges::count(ToText(diff, {.by_node = true}), '\n'), 60);
  EXPECT_THAT(ToText(diff, {.by_node = true}),
              HasSubstr("... and 477 more; TextOptions::all lists them"));
  EXPECT_THAT(ToText(diff, {.all = true}), HasSubstr("k: 499 -> 1499"));
}

TEST(DiffText, SaysWhatWasIgnored) {
  EXPECT_EQ(ToText(DiffOf(OpText("n", "A"), OpText("n", "A") + "versions { producer: 1 }"),
                   {.by_node = true}),
            "a -> b: equal\nIgnored: versions\n");
}

TEST(Reports, AModelsTextStaysText) {
  const std::string evil = R"(\033[2J\302\233\n)";
  const std::string graph = OpText(evil, evil, {"^" + evil + "2"},
                                   {{evil, "s: '" + evil + "\\377'"}}, "device: '" + evil + "'");
  const Diff diff = DiffOf(OpText(evil, "A"), graph);
  const Model model = ModelOf(graph);
  const NodeSummary node = Must(SummarizeNode(model, "\x1b[2J\xc2\x9b\n"));
  for (const std::string& report : {ToText(diff), ToJson(diff), ToText(Must(Summarize(model))),
                                    ToJson(Must(Summarize(model))), ToText(node), ToJson(node)}) {
    EXPECT_THAT(report, HasSubstr("[2J"));
    EXPECT_THAT(report,
                Not(::testing::AnyOf(HasSubstr("\x1b"), HasSubstr("\x9b"), HasSubstr("\xff"))));
  }
  EXPECT_THAT(ToText(diff, {.color = true}), HasSubstr("\x1b[33m"));
}

TEST(DiffJson, HasTheDocumentedKeys) {
  const std::string a = ConstText("w", Tensor::Of<float>({2}, {1, 2})) +
                        OpText("drop", "Mul", {"w"}) + OpText("old", "Neg");
  const std::string b =
      ConstText("w", Tensor::Of<float>({2}, {1, 4})) + OpText("pad", "Pad") + OpText("new", "Neg");
  const auto json = nlohmann::json::parse(ToJson(DiffOf(a, b)));
  EXPECT_EQ(json["schema"], 1);
  EXPECT_EQ(json["equal"], false);
  EXPECT_EQ(json["changed"][0]["differences"][0]["elements"],
            R"({"count": 1, "total": 2, "largest": 2.0, "distance": 2.0, "norm": 2.23606797749979,
      "first": {"index": [1], "a": "2", "b": "4"}, "worst": {"index": [1], "a": "2", "b": "4"}})"_json);
  EXPECT_EQ(json["added"], R"([{"b": "pad", "op": "Pad", "breaks_callers": false}])"_json);
  EXPECT_EQ(json["removed"], R"([{"a": "drop", "op": "Mul", "breaks_callers": true}])"_json);
  EXPECT_EQ(json["renamed"], R"([{"a": "old", "b": "new", "breaks_callers": false}])"_json);
  for (const char* key : {"changed_variables", "changed_signatures", "changed_assets"})
    EXPECT_EQ(json[key], nlohmann::json::array());
}

}  // namespace
}  // namespace graphkit::test
