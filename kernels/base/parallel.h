// All threads come from OpenMP, the runtime that oneDNN uses, so that there is one pool.
//
// This header is installed because others need it, and is not for new code.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace graphkit {

// Calls body(begin, end) on disjoint ranges that cover [0, count). `cost` is roughly how many
// elements one item touches: work too small to repay waking a thread stays on the caller's.
// Every call runs in the caller's floating-point mode.
void ParallelFor(int64_t count, int64_t cost, absl::FunctionRef<void(int64_t, int64_t)> body);

// Sets how many threads serve the calling thread, until the end of the scope. 0 changes nothing.
class ThreadCountScope {
 public:
  explicit ThreadCountScope(int count);
  ThreadCountScope(const ThreadCountScope&) = delete;
  ThreadCountScope& operator=(const ThreadCountScope&) = delete;
  ~ThreadCountScope();

 private:
  int previous_;
};

// How many threads serve the calling thread: no more than OpenMP's limits allow, and so 1 within a
// parallel region.
int ThreadCount();
// How many OpenMP would use by itself, but no more than the CPU quota of this process's container,
// unless OMP_NUM_THREADS is set.
int DefaultThreadCount();
// The same as ThreadCount().
int UsableThreads();

}  // namespace graphkit
