#include "graphkit/kernels/tensor/transpose_block.h"

#include <array>
#include <cstring>

// Highway compiles the first half of this file once per instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "graphkit/kernels/tensor/transpose_block.cc"
// clang-format off
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "hwy/cache_control.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace graphkit::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Does all but the first `rows` x `columns`, which are done.
template <int64_t kWidth>
void TransposeRest(const Block& shared, int64_t rows, int64_t columns) {
  const Block b = shared;  // A local cannot alias the output.
  for (int64_t column = rows < b.rows ? 0 : columns; column < b.columns; ++column) {
    for (int64_t row = column < columns ? rows : 0; row < b.rows; ++row)
      std::memcpy(b.to + column * b.to_stride + row * kWidth,
                  b.from + row * b.from_stride + column * kWidth, kWidth);
  }
}

#if HWY_TARGET == HWY_SCALAR || HWY_HAVE_SCALABLE

template <typename T>
void Transpose(const Block& block) {
  TransposeRest<sizeof(T)>(block, 0, 0);
}

#else

constexpr int64_t kLine = 64;

// One or two 16-byte halves, within each of which shuffles are cheap.
template <typename T>
using Tag = hn::CappedTag<T, 32 / sizeof(T)>;
template <typename T>
constexpr int64_t kLanes = hn::MaxLanes(Tag<T>());
template <typename T>
constexpr int64_t kHalf = 16 / sizeof(T);

template <typename T>
const T* In(const std::byte* at) {
  return reinterpret_cast<const T*>(at);
}
template <typename T>
T* Out(std::byte* at) {
  return reinterpret_cast<T*>(at);
}

// Of kLanes rows and kHalf columns. Each half of the vectors takes a square, which as many perfect
// shuffles as its side has bits transpose.
template <typename T>
HWY_INLINE std::array<hn::Vec<Tag<T> >, kHalf<T> > TransposeTile(const std::byte* from,
                                                                 int64_t from_stride) {
  constexpr Tag<T> kTag;
  constexpr hn::Full128<T> kHalfTag;
  constexpr int64_t kSide = kHalf<T>;
  std::array<hn::Vec<Tag<T> >, kSide> v;
#pragma GCC unroll 16
  for (int64_t i = 0; i < kSide; ++i) {
    if constexpr (kLanes<T> == kSide) {
      v[i] = hn::LoadU(kTag, In<T>(from + i * from_stride));
    } else {
      v[i] = hn::Combine(kTag, hn::LoadU(kHalfTag, In<T>(from + (i + kSide) * from_stride)),
                         hn::LoadU(kHalfTag, In<T>(from + i * from_stride)));
    }
  }
#pragma GCC unroll 4
  for (int64_t round = 1; round < kSide; round *= 2) {
    const auto before = v;
#pragma GCC unroll 8
    for (int64_t i = 0; i < kSide / 2; ++i) {
      v[2 * i] = hn::InterleaveLower(kTag, before[i], before[i + kSide / 2]);
      v[2 * i + 1] = hn::InterleaveUpper(kTag, before[i], before[i + kSide / 2]);
    }
  }
  return v;
}

// Does kTiles tiles, one below the other, in each of `columns` columns from `row` on. With enough
// of them, the stores to each row of the result fill a cache line at once.
template <typename T, int64_t kTiles, bool kStreams>
HWY_INLINE void TransposeStrip(const Block& b, int64_t row, int64_t columns) {
  constexpr int64_t kWidth = sizeof(T);
  constexpr int64_t kRows = kTiles * kLanes<T>;
  // Short rows are taken in an order that the processor's own prefetcher does not follow.
  const bool prefetches = kStreams && b.from_stride == b.columns * kWidth && b.from_stride <= 1024;
  for (int64_t column = 0; column < columns; column += kHalf<T>) {
    std::array<std::array<hn::Vec<Tag<T> >, kHalf<T> >, kTiles> tiles;
#pragma GCC unroll 4
    for (int64_t t = 0; t < kTiles; ++t)
      tiles[t] = TransposeTile<T>(b.from + (row + t * kLanes<T>)*b.from_stride + column * kWidth,
                                  b.from_stride);
#pragma GCC unroll 16
    for (int64_t i = 0; i < kHalf<T>; ++i) {
      T* out = Out<T>(b.to + (column + i) * b.to_stride) + row;
#pragma GCC unroll 4
      for (int64_t t = 0; t < kTiles; ++t)
        kStreams ? hn::Stream(tiles[t][i], Tag<T>(), out + t * kLanes<T>)
                 : hn::StoreU(tiles[t][i], Tag<T>(), out + t * kLanes<T>);
      if (prefetches)
        __builtin_prefetch(b.from + (row + kRows) * b.from_stride + (column + i) * kLine);
    }
  }
}

template <typename T, bool kStreams>
void TransposeTiles(const Block& shared) {
  const Block b = shared;
  constexpr int64_t kRowsPerLine = kLine / sizeof(T);
  const int64_t columns = b.columns - b.columns % kHalf<T>;
  int64_t row = 0;
  for (; row + kRowsPerLine <= b.rows; row += kRowsPerLine)
    TransposeStrip<T, kRowsPerLine / kLanes<T>, kStreams>(b, row, columns);
  if (kStreams) hwy::FlushStream();
  for (; row + kLanes<T> <= b.rows; row += kLanes<T>) TransposeStrip<T, 1, false>(b, row, columns);
  TransposeRest<sizeof(T)>(b, row, columns);
}

// Pixels of a few channels are narrower than a tile. These two go between them and planes.

template <typename T, int kChannels>
void SplitChannels(const Block& shared) {
  const Block b = shared;
  constexpr Tag<T> kTag;
  const int64_t rows = b.rows - b.rows % kLanes<T>;
  std::array<hn::Vec<Tag<T> >, 4> v;
  for (int64_t row = 0; row < rows; row += kLanes<T>) {
    const T* pixels = In<T>(b.from + row * b.from_stride);
    if constexpr (kChannels == 3) hn::LoadInterleaved3(kTag, pixels, v[0], v[1], v[2]);
    if constexpr (kChannels == 4) hn::LoadInterleaved4(kTag, pixels, v[0], v[1], v[2], v[3]);
#pragma GCC unroll 4
    for (int i = 0; i < kChannels; ++i)
      hn::StoreU(v[i], kTag, Out<T>(b.to + i * b.to_stride) + row);
  }
  TransposeRest<sizeof(T)>(b, rows, kChannels);
}

template <typename T, int kChannels>
void JoinChannels(const Block& shared) {
  const Block b = shared;
  constexpr Tag<T> kTag;
  const int64_t columns = b.columns - b.columns % kLanes<T>;
  std::array<hn::Vec<Tag<T> >, 4> v;
  for (int64_t column = 0; column < columns; column += kLanes<T>) {
#pragma GCC unroll 4
    for (int i = 0; i < kChannels; ++i)
      v[i] = hn::LoadU(kTag, In<T>(b.from + i * b.from_stride) + column);
    T* pixels = Out<T>(b.to + column * b.to_stride);
    if constexpr (kChannels == 3) hn::StoreInterleaved3(v[0], v[1], v[2], kTag, pixels);
    if constexpr (kChannels == 4) hn::StoreInterleaved4(v[0], v[1], v[2], v[3], kTag, pixels);
  }
  TransposeRest<sizeof(T)>(b, kChannels, columns);
}

template <typename T>
void Transpose(const Block& b) {
  const auto is_packed = [](int64_t count, int64_t stride, int64_t channels) {
    return count == channels && stride == channels * static_cast<int64_t>(sizeof(T));
  };
  if (is_packed(b.columns, b.from_stride, 3)) return SplitChannels<T, 3>(b);
  if (is_packed(b.columns, b.from_stride, 4)) return SplitChannels<T, 4>(b);
  if (is_packed(b.rows, b.to_stride, 3)) return JoinChannels<T, 3>(b);
  if (is_packed(b.rows, b.to_stride, 4)) return JoinChannels<T, 4>(b);
  const bool fills_lines = (reinterpret_cast<uintptr_t>(b.to) | b.to_stride) % kLine == 0;
  b.bypasses_cache&& fills_lines ? TransposeTiles<T, true>(b) : TransposeTiles<T, false>(b);
}

#endif

void TransposeOfWidth(int64_t width, const Block& block) {
  // clang-format off
  switch (width) {
    case 1: return Transpose<uint8_t>(block);
    case 2: return Transpose<uint16_t>(block);
    case 4: return Transpose<uint32_t>(block);
    case 8: return Transpose<uint64_t>(block);
    case 16: return TransposeRest<16>(block, 0, 0);
    default: return TransposeRest<kWidestTransposed>(block, 0, 0);
  }
  // clang-format on
}

}  // namespace
}  // namespace graphkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphkit {

HWY_EXPORT(TransposeOfWidth);

void TransposeBlock(int64_t width, const Block& block) {
  HWY_DYNAMIC_DISPATCH(TransposeOfWidth)(width, block);
}

}  // namespace graphkit
#endif
