// Comparing the parts of a model around its graph: functions, metadata, variables and assets.
#include "absl/strings/str_replace.h"
#include "graphkit/graph/diff/canon.h"
#include "graphkit/graph/diff/normalize/digest.h"
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/model/save.h"
#include "graphkit/proto/op.pb.h"
#include "graphkit/testing/internal/changes.h"

namespace graphkit::test {
namespace {

using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using ::testing::StartsWith;

Model Load(const std::filesystem::path& path) { return Must(Model::Load(path)); }
std::string TextOf(const std::string& path) { return Must(Serialize(Load(path), Encoding::kText)); }

// y = op(x), where `op` may be another function.
std::string FunctionOf(const std::string& name, const std::string& op,
                       const std::string& output = "y", const std::string& more = "") {
  return Cat("library { function { signature { name: '", name,
             "' input_arg { name: 'x' type: DT_FLOAT } output_arg { name: 'y' type: DT_FLOAT } }",
             " node_def { name: 'n' op: '", op, "' input: 'x' } ret { key: 'y' value: 'n:", output,
             ":0' } ", more, " } } # end\n");
}

std::string Call(const std::string& name, const std::string& function, const AttrTexts& more = {}) {
  AttrTexts attrs = more;
  attrs["f"] = "func { name: '" + function + "' }";
  return OpText(name, "PartitionedCall", {}, attrs);
}

// The text parser takes one library only.
std::string Merged(const std::string& graph) {
  return absl::StrReplaceAll(graph, {{"} # end\nlibrary {", ""}});
}

TEST(Functions, AChangeIsReportedWhereItIsAndNotAtItsCallers) {
  const auto model = [](int counter, const std::string& op, const std::string& output) {
    const std::string inner = Cat("__inference_inner_", counter);
    const std::string outer = Cat("__inference_outer_", counter + 1);
    return Merged(Call("a", outer) + Call("b", inner) + FunctionOf(outer, inner) +
                  FunctionOf(inner, op, output));
  };
  EXPECT_THAT(Changes(model(1, "Tanh", "y"), model(50, "Tanh", "y")), IsEmpty());
  EXPECT_THAT(Changes(model(1, "Tanh", "y"), model(50, "Relu", "activations")),
              ElementsAre("~__inference_inner_1/n op: Tanh -> Relu"));
}

TEST(Functions, TracesOfOneNameArePairedThroughTheirCallers) {
  const auto model = [](int first, int second, const std::string& op) {
    const std::string f = Cat("__inference_f_", first);
    const std::string g = Cat("__inference_f_", second);
    return Merged(Call("a", f) + Call("b", g) + FunctionOf(f, "Tanh") + FunctionOf(g, op));
  };
  EXPECT_THAT(Changes(model(1, 2, "Tanh"), model(2, 1, "Tanh")), IsEmpty());
  EXPECT_THAT(Changes(model(1, 2, "Exp"), model(2, 1, "Exp")), IsEmpty());
  EXPECT_THAT(Changes(model(1, 2, "Exp"), model(2, 1, "Log")),
              ElementsAre("~__inference_f_2/n op: Exp -> Log"));
}

TEST(Functions, NamesCallsSignaturesAndControlOutputsCount) {
  const std::string both = FunctionOf("f", "Tanh") + FunctionOf("g", "Exp");
  EXPECT_THAT(Changes(Merged(Call("a", "f") + Call("b", "f") + both),
                      Merged(Call("a", "f") + Call("b", "g") + both)),
              ElementsAre("~b f: f -> g"));
  EXPECT_THAT(Changes(Call("a", "f_1") + FunctionOf("f_1", "f_1"),
                      Call("a", "f_2") + FunctionOf("f_2", "f_2")),
              ElementsAre("f_1=>f_2"));
  const std::string f = FunctionOf("f", "Tanh");
  EXPECT_THAT(Changes(f, FunctionOf("f", "Tanh", "y", "control_ret { key: 'n' value: 'n' }")),
              ElementsAre("+f/n"));
  EXPECT_THAT(Changes(f, absl::StrReplaceAll(f, {{"'x' type: DT_FLOAT", "'x' type: DT_HALF"}})),
              ElementsAre("~f/x T: float32 -> float16"));
  EXPECT_THAT(
      Changes(f, absl::StrReplaceAll(
                     f, {{"input_arg", "input_arg { name: 'w' type: DT_HALF } input_arg"}})),
      ElementsAre("~f argument 0: none -> w", "+f/w"));
}

TEST(Functions, OnlyGeneratedNamesLoseTheirNumbers) {
  const auto equal = [](const std::string& name) {
    const auto with = [&](const char* counter) {
      return FunctionOf(absl::StrReplaceAll(name, {{"#", counter}}), "Tanh");
    };
    return Changes(with("12"), with("3456")).empty();
  };
  for (const char* name :
       {"__inference_f_#", "__forward_f_#", "__inference___backward_f_#_#", "map_while_body_#",
        "cond_true_#", "while_cond_#_rewritten", "while_body_#_grad_#", "case_branch1_#_grad_#"}) {
    EXPECT_TRUE(equal(name)) << name;
  }
  for (const char* name : {"layer_#", "__inference_dense_#_7", "case_branch#_7"})
    EXPECT_FALSE(equal(name)) << name;
}

TEST(Functions, LayersAreKnownByTheWeightsThatCallersPass) {
  // Each layer multiplies by an argument, and the caller passes constants.
  const auto model = [](const std::vector<int>& seeds) {
    std::string graph = PlaceholderText("x");
    std::vector<std::string> passed = {"x"};
    std::string arguments = "input_arg { name: 'x' type: DT_FLOAT }";
    std::string body;
    std::string last = "x";
    for (size_t i = 0; i < seeds.size(); ++i) {
      graph += ConstText(passed.emplace_back(Cat("w", i)), Random({2}, {.seed = seeds[i]}));
      arguments += Cat(" input_arg { name: 'w", i, "' type: DT_FLOAT }");
      body += Cat(" node_def { name: 'layer", i, "' op: 'Mul' input: ['", last, "', 'w", i, "'] }");
      last = Cat("layer", i, ":z:0");
    }
    return Cat(graph, OpText("y", "f", passed), "library { function { signature { name: 'f' ",
               arguments, " output_arg { name: 'y' type: DT_FLOAT } }", body,
               " ret { key: 'y' value: '", last, "' } } }");
  };
  EXPECT_THAT(
      Changes(model({1, 2, 3}), model({1, 9, 2, 3}), {.ignore_names = true}),
      ::testing::UnorderedElementsAre("+w1", "~y input 2: none -> w1", "~f argument 2: none -> w1",
                                      "+f/w1", "+f/layer1", "~f/layer1 input 0: layer0 -> layer1"));
}

TEST(Functions, TheHostAndXlaEarnANote) {
  const Diff diff = Must(Compare(
      ModelOf(Call("a", "f", {{"config_proto", "s: 'x'"}})),
      ModelOf(Call("a", "f", {{"config_proto", "s: 'y'"}, {"_XlaMustCompile", "b: true"}}))));
  EXPECT_TRUE(diff.equal());
  EXPECT_THAT(diff.notes, ElementsAre(StartsWith("_XlaMustCompile differs"),
                                      StartsWith("config_proto differs")));
}

TEST(Tables, GeneratedNamesMatterOnlyForWhoSharesThem) {
  const auto tables = [](const std::string& first, const std::string& second) {
    return OpText("a", "HashTableV2", {}, {{"shared_name", "s: '" + first + "'"}}) +
           OpText("b", "HashTableV2", {}, {{"shared_name", "s: '" + second + "'"}});
  };
  EXPECT_THAT(Changes(tables("7", "9"), tables("26", "28")), IsEmpty());
  EXPECT_THAT(Changes(tables("7", "7"), tables("26", "26")), IsEmpty());
  EXPECT_THAT(Changes(tables("7", "7"), tables("26", "28")), ::testing::Not(IsEmpty()));
  EXPECT_THAT(Changes(tables("7", "words"), tables("7", "names")), SizeIs(1));
}

TEST(SavedModels, ReexportsAreEqual) {
  EXPECT_THAT(Changes(Load("testdata/keras/exported"), Load("testdata/keras/exported_elsewhere")),
              IsEmpty());
  EXPECT_THAT(Changes(Load("testdata/tables/exported"), Load("testdata/tables/exported_elsewhere")),
              IsEmpty());
}

TEST(SavedModels, TrainingChangesOnlyVariablesAndEachIsReportedOnce) {
  const Model before = Load("testdata/keras/exported_elsewhere");
  const Model after = Load("testdata/keras/retrained");
  EXPECT_THAT(Changes(before, after),
              ::testing::AllOf(SizeIs(12), Each(StartsWith("~variables/"))));
  EXPECT_THAT(Changes(before, after, {.ignore_weights = true}), IsEmpty());
  EXPECT_THAT(Changes(before, after, {.scope = DiffOptions::Scope::kGraphFile}), IsEmpty());
  EXPECT_THAT(Changes(before, after, {.scope = DiffOptions::Scope::kSignatures}), IsEmpty());
}

TEST(SavedModels, AssetsAndTableContentsAlwaysCount) {
  const TempFolder folder;
  const Model original = Load("testdata/tables/exported");
  const auto copy = folder.CopyIn("testdata/tables/exported", "copy");
  folder.Write("copy/assets/words.txt", "other\n");
  const DiffOptions lenient = {.ignore_names = true, .ignore_weights = true};
  EXPECT_THAT(Changes(original, Load(copy), lenient),
              ElementsAre(StartsWith("~assets/words.txt content")));

  // The table's float values 0.5, 2 and -1, which reach it through a function's argument.
  const std::string text = TextOf("testdata/tables/exported");
  EXPECT_THAT(Changes(text,
                      absl::StrReplaceAll(text, {{R"(\000\000\000?\000\000\000@)",
                                                  R"(\000\000\000?\000\000\000A)"}}),
                      lenient),
              ElementsAre("~Const_1 value: 1 of 3, worst [1]: 2 -> 8"));
}

TEST(SavedModels, SignaturesCountEvenWithoutNames) {
  const std::string text = TextOf("testdata/tables/exported");
  const Diff diff = Must(Compare(
      ModelOf(text),
      ModelOf(absl::StrReplaceAll(text, {{R"(key: "serving_default")", R"(key: "predict")"}})),
      {.ignore_names = true}));
  ASSERT_THAT(diff.changes, SizeIs(2));
  for (const Change& change : diff.changes) {
    EXPECT_EQ(change.part, Part::kSignature);
    EXPECT_EQ(change.breaks_callers, change.a == "serving_default");
  }
  EXPECT_THAT(Changes(text, absl::StrReplaceAll(
                                text, {{R"(local_name: "rows")", R"(local_name: "table")"}})),
              ElementsAre(StartsWith("~root .rows: Variable -> none")));
}

TEST(SavedModels, EveryMetaGraphIsCompared) {
  const auto meta = [](const std::string& tag, const std::string& op) {
    return "meta_graphs { meta_info_def { tags: '" + tag + "' } graph_def { " + OpText("n", op) +
           " } }";
  };
  const std::string both = meta("serve", "A") + meta("train", "B");
  EXPECT_THAT(Changes(both, meta("train", "B") + meta("serve", "A")), IsEmpty());
  EXPECT_THAT(Changes(both, meta("serve", "A") + meta("train", "C")),
              ElementsAre("~[train]/n op: B -> C"));
  EXPECT_THAT(Changes(both, meta("serve", "A")), Contains("-[train]"));
  EXPECT_THAT(Changes(meta("serve", "A"), meta("eval", "A")),
              ElementsAre(R"(~meta info tags: "serve" -> "eval")"));
}

TEST(MetaGraphs, AgainstAGraphDefOnlyTheGraphsAreCompared) {
  const Diff diff =
      Must(Compare(ModelOf("graph_def { " + OpText("n", "A") + " } saver_def { sharded: true }"),
                   ModelOf(OpText("n", "A"))));
  EXPECT_TRUE(diff.equal());
  EXPECT_THAT(diff.notes, ElementsAre(HasSubstr("only their graphs are compared")));
}

TEST(MetaGraphs, CollectionsAreParsedAndFollowRenames) {
  const auto model = [](const std::string& name, const std::string& entries) {
    return "graph_def { " + OpText(name, "VariableV2") + OpText("u", "Other") +
           " } collection_def { key: 'variables' value { bytes_list { " + entries + " } } }";
  };
  const std::string v = model("v", R"(value: '\n\003v:0\070\001')");
  EXPECT_THAT(Changes(v, model("v", R"(value: '\070\001\n\003v:0')")), IsEmpty());
  EXPECT_THAT(Changes(v, model("w", R"(value: '\n\003w:0\070\001')")), ElementsAre("v=>w"));
  EXPECT_THAT(Changes(v, model("v", R"(value: '\n\003v:0')")),
              ElementsAre("~v in variables trainable: true -> none"));
  EXPECT_THAT(
      Changes(v, model("v", R"(value: ['\n\003u:0', '\n\003v:0\070\001'])")),
      ElementsAre("~collection variables entry 0: none -> u in variables", "+u in variables"));
}

TEST(Checkpoints, CompareOnTheirOwnOrAgainstAModel) {
  const auto checkpoint = [](const char* name) {
    return Load(Cat("testdata/keras/", name, "/variables/variables"));
  };
  EXPECT_THAT(Changes(checkpoint("exported"), checkpoint("exported_elsewhere")), IsEmpty());
  EXPECT_THAT(Changes(checkpoint("exported"), checkpoint("retrained")), SizeIs(12));
  EXPECT_THAT(Changes(checkpoint("exported"), Load("testdata/keras/retrained")), SizeIs(12));
}

// People store these. If this fails, the change needs a new prefix, and "gk1" must keep its
// meaning.
TEST(ModelHash, NeverChanges) {
  EXPECT_EQ(Must(ModelHash(Load("testdata/frozen/transformer/frozen.pb"))),
            "gk1:53d18b6fddd5d6f71cbbb1b0735ac822");
  EXPECT_EQ(Must(ModelHash(Load("testdata/keras/exported"))),
            "gk1:eeb1aec0cc0027bed5563aab9ff2eccf");
  EXPECT_EQ(Must(ModelHash(Load("testdata/tables/exported"))),
            "gk1:12b3b982d24d192a0499e76bb0439ee6");
  EXPECT_EQ(Must(ModelHash(Load("testdata/checkpoints/partitioned/model.ckpt.meta"))),
            "gk1:87959de3b8a3b9e1281f0ce9abeaaac7");
  EXPECT_EQ(Must(ModelHash(Load("testdata/keras/exported"),
                           {.ignore_names = true, .ignore_weights = true})),
            "gk1:7db7c2438ff42dbb282b62ed7e7bd8e9");
}

// Likewise: a default that is added or changed alters the hash of every model that spells it out.
TEST(ModelHash, PinsTheDefaultsOfOps) {
  proto::OpList ops;
  Must(ParseText(Contents("graph/formats/tensorflow/op_signatures.pbtxt"), ops));
  diff::Digest digest;
  for (const proto::OpDef& op : ops.op()) {
    for (const auto& attr : op.attr()) {
      if (attr.has_default_value())
        digest =
            digest.Then(op.name()).Then(attr.name()).Then(SerializeBinary(attr.default_value()));
    }
  }
  EXPECT_EQ(ToString(digest), "f37802e417ebba3357d9a7e655a5de72");
}

}  // namespace
}  // namespace graphkit::test
