#include "graphkit/kernels/cuda/staging.h"

#include <algorithm>
#include <cstring>

namespace graphkit::cuda {

Event MakeEvent(unsigned flags) {
  cudaEvent_t event = nullptr;
  Check(cudaEventCreateWithFlags(&event, flags), "cudaEventCreateWithFlags");
  return {event, cudaEventDestroy};
}

Staging::Staging(cudaStream_t stream) : stream_(stream) {
  void* memory = nullptr;
  Check(cudaMallocHost(&memory, kBuffers * kChunk), "cudaMallocHost");
  memory_.reset(memory, cudaFreeHost);
  for (Event& event : copied_) event = MakeEvent(cudaEventDisableTiming);
}

char* Staging::Idle(int64_t chunk) const {
  Check(cudaEventSynchronize(copied_[chunk % kBuffers].get()), "cudaEventSynchronize");
  return static_cast<char*>(memory_.get()) + chunk % kBuffers * kChunk;
}

void Staging::Enqueue(int64_t chunk, void* to, const void* from, int64_t bytes) const {
  Check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_), "cudaMemcpyAsync");
  Check(cudaEventRecord(copied_[chunk % kBuffers].get(), stream_), "cudaEventRecord");
}

// Small uploads take the buffers in turn, so that one need not wait for the last.
void Staging::Upload(void* to, const void* from, int64_t bytes) {
  for (int64_t at = 0; at < bytes; at += kChunk, ++next_chunk_) {
    const int64_t size = std::min(kChunk, bytes - at);
    const void* staged = std::memcpy(Idle(next_chunk_), static_cast<const char*>(from) + at, size);
    Enqueue(next_chunk_, static_cast<char*>(to) + at, staged, size);
  }
}

void Staging::Download(void* to, const void* from, int64_t bytes) {
  const int64_t chunks = (bytes + kChunk - 1) / kChunk;
  const auto size_of = [&](int64_t chunk) { return std::min(kChunk, bytes - chunk * kChunk); };
  for (int64_t chunk = 0, ahead = 0; chunk < chunks; ++chunk) {
    for (; ahead < std::min(chunk + kBuffers, chunks); ++ahead)
      Enqueue(ahead, Idle(ahead), static_cast<const char*>(from) + ahead * kChunk, size_of(ahead));
    std::memcpy(static_cast<char*>(to) + chunk * kChunk, Idle(chunk), size_of(chunk));
  }
}

}  // namespace graphkit::cuda
