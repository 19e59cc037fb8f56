// Element types. They are defined below both tensors and devices, which share them.
#pragma once

#include "graphkit/kernels/base/dtype.h"  // IWYU pragma: export
