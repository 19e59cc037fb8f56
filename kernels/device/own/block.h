// The two ways in which our own kernels are written, so that a GPU and the host can both run them.
//
// A simple one has Element(task, operands, i), which is called for each i below Count(task), in any
// order. One whose threads work together has Part(task, operands, i, block), which is called for
// each i below Parts(task), and may have SharedBytes(task). The block gives it:
//
//   Each(work)                     Calls work(thread) for all kBlockSize threads, and waits for
//                                  them. All code outside `work` is the same for every thread.
//   Private<Block, T>              A T for each thread, which lasts from one Each() to the next.
//   Reduce(values, team, combine)  Replaces each thread's private value by the combination of those
//                                  in its team: a run of neighbours, whose size is a power of two.
//   Shared<T>()                    The memory that the threads share, aligned to 16 bytes.
//
// A task may have several forms, which are types derived from it and are compiled apart.
// WithForm(task, visit) calls visit() with the one that suits.
#pragma once

#include <bit>

#include "graphkit/kernels/device/own/numbers.h"

namespace graphkit::gpu {

inline constexpr int kBlockSize = 256;
// What sm_75 can give a block, less the little that Reduce() takes.
inline constexpr int kMostSharedBytes = 62 << 10;

template <typename Block, typename T>
using Private = typename Block::template Private<T>;

template <typename Task>
concept ByElement = requires(const Task& task) { Count(task); };
template <typename Task>
concept ByPart = requires(const Task& task) { Parts(task); };

template <typename Task, typename Visit>
void WithForm(const Task& task, Visit visit) {
  visit(task);
}

template <typename Task>
int SharedBytes(const Task& /*task*/) {
  return 0;
}

// The form of a task in which each thread takes this many neighbouring elements at once.
template <typename Task, int kLanes>
struct InLanes : Task {};

template <typename Task, typename Visit>
void WithLanes(const Task& task, bool in_fours, Visit visit) {
  in_fours ? visit(InLanes<Task, 4>{task}) : visit(InLanes<Task, 1>{task});
}

// The smallest team, within limits, whose threads each have at most `share` of `count` items.
inline int TeamFor(int64_t count, int64_t share, int most = kBlockSize) {
  return static_cast<int>(
      std::bit_ceil(static_cast<uint64_t>(Smaller<int64_t>(CeilDiv(count, share), most))));
}

struct Plus {
  template <typename T>
  GRAPHKIT_EVERYWHERE T operator()(T a, T b) const {
    return a + b;
  }
};

}  // namespace graphkit::gpu
