#include <algorithm>
#include <cub/block/block_reduce.cuh>

#include "graphkit/kernels/cuda/check.h"
#include "graphkit/kernels/cuda/launches.h"
#include "graphkit/kernels/device/blocks.h"
#include "graphkit/kernels/device/windows.h"

namespace graphkit::cuda {
namespace {

using gpu::kBlockSize;
using gpu::Operands;

// As blocks.h describes. Its methods are never called on the host.
struct Block {
  __device__ static int rank() { return static_cast<int>(threadIdx.x); }
  __device__ static int size() { return kBlockSize; }
  __device__ static void Wait() { __syncthreads(); }

  // One block of memory serves every T.
  __device__ static void* Tile() {
    __shared__ gpu::Word16 memory[gpu::kTile * (gpu::kTile + 1) / 2];
    return memory;
  }
  template <typename T>
  __device__ static T* Shared() {
    return static_cast<T*>(Tile());
  }

  template <typename T, typename Combine>
  __device__ static T Reduce(T value, Combine combine) {
    using Reducer = cub::BlockReduce<T, kBlockSize>;
    __shared__ typename Reducer::TempStorage storage;
    __shared__ T result;
    value = Reducer(storage).Reduce(value, combine);  // Only thread 0 gets it.
    if (threadIdx.x == 0) result = value;
    __syncthreads();
    value = result;
    __syncthreads();
    return value;
  }
};

template <typename Task>
__global__ void __launch_bounds__(kBlockSize)
    EachElement(const __grid_constant__ Task task, const __grid_constant__ Operands at,
                int64_t count) {
  const int64_t step = int64_t{gridDim.x} * kBlockSize;
  for (int64_t i = int64_t{blockIdx.x} * kBlockSize + threadIdx.x; i < count; i += step)
    gpu::Element(task, at, i);
}

template <typename Task>
__global__ void __launch_bounds__(kBlockSize)
    EachPart(const __grid_constant__ Task task, const __grid_constant__ Operands at,
             int64_t count) {
  Block block;
  for (int64_t i = blockIdx.x; i < count; i += gridDim.x) gpu::Part(task, at, i, block);
}

unsigned Blocks(int64_t wanted) {
  return static_cast<unsigned>(std::min<int64_t>(wanted, 1 << 20));
}

template <typename Task>
concept ByElement = requires(const Task& task) { gpu::Count(task); };
template <typename Task>
concept ByPart = requires(const Task& task) { gpu::Parts(task); };

template <typename Task>
void Enqueue(const Task& task, const Operands& at) {
  if constexpr (ByElement<Task>) {
    const int64_t count = gpu::Count(task);
    const unsigned blocks = Blocks((count + kBlockSize - 1) / kBlockSize);
    EachElement<<<blocks, kBlockSize, 0, cudaStreamPerThread>>>(task, at, count);
  } else if constexpr (ByPart<Task>) {
    const int64_t count = gpu::Parts(task);
    EachPart<<<Blocks(count), kBlockSize, 0, cudaStreamPerThread>>>(task, at, count);
  } else {
    throw std::logic_error("only a library can do this task");
  }
  Check(cudaGetLastError(), "a kernel launch");
}

}  // namespace

gpu::Launch OwnLaunch(const gpu::Task& task) {
  const auto enqueue = [task](const Operands& at, void* /*workspace*/) {
    std::visit([&](const auto& each) { Enqueue(each, at); }, task);
  };
  return {.enqueue = enqueue};
}

}  // namespace graphkit::cuda
