// Copies between the host and the current device, in the calling thread's stream. They go through
// two pinned buffers in turn, so that the bus works on one while the processor fills the other.
#pragma once

#include <cstdint>

namespace graphkit::cuda {

// Returns once `from` has been read, which may be before `to` is written.
void Upload(void* to, const void* from, int64_t bytes);
void Download(void* to, const void* from, int64_t bytes);

}  // namespace graphkit::cuda
