// The real cuDNN checks these, which it can do without a GPU.
#include "graphkit/kernels/cuda/descriptors.h"

#include "gmock/gmock.h"

namespace graphkit::cuda {
namespace {

using ::testing::ElementsAre;
using ::testing::SizeIs;

gpu::Sliding Image(DType dtype, bool channels_first) {
  return {.dtype = dtype,
          .rank = 2,
          .channels_first = channels_first,
          .batch = 2,
          .in_channels = 8,
          .out_channels = 12,
          .input = {1, 9, 7},
          .output = {1, 5, 5},
          .size = {1, 3, 2},
          .stride = {1, 2, 1},
          .dilation = {1, 1, 2},
          .pad = {0, 1, 0}};
}

std::vector<int64_t> InputStrides(const gpu::Sliding& s) {
  return OperandOf({s, 1}, 1).Get<int64_t>(CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, 8);
}

TEST(Cudnn, SeesEachLayoutAsWeStoreIt) {
  EXPECT_THAT(InputStrides(Image(DType::kFloat32, true)), ElementsAre(504, 63, 7, 1));
  EXPECT_THAT(InputStrides(Image(DType::kFloat16, false)), ElementsAre(504, 1, 56, 8));
  // In vectors of four.
  EXPECT_THAT(InputStrides(Image(DType::kInt8, true)), ElementsAre(126, 63, 7, 1));
  gpu::Sliding volume = Image(DType::kFloat32, false);
  volume.rank = 3;
  volume.input[0] = volume.output[0] = 4;
  EXPECT_THAT(InputStrides(volume), ElementsAre(2016, 1, 504, 56, 8));
}

TEST(Cudnn, AcceptsEachKindOfConvolution) {
  for (const bool first : {false, true}) {
    for (const DType dtype : {DType::kFloat32, DType::kFloat16, DType::kBFloat16}) {
      EXPECT_THAT(OperationsOf({Image(dtype, first), 2}), SizeIs(1));
      EXPECT_THAT(OperationsOf({Image(dtype, first), 2, true}), SizeIs(1));
    }
    EXPECT_THAT(OperationsOf({Image(DType::kFloat32, first), 1, false, {true, true, true}}),
                SizeIs(4));
  }
  EXPECT_THAT(OperationsOf({Image(DType::kInt8, true), 1}), SizeIs(1));
}

TEST(Cudnn, UsesTf32OnlyOnRequest) {
  const std::vector notes = {CUDNN_NUMERICAL_NOTE_TENSOR_CORE};
  EXPECT_FALSE(IsPreciseEnough(notes, DType::kFloat32, {}));
  EXPECT_TRUE(IsPreciseEnough(notes, DType::kFloat32, {.allow_tf32 = true}));
  EXPECT_TRUE(IsPreciseEnough(notes, DType::kFloat16, {}));
}

TEST(Cudnn, IsGivenOnlyWindowsThatItSizesAsWeDo) {
  gpu::Sliding s = Image(DType::kFloat32, false);
  s.dilation[2] = 1;
  s.size[2] = 3;
  s.stride[2] = 2;
  for (s.input[2] = 3; s.input[2] < 9; ++s.input[2]) {
    // SAME, whose odd padding comes after.
    s.output[2] = (s.input[2] + 1) / 2;
    s.pad[2] = s.input[2] % 2;
    ASSERT_EQ(SuitsDnn(s), s.pad[2] == 1);
    if (SuitsDnn(s)) {
      EXPECT_NO_THROW(OperationsOf({s, 1}));
    } else {
      EXPECT_THROW(OperationsOf({s, 1}), std::runtime_error);
    }
  }
}

}  // namespace
}  // namespace graphkit::cuda
