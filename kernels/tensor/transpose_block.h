#pragma once

#include <cstddef>
#include <cstdint>

namespace graphkit {

// A matrix at `from`, and the place for its transpose. Each has contiguous rows, that many bytes
// apart, and need not be aligned.
struct Block {
  const std::byte* from;
  std::byte* to;
  int64_t from_stride;
  int64_t to_stride;
  int64_t rows;  // Of `from`.
  int64_t columns;
  // For a result too large to stay in the cache. It spares reading each line before it is written.
  bool bypasses_cache;
};

inline constexpr int64_t kWidestTransposed = 32;

// On the calling thread. `width` is the bytes of an element: a power of two up to the above.
void TransposeBlock(int64_t width, const Block& block);

}  // namespace graphkit
