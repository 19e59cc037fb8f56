// Placement, copies, fallback and replay.
#include <thread>

#include "graphkit/graph/builder/builder.h"
#include "graphkit/kernels/layout/memory_format.h"
#include "graphkit/kernels/tensor/npy.h"
#include "graphkit/testing/internal/on_gpu.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using GpuSession = OnGpu;

const SessionOptions kStrict = {.device = "gpu", .cpu_fallback = false};
constexpr Tolerance kModelTolerance = {.rtol = 1e-4, .atol = 3e-5};

Tensor Recorded(const std::string& name) { return Must(LoadNpy("testdata/" + name + ".npy")); }
Session Open(const std::string& path, const SessionOptions& options) {
  return Must(Session::Create(Must(Model::Load("testdata/" + path)), options));
}
// Of y = body(x).
Session SessionOf(const std::function<Expr(const Expr&)>& body, const SessionOptions& options) {
  GraphBuilder graph;
  const GraphScope scope(graph);
  Identity(body(Placeholder("x", DType::kFloat32))).Named("y");
  return Must(graph.CreateSession(options));
}

TEST_F(GpuSession, ModelsMoveOnlyTheirInputAndOutput) {
  for (const auto& [name, input] : {std::pair{"mobilenet", "image"}, {"transformer", "tokens"}}) {
    SCOPED_TRACE(name);
    const Session session = Open(Cat("frozen/", name, "/frozen.pb"), kStrict);
    const Tensor x = Recorded(Cat("frozen/", name, "/run0_in0"));
    const Tensor expected = Recorded(Cat("frozen/", name, "/run0_out0"));
    for (int run = 0; run < 3; ++run) {
      const DeviceCounts before = gpu_->counts();
      EXPECT_THAT(Must(session.Run({{input, x}}, {"Identity"}))[0],
                  TensorNear(expected, kModelTolerance));
      if (run == 0) continue;
      const DeviceCounts after = gpu_->counts();
      // Indices are looked at on the host, and go up once for each use.
      EXPECT_LE(after.uploaded_bytes - before.uploaded_bytes, 3 * x.byte_size());
      EXPECT_EQ(after.downloaded_bytes - before.downloaded_bytes, expected.byte_size());
      EXPECT_THAT(after.replays - before.replays,
                  ::testing::AllOf(::testing::Ge(1), ::testing::Le(3)));
      EXPECT_EQ(after.live_bytes, before.live_bytes);
    }
  }
}

TEST_F(GpuSession, FloatModelsOfOtherFormatsRunThereToo) {
  const Tensor image = Recorded("formats/image");
  for (const RunMode mode : {RunMode::kGraph, RunMode::kEager}) {
    for (const auto& [name, x] : {std::pair{"formats/net.tflite", image},
                                  {"formats/net.onnx", image.Permute({0, 3, 1, 2})}}) {
      const Session session = Open(name, {.mode = mode, .device = "gpu", .cpu_fallback = false});
      for (int run = 0; run < 3; ++run) {
        EXPECT_THAT(Must(session.RunSignature("serving_default", {{"image", x}})).at("scores"),
                    TensorNear(Recorded("formats/scores"), kModelTolerance))
            << name;
      }
    }
  }
}

TEST_F(GpuSession, AFailedRecordingIsCountedAndTriedAgain) {
  if (!IsTestDevice()) GTEST_SKIP() << "only the test device can spoil a recording";
  const Session session = SessionOf([](const Expr& x) { return Softmax(x * x); }, kStrict);
  const auto run = [&] {
    const Tensor x = Random({3, 4});
    EXPECT_THAT(Must(session.Run({{"x", x}}, {"y"}))[0], TensorNear(Softmax(Expr(x) * x)));
    return gpu_->counts();
  };
  const DeviceCounts first = run();
  setenv("GRAPHKIT_TEST_DEVICE_SPOILS_RECORDINGS", "1", 1);
  const DeviceCounts second = run();
  unsetenv("GRAPHKIT_TEST_DEVICE_SPOILS_RECORDINGS");
  EXPECT_EQ(second.failed_recordings, first.failed_recordings + 1);
  EXPECT_EQ(second.replays, first.replays);
  EXPECT_THAT(gpu_->LastRecordingFailure(), FailsWith(HasSubstr("it was spoilt")));
  EXPECT_EQ(run().replays, first.replays + 1);
  AllowFailedRecordings();
}

TEST_F(GpuSession, ThreadsMayComeAndGoWhileOthersRecord) {
  const Tensor filter = Random({3, 3, 4, 4});
  const auto body = [&](const Expr& x) { return Relu(Conv2D(x, filter)); };
  const Session session = SessionOf(body, kStrict);
  const auto run_thrice = [&](int64_t size, uint64_t seed) {
    const Tensor x = Random({1, size, 5, 4}, {.seed = seed});
    for (int run = 0; run < 3; ++run)
      EXPECT_THAT(Must(session.Run({{"x", x}}, {"y"}))[0],
                  TensorNear(body(Expr(x)), kModelTolerance));
  };
  const std::jthread visitors([&] {
    for (uint64_t visitor = 0; visitor < 12; ++visitor) std::thread(run_thrice, 3, visitor).join();
  });
  for (int64_t size = 4; size < 16; ++size) run_thrice(size, size);
}

TEST_F(GpuSession, IsComparedWithTheCpu) {
  const Model model = Must(Model::Load("testdata/frozen/mobilenet/frozen.pb"));
  const RunDiff run = *Must(CompareRuns(model, model, {.b = kStrict})).run;
  EXPECT_TRUE(run.outputs_agree);
  EXPECT_GT(run.points.size(), 10);
}

TEST_F(GpuSession, LoopsAndVariablesRunAsInTensorFlow) {
  for (const RunMode mode : {RunMode::kGraph, RunMode::kEager}) {
    const Session session = Open("saved/lstm", {.mode = mode, .device = "gpu"});
    for (int run = 0; run < 2; ++run) {
      const auto outputs = Must(
          session.RunSignature("serving_default", {{"series", Recorded("saved/lstm/run0_in0")}}));
      EXPECT_THAT(outputs.at("logits"),
                  TensorNear(Recorded("saved/lstm/run0_out0"), kModelTolerance));
    }
  }
}

TEST_F(GpuSession, AReplaySeesNewFeedsAndPlansShareWeights) {
  const Tensor weights = Random({64, 64});
  const auto body = [&](const Expr& x) { return Tanh(MatMul(x, weights)) + x; };
  const Session session = SessionOf(body, kStrict);
  const int64_t before = gpu_->counts().uploaded_bytes;
  int64_t fed = 0;
  for (const int64_t rows : {1, 1, 1, 2, 2, 1}) {
    const Tensor x = Random({rows, 64});
    fed += x.byte_size();
    EXPECT_THAT(Must(session.Run({{"x", x}}, {"y"}))[0],
                TensorNear(body(Expr(x)), kModelTolerance));
  }
  EXPECT_EQ(gpu_->counts().uploaded_bytes - before, weights.byte_size() + fed);
}

TEST_F(GpuSession, ThreadsShareASession) {
  const auto body = [](const Expr& x) { return Softmax(x * x); };
  const Session session = SessionOf(body, kStrict);
  std::array<std::jthread, 3> threads;
  for (std::jthread& thread : threads) {
    thread = std::jthread([&, seed = RandomSeed()] {
      for (uint64_t run = 0; run < 8; ++run) {
        const Tensor x = Random({5, 90}, {.seed = seed + run});
        EXPECT_THAT(Must(session.Run({{"x", x}}, {"y"}))[0], TensorNear(body(Expr(x))));
      }
    });
  }
}

TEST_F(GpuSession, FeedsAndResultsCanStayOnTheDevice) {
  const Session session = SessionOf(
      [](const Expr& x) { return Reshape(x * x, ShapeOf(x)[0] * Constant({2})); }, kStrict);
  const Tensor x = Must(Tensor::Of<float>({2, 2}, {1, 2, 3, 4}).To(gpu_));
  const DeviceCounts before = gpu_->counts();
  const Tensor y = Must(session.Run({{"x", x}}, {"y"}, {.keep_on_device = true}))[0];
  EXPECT_EQ(gpu_->counts().uploaded_bytes, before.uploaded_bytes);
  EXPECT_EQ(gpu_->counts().downloaded_bytes, before.downloaded_bytes);
  EXPECT_THAT(y, ::testing::AllOf(IsOnDevice("gpu:0"), TensorEq({1, 4, 9, 16})));
  EXPECT_THAT(Must(SessionOf([](const Expr& v) { return -v; }, {}).Run({{"x", y}}, {"y"}))[0],
              ::testing::AllOf(IsOnDevice("cpu"), TensorEq({-1, -4, -9, -16})));
}

TEST_F(GpuSession, AFallbackIsReportedOrRefused) {
  const auto body = [](const Expr& x) { return -Cumsum(x * 2, 0); };
  const Feeds feeds = {{"x", Tensor::Of<float>({3}, {1, 2, 3})}};
  const Session session = SessionOf(body, {.device = "gpu"});
  for (int run = 0; run < 3; ++run)
    EXPECT_THAT(Must(session.Run(feeds, {"y"}))[0], TensorEq({-2, -6, -12}));
  EXPECT_THAT(session.CpuFallbacks(), ElementsAre("Cumsum (Cumsum)"));
  EXPECT_THAT(SessionOf(body, kStrict).Run(feeds, {"y"}),
              FailsWith(HasSubstr(R"(node "Cumsum" (Cumsum): there is no GPU kernel)")));
}

TEST_F(GpuSession, OutlivesALackOfMemory) {
  const Session session =
      SessionOf([](const Expr& x) { return Sum(x * Transpose(x, {1, 0})); }, kStrict);
  const Tensor one = Tensor::Of<float>({1, 1}, {1});
  EXPECT_THAT(
      session.Run({{"x", one.BroadcastTo({1 << 19, 1})}}, {"y"}),
      StatusIs(absl::StatusCode::kResourceExhausted, HasSubstr("not enough memory on gpu:0")));
  EXPECT_THAT(Must(session.Run({{"x", one.BroadcastTo({3, 1})}}, {"y"}))[0], TensorEq(9));
}

TEST_F(GpuSession, AnotherGpuCanBeChosen) {
  EXPECT_THAT(FindDevice("gpu:999"), FailsWith(HasSubstr("no GPU: the last is gpu:")));
  if (!FindDevice("gpu:1").ok()) GTEST_SKIP() << "there is only one GPU";
  const Tensor x = Must(Tensor::Of<float>({2}, {1, 2}).To(gpu_));
  const Session session = SessionOf([](const Expr& v) { return v + v; }, {.device = "gpu:1"});
  const Tensor y = Must(session.Run({{"x", x}}, {"y"}, {.keep_on_device = true}))[0];
  EXPECT_THAT(y, IsOnDevice("gpu:1"));
  EXPECT_THAT(y.To(gpu_), ::testing::AllOf(IsOnDevice("gpu:0"), TensorEq({2, 4})));
}

TEST_F(GpuSession, EagerOpsKeepTheMemoryFormat) {
  const Tensor image = Must(ToMemoryFormat(Random({2, 3, 5, 5}), MemoryFormat::kChannelsLast));
  const Tensor filter = Random({2, 2, 3, 4});
  const Expr expected = Conv2D(image, filter, {.data_format = "NCHW"});
  const EagerScope scope({.session = kStrict});
  EXPECT_THAT(
      Conv2D(image, filter, {.data_format = "NCHW"}),
      ::testing::AllOf(IsOnDevice("gpu"), TensorInFormat(MemoryFormat::kChannelsLast, expected)));
}

GRAPHKIT_TEST(GpuModes, StateAndHostCodeMixWithKernels,
              .control_flow = {ControlFlow::kV1, ControlFlow::kV2},
              .placement = Placement::kGpuOnly, .check_leaks = true) {
  const Variable total(Tensor::Of<float>({2}, {1, 2}));
  const Expr x = Feed({3.0, 4.0});
  EXPECT_THAT(x * x, IsOnDevice("gpu"));
  ExpectWhenRun(x * x, TensorEq({9, 16}));
  const Exprs doubled = While([](const Exprs& v) { return Max(v[0]) < 20; },
                              [](const Exprs& v) { return v[0] * 2; }, {x});
  Must(Evaluate(total.AssignAdd(doubled[0])));
  EXPECT_THAT(total, TensorEq({25, 34}));
}

}  // namespace
}  // namespace graphkit::test
