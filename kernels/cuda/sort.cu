#include <algorithm>
#include <cub/device/device_radix_sort.cuh>

#include "graphkit/kernels/cuda/context.h"
#include "graphkit/kernels/cuda/launches.h"

namespace graphkit::cuda {
namespace {

__global__ void CountUp(int64_t* out, int64_t count) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) out[i] = i;
}

// Without storage, it only says how much it needs.
void Sort(const gpu::SortTask& task, const gpu::Operands& at, const int64_t* positions,
          void* storage, size_t& bytes) {
  Check(cub::DeviceRadixSort::SortPairs(storage, bytes, static_cast<const uint64_t*>(at[2]),
                                        static_cast<uint64_t*>(at[0]), positions,
                                        static_cast<int64_t*>(at[1]), task.count, 0,
                                        std::max(task.bits, 1), Stream()),
        "cub::DeviceRadixSort");
}

}  // namespace

// The workspace holds the positions before the sort, and then CUB's own storage.
gpu::Launch SortLaunch(const gpu::SortTask& task) {
  size_t needed = 0;
  Sort(task, {}, nullptr, nullptr, needed);
  const auto enqueue = [task, needed](const gpu::Operands& at, void* workspace) {
    constexpr int kThreads = 256;
    auto* positions = static_cast<int64_t*>(workspace);
    const auto blocks = static_cast<unsigned>((task.count + kThreads - 1) / kThreads);
    CountUp<<<blocks, kThreads, 0, Stream()>>>(positions, task.count);
    Check(cudaGetLastError(), "a kernel launch");
    size_t bytes = needed;
    Sort(task, at, positions, positions + task.count, bytes);
  };
  return {.enqueue = enqueue,
          .implementation = "CUB",
          .workspace_bytes = task.count * 8 + static_cast<int64_t>(needed)};
}

}  // namespace graphkit::cuda
