#include "graphkit/kernels/cuda/staging.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <memory>

#include "graphkit/kernels/cuda/check.h"

namespace graphkit::cuda {
namespace {

constexpr int64_t kChunk = int64_t{2} << 20;

class Buffer {
 public:
  Buffer() {
    void* memory = nullptr;
    Check(cudaMallocHost(&memory, kChunk), "cudaMallocHost");
    memory_.reset(memory, cudaFreeHost);
    cudaEvent_t event = nullptr;
    Check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "cudaEventCreate");
    copied_.reset(event, cudaEventDestroy);
  }

  // Once the last copy to or from it has ended.
  void* Idle() const {
    Check(cudaEventSynchronize(copied_.get()), "cudaEventSynchronize");
    return memory_.get();
  }
  void Enqueue(void* to, const void* from, int64_t bytes, cudaMemcpyKind kind) const {
    Check(cudaMemcpyAsync(to, from, bytes, kind, cudaStreamPerThread), "cudaMemcpyAsync");
    Check(cudaEventRecord(copied_.get(), cudaStreamPerThread), "cudaEventRecord");
  }

 private:
  std::shared_ptr<void> memory_;
  std::shared_ptr<CUevent_st> copied_;
};

const Buffer& BufferFor(int64_t offset) {
  thread_local std::map<int, std::array<Buffer, 2>> buffers;
  return buffers[CurrentDevice()][offset / kChunk % 2];
}

}  // namespace

void Upload(void* to, const void* from, int64_t bytes) {
  for (int64_t at = 0; at < bytes; at += kChunk) {
    const int64_t size = std::min(kChunk, bytes - at);
    const Buffer& buffer = BufferFor(at);
    const void* staged = std::memcpy(buffer.Idle(), static_cast<const char*>(from) + at, size);
    buffer.Enqueue(static_cast<char*>(to) + at, staged, size, cudaMemcpyHostToDevice);
  }
}

void Download(void* to, const void* from, int64_t bytes) {
  const auto fetch = [&](int64_t at) {
    if (at >= bytes) return;
    BufferFor(at).Enqueue(BufferFor(at).Idle(), static_cast<const char*>(from) + at,
                          std::min(kChunk, bytes - at), cudaMemcpyDeviceToHost);
  };
  fetch(0);
  for (int64_t at = 0; at < bytes; at += kChunk) {
    fetch(at + kChunk);
    std::memcpy(static_cast<char*>(to) + at, BufferFor(at).Idle(), std::min(kChunk, bytes - at));
  }
}

}  // namespace graphkit::cuda
