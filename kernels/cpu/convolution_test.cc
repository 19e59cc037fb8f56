#include "graphkit/kernels/cpu/convolution.h"

#include <random>
#include <set>

#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/cpu/gemm.h"
#include "graphkit/kernels/cpu/pooling.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/testing/internal/on_each_target.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

Window RandomWindow(std::mt19937& random, bool for_pooling) {
  const auto upto = [&](int most) { return static_cast<int64_t>(1 + random() % most); };
  Window window{
      .batch = upto(2), .groups = for_pooling ? 1 : upto(3), .channels_first = upto(2) == 1};
  window.in_channels = window.groups * upto(9);
  window.out_channels = for_pooling ? window.in_channels : window.groups * upto(9);
  for (int64_t count = upto(3); count > 0; --count) {
    WindowAxis axis{.size = upto(3), .stride = upto(3), .dilation = for_pooling ? 1 : upto(2)};
    // Convolutions may be padded by more than the window covers.
    axis.pad_before = upto(for_pooling ? axis.size : 3) - 1;
    axis.pad_after = upto(for_pooling ? axis.size : 3) - 1;
    axis.input = axis.extent() + upto(3) - 1;
    axis.output = (axis.input + axis.pad_before + axis.pad_after - axis.extent()) / axis.stride + 1;
    window.axes.push_back(axis);
  }
  return window;
}

// Calls visit(output offset, input offset, filter offset) for each product, straight from the
// definition. For pooling, a channel sees only itself.
void ForEachProduct(const Window& w, bool for_pooling,
                    absl::FunctionRef<void(int64_t, int64_t, int64_t)> visit) {
  const Shape in = w.input_shape();
  const Shape out = w.output_shape();
  const Shape taps = w.Each(&WindowAxis::size);
  const int channel = w.channels_first ? 1 : in.rank() - 1;
  const int64_t depth = for_pooling ? 1 : w.in_channels / w.groups;
  for (int64_t to = 0; to < out.num_elements(); ++to) {
    for (int64_t k = 0; k < taps.num_elements() * depth; ++k) {
      Dims index = out.IndexOf(to);
      const int64_t o = index[channel];
      if (!for_pooling) index[channel] = o / (w.out_channels / w.groups) * depth + k % depth;
      for (int i = 0; i < taps.rank(); ++i) {
        int64_t& position = index[i + (w.channels_first ? 2 : 1)];
        position = position * w.axes[i].stride - w.axes[i].pad_before +
                   taps.IndexOf(k / depth)[i] * w.axes[i].dilation;
      }
      int64_t from = 0;
      for (int i = 0; i < in.rank() && from >= 0; ++i)
        from = index[i] < 0 || index[i] >= in[i] ? -1 : from * in[i] + index[i];
      if (from >= 0) visit(to, from, k * w.out_channels + o);
    }
  }
}

// In float32, which oneDNN runs, and in float64, which the loops do.
void ExpectRoutine(absl::FunctionRef<absl::StatusOr<Routine>(DType)> make, const Tensor& a,
                   const Tensor& b, const Tensor& expected) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
    Scratch scratch;
    const Tensor out = Must(Cast(Random(expected.shape()), dtype));
    const Routine routine = Must(make(dtype));
    Must(routine.run(Must(Cast(a, dtype)), Must(Cast(b, dtype)), out, scratch));
    EXPECT_THAT(Must(Cast(out, DType::kFloat32)),
                TensorNear(expected, {.rtol = 1e-5, .atol = 1e-5}))
        << routine.implementation;
  }
}

TEST(Convolution, BothDirectionsMatchTheDefinition) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 60; ++trial) {
    SCOPED_TRACE(trial);
    const Window window = RandomWindow(random, false);
    const Tensor x = Random(window.input_shape());
    const Tensor y = Random(window.output_shape());
    const Tensor filter = Random(window.filter_shape());
    const Tensor forward = Must(Tensor::Zeros(DType::kFloat32, y.shape()));
    const Tensor backward = Must(Tensor::Zeros(DType::kFloat32, x.shape()));
    const std::vector<float> weights = filter.ToVector<float>();
    ForEachProduct(window, false, [&](int64_t to, int64_t from, int64_t tap) {
      forward.mutable_data<float>()[to] += x.data<float>()[from] * weights[tap];
      backward.mutable_data<float>()[from] += y.data<float>()[to] * weights[tap];
    });
    ExpectRoutine([&](DType dtype) { return cpu::Convolution(dtype, window); }, x, filter, forward);
    ExpectRoutine([&](DType dtype) { return cpu::TransposedConvolution(dtype, window); }, y, filter,
                  backward);
  }
}

class Fused : public OnEachTarget {};
INSTANTIATE_TEST_SUITE_P(, Fused, EachTarget(), NameOfTarget);

// With as much padding as keeps the size at a stride of 1.
cpu::ConvolutionLayer Layer(const Shape& input, int64_t out_channels, int64_t size,
                            int64_t stride = 1, int64_t groups = 1) {
  Window window{
      .batch = input[0], .in_channels = input[-1], .out_channels = out_channels, .groups = groups};
  for (int i = 1; i + 1 < input.rank(); ++i) {
    window.axes.push_back({.input = input[i],
                           .output = (input[i] - 1) / stride + 1,
                           .size = size,
                           .stride = stride,
                           .pad_before = size / 2,
                           .pad_after = size / 2});
  }
  return {window,
          Random(window.filter_shape(), {.seed = 1}),
          {.scale = Random({out_channels}, {.seed = 2}),
           .bias = Random({out_channels}, {.seed = 3}),
           .activation = ScalarFunction::kRelu}};
}

// In plain loops of float64, which the first test checks. It knows Relu and Tanh.
Tensor Expected(const cpu::ConvolutionLayer& layer, const Tensor& x, const Tensor& residual = {}) {
  const auto& [window, filter, epilogue] = layer;
  const Tensor y = Must(Tensor::Allocate(DType::kFloat64, window.output_shape()));
  Scratch scratch;
  Must(Must(cpu::Convolution(DType::kFloat64, window))
           .run(Must(Cast(x, DType::kFloat64)), Must(Cast(filter, DType::kFloat64)), y, scratch));
  const std::vector<float> scale = epilogue.scale.ToVector<float>();
  const std::vector<float> bias = epilogue.bias.ToVector<float>();
  for (size_t i = 0; double& value : y.mutable_data<double>()) {
    value = value * scale[i % scale.size()] + bias[i % bias.size()];
    if (epilogue.adds_residual) value += residual.data<float>()[i];
    value = epilogue.activation == ScalarFunction::kTanh ? std::tanh(value) : std::max(value, 0.0);
    ++i;
  }
  return Must(Cast(y, DType::kFloat32));
}

// The output starts as the residual. Three threads divide the work unevenly.
void ExpectFused(const cpu::ConvolutionLayer& layer, const Tensor& x, const std::string& kernel) {
  const ThreadCountScope threads(3);
  WeightCache cache;
  const Routine routine =
      Must(cpu::FusedConvolution(layer.window, layer.filter, layer.epilogue, cache));
  if (cpu::GemmLanes() > 0) {
    EXPECT_EQ(routine.implementation, kernel);
  }
  const Tensor y = Random(layer.window.output_shape(), {.seed = 4});
  const Tensor expected = Expected(layer, x, y);
  Scratch scratch;
  Must(routine.run(x, y, y, scratch));
  // A few float32 roundings of the largest sum.
  const double atol = 4e-6 * std::sqrt(layer.filter.size() / layer.window.out_channels) + 1e-5;
  EXPECT_THAT(y,
              TensorNear(expected, {.rtol = 1e-5, .atol = kernel == "winograd" ? 4 * atol : atol}));
}

TEST_P(Fused, EachKernelMatchesTheDefinitionAtOddSizes) {
  const std::vector<std::pair<std::string, cpu::ConvolutionLayer>> cases = {
      {"gemm", Layer({1, 1, 1}, 1, 1)},
      {"gemm", Layer({1, 1, 1700}, 150, 1)},
      {"gemm", Layer({1, 31, 800}, 99, 1)},
      {"gemm", Layer({2, 23, 21, 5}, 19, 1)},
      {"gemm", Layer({2, 13, 11, 3}, 33, 7, 2)},
      {"gemm", Layer({1, 4, 5, 6, 7}, 65, 3)},
      {"winograd", Layer({2, 15, 11, 19}, 21, 3)},
      {"winograd", Layer({1, 39, 43, 16}, 17, 3)},
      {"winograd", Layer({1, 3, 8, 7, 17}, 35, 3)},
      {"depthwise", Layer({2, 9, 23, 19}, 19, 3, 1, 19)},
      {"depthwise", Layer({1, 30, 33, 16}, 16, 3, 2, 16)},
      {"depthwise", Layer({1, 2, 3, 33}, 33, 5, 1, 33)},
      {"depthwise", Layer({1, 9, 40, 17}, 17, 7, 2, 17)}};
  for (auto [kernel, layer] : cases) {
    SCOPED_TRACE(Cat(kernel, " of ", layer.window.input_shape()));
    const Tensor x = Random(layer.window.input_shape(), {.seed = 5});
    ExpectFused(layer, x, kernel);
    layer.epilogue.activation = ScalarFunction::kTanh;
    layer.epilogue.adds_residual = kernel != "depthwise";
    ExpectFused(layer, x, kernel);
  }
}

TEST_P(Fused, NanAndInfinityReachOnlyTheirWindows) {
  const Shape shape = {1, 16, 16, 16};
  const Tensor x = Random(shape);
  x.mutable_data<float>()[1000] = NAN;
  x.mutable_data<float>()[3000] = INFINITY;
  ExpectFused(Layer(shape, 16, 1), x, "gemm");
  ExpectFused(Layer(shape, 16, 3), x, "winograd");
  ExpectFused(Layer(shape, 16, 3, 1, 16), x, "depthwise");
}

// The bound for each output is a few roundings of the terms in its own window.
TEST_P(Fused, AnOutlierBlursOnlyItsWindows) {
  const Shape shape = {1, 16, 16, 16};
  const auto check = [](const cpu::ConvolutionLayer& layer, const Tensor& x) {
    FillWithZeros(layer.epilogue.bias);
    WeightCache cache;
    Scratch scratch;
    const Tensor y = Random(layer.window.output_shape());
    Must(Must(cpu::FusedConvolution(layer.window, layer.filter, layer.epilogue, cache))
             .run(x, {}, y, scratch));
    const Tensor expected = Expected(layer, x);
    for (const Tensor& operand : {x, layer.filter, layer.epilogue.scale}) {
      for (float& value : operand.mutable_data<float>()) value = std::abs(value);
    }
    const Tensor terms = Expected(layer, x);
    for (int64_t i = 0; i < y.size(); ++i)
      ASSERT_NEAR(y.data<float>()[i], expected.data<float>()[i], 2e-6 * terms.data<float>()[i])
          << i;
  };
  for (const float outlier : {-9999.0F, -1e9F}) {
    for (const float size : {1.0F, 1e-12F}) {
      SCOPED_TRACE(Cat(outlier, " times ", size));
      const Tensor x = Random(shape, {.low = -size, .high = size});
      x.mutable_data<float>()[1384] = outlier * size;
      check(Layer(shape, 16, 3), x);
    }
    const cpu::ConvolutionLayer layer = Layer(shape, 16, 3);
    layer.filter.mutable_data<float>()[5] = outlier;
    check(layer, Random(shape));
  }
}

TEST_P(Fused, RandomExpansionsJoinTheDepthwiseLayerAfterThem) {
  const ThreadCountScope threads(3);
  std::mt19937 random(3);
  const auto between = [&](int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(random);
  };
  for (int trial = 0; trial < 6; ++trial) {
    const int64_t channels = between(16, 50);
    const int64_t width = between(1, 40);
    const int64_t batch = between(1, 2);
    // Only a tensor too large for the cache suits the kernel.
    const int64_t height = std::max<int64_t>(72, (1 << 17) / (batch * width * channels) + 1);
    const Tensor x = Random({batch, height + between(0, 3), width, between(1, 9)}, {.seed = trial});
    const cpu::ConvolutionLayer first = Layer(x.shape(), channels, 1);
    cpu::ConvolutionLayer second =
        Layer(first.window.output_shape(), channels, 3 + 2 * (trial % 3), 1 + trial % 2, channels);
    if (between(0, 1) == 1) second.epilogue.activation = ScalarFunction::kTanh;
    SCOPED_TRACE(Cat(x.shape(), " to ", second.window.output_shape()));
    ASSERT_EQ(cpu::SuitsExpandedDepthwise(first, second), cpu::GemmLanes() > 0);
    if (cpu::GemmLanes() == 0) return;
    WeightCache cache;
    const Routine routine = Must(cpu::ExpandedDepthwise(first, second, cache));
    EXPECT_EQ(routine.implementation, "gemm+depthwise");
    const Tensor y = Random(second.window.output_shape());
    Scratch scratch;
    Must(routine.run(x, {}, y, scratch));
    EXPECT_THAT(y, TensorNear(Expected(second, Expected(first, x)), {.rtol = 1e-5, .atol = 3e-5}));
  }
}

TEST(Pooling, LeavesPaddingOut) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 60; ++trial) {
    SCOPED_TRACE(trial);
    const Window window = RandomWindow(random, true);
    const Tensor x = Random(window.input_shape());
    const size_t size = window.output_shape().num_elements();
    std::vector<float> largest(size, -INFINITY);
    std::vector<float> mean(size, 0);
    std::vector<float> count(size, 0);
    ForEachProduct(window, true, [&](int64_t to, int64_t from, int64_t) {
      largest[to] = std::max(largest[to], x.data<float>()[from]);
      mean[to] += (x.data<float>()[from] - mean[to]) / ++count[to];
    });
    ExpectRoutine([&](DType dtype) { return cpu::Pooling(Pool::kMax, dtype, window); }, x, x,
                  Tensor::Of(window.output_shape(), largest));
    ExpectRoutine([&](DType dtype) { return cpu::Pooling(Pool::kAverage, dtype, window); }, x, x,
                  Tensor::Of(window.output_shape(), mean));
  }
}

TEST(WeightCache, PacksEqualWeightsOnceWhileTheyAreInUse) {
  WeightCache cache;
  int packs = 0;
  const auto get = [&](int layout, uint64_t seed) {
    const Tensor weights = Random({8}, {.seed = seed});
    return Must(cache.Get(Cat(layout), {&weights},
                          [&]() -> absl::StatusOr<Tensor> { return Tensor::Scalar(++packs); }));
  };
  auto first = get(0, 1);
  EXPECT_EQ(get(0, 1), first);
  EXPECT_NE(get(1, 1), first);
  EXPECT_NE(get(0, 2), first);
  first.reset();
  get(0, 1);
  EXPECT_EQ(packs, 4);
}

}  // namespace
}  // namespace graphkit::test
