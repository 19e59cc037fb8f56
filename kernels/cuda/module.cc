// The Backend of an NVIDIA GPU. CUDA's per-thread stream is each thread's stream.
#include <atomic>

#include "graphkit/kernels/cuda/check.h"
#include "graphkit/kernels/cuda/launches.h"
#include "graphkit/kernels/cuda/staging.h"

namespace graphkit::cuda {
namespace {

std::string Version(int number) {
  return std::to_string(number / 1000) + "." + std::to_string(number % 1000 / 10);
}

cudaDeviceProp PropertiesOf(int index) {
  int driver = 0;
  Check(cudaDriverGetVersion(&driver), "cudaDriverGetVersion");
  if (driver == 0) throw std::runtime_error("the NVIDIA driver (libcuda.so.1) is not installed");
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    throw std::runtime_error("the NVIDIA driver is for CUDA " + Version(driver) +
                             ", but graphkit was built with " + Version(CUDART_VERSION));
  }
  if (status == cudaErrorNoDevice) throw std::runtime_error("the NVIDIA driver finds none");
  Check(status, "cudaGetDeviceCount");
  if (index >= count) throw std::runtime_error("the last is gpu:" + std::to_string(count - 1));
  cudaDeviceProp properties{};
  Check(cudaGetDeviceProperties(&properties, index), "cudaGetDeviceProperties");
  if (properties.major * 10 + properties.minor < 75)
    throw std::runtime_error(std::string(properties.name) + " is older than sm_75");
  return properties;
}

class CudaBackend : public gpu::Backend {
 public:
  explicit CudaBackend(int index) : index_(index), name_(PropertiesOf(index).name) {
    const DeviceScope scope(index_);
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = index;
    Check(cudaMemPoolCreate(&pool_, &properties), "cudaMemPoolCreate");
    // By default a pool gives its free memory back at each synchronisation.
    uint64_t kept = UINT64_MAX;
    Check(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &kept),
          "cudaMemPoolSetAttribute");
  }

  std::string Describe() override { return name_; }

  void* Allocate(int64_t bytes) override {
    const DeviceScope scope(index_);
    void* memory = nullptr;
    Check(cudaMallocFromPoolAsync(&memory, bytes, pool_, cudaStreamPerThread),
          "cudaMallocFromPoolAsync");
    return memory;
  }

  void Free(void* memory) noexcept override {
    try {
      const DeviceScope scope(index_);
      Check(cudaFreeAsync(memory, cudaStreamPerThread), "cudaFreeAsync");
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // CUDA has shut down, or has an error that lasts and that the next call will report.
    }
  }

  void Upload(void* to, const void* from, int64_t bytes) override {
    const DeviceScope scope(index_);
    cuda::Upload(to, from, bytes);
  }

  void Download(void* to, const void* from, int64_t bytes) override {
    const DeviceScope scope(index_);
    cuda::Download(to, from, bytes);
  }

  void CopyFromPeer(void* to, int peer, const void* from, int64_t bytes) override {
    const DeviceScope scope(index_);
    Check(cudaMemcpyPeerAsync(to, index_, from, peer, bytes, cudaStreamPerThread),
          "cudaMemcpyPeerAsync");
  }

  gpu::Launch Prepare(const gpu::Task& task, const Arithmetic& arithmetic) override {
    const DeviceScope scope(index_);
    gpu::Launch launch = Choose(task, arithmetic);
    launch.enqueue = [index = index_, enqueue = std::move(launch.enqueue)](const gpu::Operands& at,
                                                                           void* workspace) {
      const DeviceScope inner(index);
      enqueue(at, workspace);
    };
    return launch;
  }

  std::function<void()> Record(const std::function<void()>& work) override {
    const DeviceScope scope(index_);
    if (uses_blas_) OpenBlas();
    if (uses_dnn_) OpenDnn();
    Check(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeThreadLocal),
          "cudaStreamBeginCapture");
    work();
    cudaGraph_t graph = nullptr;
    Check(cudaStreamEndCapture(cudaStreamPerThread, &graph), "cudaStreamEndCapture");
    const std::shared_ptr<CUgraph_st> owned(graph, cudaGraphDestroy);
    cudaGraphExec_t ready = nullptr;
    Check(cudaGraphInstantiate(&ready, graph, 0), "cudaGraphInstantiate");
    return [index = index_, ready = std::shared_ptr<CUgraphExec_st>(ready, cudaGraphExecDestroy)] {
      const DeviceScope inner(index);
      Check(cudaGraphLaunch(ready.get(), cudaStreamPerThread), "cudaGraphLaunch");
    };
  }

  void Synchronize() override {
    const DeviceScope scope(index_);
    Check(cudaStreamSynchronize(cudaStreamPerThread), "cudaStreamSynchronize");
  }

 private:
  gpu::Launch Choose(const gpu::Task& task, const Arithmetic& arithmetic) {
    if (const auto* sort = std::get_if<gpu::SortTask>(&task)) return SortLaunch(*sort);
    if (const auto* sparse = std::get_if<gpu::SparseProductTask>(&task))
      return SparseLaunch(*sparse);
    if (const auto* product = std::get_if<gpu::GemmTask>(&task)) {
      uses_blas_ = true;
      return BlasLaunch(*product, arithmetic);
    }
    std::optional<gpu::Launch> launch;
    if (const auto* convolution = std::get_if<gpu::ConvolutionTask>(&task))
      launch = DnnLaunch(*convolution, arithmetic);
    if (const auto* pooling = std::get_if<gpu::PoolingTask>(&task)) launch = DnnLaunch(*pooling);
    if (!launch) return OwnLaunch(task);
    uses_dnn_ = true;
    return *launch;
  }

  const int index_;
  const std::string name_;
  cudaMemPool_t pool_ = nullptr;
  std::atomic<bool> uses_blas_ = false;
  std::atomic<bool> uses_dnn_ = false;
};

}  // namespace
}  // namespace graphkit::cuda

extern "C" [[gnu::visibility("default")]] graphkit::gpu::Backend* graphkit_open_device_v1(
    int index) {
  return new graphkit::cuda::CudaBackend(index);
}
