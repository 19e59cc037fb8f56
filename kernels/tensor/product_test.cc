#include "graphkit/kernels/tensor/product.h"

#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using ::testing::ElementsAre;

TEST(MultiplyInLoops, BroadcastsBatchesAndFollowsStrides) {
  const Tensor a = Tensor::Of<int32_t>({2, 1, 2}, {1, 2, 3, 4});
  const Tensor b = Tensor::Of<int32_t>({1, 2, 2}, {5, 7, 6, 8}).Permute({0, 2, 1});
  const Tensor wide = Tensor::Of<int32_t>({2, 1, 3}, {-1, -1, -1, -1, -1, -1});
  ASSERT_TRUE(MultiplyInLoops(a, b, wide.Slice(2, 0, 2)).ok());
  EXPECT_THAT(wide.ToVector<int32_t>(), ElementsAre(19, 22, -1, 43, 50, -1));
}

TEST(MultiplyInLoops, GivesZerosForAnEmptySum) {
  const Tensor out = Tensor::Of<double>({1, 2}, {1, 1});
  ASSERT_TRUE(
      MultiplyInLoops(Tensor::Of<double>({1, 0}, {}), Tensor::Of<double>({0, 2}, {}), out).ok());
  EXPECT_THAT(out.ToVector<double>(), ElementsAre(0, 0));
}

}  // namespace
}  // namespace graphkit::test
