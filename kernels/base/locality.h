// Hints that make large blocks of memory quicker to reach.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/strings/string_view.h"

namespace graphkit {

inline constexpr int64_t kHugePage = 2 << 20;

// Asks for huge pages, which spare a large block most of its page faults and TLB misses.
void PreferHugePages(void* start, size_t size);

// Starts to load a cache line. Without the empty statement, GCC takes a function that only
// prefetches to have no effect, and drops the calls to it.
inline void PrefetchLine(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");
}

// The same for a short text, which may lie across two lines.
inline void Prefetch(absl::string_view text) {
  PrefetchLine(text.begin());
  PrefetchLine(text.end());
}

// reserve(), for a vector that may be large and is read in no order.
template <typename T>
void ReserveLarge(std::vector<T>& items, size_t count) {
  items.reserve(count);
  PreferHugePages(items.data(), items.capacity() * sizeof(T));
}

}  // namespace graphkit
