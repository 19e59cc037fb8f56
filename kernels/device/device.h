#pragma once

#include "graphkit/kernels/base/status.h"

namespace graphkit {

class Device;

// "cpu", which gives null, "gpu" or "gpu:1". The error says what is missing.
absl::StatusOr<Device*> FindDevice(absl::string_view name);

}  // namespace graphkit
