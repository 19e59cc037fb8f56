// graphkit beside other users of CUDA in one process.
#include <thread>

#include "graphkit/kernels/device/backend.h"
#include "graphkit/kernels/tensor/tensor.h"
#include "graphkit/testing/internal/on_gpu.h"

namespace graphkit::test {

using GpuNeighbour = OnGpu;

// PyTorch works in that stream.
TEST_F(GpuNeighbour, TheLegacyStreamWorksDuringARecording) {
  if (IsTestDevice()) GTEST_SKIP() << "the test device has no legacy stream";
  void* theirs = nullptr;
  ASSERT_EQ(cudaMalloc(&theirs, 4), cudaSuccess);
  const Tensor ours = Tensor::Of<float>({2}, {1, 2}).To(gpu_).value();
  gpu::Recording recording;
  gpu_->Do([&](gpu::Backend& backend) {
    recording = backend.Record([&] {
      FillWithZeros(ours);
      std::thread([&] {
        float x = 0;
        EXPECT_EQ(cudaMemset(theirs, 0, 4), cudaSuccess);
        EXPECT_EQ(cudaMemcpy(&x, theirs, 4, cudaMemcpyDeviceToHost), cudaSuccess);
      }).join();
    });
  });
  ASSERT_EQ(gpu_->TakeError(), absl::OkStatus());
  EXPECT_EQ(ours.ToVector<float>(), std::vector<float>({1, 2}));
  gpu_->Replay(recording.replay);
  EXPECT_EQ(ours.ToVector<float>(), std::vector<float>({0, 0}));
  EXPECT_EQ(cudaFree(theirs), cudaSuccess);
}

}  // namespace graphkit::test
