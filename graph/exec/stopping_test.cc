// A deadline or a flag stops the work that comes before a run, too.
#include <thread>

#include "graphkit/graph/builder/builder.h"
#include "graphkit/graph/exec/stepper.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

// The op "Tell" copies its input. It calls `on_prepare` when it is planned, and `on_kernel` when it
// runs.
class Stopping : public ::testing::Test {
 protected:
  static absl::Status CopyInput(const KernelContext& c) {
    on_kernel();
    Copy(c.input(0), c.output());
    return absl::OkStatus();
  }
  static absl::StatusOr<Kernel> Prepare(const ShapeContext&, const Shapes&) {
    on_prepare();
    return Kernel{.run = CopyInput};
  }

  Stopping() {
    const OpSignature signature = {.inputs = {"x: float32"}, .outputs = {"y: float32"}};
    if (FindOp("Tell") == nullptr)
      Must(RegisterOp({.name = "Tell", .shape = SameShape, .prepare = Prepare}, signature));
    on_kernel = on_prepare = [] {};
  }

  static Expr Chain(Expr x) {
    for (int i = 0; i < 5; ++i) x = CallOp("Tell", {x});
    return x;
  }

  // The first call of `hook` cancels the run, so there must be no second.
  void CancelIn(std::function<void()>& hook) {
    hook = [this] {
      ++calls_;
      cancel_ = true;
    };
  }

  static inline std::function<void()> on_kernel;
  static inline std::function<void()> on_prepare;
  std::atomic<bool> cancel_ = false;
  int calls_ = 0;
  GraphBuilder graph_;
  GraphScope scope_{graph_};
  const Expr x_ = Placeholder("x", DType::kFloat32, {});
  const Feeds feeds_ = {{"x", Tensor::Scalar(1.0F)}};
};

TEST_F(Stopping, HoldsWhileConstantsAreFolded) {
  const Expr y = x_ + Chain(Constant(2.0F));
  const Session session = Must(graph_.CreateSession());
  CancelIn(on_kernel);
  EXPECT_TRUE(absl::IsCancelled(session.Run(feeds_, {y.name()}, {.cancel = &cancel_}).status()));
  EXPECT_EQ(calls_, 1);
  EXPECT_THAT(Must(session.Run(feeds_, {y.name()}))[0], TensorEq(3.0F));
}

TEST_F(Stopping, HoldsWhileABranchIsFolded) {
  const Expr y = Cond(x_ > 0, [&] { return x_ + Chain(Constant(2.0F)); }, [&] { return x_; })[0];
  const Session session = Must(graph_.CreateSession());
  CancelIn(on_kernel);
  EXPECT_TRUE(absl::IsCancelled(session.Run(feeds_, {y.name()}, {.cancel = &cancel_}).status()));
  EXPECT_EQ(calls_, 1);
}

TEST_F(Stopping, HoldsWhileKernelsArePrepared) {
  const Expr y = Chain(x_);
  const Session session = Must(graph_.CreateSession());
  CancelIn(on_prepare);
  EXPECT_TRUE(absl::IsCancelled(session.Run(feeds_, {y.name()}, {.cancel = &cancel_}).status()));
  EXPECT_EQ(calls_, 1);
}

TEST_F(Stopping, HoldsWhileAnotherThreadPlans) {
  const Expr y = CallOp("Tell", {x_});
  const Session session = Must(graph_.CreateSession());
  absl::Status waited;
  on_prepare = [&] {
    const RunOptions late = {.deadline = std::chrono::steady_clock::now()};
    std::thread([&] { waited = session.Run(feeds_, {y.name()}, late).status(); }).join();
  };
  Must(session.Run(feeds_, {y.name()}));
  EXPECT_TRUE(absl::IsDeadlineExceeded(waited)) << waited;
}

TEST_F(Stopping, HoldsInTheInitOp) {
  const Variable v(0.0F);
  v.Assign(Chain(Constant(2.0F))).Named("init");
  const Request request = {.fetches = {v.Read().name()}};
  const TempFolder folder;
  const std::filesystem::path file = folder.path() / "graph.pbtxt";
  Must(graph_.Save(file, {.kind = ModelKind::kGraphDef, .encoding = Encoding::kText}));
  const Model model = ModelOf(
      Cat("graph_def { ", Contents(file),
          " } collection_def { key: 'table_initializer' value { node_list { value: 'init' } } }"));
  const Session session = Must(Session::Create(model));
  CancelIn(on_kernel);
  const RunOptions options = {.cancel = &cancel_};
  EXPECT_TRUE(absl::IsCancelled(session.Run({}, request.fetches, options).status()));
  cancel_ = false;
  EXPECT_TRUE(absl::IsCancelled(Stepper::Make(model, {}, request, {}, options).status()));
  EXPECT_EQ(calls_, 2);
  EXPECT_THAT(Must(session.Run({}, request.fetches))[0], TensorEq(2.0F));
}

TEST_F(Stopping, HoldsInALoopThatAStepperEvaluates) {
  const Expr y = While([](const Exprs& v) { return v[0] > 0; },
                       [](const Exprs& v) { return Exprs{Chain(v[0])}; }, {x_})[0];
  const Tensor one = feeds_.at("x");
  const auto stepper =
      Must(Stepper::Make(Must(graph_.ToModel()), {}, {.feeds = {"x"}, .fetches = {y.name()}}, {one},
                         {.cancel = &cancel_}));
  CancelIn(on_kernel);
  const Program& program = stepper->program();
  std::vector<Tensors> values(program.graph.size());
  absl::Status status;
  for (const NodeId id : program.order) {
    const Step& step = program.steps[id];
    if (step.kind == Step::Kind::kFeed || step.kind == Step::Kind::kConstant) {
      values[id] = step.kind == Step::Kind::kFeed ? Tensors{one} : step.outputs;
      continue;
    }
    std::vector<const Tensor*> inputs;
    for (const Endpoint input : program.graph.node(id).inputs)
      inputs.push_back(&values[input.node][input.port]);
    const absl::StatusOr<Tensors> results = stepper->Evaluate(id, inputs);
    if (status = results.status(); !status.ok()) break;
    values[id] = *results;
  }
  EXPECT_TRUE(absl::IsCancelled(status)) << status;
  EXPECT_EQ(calls_, 1);
}

}  // namespace
}  // namespace graphkit::test
