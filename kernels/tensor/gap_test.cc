#include "graphkit/kernels/tensor/gap.h"

#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

TEST(Gap, OfFloatsIsNeverNan) {
  EXPECT_EQ(Gap(1.0F, -0.5F), 1.5F);
  EXPECT_EQ(Gap(0.0, -0.0), 0);
  for (const double special : {kInf, -kInf, kNan}) {
    EXPECT_EQ(Gap(special, special), 0);
    EXPECT_EQ(Gap(special, 1.0), kInf);
    EXPECT_EQ(Gap(1.0, special), kInf);
  }
  EXPECT_EQ(Gap(kInf, -kInf), kInf);
  EXPECT_EQ(Gap(kInf, kNan), kInf);
}

TEST(Gap, OfComplexNumbersIsTheirDistance) {
  EXPECT_EQ(Gap(Complex128(1, 1), Complex128(4, 5)), 5);
  EXPECT_EQ(Gap(Complex128(kInf, 1), Complex128(kInf, 1)), 0);
  EXPECT_EQ(Gap(Complex128(kInf, 1), Complex128(kInf, 2)), kInf);
  EXPECT_EQ(Gap(Complex128(kNan, 1), Complex128(2, kNan)), 0);
  EXPECT_EQ(Gap(Complex128(kNan, 1), Complex128(2, 1)), kInf);
}

TEST(Gap, OfIntegersLosesNoDifference) {
  EXPECT_EQ(Gap(INT64_MAX, INT64_MAX - 1), 1);
  EXPECT_EQ(Gap(UINT64_MAX - 3, UINT64_MAX), 3);
  EXPECT_EQ(Gap(INT64_MIN, INT64_MAX), 0x1p64);
  EXPECT_EQ(Gap(UINT64_MAX, int64_t{-1}), 0x1p64);
  EXPECT_EQ(Gap(INT64_MIN, UINT64_MAX), 0x1.8p64);
  EXPECT_EQ(Gap(int8_t{-128}, uint8_t{128}), 256);
  EXPECT_EQ(Gap(uint64_t{7}, int32_t{7}), 0);
  EXPECT_EQ(Gap(true, false), 1);
}

TEST(Gap, IsWithinATolerance) {
  EXPECT_TRUE(IsWithinTolerance(3.0, 4.0, /*rtol=*/0.5, /*atol=*/1));
  EXPECT_FALSE(IsWithinTolerance(3.5, 4.0, /*rtol=*/0.5, /*atol=*/1));
  EXPECT_TRUE(IsWithinTolerance(0.0, kNan, 0, 0));
  EXPECT_FALSE(IsWithinTolerance(kInf, kInf, kInf, kInf));
}

}  // namespace
}  // namespace graphkit::test
