// Each pass alone, on a program that the passes before it have readied. fuse/fuse_test.cc checks
// the numbers.
#include "graphkit/graph/passes/pipeline.h"

#include "graphkit/graph/passes/bind_resources.h"
#include "graphkit/graph/passes/print.h"
#include "graphkit/graph/passes/prune.h"
#include "graphkit/kernels/cpu/gemm.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

class Passes : public ::testing::Test {
 protected:
  // `graph` computes y from the placeholder x.
  void Start(const std::string& graph, const Shape& shape = {1, 2}) {
    model_ = ModelOf(PlaceholderText("x") + graph);
    program_ = Must(Prune(*Must(model_->MainGraph()), {.feeds = {"x"}, .fetches = {"y"}}));
    feeds_ = {Tensor::Abstract({DType::kFloat32, shape})};
  }

  absl::Status Run(absl::Span<const Pass> passes) {
    return RunPasses({.feeds = feeds_, .weights = weights_, .verifies = true}, program_, passes);
  }

  // Infers, runs the passes with these names, and prints the program.
  std::string After(const std::vector<absl::string_view>& names = {}) {
    const absl::Span<const Pass> all = Pipeline();
    std::vector<Pass> passes = {all[0]};
    for (const absl::string_view name : names) {
      const auto pass = std::ranges::find(all, name, &Pass::name);
      GRAPHKIT_CHECK(pass != all.end());
      passes.push_back(*pass);
    }
    Must(Run(passes));
    return ToString(program_);
  }

  std::vector<std::string> Order() const {
    std::vector<std::string> names;
    names.reserve(program_.order.size());
    for (const NodeId id : program_.order) names.emplace_back(program_.graph.node(id).name);
    return names;
  }

  std::optional<Model> model_;
  Program program_;
  Tensors feeds_;
  WeightCache weights_;
};

TEST_F(Passes, PruningKeepsWhatTheFetchesNeed) {
  Start(OpText("a", "Neg", {"x"}) + OpText("b", "NoSuchOp", {"a"}) + OpText("y", "Exp", {"a"}));
  EXPECT_THAT(Order(), ElementsAre("x", "a", "y"));
}

TEST_F(Passes, InliningNamesNodesAfterTheirCall) {
  Start(OpText("y", "f", {"x"}) + R"(library { function {
    signature { name: "f" input_arg { name: "a" type: DT_FLOAT }
                output_arg { name: "b" type: DT_FLOAT } }
    node_def { name: "neg" op: "Neg" input: "a" attr { key: "T" value { type: DT_FLOAT } } }
    ret { key: "b" value: "neg:y:0" } } })");
  EXPECT_THAT(After({"bypass identities"}), HasSubstr("  y/neg: float32[1,2] = Neg(x)\n"));
}

TEST_F(Passes, ABranchReadsPastItsSwitchAndGetsAGuard) {
  Start(OpText("p", "IsNan", {"x"}) + OpText("s", "Switch", {"x", "p"}) +
            OpText("a", "Neg", {"s:0"}) + OpText("b", "Exp", {"s:1"}) +
            OpText("y", "Merge", {"a", "b"}, {{"N", "i: 2"}}),
        {});
  EXPECT_THAT(After(),
              AllOf(HasSubstr("Neg(x), if s is live"), HasSubstr("Exp(x), if s:1 is live")));
}

TEST_F(Passes, ALoopBecomesOneStep) {
  const std::pair<std::string, std::string> type = {"T", "type: DT_FLOAT"};
  Start(OpText("enter", "Enter", {"x"}, {type, {"frame_name", "s: 'f'"}}) +
            OpText("merge", "Merge", {"enter", "next"}, {type, {"N", "i: 2"}}) +
            OpText("finite", "IsFinite", {"merge"}, {type}) + OpText("go", "LoopCond", {"finite"}) +
            OpText("switch", "Switch", {"merge", "go"}, {type}) +
            OpText("exp", "Exp", {"switch:1"}, {type}) +
            OpText("next", "NextIteration", {"exp"}, {type}) +
            OpText("y", "Exit", {"switch:0"}, {type}),
        {});
  EXPECT_THAT(Order(), Not(::testing::Contains("exp")));
  EXPECT_EQ(std::ranges::count_if(program_.order,
                                  [&](NodeId id) { return !!program_.steps[id].loop_body; }),
            1);
}

TEST_F(Passes, AVariablesHandleBecomesAConstant) {
  Start(OpText("v", "VarHandleOp", {},
               {{"dtype", "type: DT_FLOAT"}, {"shape", "shape {}"}, {"shared_name", "s: 'v'"}}) +
        OpText("y", "ReadVariableOp", {"v"}, {{"dtype", "type: DT_FLOAT"}}));
  Resources resources;
  Must(BindResources(*Must(model_->MainGraph()), resources, program_));
  EXPECT_EQ(program_.steps[program_.graph.Find("v")].kind, Step::Kind::kConstant);
}

TEST_F(Passes, InferenceFoldsShapesAndConstants) {
  Start(OpText("size", "Size", {"x"}) +
        OpText("n", "Cast", {"size"}, {{"DstT", "type: DT_FLOAT"}}) +
        OpText("y", "Mul", {"x", "n"}));
  EXPECT_EQ(After(), R"(  x: float32[1,2] = feed
  y: float32[1,2] = Mul(x, const float32[] 2)
  return y
)");
}

TEST_F(Passes, IdentitiesAreBypassed) {
  Start(OpText("a", "Identity", {"x"}) + OpText("y", "Neg", {"a"}));
  EXPECT_THAT(After({"bypass identities"}), AllOf(HasSubstr("Neg(x)"), Not(HasSubstr("Identity"))));
}

TEST_F(Passes, AFusedConvolutionStaysInTheGraphWithoutAKernel) {
  Start(ConstText("w", Random({2, 5})) + OpText("p", "MatMul", {"x", "w"}) +
        OpText("y", "LeakyRelu", {"p"}, {{"alpha", "f: 0.5"}}));
  EXPECT_THAT(After({"fuse convolutions"}),
              AllOf(HasSubstr("y: float32[1,5] = _FusedConvolution(x), for MatMul+LeakyRelu\n"),
                    HasSubstr(R"(filter=float32[2,5] activation="LeakyRelu" alpha=0.5)")));
}

TEST_F(Passes, AnExpansionIsMadeOfTwoFusedConvolutions) {
  const AttrTexts window = {{"strides", "list { i: [1, 1, 1, 1] }"}, {"padding", "s: 'SAME'"}};
  Start(ConstText("w", Random({1, 1, 2, 16})) + OpText("e", "Conv2D", {"x", "w"}, window) +
            ConstText("d", Random({3, 3, 16, 1})) +
            OpText("y", "DepthwiseConv2dNative", {"e", "d"}, window),
        {1, 2048, 5, 2});
  EXPECT_THAT(
      After({"fuse convolutions", "fuse expansions"}),
      HasSubstr(cpu::GemmLanes() > 0 ? "_ExpandedDepthwise(x), for Conv2D+DepthwiseConv2dNative\n"
                                     : "_FusedConvolution(e)"));
}

TEST_F(Passes, OpsThatShareAFunctionFuseAlike) {
  Start(OpText("a", "Inv", {"x"}) + OpText("y", "Reciprocal", {"a"}));
  EXPECT_THAT(After({"fuse rows"}), AllOf(HasSubstr("_FusedRows(x), for Inv+Reciprocal\n"),
                                          HasSubstr(R"(functions=["Reciprocal","Reciprocal"])")));
}

TEST_F(Passes, TheLastOnePicksKernels) {
  Start(OpText("a", "Neg", {"x"}) + OpText("y", "Exp", {"a"}));
  EXPECT_THAT(After({"fuse rows", Pipeline().back().name}), HasSubstr("for Neg+Exp, by rows\n"));
}

TEST_F(Passes, TheVerifierNamesAPassAtFault) {
  const auto error_after = [&](decltype(Pass::run) run) {
    Start(OpText("a", "Neg", {"x"}) + OpText("y", "Exp", {"a"}));
    return ErrorOf(Run({Pipeline()[0], {"faulty", [](const PassContext&) { return true; }, run}}));
  };
  EXPECT_THAT(error_after([](Program& program, const PassContext&) {
                std::swap(program.order[1], program.order[2]);
                return absl::OkStatus();
              }),
              AllOf(HasSubstr(R"(after the pass "faulty")"), HasSubstr("no earlier step gives")));
  EXPECT_THAT(
      error_after([](Program& program, const PassContext&) {
        program.steps[program.order[1]].outputs = {Tensor::Abstract({DType::kFloat32, {3}})};
        return absl::OkStatus();
      }),
      HasSubstr(R"(node "a" (Neg): has other outputs than its shape rule gives)"));
}

}  // namespace
}  // namespace graphkit::test
