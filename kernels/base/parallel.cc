#include "graphkit/kernels/base/parallel.h"

#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <climits>
#include <cstdlib>

#include "graphkit/kernels/base/cpu_quota.h"
#include "graphkit/kernels/base/float_mode.h"

namespace graphkit {
namespace {

// A child process has none of its parent's other threads, but libgomp would wait for them there. So
// the thread that forks ends its pool first, and each process starts a new one when it needs it.
void EndPool() { omp_pause_resource_all(omp_pause_soft); }
[[maybe_unused]] const int kForkHandler = pthread_atfork(EndPool, nullptr, nullptr);

}  // namespace

void ParallelFor(int64_t count, int64_t cost, absl::FunctionRef<void(int64_t, int64_t)> body) {
  constexpr int64_t kMinElementsPerThread = 1 << 14;
  const int64_t grain = std::max<int64_t>(1, kMinElementsPerThread / std::max<int64_t>(cost, 1));
  const int64_t parts = std::min<int64_t>(count / grain, ThreadCount());
  if (parts <= 1) {
    if (count > 0) body(0, count);
    return;
  }
  const int64_t share = (count + parts - 1) / parts;
  const FloatMode mode = CurrentFloatMode();
  const FloatModeScope starting(FlushDenormalsScope::ModeForNewThreads());
  // The team always has its full size: libgomp ends the threads that a smaller team leaves out.
#pragma omp parallel for schedule(static, 1)
  for (int64_t begin = 0; begin < count; begin += share) {
    const FloatModeScope working(mode);
    body(begin, std::min(begin + share, count));
  }
}

ThreadCountScope::ThreadCountScope(int count) : previous_(omp_get_max_threads()) {
  if (count > 0) omp_set_num_threads(count);
}

ThreadCountScope::~ThreadCountScope() { omp_set_num_threads(previous_); }

int ThreadCount() {
  if (omp_get_level() > 0 || omp_get_max_active_levels() == 0) return 1;
  return std::min(omp_get_max_threads(), omp_get_thread_limit());
}

int DefaultThreadCount() {
  static const int kQuota = std::getenv("OMP_NUM_THREADS") != nullptr
                                ? INT_MAX
                                : CpuQuota("/sys/fs/cgroup").value_or(INT_MAX);
  return std::min(omp_get_max_threads(), kQuota);
}

int UsableThreads() { return ThreadCount(); }

}  // namespace graphkit
