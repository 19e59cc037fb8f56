#include "graphkit/graph/exec/session.h"

#include <malloc.h>

#include <random>

#include "graphkit/graph/exec/arena.h"
#include "graphkit/kernels/tensor/npy.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

Session SessionOf(const std::string& graph, const SessionOptions& options = {}) {
  return Must(Session::Create(ModelOf(graph), options));
}
Tensor Floats(const std::vector<float>& values) { return Tensor::Of({std::ssize(values)}, values); }
Tensor Recorded(const std::string& name) {
  return Must(LoadNpy("testdata/frozen/" + name + ".npy"));
}

TEST(Session, RunsFrozenKerasModelsAsTensorFlowDoes) {
  for (const auto& [name, input] : {std::pair{"mobilenet", "image"}, {"transformer", "tokens"}}) {
    const Model model = Must(Model::Load(Cat("testdata/frozen/", name, "/frozen.pb")));
    for (const SessionOptions& options :
         {SessionOptions{}, {.optimize = false}, {.mode = RunMode::kEager}}) {
      const auto results =
          Must(Must(Session::Create(model, options))
                   .Run({{input, Recorded(Cat(name, "/run0_in0"))}}, {"Identity"}));
      EXPECT_THAT(results[0],
                  TensorNear(Recorded(Cat(name, "/run0_out0")), {.rtol = 1e-4, .atol = 3e-5}))
          << name;
    }
  }
}

TEST(Session, KeepsWithinItsMemory) {
  const Session session =
      SessionOf(PlaceholderText("n", "DT_INT32") + ConstText("one", Tensor::Scalar(1.0F)) +
                    OpText("y", "Fill", {"n", "one"}),
                {.max_memory = 1 << 20});
  const auto fill = [&](int32_t size) {
    return session.Run({{"n", Tensor::Of<int32_t>({1}, {size})}}, {"y"});
  };
  EXPECT_THAT(fill(300'000), FailsWith(AllOf(HasSubstr("\"y\""), HasSubstr("the limit is 1"))));
  std::vector<Tensor> held = Must(fill(200'000));
  EXPECT_THAT(fill(200'000), FailsWith(HasSubstr("in use")));
  held.clear();
  EXPECT_EQ(Must(fill(200'000))[0].size(), 200'000);
}

TEST(Session, MemoryStaysFlatAsShapesChange) {
  const auto heap = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  if (heap() == 0) GTEST_SKIP() << "a sanitizer has replaced malloc, and looks for leaks itself";
  const Session session =
      Must(Session::Create(Must(Model::Load("examples/models/v1.pbtxt")), {.threads = 1}));
  const Tensor rows = Random({1200, 4});
  size_t warm = 0;
  // A new plan for every fifth run, and a new shape for every hundredth.
  for (int run = 0; run < 100'000; ++run) {
    const int batch = run % 100 == 0 ? 200 + run / 100 : 1 + run / 5 % 40;
    Must(session.Run({{"features", rows.Slice(0, 0, batch)}}, {"probabilities"}));
    if (run == 9'999) warm = heap();
  }
  EXPECT_LT(heap(), warm + (256 << 10));
}

// From the second shape on, plans start from what was folded for all shapes.
TEST(Session, EachNewShapeGivesWhatAFreshSessionDoes) {
  const std::string graph =
      PlaceholderText("x") + ConstText("root", Random({3, 4})) + OpText("w", "Square", {"root"}) +
      OpText("p", "BatchMatMulV2", {"x", "w"}) + OpText("size", "Size", {"p"}) +
      OpText("n", "Cast", {"size"}, {{"DstT", "type: DT_FLOAT"}}) + OpText("y", "Mul", {"p", "n"});
  const Session session = SessionOf(graph, {.max_plans = 2});
  for (const Shape& shape : std::vector<Shape>{{2, 3}, {5, 3}, {2, 2, 3}, {0, 3}, {7, 3}, {2, 3}}) {
    const Feeds feeds = {{"x", Random(shape)}};
    EXPECT_THAT(Must(session.Run(feeds, {"y"}))[0],
                TensorEq(Must(SessionOf(graph).Run(feeds, {"y"}))[0]));
    EXPECT_THAT(session.Run({{"x", Random({2, 9})}}, {"y"}), FailsWith(HasSubstr("node \"p\"")));
  }
}

TEST(Session, AReshapeIsCheckedForEachNewShapeUnlessItsBranchIsNotTaken) {
  const std::string graph =
      PlaceholderText("x") + ConstText("four", Tensor::Of<int32_t>({1}, {4})) +
      OpText("flat", "Reshape", {"x", "four"}) + OpText("size", "Size", {"flat"}) +
      PlaceholderText("fits", "DT_BOOL") + OpText("switch", "Switch", {"x", "fits"}) +
      OpText("within", "Reshape", {"switch:1", "four"}) + OpText("relu", "Relu", {"within"}) +
      OpText("y", "Merge", {"switch", "relu"});
  const Session session = SessionOf(graph);
  const Feeds four = {{"x", Floats({1, -2, 3, 4})}, {"fits", Tensor::Scalar(true)}};
  const Feeds three = {{"x", Floats({1, -2, 3})}, {"fits", Tensor::Scalar(false)}};
  EXPECT_THAT(Must(session.Run(four, {"y"}))[0], TensorEq(Floats({1, 0, 3, 4})));
  EXPECT_THAT(Must(session.Run(three, {"y"}))[0], TensorEq(Floats({1, -2, 3})));
  Must(session.Run(four, {"size"}));
  EXPECT_THAT(session.Run(three, {"size"}), FailsWith(HasSubstr("node \"flat\"")));
}

TEST(Session, AFeedWithoutADeclaredDTypeMayChangeItAfterOtherShapes) {
  const Session session = SessionOf(OpText("a", "Unheard") + OpText("y", "Neg", {"a"}));
  for (const Tensor& x : {Floats({1}), Floats({1, 2}), Tensor::Of<int32_t>({2}, {1, 2})})
    EXPECT_EQ(Must(session.Run({{"a", x}}, {"y"}))[0].spec(), x.spec());
}

TEST(Session, AFeedCutsOffWhatWouldComputeIt) {
  const Session session = SessionOf(OpText("a", "Unheard", {"gone"}) + OpText("y", "Neg", {"a:1"}));
  const auto results = Must(session.Run({{"a:1", Floats({1, 2})}}, {"y", "a:1"}));
  EXPECT_THAT(results[0], TensorEq(Floats({-1, -2})));
  EXPECT_THAT(results[1], TensorEq(Floats({1, 2})));
}

TEST(Session, ResultsAndFeedsStayTheCallers) {
  const Session session =
      SessionOf(PlaceholderText("x") + OpText("a", "Neg", {"x"}) + OpText("y", "Square", {"a"}));
  const Tensor x = Floats({3});
  const Tensor first = Must(session.Run({{"x", x}}, {"y"}))[0];
  Must(session.Run({{"x", Floats({5})}}, {"y"}));
  EXPECT_THAT(first, TensorEq(Floats({9})));
  EXPECT_THAT(x, TensorEq(Floats({3})));
}

TEST(Session, ShapesMayDependOnData) {
  const Session session =
      SessionOf(PlaceholderText("x") + OpText("at", "Where", {"x"}) +
                OpText("picked", "GatherNd", {"x", "at"}) + OpText("y", "Neg", {"picked"}));
  EXPECT_THAT(Must(session.Run({{"x", Floats({0, 4, 0})}}, {"y"}))[0], TensorEq(Floats({-4})));
  EXPECT_THAT(Must(session.Run({{"x", Floats({1, 0, 2})}}, {"y"}))[0], TensorEq(Floats({-1, -2})));
}

TEST(Session, RunsTargetsAndControlInputs) {
  const Session session = SessionOf(
      PlaceholderText("ok", "DT_BOOL") + ConstText("why", Tensor::Scalar<std::string>("too big")) +
      OpText("check", "Assert", {"ok", "why"}) + OpText("y", "Identity", {"why", "^check"}));
  const Feeds bad = {{"ok", Tensor::Scalar(false)}};
  const std::string failure = R"(model: node "check" (Assert): assertion failed: "too big")";
  EXPECT_THAT(session.Run(bad, {"y"}), FailsWith(failure));
  EXPECT_THAT(session.Run(bad, {}, {.targets = {"check"}}), FailsWith(failure));
  EXPECT_THAT(session.Run({{"ok", Tensor::Scalar(true)}}, {"y"}), IsOk());
}

TEST(Session, ErrorsNameTheModelTheNodeAndTheCause) {
  const Session session = SessionOf(
      OpText(
          "x", "Placeholder", {},
          {{"dtype", "type: DT_FLOAT"}, {"shape", "shape { dim { size: -1 } dim { size: 2 } }"}}) +
      OpText("logits", "MatMul", {"x", "x"}) + OpText("dangles", "Neg", {"gone"}) +
      OpText("a", "Foo", {"x"}) + OpText("b", "Bar", {"a"}) + OpText("c", "Foo", {"b"}) +
      OpText("ring", "Neg", {"ring"}) + OpText("typed", "Neg", {"x"}, {{"T", "type: DT_INT32"}}));
  const auto error = [&](const std::string& fetch, const Shape& shape = {3, 2}) {
    return ErrorOf(session.Run({{"x", Random(shape)}}, {fetch}));
  };
  EXPECT_EQ(
      error("logits"),
      R"(model: node "logits" (MatMul): cannot multiply [3,2] by [3,2]: inner dimensions must match)");
  EXPECT_EQ(error("logits", {2}),
            R"(model: node "x" (Placeholder): is fed float32[2], but takes float32[?,2])");
  EXPECT_EQ(error("logit"),
            R"(model: fetch "logit": there is no node "logit"; did you mean "logits"?)");
  EXPECT_THAT(error("logits:1", {2, 2}), HasSubstr("has 1 output"));
  EXPECT_EQ(error("dangles"),
            R"(model: node "dangles" (Neg): needs "gone", which is not in the graph)");
  EXPECT_EQ(error("c"),
            "model: there is no kernel for 2 ops:\n  Bar, at node \"b\"\n  Foo, at node \"a\" and "
            "1 more");
  EXPECT_THAT(error("ring"), HasSubstr("is on a cycle"));
  EXPECT_THAT(error("typed"), HasSubstr("input 0 (x) is float32, but must be int32"));
  EXPECT_THAT(session.Run({}, {"logits"}),
              FailsWith(R"(model: nothing is fed to the placeholder "x" (float32[?,2]))"));
}

TEST(Session, StopsWhenAskedTo) {
  const Session session = SessionOf(PlaceholderText("x") + OpText("y", "Neg", {"x"}));
  const Feeds feeds = {{"x", Floats({1})}};
  const std::atomic<bool> cancel = true;
  EXPECT_TRUE(absl::IsCancelled(session.Run(feeds, {"y"}, {.cancel = &cancel}).status()));
  EXPECT_TRUE(absl::IsDeadlineExceeded(
      session.Run(feeds, {"y"}, {.deadline = std::chrono::steady_clock::time_point()}).status()));
  EXPECT_TRUE(session.Run(feeds, {"y"}).ok());
}

TEST(ArenaLayout, LiveBuffersNeverOverlapAndGapsAreReused) {
  std::mt19937 random(1);
  ArenaLayout arena;
  std::map<int64_t, int64_t> live;
  for (int step = 0; step < 5000; ++step) {
    if (live.size() == 8 || (!live.empty() && random() % 2 == 0)) {
      arena.Release(
          live.extract(std::next(live.begin(), static_cast<int>(random() % live.size()))).key());
      continue;
    }
    const auto bytes = static_cast<int64_t>(1 + random() % 1000);
    ASSERT_TRUE(live.emplace(arena.Place(bytes), bytes).second);
    int64_t end = 0;
    for (const auto& [offset, size] : live) {
      ASSERT_THAT(offset, AllOf(::testing::Ge(end), ::testing::Le(arena.size() - size)));
      end = offset + size;
    }
  }
  EXPECT_LE(arena.size(), 2 * 8 * 1024);
}

}  // namespace
}  // namespace graphkit::test
