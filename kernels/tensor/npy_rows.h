#pragma once

#include <functional>
#include <iosfwd>

#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {

// Reads a .npy file one place along its first axis at a time, so that it need not fit in memory;
// unless it is in Fortran order.
struct NpyRows {
  // `stream` must outlive the result.
  static absl::StatusOr<NpyRows> Open(std::istream& stream);

  int64_t count = 0;
  std::function<absl::StatusOr<Tensor>()> next;
};

}  // namespace graphkit
