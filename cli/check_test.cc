// graphdiff check --runnable
#include "graphkit/testing/internal/shell.h"

namespace graphkit::test {
namespace {

using ::testing::AllOf;
using ::testing::FieldsAre;
using ::testing::HasSubstr;

class Runnable : public Graphdiff {
 protected:
  Outcome Check(const std::string& model) const {
    folder_.Write("m.pbtxt", model);
    return Shell("graphdiff check m.pbtxt --runnable");
  }
};

auto FailsFor(const std::string& cause) { return FieldsAre(1, HasSubstr(cause), ""); }

TEST_F(Runnable, NamesEachSignature) {
  folder_.CopyIn("testdata/saved/stateful", "m");
  EXPECT_THAT(Shell("graphdiff check m --runnable"),
              FieldsAre(0,
                        "m: signature \"add\" can run\nm: signature \"find\" can run\n"
                        "m: 2 checks passed\n",
                        ""));
  EXPECT_THAT(Shell("graphdiff check m --runnable --signature add"),
              FieldsAre(0, "m: signature \"add\" can run\nm: 1 check passed\n", ""));
  const auto signature = [](const std::string& key, const std::string& output) {
    return Cat("signature_def { key: '", key, "' value { inputs { key: 'x' value { name: 'x:0' } }",
               " outputs { key: 'y' value { name: '", output, ":0' } } } }");
  };
  EXPECT_THAT(Check(Cat("graph_def { ", PlaceholderText("x"), OpText("y", "Neg", {"x"}),
                        OpText("z", "Spence", {"x"}), "}", signature("serving_default", "y"),
                        signature("other", "z"))),
              FieldsAre(1,
                        AllOf(HasSubstr("\"serving_default\" can run"),
                              HasSubstr("\"other\" cannot run: there is no kernel")),
                        ""));
}

TEST_F(Runnable, NeedsTheVariablesAndTheAssets) {
  for (const auto& [damage, cause] : std::map<std::string, std::string>{
           {"rm -r m/variables", "its variables are missing"},
           {"rm m/variables/*.data-*", "variables.data-00000-of-00001: No such file"},
           {"cp testdata/saved/lstm/variables/* m/variables", "is not in the checkpoint"},
           {"rm m/assets/words.txt", "is not among the model's assets"}}) {
    EXPECT_THAT(Shell(Cat("rm -rf m; cp -r testdata/tables/exported m; ", damage,
                          "; graphdiff check m --runnable")),
                FailsFor(cause));
  }
  EXPECT_THAT(Shell("cp testdata/checkpoints/partitioned/*.meta m.meta; graphdiff check m.meta "
                    "--runnable"),
              FailsFor("its variables are missing"));
  EXPECT_EQ(Shell("graphdiff check testdata/checkpoints/partitioned --runnable").status, 0);
}

TEST_F(Runnable, AVariableOrATableMustHaveContentBeforeItIsRead) {
  const AttrTexts floats = {{"dtype", "type: DT_FLOAT"}};
  const std::string variable =
      PlaceholderText("x") +
      OpText("v", "VarHandleOp", {}, {{"dtype", "type: DT_FLOAT"}, {"shape", "shape {}"}});
  EXPECT_THAT(Check(variable + OpText("y", "ReadVariableOp", {"v"}, floats)),
              FailsFor(R"(variable "v" has no value)"));
  EXPECT_EQ(Check(variable + OpText("set", "AssignVariableOp", {"v", "x"}, floats) +
                  OpText("y", "ReadVariableOp", {"v", "^set"}, floats))
                .status,
            0);
  EXPECT_THAT(Check(PlaceholderText("x", "DT_INT64") +
                    OpText("t", "HashTableV2", {},
                           {{"key_dtype", "type: DT_INT64"}, {"value_dtype", "type: DT_INT64"}}) +
                    OpText("y", "LookupTableFindV2", {"t", "x", "x"})),
              FailsFor(R"(node "t")"));
}

TEST_F(Runnable, PlansTheRunWithItsBranches) {
  const std::string constant = ConstText("c", Tensor::Of<float>({2, 3}, {1, 2, 3, 4, 5, 6}));
  EXPECT_THAT(
      Check(constant + OpText("set", "AssignSub", {"c", "c"}) + OpText("y", "Neg", {"set"})),
      FailsFor(R"(node "set" (AssignSub))"));
  EXPECT_THAT(Check(constant + OpText("y", "MatMul", {"c", "c"})), FailsFor("cannot multiply"));

  const auto function = [](const std::string& name, const std::string& op,
                           const std::string& output) {
    return Cat("function { signature { name: '", name, "' input_arg { name: 'x' type: DT_FLOAT } ",
               "output_arg { name: 'y' type: DT_FLOAT } } node_def { name: 'n' op: '", op,
               "' input: ['x', 'x'] } ret { key: 'y' value: 'n:", output, ":0' } }");
  };
  const auto branching = [&](const std::string& otherwise) {
    return Cat(constant, PlaceholderText("p", "DT_BOOL"),
               OpText("y", "If", {"p", "c"},
                      {{"Tout", "list { type: DT_FLOAT }"},
                       {"then_branch", "func { name: 'good' }"},
                       {"else_branch", "func { name: '" + otherwise + "' }"}}),
               "library { ", function("good", "AddV2", "z"),
               function("bad", "AssignSub", "output_ref"), " }");
  };
  EXPECT_EQ(Check(branching("good")).status, 0);
  EXPECT_THAT(Check(branching("bad")), FailsFor(R"(function "bad": node "n" (AssignSub))"));
  EXPECT_THAT(Check(branching("gone")), FailsFor(R"(there is no function "gone")"));
}

}  // namespace
}  // namespace graphkit::test
