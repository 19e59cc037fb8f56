// Two well-known networks with random weights, for the GPU's benchmark. Its tests make them
// narrower.
#pragma once

#include <cmath>
#include <numbers>

#include "graphkit/graph/builder/builder.h"
#include "graphkit/kernels/tensor/random.h"

namespace graphkit::test {

inline Tensor Noise(const Shape& shape, double low, double high, DType dtype = DType::kFloat32) {
  static uint64_t seed = 0;
  return RandomTensor({dtype, shape}, ++seed, low, high).value();
}

// Scaled so that a layer keeps the size of its input.
inline Tensor Weights(const Shape& shape) {
  const double limit =
      std::sqrt(3.0 / static_cast<double>(shape.num_elements(0, shape.rank() - 1)));
  return Noise(shape, -limit, limit);
}

inline Expr ConvNorm(const Expr& x, int64_t size, int64_t channels, int64_t stride = 1) {
  const int64_t pad = size / 2;
  const Expr sums =
      Conv2D(x, Weights({size, size, x.shape()[3], channels}),
             {.strides = {stride}, .explicit_paddings = {0, 0, pad, pad, pad, pad, 0, 0}});
  const auto near = [&](double value) { return Noise({channels}, value - 0.1, value + 0.1); };
  return FusedBatchNorm(sums, near(1), near(0), near(0), near(1))[0];
}

inline Expr ResNet50(const Expr& image, int64_t first_width = 64) {
  Expr x =
      MaxPool(Relu(ConvNorm(image, 7, first_width, 2)), {3}, {.strides = {2}, .padding = "SAME"});
  for (int64_t width = first_width; const int blocks : {3, 4, 6, 3}) {
    for (int block = 0; block < blocks; ++block) {
      const int64_t stride = block == 0 && width > first_width ? 2 : 1;
      const Expr skip = block == 0 ? ConvNorm(x, 1, 4 * width, stride) : x;
      x = Relu(
          ConvNorm(Relu(ConvNorm(Relu(ConvNorm(x, 1, width)), 3, width, stride)), 1, 4 * width) +
          skip);
    }
    width *= 2;
  }
  return MatMul(Mean(x, {1, 2}), Weights({x.shape()[3], 1000}));
}

inline Expr Dense(const Expr& x, int64_t units) {
  return BiasAdd(MatMul(x, Weights({x.shape()[1], units})), Noise({units}, -0.1, 0.1));
}

inline Expr LayerNorm(const Expr& x) {
  const int64_t width = x.shape()[-1];
  const Expr centred = x - Mean(x, -1, {.keep_dims = true});
  const Expr variance = Mean(Square(centred), -1, {.keep_dims = true});
  return centred * Rsqrt(variance + 1e-5) * Noise({width}, 0.9, 1.1) + Noise({width}, -0.1, 0.1);
}

inline Expr Gelu(const Expr& x) { return x * (Erf(x / std::numbers::sqrt2) + 1) * 0.5; }

inline constexpr int64_t kBertWords = 30522;

inline Expr BertBase(const Expr& tokens, int64_t depth = 64) {
  constexpr int64_t kHeads = 12;
  const int64_t length = tokens.shape()[0];
  const int64_t width = kHeads * depth;
  Expr x =
      LayerNorm(Gather(Noise({kBertWords, width}, -1, 1), tokens) + Noise({length, width}, -1, 1));
  for (int layer = 0; layer < 12; ++layer) {
    const auto heads = [&] {
      return Transpose(Reshape(Dense(x, width), {length, kHeads, depth}), {1, 0, 2});
    };
    const Expr scores = BatchMatMul(heads(), heads(), {.transpose_b = true});
    const Expr mixed = BatchMatMul(Softmax(scores / std::sqrt(depth)), heads());
    x = LayerNorm(x + Dense(Reshape(Transpose(mixed, {1, 0, 2}), {length, width}), width));
    x = LayerNorm(x + Dense(Gelu(Dense(x, 4 * width)), width));
  }
  return x;
}

}  // namespace graphkit::test
