// The commands and their flags.
#include "graphkit/kernels/tensor/npy.h"
#include "graphkit/testing/internal/shell.h"
#include "nlohmann/json.hpp"

namespace graphkit::test {
namespace {

using ::testing::AllOf;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

TEST_F(Graphdiff, WithRunTheOutputsDecide) {
  EXPECT_THAT(
      Shell("sed s/dense/layer/ v1.pbtxt | graphdiff v1.pbtxt - --run --b-with eager,no-optimize"),
      FieldsAre(0, AllOf(StartsWith("The outputs agree"), HasSubstr("renamed")), ""));
  const Outcome outcome = Shell(
      "graphdiff v1.pbtxt v2.pbtxt --run --shape features=5,4 --range features=0,9 --format json "
      "--repro r");
  EXPECT_EQ(outcome.status, 1);
  const nlohmann::json run = nlohmann::json::parse(outcome.out)["run"];
  EXPECT_EQ(run["inputs"][0].dump(),
            R"({"a":"features","b":"features","dtype":"float32","range":[0.0,9.0],"shape":[5,4]})");
  EXPECT_EQ(run["first_divergence"]["a"], "dense/MatMul");
  EXPECT_THAT(Shell("sh r/run.sh"), FieldsAre(1, HasSubstr("1. dense/MatMul"), ""));
  EXPECT_THAT(Shell("graphdiff v1.pbtxt v2.pbtxt --rtol 1"),
              FieldsAre(2, "", HasSubstr("requires --run")));
  EXPECT_THAT(Shell("graphdiff v1.pbtxt v2.pbtxt --run --a-with fast"),
              FieldsAre(2, "", HasSubstr("is not a setting")));
}

TEST_F(Graphdiff, ARunThatFailsStillGivesTheDiff) {
  const std::string command = "graphdiff v1.pbtxt v2.pbtxt --run --shape features=2,5";
  EXPECT_THAT(Shell(command),
              FieldsAre(2, AllOf(HasSubstr("Relu -> Tanh"), HasSubstr("There is no verdict")),
                        HasSubstr("is fed float32[2,5]")));
  const nlohmann::json json = nlohmann::json::parse(Shell(command + " --format json").out);
  EXPECT_FALSE(json["changed"].empty());
  EXPECT_EQ(json["run"]["verdict"], "none");
  EXPECT_EQ(json["run"]["outputs_agree"], false);
  EXPECT_THAT(json["run"]["failures"][0]["error"].get<std::string>(), HasSubstr("float32[2,5]"));
  EXPECT_THAT(Shell("graphdiff v1.pbtxt v2.pbtxt --run --timeout 1e-9"),
              FieldsAre(2, HasSubstr("Relu -> Tanh"), HasSubstr("timed out")));
}

TEST_F(Graphdiff, NamesFlagsWhereTheLibraryNamesOptions) {
  EXPECT_THAT(Shell("graphdiff v1.pbtxt v2.pbtxt --signature serve"),
              FieldsAre(2, "", HasSubstr("requires --run or")));
  folder_.Write("text.pbtxt",
                PlaceholderText("x", "DT_STRING") +
                    OpText("y", "DecodeRaw", {"x"}, {{"out_type", "type: DT_UINT8"}}));
  EXPECT_THAT(Shell("graphdiff run text.pbtxt"),
              FieldsAre(2, "", HasSubstr("give it with --input")));
  // No option may be left that the command does not turn into a flag.
  EXPECT_EQ(
      Shell(
          Cat("cd ", std::filesystem::current_path().string(),
              R"(; grep -rhoE '"[^"]*Options::[a-z]+' graph --include=*.cc --exclude=*_test.cc | )"
              R"(grep -oE '[A-Za-z]*Options::[a-z]+' | while read -r o; do grep -q "$o\"" cli/command.cc || echo "$o"; done)"))
          .out,
      "");
}

TEST_F(Graphdiff, NoResultReplacesWhatItWasMadeFrom) {
  ASSERT_EQ(Shell("cp -RL testdata/keras/exported m && cp -R m before && cp v2.pbtxt b.pbtxt && "
                  "ln -s b.pbtxt link && graphdiff run b.pbtxt --seed 0 --output features=x.npy")
                .status,
            0);
  for (const char* command :
       {"v1.pbtxt b.pbtxt -o b.pbtxt", "b.pbtxt v1.pbtxt -o link", "m m -o m/saved_model.pb",
        "m m -o m/variables/variables.index",
        "v1.pbtxt b.pbtxt --run --input features=x.npy -o x.npy", "run b.pbtxt --trace b.pbtxt",
        "run b.pbtxt --seed 0 --output probabilities=b.pbtxt"}) {
    EXPECT_THAT(Shell(Cat("graphdiff ", command)), FieldsAre(2, "", HasSubstr("would overwrite")))
        << command;
  }
  EXPECT_THAT(Shell("cp -RL testdata/checkpoints/kinds t && echo 'model_checkpoint_path: \"ckpt\"' "
                    "> t/checkpoint && "
                    "graphdiff t t -o t/checkpoint"),
              FieldsAre(2, "", HasSubstr("would overwrite")));
  EXPECT_EQ(
      Shell("cmp b.pbtxt v2.pbtxt && diff -r m before && graphdiff m m -o m/report.txt").status, 0);
}

TEST_F(Graphdiff, WritesSourceForGraphviz) {
  folder_.Write("odd.pbtxt", OpText(R"(a\" &lt;\\N \033[2J)", "Neg", {"x"}) + PlaceholderText("x"));
  EXPECT_THAT(
      Shell("graphdiff show odd.pbtxt --format dot | dot -Tsvg"),
      FieldsAre(0, AllOf(HasSubstr(R"(>a&quot; &amp;lt;\N \x1b[2J<)"), Not(HasSubstr("\x1b"))),
                ""));
  EXPECT_THAT(Shell("graphdiff v1.pbtxt v2.pbtxt --format dot"),
              FieldsAre(1, HasSubstr("~ dense_2/kernel"), ""));
}

TEST_F(Graphdiff, ShowsProgressOnlyOnATerminal) {
  folder_.Write("slow", "(sleep 1.5; cat v1.pbtxt) | graphdiff - v1.pbtxt");
  EXPECT_THAT(Shell("sh slow > /dev/null & script -qec 'sh slow' /dev/null; wait"),
              FieldsAre(0, HasSubstr("graphdiff: loading (1 s)\r\x1b[K\x1b[1mstandard input"), ""));
}

TEST_F(Graphdiff, ExitsAsDiffDoes) {
  EXPECT_THAT(Shell("graphdiff v1.pbtxt - < v1.pbtxt"),
              FieldsAre(0, "v1.pbtxt -> standard input: equal\n", ""));
  EXPECT_THAT(Shell("graphdiff diff -q v1.pbtxt v2.pbtxt"), FieldsAre(1, "", ""));
  EXPECT_THAT(Shell("graphdiff /dev/null v1.pbtxt"), FieldsAre(1, HasSubstr("4 layers added"), ""));
  EXPECT_THAT(Shell("graphdiff v1.pbtxt absent"),
              FieldsAre(2, "", "graphdiff: absent: No such file or directory\n"));
  EXPECT_THAT(Shell("graphdiff v1.pbtxt v2.pbtxt > /dev/full"),
              FieldsAre(2, "", HasSubstr("No space left")));
  for (const char* misuse :
       {"", "v1.pbtxt", "a b --ignore nmes", "a b --weight-rtol=-1", "run v1.pbtxt --threads 0",
        "check v1.pbtxt", "v1.pbtxt v2.pbtxt --only signatures", "- -"}) {
    EXPECT_THAT(Shell(Cat("graphdiff ", misuse)), FieldsAre(2, "", StartsWith("graphdiff: ")))
        << misuse;
  }
}

TEST_F(Graphdiff, FlagsReachTheComparison) {
  const std::string pair = " testdata/keras/exported testdata/keras/retrained";
  EXPECT_EQ(Shell("graphdiff" + pair).status, 1);
  for (const char* flags : {"--ignore devices,weights", "--only graph", "--only signatures"}) {
    EXPECT_EQ(Shell(Cat("graphdiff ", flags, pair)).status, 0) << flags;
  }
  EXPECT_THAT(Shell("graphdiff --weight-atol 10" + pair).out,
              HasSubstr("1 variable changed"));  // An integer.
  EXPECT_THAT(Shell("graphdiff v1.pbtxt v2.pbtxt --color always").out, HasSubstr("\x1b["));
  EXPECT_THAT(Shell("graphdiff v1.pbtxt v2.pbtxt --format json -o r.json; cat r.json").out,
              HasSubstr(R"("equal": false)"));
}

TEST_F(Graphdiff, ShowsAndChecks) {
  const auto shown =
      nlohmann::json::parse(Shell("graphdiff show testdata/tables/exported --format json").out);
  EXPECT_EQ(shown["kind"], "saved_model");
  EXPECT_EQ(shown["signatures"]["serving_default"]["outputs"]["vectors"]["shape"],
            "[null, 4]"_json);
  EXPECT_EQ(shown["variables"]["bytes"], 7 * 4 * 4);
  EXPECT_FALSE(shown["ops"].contains("LookupTableFindV2"));
  EXPECT_THAT(Shell("graphdiff show v1.pbtxt --node dense/BiasAdd").out,
              AllOf(HasSubstr("dense/bias"), HasSubstr("dense/activation")));

  EXPECT_EQ(Shell("graphdiff check testdata/tables/exported --has LookupTableFindV2 --lacks Conv2D "
                  "--signature serving_default")
                .status,
            0);
  EXPECT_EQ(Shell("graphdiff check v1.pbtxt --node probabilities=Softmax --runnable").status, 0);
  EXPECT_THAT(Shell("graphdiff check v2.pbtxt --node probabilities=Relu --has Softmx --lacks Tanh"),
              FieldsAre(1,
                        "v2.pbtxt: node \"probabilities\" is Softmax, not Relu\nv2.pbtxt: has no "
                        "Softmx; did you mean \"Softmax\"?\nv2.pbtxt: has 1 Tanh node\n",
                        ""));
  folder_.Write("odd.pbtxt", PlaceholderText("x") + OpText("y", "Spence", {"x"}));
  EXPECT_EQ(Shell("graphdiff check testdata/tables/exported --runnable").status, 0);
  EXPECT_THAT(Shell("graphdiff check odd.pbtxt --runnable"), FieldsAre(1, HasSubstr("Spence"), ""));
}

TEST_F(Graphdiff, ConvertsFilesAndFolders) {
  EXPECT_EQ(Shell("graphdiff convert v1.pbtxt a.pb && graphdiff convert a.pb a.pb --to text && "
                  "grep -q 'node {' a.pb && graphdiff a.pb v1.pbtxt")
                .status,
            0);
  EXPECT_EQ(Shell("graphdiff convert testdata/tables/exported copy/ --to text && test -f "
                  "copy/saved_model.pbtxt && "
                  "graphdiff testdata/tables/exported copy")
                .status,
            0);
  EXPECT_THAT(Shell("graphdiff convert testdata/tables/exported copy"),
              FieldsAre(2, "", HasSubstr("is not empty")));
  EXPECT_THAT(Shell("graphdiff convert testdata/tables/exported alone.pbtxt"),
              FieldsAre(0, "", HasSubstr("only the graph was written")));
}

TEST_F(Graphdiff, RunsFromAndToNpy) {
  folder_.Write("g.pbtxt", PlaceholderText("x", "DT_INT32") + OpText("y", "Neg", {"x"}) +
                               PlaceholderText("s", "DT_STRING") + OpText("t", "Add", {"s", "s"}));
  Must(SaveNpy(Tensor::Of<int64_t>({2}, {1, -2}), folder_.path() / "x.npy"));
  Must(SaveNpy(Tensor::Scalar<int64_t>(int64_t{1} << 40), folder_.path() / "big.npy"));
  EXPECT_THAT(Shell("graphdiff run g.pbtxt --input x=x.npy --output y=y.npy"),
              FieldsAre(0, "y: int32[2] {-1, 2}\n", HasSubstr("converted from int64 to int32")));
  EXPECT_THAT(Must(LoadNpy(folder_.path() / "y.npy")), TensorEq(Tensor::Of<int32_t>({2}, {-1, 2})));
  EXPECT_EQ(Shell("printf ab > s; graphdiff run g.pbtxt --input s=@s --output t").out,
            "t: string[] \"abab\"\n");
  EXPECT_THAT(Shell("graphdiff run g.pbtxt --input x=big.npy --output y"),
              FieldsAre(2, "", HasSubstr("do not fit in int32")));
  EXPECT_THAT(Shell("graphdiff run g.pbtxt --output y"),
              FieldsAre(2, "", HasSubstr("nothing is fed")));
  EXPECT_THAT(Shell("graphdiff run g.pbtxt --output y --shape x=2,3").out,
              StartsWith("y: int32[2,3]"));
}

TEST_F(Graphdiff, RunsWithNothingGivenAndSaysSo) {
  const Outcome outcome = Shell("graphdiff run v1.pbtxt --repeat 2 --profile --format json");
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("random inputs"), HasSubstr("evident outputs")));
  const auto json = nlohmann::json::parse(outcome.out);
  EXPECT_EQ(json["outputs"], R"({"probabilities:0": {"dtype": "float32", "shape": [1, 3]}})"_json);
  EXPECT_EQ(json["profile"][0]["op"], "MatMul+BiasAdd+Relu");
  EXPECT_GT(json["timing"]["median_ms"], 0);
}

TEST_F(Graphdiff, DumpsThePlanAndItsKernels) {
  const Outcome outcome =
      Shell("graphdiff run v1.pbtxt --dump-plan --kernels onednn --format json");
  const auto plans = nlohmann::json::parse(outcome.out)["plans"];
  ASSERT_EQ(plans.size(), 1);
  EXPECT_THAT(plans[0].get<std::string>(),
              ::testing::ContainsRegex("for MatMul.BiasAdd.Relu, by [a-z0-9_]+:"));
  EXPECT_EQ(Shell("graphdiff v1.pbtxt v1.pbtxt --run --b-with onednn").status, 0);
}

TEST_F(Graphdiff, WritesAChromeTrace) {
  const Outcome outcome = Shell("graphdiff run v1.pbtxt --trace t.json >/dev/null && cat t.json");
  const auto events = nlohmann::json::parse(outcome.out)["traceEvents"];
  EXPECT_EQ(events[0]["cat"], "MatMul+BiasAdd+Relu");
  EXPECT_GT(events[0]["args"]["flops"], 0);
  EXPECT_EQ(events[1]["ts"], events[0]["dur"]);
}

TEST_F(Graphdiff, ConvertsTheLayoutOfAnArray) {
  Must(SaveNpy(Tensor::Of<int8_t>({1, 1, 2, 3}, {1, 2, 3, 4, 5, 6}), folder_.path() / "x.npy"));
  const std::string command = "graphdiff layout x.npy y.npy --from nhwc --to NCHW_VECT_C";
  EXPECT_THAT(Shell(command), FieldsAre(2, "", HasSubstr("do not divide")));
  EXPECT_THAT(Shell(command + " --pad"), FieldsAre(0, "", ""));
  EXPECT_THAT(Must(LoadNpy(folder_.path() / "y.npy")),
              TensorEq(Tensor::Of<int8_t>({1, 1, 1, 2, 4}, {1, 2, 3, 0, 4, 5, 6, 0})));
}

TEST_F(Graphdiff, FreezesAModelAndChangesItsLayout) {
  EXPECT_EQ(Shell("set -e; graphdiff convert testdata/keras/exported f.pb --freeze --layout NCHW\n"
                  "graphdiff check f.pb --runnable --lacks VarHandleOp --has Transpose")
                .status,
            0);
}

}  // namespace
}  // namespace graphkit::test
