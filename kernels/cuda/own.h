// Launches the kernels of kernels/device/own, whose block.h describes them.
#pragma once

#include <climits>

#include "graphkit/kernels/cuda/context.h"
#include "graphkit/kernels/device/own/block.h"

namespace graphkit::cuda {

// Its methods are never called on the host.
struct Block {
  static constexpr int kWarp = 32;

  template <typename T>
  struct Private {
    __device__ T& operator[](int /*thread*/) { return value; }

    T value;
  };

  template <typename Work>
  __device__ static void Each(Work work) {
    work(static_cast<int>(threadIdx.x));
    __syncthreads();
  }

  template <typename T>
  __device__ static T* Shared() {
    extern __shared__ gpu::Word16 memory[];
    return reinterpret_cast<T*>(memory);
  }

  template <typename T, typename Combine>
  __device__ static void Reduce(Private<T>& own, int team, Combine combine) {
    for (int distance = 1; distance < team && distance < kWarp; distance *= 2) {
      auto words = gpu::BitCast<std::array<uint32_t, sizeof(T) / 4>>(own.value);
      for (uint32_t& word : words) word = __shfl_xor_sync(~0U, word, distance);
      own.value = combine(own.value, gpu::BitCast<T>(words));
    }
    if (team <= kWarp) return;
    __shared__ T of_warps[gpu::kBlockSize / kWarp];
    if (threadIdx.x % kWarp == 0) of_warps[threadIdx.x / kWarp] = own.value;
    __syncthreads();
    const T* of_team = of_warps + (threadIdx.x & -team) / kWarp;
    own.value = of_team[0];
    for (int warp = 1; warp < team / kWarp; ++warp) own.value = combine(own.value, of_team[warp]);
    __syncthreads();
  }
};

template <typename Form>
__global__ void Run(const __grid_constant__ Form task, const __grid_constant__ gpu::Operands at,
                    int64_t count) {
  if constexpr (gpu::ByElement<Form>) {
    const int64_t i = int64_t{blockIdx.x} * gpu::kBlockSize + threadIdx.x;
    if (i < count) Element(task, at, i);
  } else {
    Block block;
    Part(task, at, blockIdx.x, block);
  }
}

template <typename Form>
void EnqueueForm(const Form& task, const gpu::Operands& at) {
  constexpr int kSharedWithoutAsking = 47 << 10;
  int64_t count = 0;
  int64_t blocks = 0;
  if constexpr (gpu::ByElement<Form>) {
    count = Count(task);
    blocks = gpu::CeilDiv(count, gpu::kBlockSize);
  } else {
    blocks = Parts(task);
  }
  if (blocks > INT_MAX) throw std::length_error("a kernel would need too many blocks");
  const int shared = SharedBytes(task);
  if (shared > kSharedWithoutAsking) {
    Check(cudaFuncSetAttribute(Run<Form>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               gpu::kMostSharedBytes),
          "cudaFuncSetAttribute");
  }
  Run<<<static_cast<unsigned>(blocks), gpu::kBlockSize, shared, Stream()>>>(task, at, count);
  Check(cudaGetLastError(), "a kernel launch");
}

template <typename Task>
void EnqueueOwn(const Task& task, const gpu::Operands& at) {
  WithForm(task, [&](const auto& form) { EnqueueForm(form, at); });
}

}  // namespace graphkit::cuda
