// Builds a model, checks it against the CPU, and times it on a GPU; or times a change of layout.
// Prints milliseconds for gpu.py.
#include <cmath>
#include <iostream>
#include <numbers>

#include "absl/strings/numbers.h"
#include "graphkit/graph/builder/builder.h"
#include "graphkit/kernels/device/device.h"
#include "graphkit/kernels/layout/layout.h"
#include "graphkit/kernels/tensor/random.h"
#include "timing.h"

namespace {

using namespace graphkit;

Tensor Noise(const Shape& shape, double low, double high, DType dtype = DType::kFloat32) {
  static uint64_t seed = 0;
  return RandomTensor({dtype, shape}, ++seed, low, high).value();
}

// Scaled so that a layer keeps the size of its input.
Tensor Weights(const Shape& shape) {
  const double limit =
      std::sqrt(3.0 / static_cast<double>(shape.num_elements(0, shape.rank() - 1)));
  return Noise(shape, -limit, limit);
}

Expr ConvNorm(const Expr& x, int64_t size, int64_t channels, int64_t stride = 1) {
  const int64_t pad = size / 2;
  const Expr sums =
      Conv2D(x, Weights({size, size, x.shape()[3], channels}),
             {.strides = {stride}, .explicit_paddings = {0, 0, pad, pad, pad, pad, 0, 0}});
  const auto near = [&](double value) { return Noise({channels}, value - 0.1, value + 0.1); };
  return FusedBatchNorm(sums, near(1), near(0), near(0), near(1))[0];
}

Expr ResNet50(const Expr& image) {
  Expr x = MaxPool(Relu(ConvNorm(image, 7, 64, 2)), {3}, {.strides = {2}, .padding = "SAME"});
  for (const auto& [width, blocks] :
       {std::pair<int64_t, int>{64, 3}, {128, 4}, {256, 6}, {512, 3}}) {
    for (int block = 0; block < blocks; ++block) {
      const int64_t stride = block == 0 && width > 64 ? 2 : 1;
      const Expr skip = block == 0 ? ConvNorm(x, 1, 4 * width, stride) : x;
      x = Relu(
          ConvNorm(Relu(ConvNorm(Relu(ConvNorm(x, 1, width)), 3, width, stride)), 1, 4 * width) +
          skip);
    }
  }
  return MatMul(Mean(x, {1, 2}), Weights({2048, 1000}));
}

Expr Dense(const Expr& x, int64_t units) {
  return BiasAdd(MatMul(x, Weights({x.shape()[1], units})), Noise({units}, -0.1, 0.1));
}

Expr LayerNorm(const Expr& x) {
  const Expr centred = x - Mean(x, 1, {.keep_dims = true});
  const Expr variance = Mean(Square(centred), 1, {.keep_dims = true});
  return centred * Rsqrt(variance + 1e-5) * Noise({768}, 0.9, 1.1) + Noise({768}, -0.1, 0.1);
}

Expr BertBase(const Expr& tokens) {
  Expr x = LayerNorm(Gather(Noise({30522, 768}, -1, 1), tokens) + Noise({128, 768}, -1, 1));
  for (int layer = 0; layer < 12; ++layer) {
    const auto heads = [&] { return Transpose(Reshape(Dense(x, 768), {128, 12, 64}), {1, 0, 2}); };
    const Expr attention = Softmax(BatchMatMul(heads(), heads(), {.transpose_b = true}) / 8);
    const Expr mixed = Reshape(Transpose(BatchMatMul(attention, heads()), {1, 0, 2}), {128, 768});
    x = LayerNorm(x + Dense(mixed, 768));
    const Expr wide = Dense(x, 3072);
    x = LayerNorm(x + Dense(wide * (Erf(wide / std::numbers::sqrt2) + 1) * 0.5, 768));
  }
  return x;
}

// The time from input to output on the host, and the largest error over the largest value.
absl::Status TimeModel(Expr (*network)(const Expr&), const Tensor& x, bool allow_tf32,
                       int repeats) {
  GraphBuilder graph;
  {
    const GraphScope scope(graph);
    Identity(network(Placeholder("x", x.dtype(), x.shape()))).Named("y");
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const Session cpu, graph.CreateSession());
  GRAPHKIT_ASSIGN_OR_RETURN(
      const Session gpu,
      graph.CreateSession({.device = "gpu", .cpu_fallback = false, .allow_tf32 = allow_tf32}));
  GRAPHKIT_ASSIGN_OR_RETURN(const auto expected, cpu.Run({{"x", x}}, {"y"}));
  GRAPHKIT_ASSIGN_OR_RETURN(auto actual, gpu.Run({{"x", x}}, {"y"}));
  const double time =
      MedianMicroseconds(repeats, [&] { actual = gpu.Run({{"x", x}}, {"y"}).value(); });
  GRAPHKIT_ASSIGN_OR_RETURN(
      const Tensor error, (Max(Abs(Sub(actual[0], expected[0]))) / Max(Abs(expected[0]))).value());
  std::cout << time / 1e3 << " " << error.data<float>()[0] << "\n";
  return absl::OkStatus();
}

// The times of NHWC to NCHW, of the way back, and of a copy.
absl::Status TimeLayouts(int repeats) {
  GRAPHKIT_ASSIGN_OR_RETURN(Device * gpu, FindDevice("gpu"));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor x, Noise({256, 56, 56, 64}, -1, 1).To(gpu));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor turned, NHWCToNCHW(x));
  absl::Status status;
  std::cout << MedianMicroseconds(repeats, [&] { status.Update(NHWCToNCHW(x, turned)); }) / 1e3
            << " "
            << MedianMicroseconds(repeats, [&] { status.Update(NCHWToNHWC(turned, x)); }) / 1e3
            << " "
            << MedianMicroseconds(
                   repeats, [&] { Copy(x, turned.Reshape(x.shape())), status.Update(Await(x)); }) /
                   1e3
            << "\n";
  return status;
}

absl::Status Run(const std::vector<std::string>& args) {
  int repeats = 0;
  GRAPHKIT_REQUIRE(args.size() == 3 && absl::SimpleAtoi(args[2], &repeats),
                   "usage: bench_gpu resnet50|bert|layouts float32|tf32 REPEATS");
  GRAPHKIT_RETURN_IF_ERROR(FindDevice("gpu").status());
  const bool tf32 = args[1] == "tf32";
  if (args[0] == "layouts") return TimeLayouts(repeats);
  if (args[0] == "bert")
    return TimeModel(BertBase, Noise({128}, 0, 30522, DType::kInt32), tf32, repeats);
  return TimeModel(ResNet50, Noise({1, 224, 224, 3}, -1, 1), tf32, repeats);
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status = Run({argv + 1, argv + argc});
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
