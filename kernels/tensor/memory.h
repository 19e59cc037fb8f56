// This header is installed because others need it, and is not for new code.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "graphkit/kernels/base/status.h"

namespace graphkit {

// A cache line, and the widest vector.
inline constexpr int64_t kAlignment = 64;

// Up to here, asking malloc for more than its own alignment costs more than it gains.
inline constexpr int64_t kSmallBlock = 256;

constexpr int64_t DivideUp(int64_t size, int64_t unit) { return (size + unit - 1) / unit; }
constexpr int64_t RoundUp(int64_t size, int64_t unit) { return DivideUp(size, unit) * unit; }

// Uninitialised memory, never null, and aligned to kAlignment unless it is a small block. Returns
// ResourceExhausted for more than the machine has, even where the system would promise it.
absl::StatusOr<std::shared_ptr<std::byte>> AllocateBytes(int64_t size);

}  // namespace graphkit
