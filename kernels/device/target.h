#pragma once

#include "graphkit/kernels/device/arithmetic.h"
#include "graphkit/kernels/device/device.h"

namespace graphkit {

// Where a routine is to run, and how. Without a device, on the CPU.
struct Target {
  Device* device = nullptr;
  Arithmetic arithmetic;
};

}  // namespace graphkit
