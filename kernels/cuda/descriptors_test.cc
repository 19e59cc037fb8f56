// The real cuDNN checks these, which it can do without a GPU.
#include "graphkit/kernels/cuda/descriptors.h"

#include "gmock/gmock.h"

namespace graphkit::cuda {
namespace {

using ::testing::ElementsAre;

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

std::vector<int> StridesOf(const std::shared_ptr<cudnnTensorStruct>& tensor) {
  std::vector<int> sizes(CUDNN_DIM_MAX);
  std::vector<int> strides(CUDNN_DIM_MAX);
  cudnnDataType_t type{};
  int rank = 0;
  Check(cudnnGetTensorNdDescriptor(tensor.get(), CUDNN_DIM_MAX, &type, &rank, sizes.data(),
                                   strides.data()),
        "strides");
  strides.resize(rank);
  return strides;
}

TEST(Cudnn, SeesEachLayoutAsWeStoreIt) {
  const auto strides = [](const gpu::Sliding& s) {
    return StridesOf(ConvolutionDescriptors({s, 2}, {}).x);
  };
  EXPECT_THAT(strides(Image(DType::kFloat32, true)), ElementsAre(504, 63, 7, 1));
  EXPECT_THAT(strides(Image(DType::kFloat16, false)), ElementsAre(504, 1, 56, 8));
  // In vectors of four.
  EXPECT_THAT(StridesOf(ConvolutionDescriptors({Image(DType::kInt8, true), 1}, {}).x),
              ElementsAre(126, 63, 7, 1));
  gpu::Sliding volume = Image(DType::kFloat32, false);
  volume.rank = 3;
  volume.input[0] = volume.output[0] = 4;
  EXPECT_THAT(strides(volume), ElementsAre(2016, 1, 504, 56, 8));
}

TEST(Cudnn, UsesTf32OnlyOnRequest) {
  for (const bool allowed : {false, true}) {
    const ConvolutionDescriptors d({Image(DType::kFloat32, true), 1}, {.allow_tf32 = allowed});
    cudnnMathType_t math{};
    Check(cudnnGetConvolutionMathType(d.convolution.get(), &math), "math");
    EXPECT_EQ(math, allowed ? CUDNN_DEFAULT_MATH : CUDNN_FMA_MATH);
  }
}

TEST(Cudnn, IsGivenOnlyWindowsThatItSizesAsWeDo) {
  gpu::Sliding s = Image(DType::kFloat32, false);
  s.out_channels = s.in_channels;
  s.dilation[2] = 1;
  s.size[2] = 3;
  s.stride[2] = 2;
  for (s.input[2] = 3; s.input[2] < 9; ++s.input[2]) {
    // SAME, whose odd padding comes after.
    s.output[2] = (s.input[2] + 1) / 2;
    s.pad[2] = s.input[2] % 2;
    ASSERT_EQ(SuitsDnn(s), s.pad[2] == 1);
    if (SuitsDnn(s)) {
      EXPECT_NO_THROW(PoolingDescriptors({s, true}));
      EXPECT_NO_THROW(ConvolutionDescriptors({s, 1}, {}));
    } else {
      EXPECT_THROW(PoolingDescriptors({s, true}), std::logic_error);
    }
  }
}

}  // namespace
}  // namespace graphkit::cuda
