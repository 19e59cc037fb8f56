#include "graphkit/graph/exec/arena.h"

#include <algorithm>

#include "graphkit/kernels/tensor/memory.h"
#include "graphkit/kernels/tensor/shape.h"

namespace graphkit {

int64_t ArenaLayout::Place(int64_t bytes) {
  bytes = RoundUp(std::max<int64_t>(bytes, 1), kAlignment);
  auto best = gaps_.end();
  for (auto gap = gaps_.begin(); gap != gaps_.end(); ++gap) {
    if (gap->second >= bytes && (best == gaps_.end() || gap->second < best->second)) best = gap;
    if (gap->second == bytes) break;
  }
  // A gap at the end is as large as it needs to be.
  if (best == gaps_.end() && !gaps_.empty() &&
      gaps_.rbegin()->first + gaps_.rbegin()->second == size_)
    --best;

  int64_t offset = size_;
  if (best != gaps_.end()) {
    offset = best->first;
    if (best->second > bytes) gaps_[offset + bytes] = best->second - bytes;
    gaps_.erase(best);
  }
  size_ = std::max(size_, AddSizes(offset, bytes));
  used_[offset] = bytes;
  return offset;
}

void ArenaLayout::Release(int64_t offset) {
  auto gap = gaps_.insert(used_.extract(offset)).position;
  if (gap != gaps_.begin() && std::prev(gap)->first + std::prev(gap)->second == offset) --gap;
  for (auto next = std::next(gap);
       next != gaps_.end() && gap->first + gap->second == next->first;) {
    gap->second += next->second;
    next = gaps_.erase(next);
  }
}

}  // namespace graphkit
