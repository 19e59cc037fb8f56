#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "graphkit/kernels/base/status.h"

namespace graphkit {

// A cache line, and the widest vector.
inline constexpr int64_t kAlignment = 64;

// Up to here, asking malloc for more than its own alignment costs more than it gains.
inline constexpr int64_t kSmallBlock = 256;

constexpr int64_t RoundUp(int64_t size, int64_t unit) { return (size + unit - 1) / unit * unit; }

// Uninitialised memory, never null, and aligned to kAlignment unless it is a small block. Returns
// ResourceExhausted for more than the machine has, even where the system would promise it.
absl::StatusOr<std::shared_ptr<std::byte>> AllocateBytes(int64_t size);

// Asks for huge pages, which spare a large block most of its page faults and TLB misses.
void PreferHugePages(void* start, size_t size);

// Starts to load a short text, which may lie across two cache lines. GCC drops a call to a function
// that only prefetches, unless it is inlined first.
[[gnu::always_inline]] inline void Prefetch(absl::string_view text) {
  __builtin_prefetch(text.begin());
  __builtin_prefetch(text.end());
}

// reserve(), for a vector that may be large and is read in no order.
template <typename T>
void ReserveLarge(std::vector<T>& items, size_t count) {
  items.reserve(count);
  PreferHugePages(items.data(), items.capacity() * sizeof(T));
}

}  // namespace graphkit
