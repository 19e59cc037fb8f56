// B is cut into panels of a few vectors' width, and each panel into blocks that stay in the second
// cache while tiles of C, in registers, pass over them. The next block is fetched meanwhile.
#include "graphkit/kernels/cpu/gemm.h"

#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/tensor/memory.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "graphkit/kernels/cpu/gemm.cc"
// clang-format off
#include "hwy/foreach_target.h"
#include "graphkit/kernels/cpu/floats-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace graphkit::cpu::HWY_NAMESPACE {
namespace {

constexpr int kMostVectors = kLanes == 16 ? 4 : 2;
// A single row takes several panels at once, to have enough sums to hide the latency of each.
constexpr int kRowVectors = 8;
constexpr int64_t kBlockDepth = 768;
constexpr int64_t kChunkRows = 240;
constexpr int MostRows(int64_t vectors) { return vectors == 1 ? 12 : 6; }

// They differ in width by at most one vector.
struct Panels {
  explicit Panels(int64_t columns)
      : vectors(DivideUp(columns, kLanes)), count(DivideUp(vectors, kMostVectors)) {}
  int64_t FirstVector(int64_t panel) const { return vectors * panel / count; }

  int64_t vectors, count;
};

// What the tiles of one block share.
struct Block {
  const Gemm& gemm;
  absl::Span<const Run> runs;
  const float* b;
  int64_t column, width, panel_size;
  bool is_first, is_last;
  const char* ahead;  // What to fetch, and how far that moves at each step.
  int64_t ahead_step;
};

template <int kRows, int kVectors>
void MultiplyTile(Block& block, int64_t row) {
  constexpr int kAcross = std::min(kVectors, kMostVectors);
  const Gemm& g = block.gemm;
  const int64_t tail = block.width - (kVectors - 1) * kLanes;
  const auto load = [tail](const float* from, int v) HWY_ATTR {
    return v + 1 < kVectors ? Load(from + v * kLanes) : LoadSome(from + v * kLanes, tail);
  };
  const int64_t corner = row * g.c_pitch + block.column;
  const float* start = !block.is_first ? g.c : g.residual;
  std::array<const float*, kRows> a;
  std::array<std::array<V, kVectors>, kRows> sums;
#pragma GCC unroll 12
  for (int i = 0; i < kRows; ++i) {
    a[i] = g.a + (g.row_starts != nullptr ? g.row_starts[row + i] : (row + i) * g.a_pitch);
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) {
      sums[i][v] = All(0);
      __builtin_prefetch((start != nullptr ? start : g.c) + corner + i * g.c_pitch + v * kLanes);
    }
  }

  const float* b = block.b;
  const char* ahead = block.ahead;
  const int64_t ahead_step = block.ahead_step;
  for (const Run run : block.runs) {
    for (int64_t k = run.offset, end = k + run.length; k < end;
         ++k, b += kAcross * kLanes, ahead += ahead_step) {
      if (kVectors == kAcross) __builtin_prefetch(ahead, 0, 2);
      std::array<V, kVectors> factors;
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v)
        factors[v] = Load(b + v / kAcross * block.panel_size + v % kAcross * kLanes);
#pragma GCC unroll 12
      for (int i = 0; i < kRows; ++i) {
        const V x = All(a[i][k]);
#pragma GCC unroll 8
        for (int v = 0; v < kVectors; ++v) sums[i][v] = hn::MulAdd(x, factors[v], sums[i][v]);
      }
    }
  }
  block.ahead = ahead;

  const V low = All(block.is_last ? g.activator.low() : -kInfinity);
  const V high = All(block.is_last ? g.activator.high() : kInfinity);
  const float* bias = block.is_first ? g.bias : nullptr;
  const int64_t pitch = g.c_pitch;
  float* c = g.c + corner;
#pragma GCC unroll 8
  for (int v = 0; v < kVectors; ++v) {
    const V offset = bias != nullptr ? load(bias + block.column, v) : All(0);
#pragma GCC unroll 12
    for (int i = 0; i < kRows; ++i) {
      V y = hn::Add(sums[i][v], offset);
      if (start != nullptr) y = hn::Add(y, load(start + corner + i * pitch, v));
      StoreSome(Clamp(y, low, high), c + i * pitch + v * kLanes, v + 1 < kVectors ? kLanes : tail);
    }
  }
}

using TileKernel = void (*)(Block&, int64_t);

template <int kVectors>
TileKernel KernelFor(int64_t rows, int64_t vectors) {
  if constexpr (kVectors == 0) {
    return nullptr;
  } else {
    static constexpr auto kKernels = []<int... kRows>(std::integer_sequence<int, kRows...>) {
      return std::array{MultiplyTile<kRows + 1, kVectors>...};
    }(std::make_integer_sequence<int, MostRows(kVectors)>());
    if (vectors == kRowVectors) return MultiplyTile<1, kRowVectors>;
    return vectors == kVectors ? kKernels[rows - 1] : KernelFor<kVectors - 1>(rows, vectors);
  }
}

void MultiplyPanel(const Gemm& g, int64_t depth, int64_t first_vector, int64_t vectors,
                   int64_t begin, int64_t end) {
  constexpr int kWidest = kIsWide ? kMostVectors : 0;
  // The tiles differ in height by at most one row.
  const int64_t tiles = DivideUp(end - begin, MostRows(vectors));
  const int64_t height = (end - begin) / tiles;
  const int64_t taller = (end - begin) % tiles;
  const std::array kernels = {KernelFor<kWidest>(height, vectors),
                              KernelFor<kWidest>(height + (taller > 0), vectors)};
  const int64_t column = first_vector * kLanes;
  const int64_t across = std::min<int64_t>(vectors, kMostVectors) * kLanes;
  Block block = {.gemm = g,
                 .b = g.b + column * depth,
                 .column = column,
                 .width = std::min(vectors * kLanes, g.columns - column),
                 .panel_size = depth * across,
                 .ahead_step = std::min<int64_t>(64, DivideUp(across * sizeof(float), tiles))};
  for (size_t first = 0, next = 0; first < g.runs.size(); first = next) {
    int64_t length = 0;
    while (next < g.runs.size() && length < kBlockDepth) length += g.runs[next++].length;
    const float* following = block.b + length * across;
    block.runs = g.runs.subspan(first, next - first);
    block.is_first = first == 0;
    block.is_last = next == g.runs.size();
    block.ahead = reinterpret_cast<const char*>(tiles > 1 ? following : block.b);
    for (int64_t tile = 0, row = begin; tile < tiles; row += height + (tile++ < taller))
      kernels[tile < taller](block, row);
    block.b = following;
  }
}

// With few rows, the time goes to reading B. A loop reads the same B again and again, so every
// other product starts at the far end, which is still in the cache.
void MultiplyPanels(const Gemm& g, int64_t depth, const Panels& panels, int64_t left, int64_t right,
                    int64_t begin, int64_t end) {
  thread_local bool is_odd = false;
  const bool goes_back = g.rows <= MostRows(kMostVectors) && (is_odd = !is_odd);
  const int64_t together =
      g.rows == 1 && panels.vectors % kMostVectors == 0 ? kRowVectors / kMostVectors : 1;
  for (int64_t rest = right - left, count = 0; rest > 0; rest -= count) {
    count = rest >= together ? together : 1;
    const int64_t panel = goes_back ? left + rest - count : right - rest;
    MultiplyPanel(g, depth, panels.FirstVector(panel),
                  panels.FirstVector(panel + count) - panels.FirstVector(panel), begin, end);
  }
}

void MultiplyAll(const Gemm& g) {
  int64_t depth = 0;
  for (const Run& run : g.runs) depth += run.length;
  const Panels panels(g.columns);
  // By rows, each thread reads all of B. By columns, it reads all of A and leaves C in the wrong
  // cache for the next layer.
  const int64_t threads = g.rows * g.columns * depth < (1 << 16) ? 1 : ThreadCount();
  const bool is_uneven = panels.count % threads != 0 && panels.count < 4 * threads;
  const bool is_b_small = depth * g.columns <= g.rows * (depth + g.columns);
  const bool by_rows = g.rows >= g.columns || (g.rows >= 6 * threads && (is_uneven || is_b_small));
  const int64_t parts = std::min(threads, by_rows ? g.rows : panels.count);
  ParallelFor(parts, INT32_MAX, [&](int64_t part, int64_t next) {
    const int64_t top = by_rows ? g.rows * part / parts : 0;
    const int64_t bottom = by_rows ? g.rows * next / parts : g.rows;
    const int64_t left = by_rows ? 0 : panels.count * part / parts;
    const int64_t right = by_rows ? panels.count : panels.count * next / parts;
    // Where B is small, so are the chunks, and C is still in the cache when it is finished.
    const int64_t chunks =
        DivideUp(bottom - top, depth * g.columns <= (1 << 15) ? kChunkRows / 10 : kChunkRows);
    for (int64_t chunk = 0; chunk < chunks; ++chunk) {
      const int64_t size = DivideUp(DivideUp(bottom - top, chunks), 12) * 12;
      const int64_t begin = top + chunk * size;
      const int64_t end = std::min(begin + size, bottom);
      if (begin < end) MultiplyPanels(g, depth, panels, left, right, begin, end);
      const int64_t column = panels.FirstVector(left) * kLanes;
      const int64_t width = std::min(panels.FirstVector(right) * kLanes, g.columns) - column;
      const int64_t together = width == g.c_pitch ? end - begin : 1;
      for (int64_t row = begin; row < end && g.activator.has_rest(); row += together)
        g.activator.ApplyRest(g.c + row * g.c_pitch + column, together * width);
    }
  });
}

void PackAll(const StridedMatrix& b, const float* scale, float* out) {
  constexpr int64_t kBand = 16;
  const int64_t depth = b.rows;
  const int64_t columns = b.columns;
  const int64_t down = b.row_stride * int64_t{sizeof(float)};
  const int64_t across = b.column_stride * int64_t{sizeof(float)};
  const Panels panels(columns);
  // A band of rows at a time, so that both sides stay in the cache.
  ParallelFor(
      DivideUp(depth, kBand), kBand * columns, [&](int64_t first_band, int64_t end_band) HWY_ATTR {
        for (int64_t item = first_band * panels.count; item < end_band * panels.count; ++item) {
          const int64_t top = item / panels.count * kBand;
          const int64_t left = panels.FirstVector(item % panels.count) * kLanes;
          const int64_t right = panels.FirstVector(item % panels.count + 1) * kLanes;
          float* to = out + left * depth + top * (right - left);
          for (int64_t k = top; k < std::min(top + kBand, depth); ++k) {
            for (int64_t column = left; column < right; column += kLanes, to += kLanes) {
              const std::byte* from =
                  static_cast<const std::byte*>(b.data) + k * down + column * across;
              const int64_t count = std::min(kLanes, columns - column);
              if (count == kLanes && across == sizeof(float)) {
                std::memcpy(to, from, sizeof(V));
              } else {
                Store(All(0), to);
                for (int64_t i = 0; i < count; ++i)
                  std::memcpy(to + i, from + i * across, sizeof(float));
              }
              if (scale != nullptr) Store(hn::Mul(Load(to), LoadSome(scale + column, count)), to);
            }
          }
        }
      });
}

int64_t UsableLanes() { return kIsWide ? kLanes : 0; }
std::vector<Run> CutRuns(absl::Span<const int64_t> offsets, int64_t length) {
  std::vector<Run> runs;
  for (const int64_t offset : offsets) {
    for (int64_t done = 0; done < length; done += kBlockDepth)
      runs.push_back({offset + done, std::min(kBlockDepth, length - done)});
  }
  return runs;
}

}  // namespace
}  // namespace graphkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphkit::cpu {

HWY_EXPORT(CutRuns);
HWY_EXPORT(MultiplyAll);
HWY_EXPORT(PackAll);
HWY_EXPORT(UsableLanes);

int64_t GemmLanes() { return HWY_DYNAMIC_DISPATCH(UsableLanes)(); }

int64_t PackedSize(int64_t depth, int64_t columns) { return depth * RoundUp(columns, GemmLanes()); }

void Pack(const StridedMatrix& b, const float* scale, float* out) {
  HWY_DYNAMIC_DISPATCH(PackAll)(b, scale, out);
}

void Pack(const Tensor& b, const float* scale, float* out) {
  Pack({b.bytes(), b.dim(0), b.dim(1), b.strides()[0], b.strides()[1]}, scale, out);
}

std::vector<Run> RunsAt(absl::Span<const int64_t> offsets, int64_t length) {
  return HWY_DYNAMIC_DISPATCH(CutRuns)(offsets, length);
}

void Multiply(const Gemm& gemm) { HWY_DYNAMIC_DISPATCH(MultiplyAll)(gemm); }

}  // namespace graphkit::cpu
#endif
