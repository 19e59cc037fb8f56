#pragma once

#include <functional>
#include <string>

#include "graphkit/kernels/tensor/scratch.h"

namespace graphkit {

// A computation that has been set up for fixed dtypes and shapes. It takes contiguous, aligned
// tensors, and may be run from several threads at once. It must run with the ThreadCount() that it
// was set up with.
struct Routine {
  // A routine of one operand ignores `b`.
  std::function<absl::Status(const Tensor& a, const Tensor& b, const Tensor& out, Scratch&)> run;
  std::string implementation;  // These two are for profiles.
  double flops = 0;
};

}  // namespace graphkit
