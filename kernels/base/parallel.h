// All threads come from OpenMP, the runtime that oneDNN uses, so that there is one pool.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace graphkit {

// Calls body(begin, end) on disjoint ranges that cover [0, count). `cost` is roughly how many
// elements one item touches: work too small to repay waking a thread stays on the caller's.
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

// How many threads serve the calling thread.
int ThreadCount();
// The same, but no more than the CPU quota of this process's container, unless OMP_NUM_THREADS is
// set.
int DefaultThreadCount();
// ThreadCount(), but 1 within a ParallelFor, where another would stay on its thread.
int UsableThreads();

}  // namespace graphkit
