#include "graphkit/kernels/tensor/tensor.h"

#include <numeric>
#include <random>

#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Tensor Counting(const Shape& shape) {
  std::vector<int32_t> values(shape.num_elements());
  std::iota(values.begin(), values.end(), 0);
  return Tensor::Of(shape, values);
}

TEST(Tensor, ViewsShareElements) {
  const Tensor x = Counting({2, 3});
  x.Reshape({6}).mutable_data<int32_t>()[4] = 40;
  EXPECT_THAT(x.Permute({1, 0}).ToVector<int32_t>(), ElementsAre(0, 3, 1, 40, 2, 5));
  EXPECT_THAT(x.Slice(1, 2, 2, -2).ToVector<int32_t>(), ElementsAre(2, 0, 5, 3));
  EXPECT_THAT(x.Slice(1, 0, 1).BroadcastTo({2, 2}).ToVector<int32_t>(), ElementsAre(0, 0, 3, 3));
  EXPECT_EQ(Must(x.Contiguous()).bytes(), x.bytes());
  EXPECT_NE(Must(x.Clone()).bytes(), x.bytes());
}

// Large enough, now and then, to be shared among threads in the middle of a row.
TEST(Tensor, CopiesOfRandomViewsMatchIndexArithmetic) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 60; ++trial) {
    Dims dims(random() % 5);
    for (int64_t& size : dims) size = trial % 10 == 0 ? 13 + random() % 4 : random() % 5;
    Dims order(dims.size());
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random);
    const Tensor x = Counting(dims);
    const Tensor view = x.Permute(order);
    const std::vector<int32_t> copied = view.ToVector<int32_t>();
    for (int64_t i = 0; i < view.size(); ++i) {
      const Dims index = view.shape().IndexOf(i);
      int64_t expected = 0;
      for (int axis = 0; axis < x.rank(); ++axis)
        expected += index[axis] * x.shape().num_elements(order[axis] + 1, x.rank());
      ASSERT_EQ(copied[i], expected) << ToString(x.shape()) << " by " << FormatDims(order);
    }
  }
}

TEST(Tensor, HoldsStrings) {
  const Tensor words = Tensor::Of<std::string>({2, 2}, {"a", std::string(100, 'b'), "", "d"});
  EXPECT_THAT(words.Permute({1, 0}).ToVector<std::string>(),
              ElementsAre("a", "", std::string(100, 'b'), "d"));
}

TEST(Tensor, ReadsUnalignedBytes) {
  const std::string bytes("\xff\x01\x00\x00\x00\x02\x00\x00\x00", 9);
  const Tensor view =
      Tensor::View(DType::kInt32, {2}, {.view = absl::string_view(bytes).substr(1)});
  EXPECT_FALSE(view.IsAligned());
  EXPECT_EQ(ToString(view), "int32[2] {1, 2}");
  EXPECT_THAT(view.ToVector<int32_t>(), ElementsAre(1, 2));
}

TEST(Tensor, RefusesShapesThatCannotExist) {
  EXPECT_THAT(Tensor::Allocate(DType::kFloat32, {-2}), FailsWith(HasSubstr("negative")));
  EXPECT_THAT(Tensor::Allocate(DType::kFloat32, {1L << 40, 1L << 40, 0}),
              FailsWith(HasSubstr("too large")));
  EXPECT_THAT(Tensor::Allocate(DType::kFloat32, {1L << 50}),
              FailsWith(HasSubstr("not enough memory for 4.5 PB")));
  EXPECT_THAT(Tensor::Allocate(DType::kResource, {}), FailsWith(HasSubstr("resource")));
}

TEST(Shape, Broadcasts) {
  EXPECT_EQ(Must(BroadcastShapes({3, 1, 0}, {2, 1})), (Shape{3, 2, 0}));
  EXPECT_THAT(BroadcastShapes({3}, {2, 2}), FailsWith("cannot broadcast [3] with [2,2]"));
}

TEST(Cast, HalvesRoundToNearestEven) {
  EXPECT_EQ(Float16(1 + 0x1p-11F).bits, 0x3c00);
  EXPECT_EQ(Float16(1 + 0x3p-11F).bits, 0x3c02);
  EXPECT_EQ(Float16(65520.0F).bits, 0x7c00);
  EXPECT_EQ(Float16(0x1p-24F).bits, 1);
  EXPECT_EQ(BFloat16(1 + 0x1p-8F).bits, 0x3f80);
  EXPECT_EQ(BFloat16(1 + 0x3p-8F).bits, 0x3f82);
  EXPECT_TRUE(std::isnan(static_cast<float>(BFloat16(std::bit_cast<float>(0x7f800001)))));
}

TEST(Cast, IsDefinedForEveryFloat) {
  const Tensor x = Tensor::Of<float>({4}, {-1.9, NAN, INFINITY, -1e30});
  EXPECT_THAT(Must(Cast(x, DType::kInt64)).ToVector<int64_t>(),
              ElementsAre(-1, 0, INT64_MAX, INT64_MIN));
}

}  // namespace
}  // namespace graphkit::test
