// A plan keeps all its intermediate tensors in one block of memory, the arena. The planner goes
// through the instructions in order, placing each output and releasing each tensor after its last
// use. A new tensor takes the smallest gap that fits, gaps that touch are merged, and the arena
// grows only when no gap will do. All this happens once, so a run allocates nothing for them.
#pragma once

#include <cstdint>
#include <map>

namespace graphkit {

// Decides where buffers go in one block of memory, as they come and go during a run.
class ArenaLayout {
 public:
  // The offset of a new buffer: the smallest gap that fits, or else the end. Aligned to kAlignment.
  int64_t Place(int64_t bytes);
  void Release(int64_t offset);

  // The most that was ever needed.
  int64_t size() const { return size_; }

 private:
  std::map<int64_t, int64_t> used_;  // Offset -> size.
  std::map<int64_t, int64_t> gaps_;  // Likewise. No two touch.
  int64_t size_ = 0;
};

}  // namespace graphkit
