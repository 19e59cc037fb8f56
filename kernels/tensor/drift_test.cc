#include "graphkit/kernels/tensor/drift.h"

#include <cmath>
#include <cstring>
#include <vector>

#include "graphkit/testing/internal/on_each_target.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

constexpr int64_t kCount = 128;

class UnalignedFloats : public OnEachTarget {
 protected:
  // Ones, from byte `offset` on, but for one element.
  static std::vector<std::byte> OnesBut(float value, int64_t at, int64_t offset) {
    std::vector<float> floats(kCount, 1);
    floats[at] = value;
    std::vector<std::byte> bytes(offset + kCount * sizeof(float));
    std::memcpy(bytes.data() + offset, floats.data(), kCount * sizeof(float));
    return bytes;
  }
};
INSTANTIATE_TEST_SUITE_P(, UnalignedFloats, EachTarget(), NameOfTarget);

TEST_P(UnalignedFloats, OneChangeIsMeasuredAnywhere) {
  const std::vector<std::byte> ones = OnesBut(1, 0, 1);
  for (int64_t at = 0; at < kCount; ++at) {
    const int64_t offset = at % 5;
    const std::vector<std::byte> changed = OnesBut(4, at, offset);
    for (const double atol : {0.0, 0.5}) {
      const Drift drift = DriftOfFloats(ones.data() + 1, changed.data() + offset, kCount, 0, atol)
                              .value_or(Drift());
      EXPECT_THAT(drift, ::testing::FieldsAre(1, 3, 9, kCount)) << at;
    }
  }
}

TEST_P(UnalignedFloats, ANanIsFoundAnywhereButAnInfinityIsNot) {
  for (int64_t at = 0; at < kCount; ++at) {
    const int64_t offset = at % 5;
    EXPECT_TRUE(HasNanFloat(OnesBut(-NAN, at, offset).data() + offset, kCount)) << at;
    EXPECT_FALSE(HasNanFloat(OnesBut(-INFINITY, at, offset).data() + offset, kCount)) << at;
  }
}

}  // namespace
}  // namespace graphkit::test
