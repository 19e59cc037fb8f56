#include "graphkit/kernels/cpu/winograd_guard.h"

#include "graphkit/kernels/base/parallel.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

constexpr int64_t kSide = 43;
constexpr int64_t kChannels = 19;
const Shape kImage = {2, kSide, kSide, kChannels};

Tensor Filter() { return Random({3, 3, kChannels, 21}, {.low = -0.1, .high = 0.1}); }

absl::StatusOr<cpu::WinogradGuard> GuardOf(const Tensor& filter, const Tensor& scale = {}) {
  const WindowAxis axis = {
      .input = kSide, .output = kSide, .size = 3, .pad_before = 1, .pad_after = 1};
  return cpu::WinogradGuard::Make(
      {.batch = 2, .in_channels = kChannels, .out_channels = 21, .axes = {axis, axis}}, filter,
      scale);
}

bool Admits(const Tensor& x, const Tensor& filter = Filter(), const Tensor& scale = {}) {
  const ThreadCountScope threads(3);
  Scratch scratch;
  return Must(Must(GuardOf(filter, scale)).Admits(x, scratch));
}

TEST(WinogradGuard, AdmitsOrdinaryData) {
  EXPECT_TRUE(Admits(Random(kImage)));
  EXPECT_TRUE(Admits(Random(kImage, {.low = 0, .high = 20})));
  EXPECT_TRUE(Admits(Must(Tensor::Zeros(DType::kFloat32, kImage))));
}

TEST(WinogradGuard, AdmitsDataThatFadesSlowlyOrHasSmallHoles) {
  const Tensor x = Random(kImage);
  for (int64_t i = 0; float& value : x.mutable_data<float>()) {
    const int64_t pixel = i++ / kChannels;
    value *= pixel % 7 == 0 ? 0 : std::pow(0.7F, static_cast<float>(pixel / kSide % kSide));
  }
  EXPECT_TRUE(Admits(x));
}

TEST(WinogradGuard, RefusesAnOutlierWhereverItIs) {
  for (const float outlier : {1.0F, -9999.0F, -1e9F, 3e38F, INFINITY, NAN}) {
    for (const int64_t at : {int64_t{0}, 100 * kChannels + 7, kImage.num_elements() - 1}) {
      const Tensor x = Random(kImage, {.low = -1e-3, .high = 1e-3});
      x.mutable_data<float>()[at] = outlier;
      EXPECT_FALSE(Admits(x)) << outlier << " at " << at;
    }
  }
}

TEST(WinogradGuard, RefusesLargeTerms) {
  const Tensor pixels = Random(kImage, {.low = 0, .high = 255});
  EXPECT_FALSE(Admits(pixels));
  EXPECT_FALSE(Admits(pixels, Random(Filter().shape(), {.low = -1e-3, .high = 1e-3})));
  EXPECT_FALSE(Admits(Random(kImage), Filter(), Random({21}, {.low = 500, .high = 600})));
}

TEST(WinogradGuard, RefusesAnOutlyingWeight) {
  for (const float outlier : {1e3F, -1e9F, INFINITY, NAN}) {
    const Tensor filter = Filter();
    filter.mutable_data<float>().back() = outlier;
    EXPECT_TRUE(absl::IsUnimplemented(GuardOf(filter).status())) << outlier;
  }
}

}  // namespace
}  // namespace graphkit::test
