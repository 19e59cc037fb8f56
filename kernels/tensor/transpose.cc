#include "graphkit/kernels/tensor/transpose.h"

#include <algorithm>
#include <bit>

#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/tensor/memory.h"
#include "graphkit/kernels/tensor/transpose_block.h"

namespace graphkit {
namespace {

// Strides are in bytes.
struct Axis {
  int64_t size;
  int64_t from;
  int64_t to;
};
using Axes = absl::InlinedVector<Axis, 6>;

// Innermost in `to` first, without axes of size 1, and with neighbours merged where both allow.
Axes MergeNeighbours(const Tensor& from, const Tensor& to) {
  const int64_t width = SizeOf(to.dtype());
  Axes all;
  for (int i = 0; i < to.rank(); ++i) {
    if (to.dim(i) > 1)
      all.push_back({to.dim(i), from.strides()[i] * width, to.strides()[i] * width});
  }
  std::ranges::sort(all, {}, &Axis::to);
  Axes merged;
  for (const Axis& axis : all) {
    Axis* last = merged.empty() ? nullptr : &merged.back();
    if (last != nullptr && axis.from == last->from * last->size &&
        axis.to == last->to * last->size) {
      last->size *= axis.size;
    } else {
      merged.push_back(axis);
    }
  }
  return merged;
}

}  // namespace

bool CopyByTransposing(const Tensor& from, const Tensor& to) {
  constexpr int64_t kLeastElements = 256;
  if (to.size() < kLeastElements || from.shape() != to.shape() || to.dtype() == DType::kString)
    return false;
  Axes outer = MergeNeighbours(from, to);
  // A short run that stays together, such as four int8 channels, moves as one element.
  int64_t width = SizeOf(to.dtype());
  if (outer[0].from == width && outer[0].to == width) {
    width *= outer[0].size;
    outer.erase(outer.begin());
  }
  const auto* across = std::ranges::find(outer, width, &Axis::from);
  if (width > kWidestTransposed || !std::has_single_bit(static_cast<uint64_t>(width)) ||
      across == outer.end() || across == outer.begin() || outer[0].to != width) {
    return false;
  }
  const Axis rows = outer[0];
  const Axis columns = *across;
  outer.erase(across);
  outer.erase(outer.begin());

  // The source is read along its rows, which prefetches best. Blocks are what threads share out.
  constexpr int64_t kBlockBytes = 1 << 18;
  constexpr int64_t kCacheBytes = 12 << 20;
  const int64_t block_columns = std::min<int64_t>(columns.size, 4096);
  const int64_t block_rows = RoundUp(kBlockBytes / width / block_columns, 64);
  const int64_t down = (rows.size + block_rows - 1) / block_rows;
  const int64_t along = (columns.size + block_columns - 1) / block_columns;
  int64_t blocks = down * along;
  for (const Axis& axis : outer) blocks *= axis.size;

  ParallelFor(blocks, to.size() / blocks, [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      const int64_t column = block % along * block_columns;
      const int64_t row = block / along % down * block_rows;
      Block part = {.from = from.bytes() + row * rows.from + column * width,
                    .to = to.mutable_bytes() + column * columns.to + row * width,
                    .from_stride = rows.from,
                    .to_stride = columns.to,
                    .rows = std::min(block_rows, rows.size - row),
                    .columns = std::min(block_columns, columns.size - column),
                    .bypasses_cache = to.byte_size() > kCacheBytes};
      for (int64_t rest = block / along / down; const Axis& axis : outer) {
        part.from += rest % axis.size * axis.from;
        part.to += rest % axis.size * axis.to;
        rest /= axis.size;
      }
      TransposeBlock(width, part);
    }
  });
  return true;
}

}  // namespace graphkit
