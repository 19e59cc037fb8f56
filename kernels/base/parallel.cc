#include "graphkit/kernels/base/parallel.h"

#include <omp.h>

#include <algorithm>
#include <climits>
#include <cstdlib>

#include "graphkit/kernels/base/cpu_quota.h"

namespace graphkit {

void ParallelFor(int64_t count, int64_t cost, absl::FunctionRef<void(int64_t, int64_t)> body) {
  constexpr int64_t kMinElementsPerThread = 1 << 14;
  const int64_t grain = std::max<int64_t>(1, kMinElementsPerThread / std::max<int64_t>(cost, 1));
  const int64_t parts = std::min<int64_t>(count / grain, ThreadCount());
  if (parts <= 1 || omp_in_parallel() != 0) {
    if (count > 0) body(0, count);
    return;
  }
  const int64_t share = (count + parts - 1) / parts;
  // The team always has its full size: libgomp ends the threads that a smaller team leaves out.
#pragma omp parallel for schedule(static, 1)
  for (int64_t begin = 0; begin < count; begin += share) {
    body(begin, std::min(begin + share, count));
  }
}

ThreadCountScope::ThreadCountScope(int count) : previous_(ThreadCount()) {
  if (count > 0) omp_set_num_threads(count);
}

ThreadCountScope::~ThreadCountScope() { omp_set_num_threads(previous_); }

int ThreadCount() { return omp_get_max_threads(); }

int DefaultThreadCount() {
  static const int kQuota = std::getenv("OMP_NUM_THREADS") != nullptr
                                ? INT_MAX
                                : CpuQuota("/sys/fs/cgroup").value_or(INT_MAX);
  return std::min(ThreadCount(), kQuota);
}

int UsableThreads() { return omp_in_parallel() != 0 ? 1 : ThreadCount(); }

}  // namespace graphkit
