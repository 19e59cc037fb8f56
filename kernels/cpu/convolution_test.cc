#include "graphkit/kernels/cpu/convolution.h"

#include <random>

#include "graphkit/kernels/cpu/pooling.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using cpu::Window;

Window RandomWindow(std::mt19937& random, bool for_pooling) {
  const auto upto = [&](int most) { return static_cast<int64_t>(1 + random() % most); };
  Window window{
      .batch = upto(2), .groups = for_pooling ? 1 : upto(3), .channels_first = upto(2) == 1};
  window.in_channels = window.groups * upto(9);
  window.out_channels = for_pooling ? window.in_channels : window.groups * upto(9);
  for (int64_t count = upto(3); count > 0; --count) {
    cpu::WindowAxis axis{.size = upto(3), .stride = upto(3), .dilation = for_pooling ? 1 : upto(2)};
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
  const Shape taps = w.Each(&cpu::WindowAxis::size);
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
void ExpectRoutine(absl::FunctionRef<absl::StatusOr<cpu::Routine>(DType)> make, const Tensor& a,
                   const Tensor& b, const Tensor& expected) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
    Scratch scratch;
    const Tensor out = Must(Cast(Random(expected.shape()), dtype));
    const cpu::Routine routine = Must(make(dtype));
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
    ExpectRoutine([&](DType dtype) { return cpu::Pooling(cpu::Pool::kMax, dtype, window); }, x, x,
                  Tensor::Of(window.output_shape(), largest));
    ExpectRoutine([&](DType dtype) { return cpu::Pooling(cpu::Pool::kAverage, dtype, window); }, x,
                  x, Tensor::Of(window.output_shape(), mean));
  }
}

TEST(WeightCache, PacksEqualWeightsOnceWhileTheyAreInUse) {
  cpu::WeightCache cache;
  int packs = 0;
  const auto get = [&](int layout, uint64_t seed) {
    const Tensor weights = Random({8}, {.seed = seed});
    return Must(cache.Get(layout, {&weights},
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
