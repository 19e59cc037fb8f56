// Functions, branches and loops, with C++ itself as the reference.
#include <malloc.h>

#include <random>

#include "graphkit/graph/builder/builder.h"
#include "graphkit/graph/model/summary.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Key;
using ::testing::Not;
using ::testing::Pair;
using Code = std::function<Expr(const Expr& x)>;

// Eagerly; then with each generation of control flow, as a function and in a graph.
void ExpectEverywhere(const Code& code, const Tensor& x, const std::string& expected) {
  EXPECT_EQ(ToString(code(Expr(x))), expected);
  for (const ControlFlow flow : {ControlFlow::kV2, ControlFlow::kV1}) {
    for (const bool optimize : {true, false}) {
      SCOPED_TRACE(Cat(flow == ControlFlow::kV1 ? "v1" : "v2", optimize ? "" : ", unoptimised"));
      const TracedFunction function("code", [&](const Exprs& in) { return code(in[0]); });
      const EagerScope eager(
          {.tracing = {.control_flow = flow}, .session = {.optimize = optimize}});
      EXPECT_EQ(ToString(function({x})[0]), expected);

      GraphBuilder graph({.control_flow = flow});
      const GraphScope scope(graph);
      const Expr y = function({Placeholder("x", x.dtype())})[0];
      EXPECT_EQ(
          ToString(Must(
              Must(graph.CreateSession({.optimize = optimize})).Run({{"x", x}}, {y.name()}))[0]),
          expected);
    }
  }
}

Expr Repeat(const Input& count, const Expr& initial,
            const std::function<Expr(const Expr& i, const Expr& value)>& step) {
  return While([&](const Exprs& v) { return v[0] < count; },
               [&](const Exprs& v) { return Exprs{v[0] + 1, step(v[0], v[1])}; }, {0, initial})[1];
}

GRAPHKIT_TEST(ControlFlow, CountsCollatzSteps, .control_flow = {ControlFlow::kV1, ControlFlow::kV2},
              .optimizer = {Optimizer::kOn, Optimizer::kOff}, .check_leaks = true) {
  const Code steps = [](const Expr& start) {
    const auto step = [](const Exprs& v) {
      return Exprs{
          Cond(v[0] % 2 == 0, [&] { return v[0] / 2; }, [&] { return 3 * v[0] + 1; })[0], v[1] + 1};
    };
    return While([](const Exprs& v) { return v[0] != 1; }, step, {start, 0})[1];
  };
  EXPECT_THAT(steps(Feed(27)), TensorEq(111));
  EXPECT_THAT(steps(Feed(1, Shape::UnknownRank())), TensorEq(0));
}

TEST(ControlFlow, TheBranchThatIsNotTakenMayBeWrong) {
  const Code code = [](const Expr& x) {
    return Cond(x == 0, [] { return Constant(-1); }, [&] { return Reshape(6 / x, {}); })[0];
  };
  ExpectEverywhere(code, Tensor::Scalar(0), "int32[] -1");
  ExpectEverywhere(code, Tensor::Scalar(2), "int32[] 3");
}

TEST(ControlFlow, ShapesMayGrow) {
  const Code code = [](const Expr& n) {
    return Sum(Repeat(n, Constant({0}),
                      [](const Expr& i, const Expr& all) { return Concat({all, {i}}, 0); }));
  };
  ExpectEverywhere(code, Tensor::Scalar(50), "int32[] 1225");
}

TEST(ControlFlow, EffectsHappenInTheOrderWritten) {
  const Code code = [](const Expr& n) {
    const Variable log(0);
    const auto note = [&](const Input& digit) { return log.Assign(log * 10 + digit); };
    note(9);
    Repeat(n, n, [&](const Expr& i, const Expr& value) {
      Cond(i == 1, [&] { return note(7); }, [&] { return note(i); });
      return value;
    });
    note(8);
    return log.Read();
  };
  ExpectEverywhere(code, Tensor::Scalar(4), "int32[] 907238");
}

// NOLINTNEXTLINE(misc-no-recursion)
Expr RandomProgram(uint32_t seed, int depth, const Expr& a, const Expr& b) {
  std::mt19937 random(seed);
  const auto kind = random() % (depth == 0 ? 3 : 6);
  const uint32_t left = random();
  const uint32_t right = random();
  // NOLINTNEXTLINE(misc-no-recursion)
  const auto inner = [depth](uint32_t which, const Expr& x, const Expr& y) {
    return RandomProgram(which, depth - 1, x, y);
  };
  if (kind == 0) return a + b;
  if (kind == 1) return (a * 3 - b) % 101;
  if (kind == 2) return Constant(left % 7);
  if (kind == 3) return inner(left, inner(right, b, a), a);
  if (kind == 4)
    return Cond(
        a % 3 > b % 2, [&] { return inner(left, a, b); }, [&] { return inner(right, b, a); })[0];
  return Repeat(a % 3, b,
                [&](const Expr& i, const Expr& value) { return inner(left, value + i, a); });
}

TEST(ControlFlow, RandomNestingsMatchEagerExecution) {
  for (uint32_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    const Code code = [&](const Expr& x) { return RandomProgram(seed, 4, x, x + 7); };
    const Tensor x = Tensor::Scalar(static_cast<int32_t>(seed));
    ExpectEverywhere(code, x, ToString(code(Expr(x))));
  }
}

TEST(ControlFlow, TheSettingChoosesTheOps) {
  for (const auto& [flow, present, absent] :
       {std::tuple{ControlFlow::kV1, "NextIteration", "StatelessWhile"},
        {ControlFlow::kV2, "StatelessWhile", "Switch"}}) {
    GraphBuilder graph({.control_flow = flow});
    const GraphScope scope(graph);
    const Expr y = Repeat(3, Placeholder("x", DType::kFloat32, {-1, 2}),
                          [](const Expr&, const Expr& value) { return value * 2; });
    EXPECT_EQ(y.shape(), (Shape{-1, 2}));
    const OpCounts ops = Must(Summarize(Must(graph.ToModel()))).ops;
    EXPECT_THAT(ops, Contains(Key(present)));
    EXPECT_THAT(ops, Not(Contains(Key(absent))));
  }
}

TEST(ControlFlow, MistakesAreNamed) {
  GraphBuilder graph;
  const GraphScope scope(graph);
  const auto one = [] { return Constant(1); };
  EXPECT_THAT(ToString(Cond(1, one, one)[0]), HasSubstr("the condition must be a scalar bool"));
  EXPECT_THAT(ToString(Cond(true, one, [] { return Constant(1.0); })[0]),
              HasSubstr("the branches differ: (int32[]) and (float32[])"));
  EXPECT_THAT(ToString(Repeat(1, one(), [](const Expr& i, const Expr&) { return i > 0; })),
              HasSubstr("before and after the body differ"));
  Expr leaked;
  Cond(true, [&] { return leaked = one(); }, one);
  EXPECT_THAT(ToString(leaked + 1), HasSubstr("belongs to another graph or function"));
}

TEST(ControlFlow, ALoopStopsWhenAskedAndTakesNoMemoryAsItGoes) {
  for (const ControlFlow flow : {ControlFlow::kV2, ControlFlow::kV1}) {
    GraphBuilder graph({.control_flow = flow});
    const GraphScope scope(graph);
    std::vector<size_t> heap;
    const auto measure = [&](const std::vector<Tensor>&) {
      heap.push_back(mallinfo2().uordblks);
      return std::vector<Tensor>();
    };
    const Expr y = Repeat(
        Placeholder("n", DType::kInt32, {}), Constant(0), [&](const Expr& i, const Expr& sum) {
          Cond(i % 10'000 == 100, [&] { return HostCall(measure, {}); }, [] { return Exprs(); });
          return sum + 2;
        });
    const Session session = Must(graph.CreateSession());
    EXPECT_THAT(Must(session.Run({{"n", Tensor::Scalar(30'000)}}, {y.name()}))[0],
                TensorEq(Tensor::Scalar(60'000)));
    ASSERT_EQ(heap.size(), 3);
    EXPECT_LE(heap[2], heap[1] + 4096);
    const RunOptions soon = {.deadline =
                                 std::chrono::steady_clock::now() + std::chrono::milliseconds(20)};
    EXPECT_TRUE(absl::IsDeadlineExceeded(
        session.Run({{"n", Tensor::Scalar(INT32_MAX)}}, {y.name()}, soon).status()));
  }
}

TEST(TracedFunction, TracesOncePerSpecAndIsDefinedOnce) {
  int traces = 0;
  const TracedFunction square("square", [&](const Exprs& in) {
    ++traces;
    return in[0] * in[0];
  });
  EXPECT_EQ(ToString(square({3})[0]), "int32[] 9");
  EXPECT_EQ(ToString(square({4})[0]), "int32[] 16");
  EXPECT_EQ(ToString(square({{1.5}})[0]), "float32[1] {2.25}");
  GraphBuilder graph;
  const GraphScope scope(graph);
  EXPECT_EQ(ToString(square(square({2}))[0]), R"(int32[] "square_1:0")");
  EXPECT_EQ(traces, 2);
  const Summary summary = Must(Summarize(Must(graph.ToModel())));
  EXPECT_EQ(summary.functions, 1);
  EXPECT_THAT(summary.ops, Contains(Pair("PartitionedCall", 2)));
}

TEST(TracedFunction, SeesTheVariablesItCapturesAsTheyAreNow) {
  const Variable count(0);
  const TracedFunction bump("bump", [&](const Exprs& in) { return count.AssignAdd(in[0]); });
  Must(bump({2}).status());
  count.Assign(count * 10);
  Must(bump({3}).status());
  EXPECT_EQ(ToString(count.Read()), "int32[] 23");

  const TracedFunction endless("endless", [&](const Exprs& in) { return endless(in); });
  EXPECT_THAT(ToString(endless({1})[0]), HasSubstr("it calls itself"));
}

}  // namespace
}  // namespace graphkit::test
