#include "graphkit/kernels/base/parallel.h"

#include <omp.h>

#include <cfenv>

#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using ::testing::Each;

TEST(ParallelFor, GivesItsThreadsTheCallersFloatMode) {
  const ThreadCountScope threads(3);
  const auto thirds = [] {
    std::array<float, 3> results{};
    ParallelFor(3, INT32_MAX, [&](int64_t i, int64_t end) {
      const volatile float one = 1;
      for (; i < end; ++i) results.at(i) = one / 3;
    });
    return results;
  };
  EXPECT_THAT(thirds(), Each(0x1.555556p-2F));
  std::fesetround(FE_DOWNWARD);
  const std::array rounded_down = thirds();
  std::fesetround(FE_TONEAREST);
  EXPECT_THAT(rounded_down, Each(0x1.555554p-2F));
  EXPECT_THAT(thirds(), Each(0x1.555556p-2F));
}

TEST(ThreadCount, IsWhatOpenMpGrants) {
  const ThreadCountScope threads(3);
  const auto expect_granted = [] {
    int granted = 0;
#pragma omp parallel reduction(+ : granted)
    ++granted;
    EXPECT_EQ(ThreadCount(), granted);
  };
  expect_granted();
#pragma omp parallel
  expect_granted();
  const int levels = omp_get_max_active_levels();
  omp_set_max_active_levels(0);
  expect_granted();
  omp_set_max_active_levels(levels);
}

}  // namespace
}  // namespace graphkit::test
