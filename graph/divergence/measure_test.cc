#include "graphkit/graph/divergence/measure.h"

#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

template <typename A, typename B>
Discrepancy Between(A a, B b) {
  return Must(divergence::MeasureOutputs(Tensor::Scalar(a), Tensor::Scalar(b), {.rtol = 1}))
      .discrepancy;
}

TEST(Measure, LosesNoDifferenceBetweenWideIntegers) {
  EXPECT_FALSE(Between(INT64_MAX, INT64_MAX - 1).agrees());
  EXPECT_EQ(Between(INT64_MAX, INT64_MAX - 1).absolute, 1);
  EXPECT_EQ(Between(UINT64_MAX, uint64_t{0}).absolute, 0x1p64);
  EXPECT_FALSE(Between(UINT64_MAX, int64_t{-1}).agrees());
  EXPECT_FALSE(Between(int32_t{-1}, UINT64_MAX).agrees());
  EXPECT_TRUE(Between(uint64_t{5}, int32_t{5}).agrees());
}

}  // namespace
}  // namespace graphkit::test
