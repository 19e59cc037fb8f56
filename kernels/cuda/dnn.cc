#include <vector>

#include "graphkit/kernels/cuda/descriptors.h"
#include "graphkit/kernels/cuda/handle.h"
#include "graphkit/kernels/cuda/launches.h"

namespace graphkit::cuda {
namespace {

constexpr size_t kMaxWorkspaceBytes = size_t{512} << 20;
constexpr float kZero = 0;
constexpr float kOne = 1;

std::shared_ptr<cudnnContext> Open() {
  cudnnHandle_t made = nullptr;
  Check(cudnnCreate(&made), "cudnnCreate");
  std::shared_ptr<cudnnContext> owned(made, cudnnDestroy);
  Check(cudnnSetStream(made, cudaStreamPerThread), "cudnnSetStream");
  return owned;
}

cudnnHandle_t Handle() { return HandleFrom(Open); }

// The best first, by cuDNN's heuristics: timing them would make results vary between processes.
// Those through an FFT or a large Winograd tile round too coarsely to agree with the CPU.
std::vector<cudnnConvolutionFwdAlgo_t> Candidates(const ConvolutionDescriptors& d,
                                                  const Arithmetic& arithmetic) {
  std::vector<cudnnConvolutionFwdAlgoPerf_t> ranked(size_t{2} * CUDNN_CONVOLUTION_FWD_ALGO_COUNT);
  int count = 0;
  if (cudnnGetConvolutionForwardAlgorithm_v7(
          Handle(), d.x.get(), d.filter.get(), d.convolution.get(), d.y.get(),
          static_cast<int>(ranked.size()), &count, ranked.data()) != CUDNN_STATUS_SUCCESS)
    return {};
  ranked.resize(count);
  std::vector<cudnnConvolutionFwdAlgo_t> algorithms;
  for (const cudnnConvolutionFwdAlgoPerf_t& each : ranked) {
    const bool is_coarse = each.algo == CUDNN_CONVOLUTION_FWD_ALGO_FFT ||
                           each.algo == CUDNN_CONVOLUTION_FWD_ALGO_FFT_TILING ||
                           each.algo == CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD_NONFUSED;
    if (each.status == CUDNN_STATUS_SUCCESS && !is_coarse &&
        (!arithmetic.deterministic || each.determinism == CUDNN_DETERMINISTIC))
      algorithms.push_back(each.algo);
  }
  return algorithms;
}

}  // namespace

void OpenDnn() { Handle(); }

std::optional<gpu::Launch> DnnLaunch(const gpu::ConvolutionTask& task,
                                     const Arithmetic& arithmetic) {
  const bool is_depthwise = task.groups > 1 && task.groups == task.sliding.in_channels;
  if (is_depthwise || !SuitsDnn(task.sliding)) return std::nullopt;
  const ConvolutionDescriptors d(task, arithmetic);
  for (const cudnnConvolutionFwdAlgo_t algorithm : Candidates(d, arithmetic)) {
    // This also asks whether it works with our math type, which the ranking may have replaced.
    size_t bytes = 0;
    if (cudnnGetConvolutionForwardWorkspaceSize(Handle(), d.x.get(), d.filter.get(),
                                                d.convolution.get(), d.y.get(), algorithm,
                                                &bytes) != CUDNN_STATUS_SUCCESS ||
        bytes > kMaxWorkspaceBytes)
      continue;
    const auto enqueue = [=, scale = task.scale](const gpu::Operands& at, void* workspace) {
      Check(cudnnConvolutionForward(Handle(), &scale, d.x.get(), at[1], d.filter.get(), at[2],
                                    d.convolution.get(), algorithm, workspace, bytes, &kZero,
                                    d.y.get(), at[0]),
            "cudnnConvolutionForward");
    };
    return gpu::Launch{.enqueue = enqueue,
                       .implementation = "cuDNN",
                       .workspace_bytes = static_cast<int64_t>(bytes)};
  }
  return std::nullopt;
}

std::optional<gpu::Launch> DnnLaunch(const gpu::PoolingTask& task) {
  if (!SuitsDnn(task.sliding)) return std::nullopt;
  const auto enqueue = [d = PoolingDescriptors(task)](const gpu::Operands& at, void* /*space*/) {
    Check(cudnnPoolingForward(Handle(), d.pooling.get(), &kOne, d.x.get(), at[1], &kZero, d.y.get(),
                              at[0]),
          "cudnnPoolingForward");
  };
  return gpu::Launch{.enqueue = enqueue, .implementation = "cuDNN"};
}

}  // namespace graphkit::cuda
