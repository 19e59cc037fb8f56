#include "graphkit/kernels/cuda/context.h"

#include <pthread.h>

#include <map>
#include <mutex>
#include <vector>

#include "graphkit/kernels/cuda/descriptors.h"

namespace graphkit::cuda {
namespace {

using Borrowed = std::map<int, Context*>;  // By device.

// A POSIX key gives a thread's contexts back after its thread_local objects have gone, which may
// free tensors as they go.
struct Pool {
  static Pool& Get() {
    static Pool& pool = *new Pool;
    return pool;
  }

  Pool() {
    const auto give_back = [](void* pointer) {
      const std::unique_ptr<Borrowed> borrowed(static_cast<Borrowed*>(pointer));
      const std::lock_guard lock(Get().mutex);
      Get().idle.merge(*borrowed);
    };
    if (pthread_key_create(&key, give_back) != 0) throw std::bad_alloc();
  }

  Borrowed& OfThisThread() const {
    if (pthread_getspecific(key) == nullptr) pthread_setspecific(key, new Borrowed);
    return *static_cast<Borrowed*>(pthread_getspecific(key));
  }

  pthread_key_t key{};
  std::mutex mutex;
  std::multimap<int, Context*> idle;
};

}  // namespace

Context& Context::Current() {
  Pool& pool = Pool::Get();
  Borrowed& borrowed = pool.OfThisThread();
  const int device = CurrentDevice();
  if (!borrowed.contains(device)) {
    const std::lock_guard lock(pool.mutex);
    const auto idle = pool.idle.extract(device);
    borrowed.emplace(device, idle ? idle.mapped() : new Context);
  }
  return *borrowed.at(device);
}

Context::Context() {
  Check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
}

cudnnContext* Context::dnn() {
  if (dnn_ != nullptr) return dnn_;
  cudnnHandle_t made = nullptr;
  Check(cudnnCreate(&made), "cudnnCreate");
  Check(cudnnSetStream(made, stream_), "cudnnSetStream");
  return dnn_ = made;
}

Staging& Context::staging() { return staging_ ? *staging_ : staging_.emplace(stream_); }

gpu::Recording Capture(const std::function<void()>& work) {
  Check(cudaStreamBeginCapture(Stream(), cudaStreamCaptureModeThreadLocal),
        "cudaStreamBeginCapture");
  std::exception_ptr failure;
  try {
    work();
  } catch (const std::exception&) {
    failure = std::current_exception();  // The stream is of no use until the capture has ended.
  }
  cudaGraph_t graph = nullptr;
  const cudaError_t ended = cudaStreamEndCapture(Stream(), &graph);
  const std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)> owned(graph, cudaGraphDestroy);
  if (failure) {
    cudaGetLastError();
    std::rethrow_exception(failure);
  }
  Check(ended, "cudaStreamEndCapture");
  size_t nodes = 0;
  Check(cudaGraphGetNodes(graph, nullptr, &nodes), "cudaGraphGetNodes");
  cudaGraphExec_t made = nullptr;
  Check(cudaGraphInstantiate(&made, graph, 0), "cudaGraphInstantiate");
  const auto replay = [ready = std::shared_ptr<CUgraphExec_st>(made, cudaGraphExecDestroy)] {
    Check(cudaGraphLaunch(ready.get(), Stream()), "cudaGraphLaunch");
  };
  return {.replay = replay, .launches = static_cast<int64_t>(nodes)};
}

}  // namespace graphkit::cuda
