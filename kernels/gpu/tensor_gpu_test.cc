// Tensors, layouts and containers on a GPU, without a graph.
#include <cmath>
#include <sstream>

#include "dlpack/dlpack.h"
#include "graphkit/kernels/container/container.h"
#include "graphkit/kernels/gpu/int8_convolution.h"
#include "graphkit/kernels/gpu/routines.h"
#include "graphkit/kernels/layout/layout.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/dlpack.h"
#include "graphkit/testing/internal/on_gpu.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using GpuTensor = OnGpu;

TEST_F(GpuTensor, GoesThereAndBackWithAnyStrides) {
  // Larger than all the staging buffers together.
  const Tensor x = Random({3, 700, 601});
  const Tensor there = Must(x.To(gpu_));
  EXPECT_EQ(there.ToVector<float>(), x.ToVector<float>());
  const auto part = [](const Tensor& t) { return t.Slice(1, 90, 9, -2).Permute({2, 0, 1}); };
  EXPECT_THAT(part(there), TensorEq(part(x)));
  EXPECT_THAT(part(x).To(gpu_), AllOf(IsOnDevice("gpu"), TensorEq(part(x))));
  EXPECT_THAT(Tensor::Zeros(DType::kComplex128, {2, 0}, gpu_), HasShape({2, 0}));
  EXPECT_THAT(Tensor::Scalar<std::string>("").To(gpu_),
              FailsWith(HasSubstr("cannot hold strings")));
}

TEST_F(GpuTensor, PrintsAndIsExchanged) {
  const Tensor x = Must(Tensor::Of<int32_t>({2}, {4, 5}).To(gpu_));
  EXPECT_THAT(ToString(x), HasSubstr("{4, 5}"));
  EXPECT_THAT(DecodeNpy(Bytes::Own(Must(EncodeNpy(x)))), TensorEq({4, 5}));
  DLManagedTensor* managed = Must(ToDLPack(x));
  EXPECT_EQ(managed->dl_tensor.device.device_type, kDLCUDA);
  const Tensor back = Must(FromDLPack(managed));
  EXPECT_EQ(back.bytes(), x.bytes());
  EXPECT_EQ(back.device(), gpu_);
}

TEST_F(GpuTensor, ChangesLayoutAsOnTheCpu) {
  using enum Layout;
  for (const DType dtype : {DType::kInt8, DType::kFloat16, DType::kFloat32, DType::kFloat64}) {
    for (const int64_t channels : {3, 40}) {
      const Tensor x = Random({2, 7, 9, channels}, {.dtype = dtype, .low = -99, .high = 99});
      Tensor here = x;
      Tensor there = Must(x.To(gpu_));
      for (Layout from = kNHWC;
           const Layout to : {kNCHW, kNCHW_VECT_C, kNHWC, kNCHW_VECT_C, kNCHW, kNHWC}) {
        here = Must(ConvertLayout(here, from, to, {.pad_channels = true}));
        there = Must(ConvertLayout(there, std::exchange(from, to), to, {.pad_channels = true}));
        ASSERT_THAT(there, AllOf(IsOnDevice("gpu"), TensorEq(here)));
      }
    }
  }
}

TEST_F(GpuTensor, ConvolvesInt8InVectors) {
  const RandomDenseOptions bytes = {.dtype = DType::kInt8, .low = -20, .high = 20};
  const Tensor image = Random({2, 7, 6, 8}, bytes);
  const Tensor filter = Random({3, 3, 8, 12}, bytes);
  // Floats hold these sums exactly, and some of them saturate.
  const Expr sums = Conv2D(Cast(Expr(image), DType::kFloat32), Cast(Expr(filter), DType::kFloat32),
                           {.strides = {2, 1}, .explicit_paddings = {0, 0, 1, 1, 1, 1, 0, 0}});
  const Expr expected = Cast(ClipByValue(Rint(sums / 16), -128, 127), DType::kInt8);
  const Tensor vectors = Must(NHWCToNCHW_VECT_C(Must(image.To(gpu_))));
  const Tensor weights =
      Must(ConvertLayout(Must(filter.To(gpu_)), Layout::kHWIO, Layout::kOIHW_VECT_I));
  const Tensor result = Must(
      ConvolveInt8(vectors, weights, {.strides = {2, 1}, .padding = {1, 1}, .scale = 1.0F / 16}));
  EXPECT_THAT(NCHW_VECT_CToNHWC(result), TensorEq(expected));
  EXPECT_THAT(ConvolveInt8(Must(vectors.To(nullptr)), weights),
              FailsWith(HasSubstr("must be on one GPU")));
}

TEST_F(GpuTensor, CudnnTakesInt8InVectors) {
  const WindowAxis axis = {.input = 7, .output = 7, .size = 3, .pad_before = 1, .pad_after = 1};
  const Window window = {
      .in_channels = 8, .out_channels = 12, .channels_first = true, .axes = {axis, axis}};
  const gpu::ConvolutionTask task = {
      .sliding = Must(gpu::SlidingOf(DType::kInt8, window)), .groups = 1, .scale = 0.5F};
  EXPECT_STREQ(Must(gpu::Prepare(*gpu_, task)).implementation, "cuDNN");
}

TEST_F(GpuTensor, AContainerCopiesFillsAndMultipliesWithoutNvcc) {
  using Here = TensorContainer<Cpu, 2, float>;
  using There = TensorContainer<Gpu, 2, float>;
  There a({2, 3}, 1.0F, RowPadding::kAligned);
  a[1] = Must(Here::Sharing(Tensor::Of<float>({1, 3}, {4, 5, 6})))[0];
  There product;
  product = Dot(a, a.T());
  product = Dot(product, product);
  EXPECT_THAT(product.AsTensor(), AllOf(IsOnDevice("gpu"), TensorEq({{234, 1200}, {1200, 6154}})));
  a = a.T();
  a.Slice(1, 3) = a.Slice(0, 2);
  Here here;
  here = a;
  EXPECT_THAT(here.AsTensor(), AllOf(IsOnDevice("cpu"), TensorEq({{1, 4}, {1, 4}, {1, 5}})));
  std::stringstream stream;
  Must(There(a).SaveBinary(stream));
  Must(product.LoadBinary(stream));
  EXPECT_THAT(product.AsTensor(), TensorEq(here.AsTensor()));
  EXPECT_THAT(Here::Sharing(a.AsTensor()),
              FailsWith("a container on cpu cannot share a tensor on gpu:0"));
  EXPECT_THROW(a.Resize({1 << 20, 1 << 20}), std::bad_alloc);
}

}  // namespace
}  // namespace graphkit::test
