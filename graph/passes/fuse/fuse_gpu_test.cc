// Each fusion on a GPU and on the CPU, against the same graph unfused on the CPU.
#include "graphkit/testing/internal/networks.h"
#include "graphkit/testing/internal/on_gpu.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Not;
using Body = std::function<Expr(const Exprs&)>;

class GpuFusion : public OnGpu {
 protected:
  struct Outcome {
    std::vector<std::string> kernels;  // Of each step that computes.
    int64_t launches = 0;              // Of a run that is replayed.
  };

  Outcome Check(const std::vector<Tensor>& inputs, const Body& body, SessionOptions options = {},
                Tolerance tolerance = {.rtol = 1e-4, .atol = 3e-5}) {
    GraphBuilder graph;
    Feeds feeds;
    {
      const GraphScope scope(graph);
      Exprs x;
      for (const Tensor& input : inputs) {
        const std::string name = Cat("x", x.size());
        feeds[name] = input;
        x.push_back(Placeholder(name, input.dtype(), input.shape()));
      }
      Identity(body(x)).Named("y");
    }
    const Tensor expected =
        !known_.is_null()
            ? known_
            : Must(Must(graph.CreateSession({.optimize = false})).Run(feeds, {"y"}))[0];
    EXPECT_THAT(Must(Must(graph.CreateSession()).Run(feeds, {"y"}))[0],
                TensorNear(expected, tolerance));
    options.device = "gpu";
    options.cpu_fallback = false;
    const Session session = Must(graph.CreateSession(options));
    Outcome outcome;
    std::vector<StepProfile> steps;
    for (int run = 0; run < 3; ++run) {
      const int64_t before = gpu_->counts().launches;
      EXPECT_THAT(Must(session.Run(feeds, {"y"}, {.profile = run == 0 ? &steps : nullptr}))[0],
                  TensorNear(expected, tolerance));
      outcome.launches = gpu_->counts().launches - before;
    }
    for (const StepProfile& step : steps) {
      if (step.op != "upload" && step.op != "Reshape")
        outcome.kernels.push_back(step.kernel.empty() ? step.op : step.kernel);
    }
    return outcome;
  }

  Tensor known_;  // The exact answer, for where the unfused graph rounds too badly to be one.
};

// The number of launches does not depend on the widths. A library may take several for one call, so
// the limits are for the test device.
TEST_F(GpuFusion, WholeNetworksTakeFewLaunches) {
  const Outcome bert = Check({Noise({20}, 0, kBertWords, DType::kInt32)},
                             [](const Exprs& x) { return BertBase(x[0], 4); });
  const Outcome resnet =
      Check({Random({1, 64, 64, 3})}, [](const Exprs& x) { return ResNet50(x[0], 4); }, {},
            {.rtol = 1e-4, .atol = 1e-4});
  if (!IsTestDevice()) return;
  EXPECT_EQ(bert.launches, 12 * 8 + 3);
  EXPECT_EQ(resnet.launches, 53 + 4);
}

TEST_F(GpuFusion, LayerNormAndGeluAreOneKernelAtAnyWidth) {
  for (const int64_t width : {16, 50, 768, 1024, 1501, 5000}) {
    SCOPED_TRACE(width);
    const std::vector x = {Random({3, 7, width}), Random({3, 7, width}), Random({3, 7, 1})};
    EXPECT_THAT(
        Check(x, [](const Exprs& v) { return Gelu(LayerNorm(v[0] + v[1]) * v[2]); }).kernels,
        ElementsAre("rows"));
    EXPECT_THAT(Check(x, [](const Exprs& v) { return Tanh(v[0]) * Sigmoid(v[1]) - v[2]; }).kernels,
                ElementsAre("rows"));
  }
}

TEST_F(GpuFusion, RowsMayHaveTheMostInputs) {
  std::vector<Tensor> inputs(25);
  for (Tensor& input : inputs) input = Random({5, 12});
  const Body sum = [](const Exprs& x) { return std::accumulate(x.begin() + 1, x.end(), x[0]); };
  EXPECT_THAT(Check(inputs, sum).kernels, ElementsAre("rows"));
}

TEST_F(GpuFusion, EachConvolutionRunsInTheKernelMeantForItAndPassesNanOn) {
  using Activation = Expr (*)(const Expr&);
  const std::array<Activation, 3> activations = {[](const Expr& x) { return x; },
                                                 [](const Expr& x) { return Relu(x); },
                                                 [](const Expr& x) { return Tanh(x); }};
  for (const bool first : {false, true}) {
    const Shape shape = first ? Shape{2, 8, 9, 10} : Shape{2, 9, 10, 8};
    const std::vector x = {Random(shape), Random(shape)};
    x[1].mutable_data<float>()[77] = NAN;
    const WindowOptions options = {.padding = "SAME", .data_format = first ? "NCHW" : "NHWC"};
    const Shape per_channel = first ? Shape{8, 1, 1} : Shape{8};
    for (const auto& [filter, kernel] : {std::pair{Shape{3, 3, 8, 8}, "cuDNN"},
                                         {Shape{2, 2, 4, 8}, "cuDNN"},
                                         {Shape{1, 1, 8, 8}, first ? "cuDNN" : "cuBLASLt"},
                                         {Shape{3, 3, 1, 8}, "depthwise"}}) {
      for (const Activation activation : activations) {
        for (const bool adds : {false, true}) {
          const Body layer = [&](const Exprs& v) {
            const Expr sums = Conv2D(v[0], Weights(filter), options) * Random(per_channel);
            return activation(adds ? sums + v[1] : sums + Random(per_channel));
          };
          EXPECT_THAT(Check(x, layer).kernels, ElementsAre(kernel)) << Cat(filter, " on ", shape);
        }
      }
    }
  }
}

TEST_F(GpuFusion, NanAndInfinityInASumSurviveRelu) {
  const Tensor x = Random({1, 1, 40, 64});
  for (const auto& [size, special] :
       {std::pair<int64_t, float>{1, NAN}, {40, NAN}, {1, INFINITY}, {40, INFINITY}}) {
    x.mutable_data<float>()[0] = special;
    Check({x}, [&](const Exprs& v) { return Relu(Conv2D(v[0], Weights({1, size, 64, 64}))); });
  }
}

TEST_F(GpuFusion, Tf32AndDeterministicKernelsAreFoundToo) {
  const Body body = [](const Exprs& x) {
    return ConvNorm(Relu(ConvNorm(Relu(ConvNorm(x[0], 3, 32)), 1, 64)), 3, 32, 2);
  };
  const Tensor image = Random({2, 15, 15, 16});
  EXPECT_THAT(Check({image}, body, {.deterministic = true}).kernels,
              ElementsAre("cuDNN", "cuBLASLt", "cuDNN"));
  // TF32 keeps 10 bits of each factor, and the values here are near 1.
  EXPECT_THAT(Check({image}, body, {.allow_tf32 = true}, {.rtol = 4e-3, .atol = 4e-3}).kernels,
              ElementsAre("cuDNN", "cuBLASLt", "cuDNN"));
}

Expr Attend(const Expr& q, const Expr& k, const Expr& v,
            const std::function<Expr(const Expr&)>& adjust) {
  return BatchMatMul(Softmax(adjust(BatchMatMul(q, k, {.transpose_b = true}))), v);
}

TEST_F(GpuFusion, AttentionTakesAnyLengthAndDepth) {
  struct Sizes {
    int64_t batch, queries, keys, depth, value_depth;
  };
  for (const auto& [batch, queries, keys, depth, value_depth] :
       {Sizes{1, 1, 1, 4, 4}, {2, 17, 130, 64, 8}, {2, 40, 70, 128, 72}, {125, 66, 3, 8, 4}}) {
    const std::vector x = {Random({batch, queries, depth}), Random({batch, keys, depth}),
                           Random({batch, keys, value_depth})};
    const Body body = [](const Exprs& v) {
      return Attend(v[0], v[1], v[2], [](const Expr& scores) { return scores / 3; });
    };
    EXPECT_THAT(Check(x, body).kernels, ElementsAre("attention")) << queries;
  }
  const Tensor odd = Random({2, 5, 6});
  const Body unfit = [](const Exprs& v) { return Attend(v[0], v[0], v[0], std::identity()); };
  EXPECT_THAT(Check({odd}, unfit).kernels, Not(Contains("attention")));
}

TEST_F(GpuFusion, AttentionOverManyEqualValuesDoesNotDrift) {
  const Tensor values = Must(Tensor::Scalar(0.7F).BroadcastTo({1 << 15, 4}).Clone());
  known_ = values.Slice(0, 0, 1);
  const Body body = [](const Exprs& v) { return Attend(v[0], v[1], v[1], std::identity()); };
  EXPECT_THAT(Check({Random({1, 4}), values}, body).kernels, ElementsAre("attention"));
}

TEST_F(GpuFusion, AttentionTakesMasksThatHideWholeTilesOrRows) {
  const Tensor bias = Random({2, 1, 1, 150});
  std::ranges::fill(bias.mutable_data<float>().first(140), -INFINITY);
  const Tensor keeps = Random({9, 150}, {.dtype = DType::kBool});
  std::ranges::fill(keeps.mutable_data<bool>().first(150), false);
  const std::vector x = {Random({2, 3, 9, 8}), Random({2, 3, 150, 8}), Random({2, 1, 150, 4}), bias,
                         keeps};
  for (const int spelling : {0, 1, 2, 3}) {
    const Body body = [&](const Exprs& v) {
      return Attend(v[0], v[1], v[2], [&](const Expr& s) {
        if (spelling == 0) return v[3] + s * 0.5;
        if (spelling == 1) return Select(v[4], s, -INFINITY) - 2;
        if (spelling == 2) return Select(v[4], -1e4, s) + v[3];
        return Reshape(Reshape(s, {6, 9, 150}) * 2, {2, 3, 9, 150}) + v[3];
      });
    };
    EXPECT_THAT(Check(x, body).kernels, ElementsAre("attention")) << spelling;
  }
}

TEST_F(GpuFusion, AttentionReadsAndWritesThroughTransposes) {
  const std::vector x = {Random({2, 7, 24}), Random({2, 11, 24})};
  const auto heads = [](const Expr& v, const Dims& order) {
    const Expr flat = Dense(Reshape(v, {-1, 24}), 24);
    return Transpose(Reshape(flat, {2, -1, 3, 8}), Constant(order));
  };
  // As ONNX spells it, with the scale shared between q and k.
  const auto exported = [&](const Expr& queries, const Expr& memory) {
    const Expr scores =
        BatchMatMul(heads(queries, {0, 2, 1, 3}) * 0.6, 0.6 * heads(memory, {0, 2, 3, 1}));
    return Transpose(BatchMatMul(Softmax(scores), heads(memory, {0, 2, 1, 3})), {0, 2, 1, 3});
  };
  const auto keras = [](const Exprs& v) {
    const auto project = [](const Expr& y) {
      return Einsum("abc,cde->abde", {y, Weights({24, 3, 8})});
    };
    const Expr scores = Einsum("aecd,abcd->acbe", {project(v[1]), project(v[0]) * 0.35});
    return Einsum("acbe,aecd->abcd", {Softmax(scores), project(v[1])});
  };
  EXPECT_THAT(Check(x, keras).kernels, ElementsAre("cuBLASLt", "cuBLASLt", "attention"));
  EXPECT_THAT(Check(x, [&](const Exprs& v) { return exported(v[0], v[1]); }).kernels.back(),
              "attention");
  // Keys whose depth is not contiguous.
  const Body turned = [](const Exprs& v) {
    return BatchMatMul(Softmax(BatchMatMul(v[0], v[1])), v[0]);
  };
  EXPECT_THAT(Check({Random({2, 5, 8}), Random({2, 8, 5})}, turned).kernels,
              ElementsAre("attention"));
}

TEST_F(GpuFusion, AttentionLeavesValuesThatOthersRead) {
  const Tensor x = Random({8, 8});
  const Body reads_weights = [](const Exprs& v) {
    const Expr weights = Softmax(MatMul(v[0], v[0]));
    return MatMul(weights, v[0]) + weights;
  };
  EXPECT_THAT(Check({x}, reads_weights).kernels, Not(Contains("attention")));
  const Body reads_keys = [](const Exprs& v) {
    const Expr keys = Dense(v[0], 8);
    return Attend(Dense(v[0], 8), keys, Dense(v[0], 8), std::identity()) * keys;
  };
  EXPECT_THAT(Check({x}, reads_keys).kernels,
              ElementsAre("cuBLASLt", "cuBLASLt", "attention", "Mul"));
}

}  // namespace
}  // namespace graphkit::test
