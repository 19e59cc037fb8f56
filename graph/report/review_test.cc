#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "graphkit/graph/report/json.h"
#include "graphkit/graph/report/markdown.h"
#include "graphkit/graph/report/text.h"
#include "graphkit/testing/internal/support.h"
#include "nlohmann/json.hpp"

namespace graphkit::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

Diff DiffOf(const std::string& a, const std::string& b) {
  return Must(Compare(Must(Model::Parse(a, "a")), Must(Model::Parse(b, "b"))));
}
std::string Told(const std::string& a, const std::string& b) { return ToText(DiffOf(a, b)); }

std::string Number(const std::string& name, float value) {
  return ConstText(name, Tensor::Scalar(value));
}

// x, a Neg, whatever makes "net/act/out" of "net/first/Neg", and an Abs.
std::string Around(const std::string& middle) {
  return PlaceholderText("x") + OpText("net/first/Neg", "Neg", {"x"}) +
         absl::StrReplaceAll(middle, {{"IN", "net/first/Neg"}, {"$", "net/act/"}}) +
         OpText("net/last/Abs", "Abs", {"net/act/out"});
}
std::string Relu() { return Around(OpText("$out", "Relu", {"IN"})); }

std::string ErfGelu(float root) {
  return Around(Number("$root", root) + OpText("$div", "RealDiv", {"IN", "$root"}) +
                OpText("$erf", "Erf", {"$div"}) + Number("$one", 1) +
                OpText("$add", "AddV2", {"$one", "$erf"}) + Number("$half", 0.5) +
                OpText("$mul", "Mul", {"$add", "$half"}) + OpText("$out", "Mul", {"IN", "$mul"}));
}

TEST(Review, KnowsAnActivationByWhatItComputes) {
  EXPECT_EQ(Told(ErfGelu(1.4142135), Relu()), "a -> b: 1 layer changed\n  ~ act   GELU -> Relu\n");
  const std::string swish =
      Around(OpText("$gate", "Sigmoid", {"IN"}) + OpText("$out", "Mul", {"$gate", "IN"}));
  EXPECT_THAT(Told(ErfGelu(1.4142135), swish), HasSubstr("~ act   GELU -> swish\n"));
  EXPECT_THAT(Told(ErfGelu(1.5), Relu()), Not(HasSubstr("GELU")));
  EXPECT_THAT(Told(ErfGelu(1.4142135), ErfGelu(1.5)),
              HasSubstr("~ act   root: 1.4142135 -> 1.5\n"));
}

TEST(Review, KnowsALayerNormFromABatchNorm) {
  const auto norm = [](int axis) {
    return Around(
        ConstText("$axis", Tensor::Scalar(axis)) + OpText("$mean", "Mean", {"IN", "$axis"}) +
        OpText("$squares", "SquaredDifference", {"IN", "$mean"}) +
        OpText("$variance", "Mean", {"$squares", "$axis"}) + Number("$epsilon", 1e-3) +
        OpText("$add", "AddV2", {"$variance", "$epsilon"}) + OpText("$scale", "Rsqrt", {"$add"}) +
        OpText("$centred", "Sub", {"IN", "$mean"}) + OpText("$out", "Mul", {"$centred", "$scale"}));
  };
  EXPECT_THAT(Told(Relu(), norm(-1)), HasSubstr("~ act   Relu -> layer norm\n"));
  EXPECT_THAT(Told(norm(-1), absl::StrReplaceAll(norm(-1), {{"'Sub'", "'AddV2'"}})),
              HasSubstr("within layer norm, Sub -> AddV2"));
  EXPECT_THAT(Told(Relu(), norm(0)), Not(HasSubstr("layer norm")));
}

std::string Traced(const std::string& function, const std::string& node, const std::string& op) {
  return Cat("library { function { signature { name: '", function,
             "' input_arg { name: 'x' type: DT_FLOAT } output_arg { name: 'y' type: DT_FLOAT } } "
             "node_def { name: '",
             node, "' op: '", op, "' input: 'x' } ret { key: 'y' value: '", node,
             ":activations:0' } } }");
}

TEST(Review, FoldsTheTracedCopiesOfOneEditButNoOther) {
  const auto model = [](const std::string& op, const std::string& in_training) {
    const std::string functions =
        Traced("__inference_serve_1", "net/block_._2/ffn/act", op) +
        Traced("__inference_block___2_layer_call_and_return_conditional_losses_2", "ffn/act", op) +
        Traced("__inference_ffn_layer_call_and_return_conditional_losses_3", "act", in_training);
    return absl::StrReplaceAll(functions, {{"} }library {", "}"}});
  };
  EXPECT_EQ(Told(model("Relu", "Relu"), model("Elu", "Elu")),
            "a -> b: 1 layer changed\n  ~ block_._2/ffn   Relu -> Elu   (in 3 traced copies)\n");
  EXPECT_THAT(Told(model("Relu", "Relu"), model("Elu", "Selu")),
              AllOf(HasSubstr("Relu -> Elu   (in 2 traced copies)"), HasSubstr("Relu -> Selu")));
}

// Each layer is a MatMul by `scale` times the identity.
std::string Layers(const std::vector<std::pair<std::string, float>>& layers,
                   const std::string& op = "Relu") {
  std::string graph = PlaceholderText("x");
  std::string last = "x";
  for (const auto& [name, scale] : layers) {
    graph += ConstText(name + "/kernel", Tensor::Of<float>({2, 2}, {scale, 0, 0, scale})) +
             ConstText(name + "/bias", Tensor::Of<float>({2}, {scale, scale})) +
             OpText(name + "/MatMul", "MatMul", {last, name + "/kernel"}) +
             OpText(name + "/BiasAdd", "BiasAdd", {name + "/MatMul", name + "/bias"}) +
             OpText(name + "/act", op, {name + "/BiasAdd"});
    last = name + "/act";
  }
  return graph + OpText("y", "Identity", {last});
}

TEST(Review, TellsANewLayerOnceAndNotAtItsUsers) {
  EXPECT_EQ(
      Told(Layers({{"one", 1}, {"two", 2}}), Layers({{"one", 1}, {"adapter", 3}, {"two", 2}})),
      "a -> b: 1 layer added\n  + adapter   MatMul, BiasAdd, Relu; 2 weights   (after one)\n");
  // Here the new layer has the weights that another had, as happens with one seed.
  EXPECT_THAT(
      Told(Layers({{"one", 1}, {"two", 2}}), Layers({{"one", 1}, {"adapter", 2}, {"two", 3}})),
      AllOf(HasSubstr("+ adapter"), HasSubstr("2 weights moved by 50%"),
            Not(HasSubstr("Renamed"))));
}

TEST(Review, TellsOneEditToManyLayersOnce) {
  const std::vector<std::pair<std::string, float>> layers = {
      {"block_1", 1}, {"block_2", 2}, {"block_10", 3}};
  EXPECT_EQ(Told(Layers(layers), Layers(layers, "Elu")),
            "a -> b: 3 layers changed\n  ~ block_*   Relu -> Elu   (3 layers, from block_1 to "
            "block_10)\n");
}

TEST(Review, GivesHowFarWeightsMovedByScope) {
  const Diff diff = DiffOf(
      Layers({{"net/a/q", 1}, {"net/a/k", 2}, {"net/b/q", 4}, {"net/b/k", 8}, {"net/head", 16}}),
      Layers({{"net/a/q", 1}, {"net/a/k", 2}, {"net/b/q", 5}, {"net/b/k", 10}, {"net/head", 24}}));
  EXPECT_EQ(ToText(diff), R"(a -> b: the same graph; 6 of 10 weights changed
  ~ b      4 weights moved by 25%
  ~ head   2 weights moved by 50%
)");
  const nlohmann::json layers = nlohmann::json::parse(ToJson(diff))["layers"];
  EXPECT_EQ(layers[1]["name"], "head");
  EXPECT_EQ(layers[1]["weights"], 2);
  EXPECT_DOUBLE_EQ(layers[1]["moved"].get<double>(), 0.5);
  EXPECT_THAT(Told(Layers({{"a", 0}}), Layers({{"a", 1}})), HasSubstr("moved from zero"));
  EXPECT_THAT(Told(Layers({{"a", 1}}), Layers({{"a", NAN}})), HasSubstr("a NaN or an infinity"));
}

TEST(Review, KeepsOtherStateApartFromWeights) {
  const Model a = Must(Model::Load("testdata/keras/exported"));
  const Model b = Must(Model::Load("testdata/keras/retrained"));
  EXPECT_THAT(ToText(Must(Compare(a, b))),
              AllOf(HasSubstr("11 of 11 weights changed"), HasSubstr("lstm/lstm_cell"),
                    HasSubstr("Also: 1 random-number state changed")));
  EXPECT_THAT(ToText(Must(Compare(a, b, {.ignore_variables = {"seed_generator", "^dense/"}}))),
              AllOf(HasSubstr("9 of 11 weights"), Not(HasSubstr("Also"))));
  EXPECT_THAT(ErrorOf(Compare(a, b, {.ignore_variables = {""}})), HasSubstr("every variable"));
}

std::string Table(const std::vector<std::string>& keys, const std::vector<int64_t>& ids) {
  return OpText("words", "HashTableV2") +
         ConstText("keys", Tensor::Of<std::string>({std::ssize(keys)}, keys)) +
         ConstText("ids", Tensor::Of<int64_t>({std::ssize(ids)}, ids)) +
         OpText("init", "LookupTableImportV2", {"words", "keys", "ids"});
}

TEST(Review, ComparesTablesByEntry) {
  const std::string old = Table({"a", "b", "c"}, {0, 1, 2});
  EXPECT_EQ(
      Told(old, Table({"a", "new", "b", "c"}, {0, 1, 2, 3})),
      "a -> b: the same graph; 1 table changed\n  ~ words   \"new\" inserted at 1; 2 ids shift\n");
  EXPECT_THAT(Told(old, Table({"a", "B", "c"}, {0, 1, 2})), HasSubstr(R"("b" became "B" at 1)"));
  EXPECT_THAT(Told(old, Table({"a", "b", "c"}, {0, 1, 7})),
              HasSubstr(R"(1 id shifts ("c": 2 -> 7))"));
  EXPECT_THAT(Told(old, Table({"a", "b"}, {0, 1})), HasSubstr(R"("c" removed at 2)"));
  EXPECT_THAT(Told(old, Table({"c", "b", "a"}, {2, 1, 0})), HasSubstr("the same entries"));
}

TEST(Review, PrintsNoneOfABlob) {
  const auto model = [](const std::string& location) {
    return OpText("call", "XlaCallModule", {},
                  {{"module", Cat("s: 'ML\\357R\\000", std::string(100, 'z'), location, "'")}});
  };
  const Diff diff = DiffOf(model("a.py"), model("other.py"));
  EXPECT_THAT(ToText(diff),
              AllOf(HasSubstr("109 bytes of opaque data"), HasSubstr("source locations")));
  for (const std::string& report :
       {ToText(diff), ToText(diff, {.all = true}), ToMarkdown(diff), ToJson(diff)})
    EXPECT_THAT(report, Not(HasSubstr("zzzz")));
}

TEST(Review, ListsNodesWhereOnlyPlumbingChanged) {
  const std::string start = PlaceholderText("x");
  EXPECT_THAT(Told(start + OpText("y", "Neg", {"x"}),
                   start + OpText("copy", "Identity", {"x"}) + OpText("y", "Neg", {"copy"})),
              HasSubstr("+ copy (Identity)"));
}

TEST(Review, TellsARewiringThatNoNewNodeExplains) {
  const auto model = [](const std::string& left, const std::string& right) {
    return Around(OpText("$out", "Sub", {left, right}));
  };
  EXPECT_THAT(Told(model("x", "IN"), model("IN", "x")), HasSubstr("out input 0: x -> first/Neg"));
}

TEST(Review, TellsInputsThatWereSwappedBesideANewLayer) {
  const std::string start =
      PlaceholderText("x") + OpText("one/Exp", "Exp", {"x"}) + OpText("two/Log", "Log", {"x"});
  EXPECT_THAT(Told(start + OpText("join/Sub", "Sub", {"one/Exp", "two/Log"}),
                   start + OpText("new/Relu", "Relu", {"one/Exp"}) +
                       OpText("join/Sub", "Sub", {"two/Log", "new/Relu"})),
              AllOf(HasSubstr("+ new"), HasSubstr("input 0: one/Exp -> two/Log")));
}

TEST(Review, TellsWhatARewiredCallMeansForTheLayers) {
  const auto model = [](const std::string& first, const std::string& second) {
    return Cat("graph_def { ", PlaceholderText("x"), OpText("one/Exp", "Exp", {"x"}),
               OpText("two/Log", "Log", {"x"}), OpText("call", "f", {first, second}),
               R"(library { function {
      signature { name: 'f' input_arg { name: 'p' type: DT_FLOAT } input_arg { name: 'q' type: DT_FLOAT } output_arg { name: 'y' type: DT_FLOAT } }
      node_def { name: 'join/Sub' op: 'Sub' input: 'p' input: 'q' } ret { key: 'y' value: 'join/Sub:z:0' } } } }
      signature_def { key: 'serve' value { inputs { key: 'x' value { name: 'x:0' } } outputs { key: 'y' value { name: 'call:0' } } } })");
  };
  EXPECT_THAT(Told(model("one/Exp", "two/Log"), model("two/Log", "one/Exp")),
              HasSubstr("join   Sub input 0: one/Exp -> two/Log"));
}

TEST(Review, TellsARenamedLayer) {
  EXPECT_EQ(Told(Layers({{"one", 1}, {"head", 2}}), Layers({{"one", 1}, {"out", 2}})),
            "a -> b: 1 layer renamed\n  ~ out   was head\n");
}

TEST(Review, NoLineIsWiderThan120Columns) {
  std::string deep;
  for (int i = 0; i < 40; ++i) deep += Cat("scöpe", i, "/");
  const std::string long_name(300, 'n');
  const std::string text = Told(Layers({{deep + "a", 1}, {long_name, 2}}),
                                Layers({{deep + "a", 3}, {long_name, 2}}, "Elu"));
  EXPECT_THAT(text, HasSubstr("scöpe39/a"));
  for (const absl::string_view line : absl::StrSplit(text, '\n'))
    EXPECT_LE(line.size(), 120) << line;
}

TEST(Markdown, HasATableAndKeepsNamesText) {
  const std::string odd = "a|b`c<img>@you";
  const std::string text = ToMarkdown(DiffOf(Layers({{odd, 1}}), Layers({{odd, 1}}, "Elu")));
  EXPECT_THAT(text, AllOf(HasSubstr(R"(| `a\x7cb\x60c<img>@you` | changed | `Relu -> Elu` |)"),
                          HasSubstr("<details>"), Not(HasSubstr(odd))));

  std::string many;
  for (int i = 0; i < 500; ++i)
    many += OpText(Cat(std::string(999, '|'), i), Cat(std::string(999, '`'), i), {"x"});
  EXPECT_LT(ToMarkdown(DiffOf(PlaceholderText("x"), PlaceholderText("x") + many)).size(), 60'000);
}

}  // namespace
}  // namespace graphkit::test
