// UpdateAll(home, out, source, combine) sets each element of a view to the combination of itself
// with that of a settled expression, which does not overlap it in a way that matters.
//
// This header is installed because others need it, and is not for new code.
#pragma once

#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/container/expression.h"
#include "graphkit/kernels/container/homes.h"

#ifdef __CUDACC__
#include "graphkit/kernels/cuda/check.h"
#endif

namespace graphkit::lazy {

struct Replace {
  template <typename T, typename X>
  constexpr X operator()(T /*old*/, X value) const {
    return value;
  }
};

inline constexpr int64_t kRunStep = 16;

// out[x] = combine(out[x], row(x)) up to `end`. An inner loop of fixed length, known to carry no
// dependence, is vectorised even at -O2.
template <typename T, typename Row, typename Combine>
void UpdateRun(T* out, Row row, Combine combine, int64_t x, int64_t end) {
  for (; x + kRunStep <= end; x += kRunStep) {
#if !defined(__clang__) && !defined(__CUDACC__)
#pragma GCC ivdep
#pragma GCC unroll 4
#endif
    for (int64_t i = 0; i < kRunStep; ++i)
      out[x + i] = static_cast<T>(combine(out[x + i], row(x + i)));
  }
  for (; x < end; ++x) out[x] = static_cast<T>(combine(out[x], row(x)));
}

template <typename View, typename E>
int64_t RowWidth(const View& out, const E& source) {
  return out.IsFlat() && source.IsFlat() ? out.size() : out.shape().back();
}

template <typename View, typename E, typename Combine>
void UpdateAll(Cpu /*home*/, const View& out, const E& source, Combine combine) {
  const int64_t width = RowWidth(out, source);
  ParallelFor(out.size(), 1, [&](int64_t begin, int64_t end) {
    for (int64_t y = begin / width; y * width < end; ++y)
      UpdateRun(out.data() + y * out.pitch(), source.Row(y), combine,
                std::max<int64_t>(begin - y * width, 0), std::min(end - y * width, width));
  });
}

#ifdef __CUDACC__

template <typename T, typename E, typename Combine>
__global__ void UpdateEach(T* out, int64_t pitch, int64_t width, int64_t count, E source,
                           Combine combine) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= count) return;
  T& element = out[i / width * pitch + i % width];
  element = static_cast<T>(combine(element, source.Row(i / width)(i % width)));
}

template <int kIndex, typename View, typename E, typename Combine>
void UpdateAll(GpuAt<kIndex> /*home*/, const View& out, const E& source, Combine combine) {
  constexpr int kThreads = 256;
  // New memory is allocated in graphkit's stream, and this kernel runs in another.
  OrThrow(GpuAt<kIndex>::device()->Synchronize());
  const cuda::DeviceScope scope(kIndex);
  const auto blocks = static_cast<unsigned>((out.size() + kThreads - 1) / kThreads);
  UpdateEach<<<blocks, kThreads, 0, cudaStreamPerThread>>>(
      out.data(), out.pitch(), RowWidth(out, source), out.size(), source, combine);
  cuda::Check(cudaGetLastError(), "a kernel launch");
  cuda::Check(cudaStreamSynchronize(cudaStreamPerThread), "cudaStreamSynchronize");
}

#else

template <int kIndex, typename View, typename E, typename Combine>
void UpdateAll(GpuAt<kIndex> /*home*/, const View& /*out*/, const E& /*source*/,
               Combine /*combine*/) {
  static_assert(kIndex < 0, "this expression is on a GPU: compile the file with nvcc");
}

#endif

}  // namespace graphkit::lazy
