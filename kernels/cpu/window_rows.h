#pragma once

#include "graphkit/kernels/common/window.h"
#include "graphkit/kernels/cpu/gemm.h"

namespace graphkit::cpu {

// A convolution's windows as the rows of a matrix: where they lie in an input that has channels
// last and needs no padding.
struct WindowRows {
  explicit WindowRows(const Window& window);

  std::vector<int64_t> starts;  // Empty if the windows are single positions, one after the other.
  std::vector<Run> runs;
};

// False if the padding would dwarf the input.
bool CanWriteOutPadding(const Window& window);

}  // namespace graphkit::cpu
