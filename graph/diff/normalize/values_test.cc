#include "graphkit/graph/diff/normalize/values.h"

#include <cfloat>
#include <cmath>
#include <random>

#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

constexpr int64_t kSize = 70'001;  // Some whole chunks, and a rest.

StoredTensor Stored(const Tensor& x) { return {.spec = x.spec(), .stored = x}; }

// Only float32 goes by on vectors, so float64 gives an independent answer.
TEST(CompareElements, LargeFloatsGiveWhatDoublesDo) {
  const std::array<float, 8> specials = {0.0F,    -0.0F,    NAN,       INFINITY,
                                         FLT_MAX, -FLT_MAX, -INFINITY, FLT_TRUE_MIN};
  for (int seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const Tensor a = Random({kSize}, {.seed = seed});
    const Tensor b = Must(a.Clone());
    const absl::Span<float> x = a.mutable_data<float>();
    const absl::Span<float> y = b.mutable_data<float>();
    for (int moved = std::array{0, 1, 5, 30'000}[seed % 4]; moved > 0; --moved)
      y[random() % kSize] += static_cast<float>(random() % 4) / 1024;
    for (int planted = seed % 3; planted > 0; --planted) {
      const size_t at = random() % kSize;
      x[at] = specials[random() % specials.size()];
      y[at] = specials[random() % specials.size()];
    }
    for (const diff::Equality equality : {diff::Equality{}, {.rtol = 2e-3}, {.atol = 2e-3}}) {
      const auto narrow = diff::CompareElements(Stored(a), Stored(b), equality);
      const auto wide = diff::CompareElements(Stored(Must(Cast(a, DType::kFloat64))),
                                              Stored(Must(Cast(b, DType::kFloat64))), equality);
      ASSERT_EQ(narrow.has_value(), wide.has_value());
      if (!narrow || !wide) continue;
      EXPECT_EQ(narrow->count, wide->count);
      EXPECT_EQ(narrow->first.index, wide->first.index);
      EXPECT_EQ(narrow->worst.index, wide->worst.index);
      EXPECT_EQ(narrow->largest, wide->largest);
      EXPECT_FLOAT_EQ(narrow->distance, wide->distance);
      EXPECT_FLOAT_EQ(narrow->norm, wide->norm);
    }
  }
}

TEST(CompareElements, FindsTheLeastChangeAnywhere) {
  const Tensor zeros = Must(Tensor::Zeros(DType::kFloat32, {kSize}));
  for (const int64_t at : Dims{0, 63, 16'383, 16'384, 65'535, 65'536, kSize - 1}) {
    for (const float value : {-0.0F, FLT_TRUE_MIN, NAN}) {
      const Tensor changed = Must(zeros.Clone());
      changed.mutable_data<float>()[at] = value;
      const ElementDifferences found =
          diff::CompareElements(Stored(zeros), Stored(changed), {}).value_or(ElementDifferences());
      EXPECT_EQ(found.count, 1) << value << " at " << at;
      EXPECT_EQ(found.worst.index, Dims{at});
    }
  }
}

TEST(DigestOf, TakesAnyNanForAnyOtherInALargeTensor) {
  const Tensor a = Random({kSize});
  const Tensor b = Must(a.Clone());
  a.mutable_data<float>()[20'000] = NAN;
  b.mutable_data<float>()[20'000] = -std::nanf("7");
  EXPECT_EQ(diff::DigestOf(Stored(a)), diff::DigestOf(Stored(b)));
  EXPECT_NE(diff::DigestOf(Stored(a), true), diff::DigestOf(Stored(b), true));
}

}  // namespace
}  // namespace graphkit::test
