// The Backend of an NVIDIA GPU.
#include <atomic>
#include <bit>
#include <map>
#include <mutex>
#include <tuple>

#include "graphkit/kernels/cuda/check.h"
#include "graphkit/kernels/cuda/context.h"
#include "graphkit/kernels/cuda/launches.h"
#include "graphkit/kernels/cuda/tuning.h"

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
    Check(cudaMallocFromPoolAsync(&memory, bytes, pool_, Stream()), "cudaMallocFromPoolAsync");
    return memory;
  }

  void Free(void* memory) noexcept override {
    Quietly([&] { Check(cudaFreeAsync(memory, Stream()), "cudaFreeAsync"); });
  }

  void Upload(void* to, const void* from, int64_t bytes) override {
    const DeviceScope scope(index_);
    Context::Current().staging().Upload(to, from, bytes);
  }

  void Download(void* to, const void* from, int64_t bytes) override {
    const DeviceScope scope(index_);
    Context::Current().staging().Download(to, from, bytes);
  }

  void CopyFromPeer(void* to, int peer, const void* from, int64_t bytes) override {
    const DeviceScope scope(index_);
    Check(cudaMemcpyPeerAsync(to, index_, from, peer, bytes, Stream()), "cudaMemcpyPeerAsync");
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

  gpu::Recording Record(const std::function<void()>& work) override {
    const DeviceScope scope(index_);
    if (uses_dnn_) Context::Current().dnn();  // It cannot be made during a capture.
    gpu::Recording recording = Capture(work);
    recording.replay = [index = index_, replay = std::move(recording.replay)] {
      const DeviceScope inner(index);
      replay();
    };
    return recording;
  }

  void FollowDefaultStream() noexcept override {
    Quietly([] {
      const Event done = MakeEvent(cudaEventDisableTiming);
      Check(cudaEventRecord(done.get(), cudaStreamLegacy), "cudaEventRecord");
      Check(cudaStreamWaitEvent(Stream(), done.get()), "cudaStreamWaitEvent");
    });
  }

  void Synchronize() override {
    const DeviceScope scope(index_);
    Check(cudaStreamSynchronize(Stream()), "cudaStreamSynchronize");
  }

 private:
  template <typename Work>
  void Quietly(Work work) const noexcept {
    try {
      const DeviceScope scope(index_);
      work();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // CUDA has shut down, or has an error that lasts and that the next call will report.
    }
  }

  gpu::Launch Choose(const gpu::Task& task, const Arithmetic& arithmetic) {
    if (const auto* sort = std::get_if<gpu::SortTask>(&task)) return SortLaunch(*sort);
    if (const auto* product = std::get_if<gpu::GemmTask>(&task))
      return Tuned(*product, *product, arithmetic, BlasContest);
    if (const auto* c = std::get_if<gpu::ConvolutionTask>(&task)) {
      uses_dnn_ = true;
      const ConvolutionKey key = {c->sliding, c->groups, c->is_transposed, c->finish,
                                  std::bit_cast<uint32_t>(c->scale)};
      return Tuned(*c, key, arithmetic, DnnContest);
    }
    return OwnLaunch(task);
  }

  using ConvolutionKey = std::tuple<gpu::Sliding, int, bool, gpu::Finish, uint32_t>;
  using Key = std::variant<gpu::GemmTask, ConvolutionKey>;

  // The choice lasts, so that two models in one process round alike wherever they are alike.
  template <typename Task>
  gpu::Launch Tuned(const Task& task, const Key& key, const Arithmetic& arithmetic,
                    Contest (*contest)(const Task&, const Arithmetic&)) {
    const std::lock_guard lock(mutex_);
    const std::tuple whole_key(key, arithmetic.allow_tf32, arithmetic.deterministic);
    if (const auto found = tuned_.find(whole_key); found != tuned_.end()) return found->second;
    std::optional<gpu::Launch> winner =
        Winner(contest(task, arithmetic), !arithmetic.deterministic, *this);
    if (!winner) {
      winner = OwnLaunch(task);
      winner->implementation = gpu::kPlainLoops;
    }
    return tuned_[whole_key] = *std::move(winner);
  }

  const int index_;
  const std::string name_;
  cudaMemPool_t pool_ = nullptr;
  std::atomic<bool> uses_dnn_ = false;
  std::mutex mutex_;
  std::map<std::tuple<Key, bool, bool>, gpu::Launch> tuned_;
};

}  // namespace
}  // namespace graphkit::cuda

extern "C" [[gnu::visibility("default")]] graphkit::gpu::Backend* graphkit_open_device_v2(
    int index) {
  return new graphkit::cuda::CudaBackend(index);
}
