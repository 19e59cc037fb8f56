#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "graphkit/kernels/cuda/check.h"

namespace graphkit::cuda {

using Event = std::shared_ptr<CUevent_st>;
Event MakeEvent(unsigned flags);

// Copies between the host and the current device. They go through a ring of pinned buffers, so that
// the bus works on one while the processor fills or empties another.
class Staging {
 public:
  explicit Staging(cudaStream_t stream);

  // Returns once `from` has been read, which may be before `to` is written.
  void Upload(void* to, const void* from, int64_t bytes);
  void Download(void* to, const void* from, int64_t bytes);

 private:
  static constexpr int kBuffers = 8;
  static constexpr int64_t kChunk = int64_t{256} << 10;

  // The buffer for a chunk, once the last copy to or from it has ended.
  char* Idle(int64_t chunk) const;
  void Enqueue(int64_t chunk, void* to, const void* from, int64_t bytes) const;

  cudaStream_t stream_;
  std::shared_ptr<void> memory_;
  std::array<Event, kBuffers> copied_;
  int64_t next_chunk_ = 0;
};

}  // namespace graphkit::cuda
