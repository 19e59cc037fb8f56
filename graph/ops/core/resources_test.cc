// Which nodes share a variable or a random stream, and which do not.
#include "graphkit/graph/ops/core/resources.h"

#include "graphkit/graph/builder/builder.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using ::testing::Contains;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::Not;

const std::vector<SessionOptions> kModes = {{}, {.optimize = false}, {.mode = RunMode::kEager}};

Expr AnonymousVariable() {
  return CallOp("VarHandleOp", {},
                {{"dtype", DType::kFloat32},
                 {"shape", Shape{}},
                 {"shared_name", std::string(Resources::kAnonymous)}});
}
Expr Write(const Expr& handle, const Input& value) {
  return CallOp("AssignVariableOp", {handle, value}, {{"dtype", DType::kFloat32}});
}
Expr Read(const Expr& handle) {
  return CallOp("ReadVariableOp", {handle}, {{"dtype", DType::kFloat32}});
}

TEST(AnonymousVariable, IsNewInEachEagerCall) {
  const Expr a = AnonymousVariable();
  Write(a, 1.0F);
  Write(AnonymousVariable(), 2.0F);
  EXPECT_THAT(Read(a), TensorEq(1.0F));
}

TEST(AnonymousVariable, IsNewInEachRun) {
  GraphBuilder graph;
  const GraphScope scope(graph);
  const Expr v = AnonymousVariable();
  Write(v, 1.0F).Named("write");
  Read(v).Named("read");
  for (const SessionOptions& options : kModes) {
    const Session session = Must(Session::Create(Must(graph.ToModel()), options));
    Must(session.Run({}, {}, {.targets = {"write"}}));
    EXPECT_THAT(session.Run({}, {"read"}), FailsWith(HasSubstr("has no value")));
  }
}

TEST(AnonymousVariable, LeavesOtherVariablesConstant) {
  GraphBuilder graph;
  const GraphScope scope(graph);
  const Variable weight(2.0F);
  (Placeholder("x", DType::kFloat32, {}) * weight).Named("y");
  Write(AnonymousVariable(), 1.0F).Named("write");
  std::vector<StepProfile> profile;
  const RunOptions options = {.targets = {"write"}, .profile = &profile};
  EXPECT_THAT(
      Must(Must(graph.CreateSession()).Run({{"x", Tensor::Scalar(3.0F)}}, {"y"}, options))[0],
      TensorEq(6.0F));
  EXPECT_THAT(profile, Not(Contains(Field(&StepProfile::op, "ReadVariableOp"))));
}

// As in TensorFlow, nodes with equal seeds draw equal numbers, each from a stream of its own.
TEST(RandomStream, FollowsFromItsSeedsWhereverTheNodeIs) {
  GraphBuilder graph;
  const GraphScope scope(graph);
  const Expr yes = Placeholder("yes", DType::kBool, {});
  const auto in_a_branch = [&](int64_t seed) {
    const auto draw = [&] { return RandomUniform({4}, {.seed = seed}); };
    return Cond(yes, draw, draw)[0].name();
  };
  const std::vector<std::string> fetches = {RandomUniform({4}, {.seed = 7}).Named("a").name(),
                                            RandomUniform({4}, {.seed = 7}).Named("b").name(),
                                            in_a_branch(7),
                                            in_a_branch(7),
                                            RandomUniform({4}, {.seed = 8}).name(),
                                            in_a_branch(0),
                                            in_a_branch(0)};
  for (const SessionOptions& options : kModes) {
    const Session session = Must(Session::Create(Must(graph.ToModel()), options));
    Tensor previous = Must(Tensor::Zeros(DType::kFloat32, {4}));
    for (int run = 0; run < 2; ++run) {
      const auto draws = Must(session.Run({{"yes", Tensor::Scalar(true)}}, fetches));
      for (const int same : {1, 2, 3}) EXPECT_THAT(draws[same], TensorEq(draws[0])) << same;
      EXPECT_THAT(draws[4], Not(TensorEq(draws[0])));
      EXPECT_THAT(draws[5], Not(TensorEq(draws[6])));
      EXPECT_THAT(draws[0], Not(TensorEq(previous)));
      previous = draws[0];
    }
  }
}

}  // namespace
}  // namespace graphkit::test
