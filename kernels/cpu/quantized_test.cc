#include "graphkit/kernels/cpu/quantized.h"

#include <cmath>
#include <random>
#include <set>

#include "graphkit/kernels/cpu/gemm.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/testing/internal/on_each_target.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

std::vector<int32_t> IntegersOf(const Tensor& x) {
  return Must(Cast(x, DType::kInt32)).ToVector<int32_t>();
}

int32_t Requantized(int32_t sum, int64_t channel, const cpu::Requantization& to) {
  if (to.factors.empty()) return sum;
  const int64_t scaled = to.factors[channel % to.factors.size()].Apply(sum);
  return static_cast<int32_t>(std::clamp<int64_t>(scaled + to.zero_point, to.low, to.high));
}

// From the definition.
std::vector<int32_t> Convolved(const cpu::QuantizedLayer& layer, const Tensor& input) {
  const Window& w = layer.window;
  const std::vector<int32_t> x = IntegersOf(input);
  const std::vector<int32_t> filter = IntegersOf(layer.filter);
  const int64_t depth = w.in_channels / w.groups;
  const int64_t taps = w.axes[0].size * w.axes[1].size;
  const int64_t inputs = w.axes[0].input * w.axes[1].input;
  const int64_t outputs = w.axes[0].output * w.axes[1].output;
  std::vector<int32_t> y;
  for (int64_t pixel = 0; pixel < w.batch * outputs; ++pixel) {
    for (int64_t o = 0; o < w.out_channels; ++o) {
      int32_t sum = layer.bias.empty() ? 0 : layer.bias[o];
      w.ForEachTap(pixel % outputs, [&](int64_t from, int64_t tap) {
        const int64_t first = (pixel / outputs * inputs + from) * w.in_channels + o % w.groups;
        for (int64_t c = 0; c < depth; ++c)
          sum += (x[first + c] - layer.input_zero) *
                 (filter[(o * taps + tap) * depth + c] - layer.filter_zero);
      });
      y.push_back(Requantized(sum, o, layer.output));
    }
  }
  return y;
}

class Quantized : public OnEachTarget {
 protected:
  void SetUp() override {
    OnEachTarget::SetUp();
    if (cpu::GemmLanes() == 0) GTEST_SKIP() << "the general lowering serves this instruction set";
  }

  int32_t Between(int32_t low, int32_t high) {
    return std::uniform_int_distribution(low, high)(random_);
  }
  DType AnyByte() { return Between(0, 1) == 0 ? DType::kInt8 : DType::kUInt8; }
  static int32_t LeastOf(DType dtype) { return dtype == DType::kInt8 ? -128 : 0; }
  int32_t AnyOf(DType dtype) { return LeastOf(dtype) + Between(0, 255); }

  // Half of them are at the ends of the range, where a sum of 16 bits would saturate.
  Tensor BytesOf(DType dtype, const Shape& shape) {
    std::vector<int32_t> values(shape.num_elements());
    for (int32_t& value : values) value = LeastOf(dtype) + std::clamp(Between(-128, 383), 0, 255);
    return Must(Cast(Tensor::Of(shape, values), dtype));
  }

  // Powers of two are among them, since only those often give halves to round.
  cpu::Multiplier Factor(int least_shift, int most_shift) {
    return {Between(0, 1) == 0 ? 1 << 30 : Between(1 << 30, INT32_MAX),
            Between(least_shift, most_shift)};
  }

  cpu::Requantization Into(DType dtype) {
    const int32_t zero = AnyOf(dtype);
    const bool has_relu = Between(0, 1) == 0;
    return {.zero_point = zero,
            .low = has_relu ? zero : LeastOf(dtype),
            .high = has_relu ? Between(zero, LeastOf(dtype) + 255) : LeastOf(dtype) + 255};
  }

  Window AnyWindow(bool is_depthwise) {
    Window window = {.batch = Between(1, 2),
                     .in_channels = Between(0, 3) == 0 ? 3 : Between(1, 40)};
    window.groups = is_depthwise ? window.in_channels : 1;
    window.out_channels = is_depthwise ? window.in_channels : Between(1, 150);
    const int32_t size = 2 * Between(0, 2) + 1;
    const int32_t stride = Between(1, 2);
    for (int i = 0; i < 2; ++i) {
      WindowAxis axis = {.size = size,
                         .stride = stride,
                         .dilation = Between(1, 2),
                         .pad_before = Between(0, size / 2),
                         .pad_after = Between(0, size / 2)};
      axis.input = axis.extent() + Between(0, is_depthwise ? 15 : 3);
      axis.output = (axis.input + axis.pad_before + axis.pad_after - axis.extent()) / stride + 1;
      window.axes.push_back(axis);
    }
    return window;
  }

  std::mt19937 random_{1};
};
INSTANTIATE_TEST_SUITE_P(, Quantized, EachTarget(), NameOfTarget);

TEST_P(Quantized, ConvolutionsMatchTheDefinitionToTheLastBit) {
  std::set<std::string> kernels;
  for (int trial = 0; trial < 120; ++trial) {
    SCOPED_TRACE(trial);
    const Window w = AnyWindow(/*is_depthwise=*/trial % 3 == 0);
    if (!cpu::SuitsQuantizedConvolution(w)) continue;
    const DType dtype = AnyByte();
    const bool keeps_sums = w.groups == 1 && trial % 5 == 0;
    cpu::QuantizedLayer layer = {
        .window = w,
        .input_dtype = dtype,
        .input_zero = AnyOf(dtype),
        .filter = BytesOf(
            dtype, {w.out_channels, w.axes[0].size, w.axes[1].size, w.in_channels / w.groups}),
        .filter_zero = trial % 4 == 0 ? AnyOf(dtype) : LeastOf(dtype) + 128,
        .bias = std::vector<int32_t>(trial % 7 == 0 ? 0 : w.out_channels),
        .output = Into(dtype)};
    for (int32_t& bias : layer.bias) bias = Between(-9999, 9999);
    layer.output.factors.resize(keeps_sums ? 0 : trial % 2 == 0 ? 1 : w.out_channels);
    for (cpu::Multiplier& factor : layer.output.factors)
      factor = trial % 11 == 0 ? Factor(-40, 2) : Factor(-13, -6);
    const Tensor x = BytesOf(dtype, w.input_shape());
    const std::vector<int32_t> expected = Convolved(layer, x);
    for (const bool allows_vnni : {false, true}) {
      const Routine routine = Must(cpu::QuantizedConvolution(layer, allows_vnni));
      const Tensor y = Must(Tensor::Zeros(keeps_sums ? DType::kInt32 : dtype, w.output_shape()));
      Scratch scratch;
      Must(routine.run(x, {}, y, scratch));
      ASSERT_EQ(IntegersOf(y), expected) << routine.implementation;
      kernels.emplace(routine.implementation);
    }
  }
  EXPECT_THAT(kernels, ::testing::IsSupersetOf({"int8", "int8 depthwise"}));
}

TEST_P(Quantized, SumsMatchTheDefinitionToTheLastBit) {
  for (int trial = 0; trial < 100; ++trial) {
    const DType dtype = AnyByte();
    const Shape shape = {Between(1, 999)};
    const std::array x = {BytesOf(dtype, shape), BytesOf(dtype, shape)};
    const std::array<cpu::Addend, 2> addends = {
        {{AnyOf(dtype), Factor(0, 0)}, {AnyOf(dtype), Factor(-5, -1)}}};
    cpu::Requantization to = Into(dtype);
    to.factors = {Factor(-21, -18)};
    std::vector<int32_t> expected(shape[0]);
    for (const int side : {0, 1}) {
      for (size_t i = 0; const int32_t value : IntegersOf(x[side]))
        expected[i++] += addends[side].factor.Apply((value - addends[side].zero_point) << 20);
    }
    for (int32_t& sum : expected) sum = Requantized(sum, 0, to);
    cpu::AddQuantized(x[0], addends[0], x[1], addends[1], to, x[0]);
    ASSERT_EQ(IntegersOf(x[0]), expected) << trial;
  }
}

TEST_P(Quantized, EncodingRoundsHalvesAwayFromZero) {
  const Tensor steps = Tensor::Of<float>({11}, {0.5, -0.5, std::nextafter(0.5F, 0.0F), 1.5, 2.5,
                                                -2.5, 200, -1e30, INFINITY, -INFINITY, NAN});
  const Tensor bytes = Must(Tensor::Zeros(DType::kInt8, {11}));
  cpu::EncodeBytes(steps, {.zero_point = 10, .low = -128, .high = 127}, bytes);
  EXPECT_THAT(IntegersOf(bytes),
              ::testing::ElementsAre(11, 9, 10, 12, 13, 7, 127, -128, 127, -128, 10));
}

}  // namespace
}  // namespace graphkit::test
