// Winograd's F(4x4, 3x3). A tile of 6x6 inputs is taken to 36 values, each of which is multiplied
// across the channels by its own matrix, and the 36 results give 4x4 outputs. The depth of a 3-D
// filter counts as more channels.
//
// The polynomials are evaluated at 0, ±kA, ±kB and infinity. Points nearer to 1 than the usual 2
// lose less to rounding.
#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/cpu/channels_last.h"
#include "graphkit/kernels/cpu/gemm.h"
#include "graphkit/kernels/tensor/memory.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "graphkit/kernels/cpu/winograd.cc"
// clang-format off
#include "hwy/foreach_target.h"
#include "graphkit/kernels/cpu/floats-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace graphkit::cpu::HWY_NAMESPACE {
namespace {

constexpr float kA = 0.625F;
constexpr float kB = 1.5F;
constexpr float kA2 = kA * kA;
constexpr float kB2 = kB * kB;
constexpr int kPoints = 36;

using Six = std::array<V, 6>;

HWY_INLINE V Plus(V x, float factor, V y) { return hn::MulAdd(All(factor), y, x); }

HWY_INLINE Six FromInput(const Six& d) {
  const V even_a = Plus(d[4], -kB2, d[2]);
  const V odd_a = Plus(d[3], -kB2, d[1]);
  const V even_b = Plus(d[4], -kA2, d[2]);
  const V odd_b = Plus(d[3], -kA2, d[1]);
  return {Plus(Plus(d[4], -kA2 - kB2, d[2]), kA2 * kB2, d[0]),
          Plus(even_a, kA, odd_a),
          Plus(even_a, -kA, odd_a),
          Plus(even_b, kB, odd_b),
          Plus(even_b, -kB, odd_b),
          Plus(Plus(d[5], -kA2 - kB2, d[3]), kA2 * kB2, d[1])};
}

HWY_INLINE Six FromFilter(V g0, V g1, V g2) {
  const auto at = [&](float point, float divisor) HWY_ATTR {
    return hn::Div(Plus(Plus(g0, point * point, g2), point, g1), All(divisor));
  };
  constexpr float kForA = 2 * kA2 * (kA2 - kB2);
  constexpr float kForB = 2 * kB2 * (kB2 - kA2);
  return {at(0, kA2 * kB2), at(kA, kForA), at(-kA, kForA), at(kB, kForB), at(-kB, kForB), g2};
}

HWY_INLINE std::array<V, 4> ToOutput(const Six& m) {
  const V even_a = hn::Add(m[1], m[2]);
  const V odd_a = hn::Sub(m[1], m[2]);
  const V even_b = hn::Add(m[3], m[4]);
  const V odd_b = hn::Sub(m[3], m[4]);
  return {hn::Add(m[0], hn::Add(even_a, even_b)), Plus(hn::Mul(All(kA), odd_a), kB, odd_b),
          Plus(hn::Mul(All(kA2), even_a), kB2, even_b),
          Plus(Plus(m[5], kA2 * kA, odd_a), kB2 * kB, odd_b)};
}

// The layer as a stack of planes, each with its tiles.
struct Layer {
  explicit Layer(const Window& window)
      : deep(window.axes.size() == 3 ? window.axes[0] : WindowAxis()),
        down(window.axes[window.axes.size() - 2]),
        across(window.axes.back()),
        channels(window.in_channels),
        columns(window.out_channels),
        depth(deep.size * channels),
        tiles_across((across.output + 3) / 4),
        tiles_in_plane((down.output + 3) / 4 * tiles_across),
        tiles(window.batch * deep.output * tiles_in_plane) {}

  struct Tile {
    int64_t plane, y, x;  // Of its first output.
  };
  Tile TileAt(int64_t tile) const {
    return {tile / tiles_in_plane, tile % tiles_in_plane / tiles_across * 4,
            tile % tiles_across * 4};
  }

  WindowAxis deep, down, across;
  int64_t channels, columns, depth, tiles_across, tiles_in_plane, tiles;
};

// Writes a row of `depth` values for each of the 36 points, `pitch` apart.
void TransformInput(const Layer& layer, const float* input, int64_t number, float* out,
                    int64_t pitch) {
  const auto [plane, y, x] = layer.TileAt(number);
  const int64_t channels = layer.channels;
  for (int64_t tap = 0; tap < layer.deep.size; ++tap, out += channels) {
    const int64_t z = plane % layer.deep.output * layer.deep.stride - layer.deep.pad_before +
                      tap * layer.deep.dilation;
    const int64_t source = plane / layer.deep.output * layer.deep.input + z;
    std::array<const float*, kPoints> pixels;
    for (int k = 0; k < kPoints; ++k) {
      const int64_t row = y - layer.down.pad_before + k / 6;
      const int64_t column = x - layer.across.pad_before + k % 6;
      const bool is_inside = z >= 0 && z < layer.deep.input && row >= 0 && row < layer.down.input &&
                             column >= 0 && column < layer.across.input;
      pixels[k] =
          is_inside
              ? input + ((source * layer.down.input + row) * layer.across.input + column) * channels
              : nullptr;
    }
    for (int64_t next = 0; next < channels; next += kLanes) {
      const int64_t c = std::min(next, channels - kLanes);
      std::array<Six, 6> rows;
#pragma GCC unroll 6
      for (int i = 0; i < 6; ++i) {
#pragma GCC unroll 6
        for (int j = 0; j < 6; ++j)
          rows[i][j] = pixels[i * 6 + j] != nullptr ? Load(pixels[i * 6 + j] + c) : All(0);
        rows[i] = FromInput(rows[i]);
      }
#pragma GCC unroll 6
      for (int j = 0; j < 6; ++j) {
        const Six column =
            FromInput({rows[0][j], rows[1][j], rows[2][j], rows[3][j], rows[4][j], rows[5][j]});
#pragma GCC unroll 6
        for (int i = 0; i < 6; ++i) Store(column[i], out + (i * 6 + j) * pitch + c);
      }
    }
  }
}

struct Destination {
  float* output;
  const float* residual;
  const float* bias;
  Activator activator;
};

void TransformOutput(const Layer& layer, const float* products, int64_t pitch, int64_t number,
                     const Destination& to) {
  const auto [plane, y, x] = layer.TileAt(number);
  const int64_t columns = layer.columns;
  const int64_t height = std::min<int64_t>(4, layer.down.output - y);
  const int64_t width = std::min<int64_t>(4, layer.across.output - x);
  const int64_t corner = ((plane * layer.down.output + y) * layer.across.output + x) * columns;
  const int64_t row_size = layer.across.output * columns;
  const V low = All(to.activator.low());
  const V high = All(to.activator.high());
  for (int64_t c = 0; c < columns; c += kLanes) {
    std::array<std::array<V, 4>, 6> half;
#pragma GCC unroll 6
    for (int j = 0; j < 6; ++j) {
      Six column;
#pragma GCC unroll 6
      for (int i = 0; i < 6; ++i) column[i] = Load(products + (i * 6 + j) * pitch + c);
      half[j] = ToOutput(column);
    }
    const V bias = to.bias != nullptr ? LoadSome(to.bias + c, columns - c) : All(0);
    for (int i = 0; i < height; ++i) {
      const auto row =
          ToOutput({half[0][i], half[1][i], half[2][i], half[3][i], half[4][i], half[5][i]});
#pragma GCC unroll 4
      for (int j = 0; j < 4; ++j) {
        if (j >= width) break;
        const int64_t at = corner + i * row_size + j * columns + c;
        V value = hn::Add(row[j], bias);
        if (to.residual != nullptr) value = hn::Add(value, LoadSome(to.residual + at, columns - c));
        StoreSome(Clamp(value, low, high), to.output + at, columns - c);
      }
    }
  }
  for (int i = 0; i < height && to.activator.has_rest(); ++i)
    to.activator.ApplyRest(to.output + corner + i * row_size, width * columns);
}

// A packed matrix for each point. The filter's taps are packed first, which lines them all up
// alike.
absl::StatusOr<Tensor> TransformFilter(const Layer& layer, const Tensor& filter,
                                       const Tensor& scale) {
  const int64_t size = PackedSize(layer.depth, layer.columns);
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor packed, Tensor::Allocate(DType::kFloat32, {kPoints, size}));
  float* out = packed.mutable_data<float>().data();
  for (int tap = 0; tap < 9; ++tap) {
    const Tensor slice =
        filter.Reshape({layer.deep.size, 9, layer.channels, layer.columns}).Slice(1, tap, 1);
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor matrix, slice.IsContiguous() ? slice : slice.Clone());
    Pack(matrix.Reshape({layer.depth, layer.columns}), FloatsOf(scale), out + tap * size);
  }
  ParallelFor(size / kLanes, kPoints * kLanes, [&](int64_t begin, int64_t end) HWY_ATTR {
    for (float* at = out + begin * kLanes; at != out + end * kLanes; at += kLanes) {
      std::array<Six, 3> rows;
      for (int64_t i = 0; i < 3; ++i)
        rows[i] = FromFilter(Load(at + 3 * i * size), Load(at + (3 * i + 1) * size),
                             Load(at + (3 * i + 2) * size));
      for (int j = 0; j < 6; ++j) {
        for (int i = 0; const V value : FromFilter(rows[0][j], rows[1][j], rows[2][j]))
          Store(value, at + (6 * i++ + j) * size);
      }
    }
  });
  return packed;
}

absl::Status Convolve(const Layer& layer, const float* weights, const float* input,
                      const Destination& to, Scratch& scratch) {
  // With small weights each thread takes tiles of its own, few enough to stay in its cache. With
  // large ones the threads share the tiles, and divide the weights.
  const int64_t matrix = PackedSize(layer.depth, layer.columns);
  const int64_t width = RoundUp(layer.columns, kLanes);
  const int64_t teams =
      layer.tiles >= std::max(layer.columns, int64_t{24}) * ThreadCount() ? ThreadCount() : 1;
  const int64_t most = matrix > (1 << 13) ? 72 : matrix > (1 << 11) ? 24 : 12;
  // The odd line keeps the 36 rows of a tile out of one set of the cache.
  const int64_t in_pitch = RoundUp(most * layer.depth, 32) + 16;
  const int64_t out_pitch = RoundUp(most * width, 32) + 16;
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor room,
                            scratch.Take(DType::kFloat32, {teams, kPoints, in_pitch + out_pitch}));
  const std::vector<Run> runs = RunsAt({0}, layer.depth);
  ParallelFor(teams, INT32_MAX, [&](int64_t team, int64_t next) {
    float* inputs = room.mutable_data<float>().data() + team * kPoints * (in_pitch + out_pitch);
    float* products = inputs + kPoints * in_pitch;
    for (int64_t first = layer.tiles * team / teams, last = layer.tiles * next / teams;
         first < last;) {
      const int64_t count = (last - first - 1) / ((last - first - 1) / most + 1) + 1;
      ParallelFor(count, kPoints * layer.depth, [&](int64_t i, int64_t end) {
        for (; i < end; ++i)
          TransformInput(layer, input, first + i, inputs + i * layer.depth, in_pitch);
      });
      ParallelFor(kPoints, count * matrix, [&](int64_t point, int64_t end) {
        for (; point < end; ++point) {
          Multiply({.rows = count,
                    .columns = width,
                    .a = inputs + point * in_pitch,
                    .a_pitch = layer.depth,
                    .runs = runs,
                    .b = weights + point * matrix,
                    .c = products + point * out_pitch,
                    .c_pitch = width});
        }
      });
      ParallelFor(count, kPoints * width, [&](int64_t i, int64_t end) {
        for (; i < end; ++i) TransformOutput(layer, products + i * width, out_pitch, first + i, to);
      });
      first += count;
    }
  });
  return absl::OkStatus();
}

absl::StatusOr<Routine> RoutineFor(const Window& window, const Tensor& filter,
                                   const Epilogue& epilogue, WeightCache& cache) {
  constexpr int64_t kMostWeights = 4 << 20;
  const Layer layer(window);
  const int64_t outputs = window.output_shape().num_elements() / layer.columns;
  if (layer.channels < 16 || layer.columns < 16 || layer.tiles < 12 || outputs < 10 * layer.tiles ||
      kPoints * layer.depth * layer.columns > kMostWeights)
    return Unimplemented("the transforms would not pay");
  GRAPHKIT_ASSIGN_OR_RETURN(const WeightCache::Packed weights,
                            cache.Get(Cat("winograd ", kLanes), {&filter, &epilogue.scale}, [&] {
                              return TransformFilter(layer, filter, epilogue.scale);
                            }));
  const auto run = [=](const Tensor& input, const Tensor& residual, const Tensor& output,
                       Scratch& scratch) -> absl::Status {
    return Convolve(
        layer, FloatsOf(*weights), FloatsOf(input),
        {output.mutable_data<float>().data(), epilogue.adds_residual ? FloatsOf(residual) : nullptr,
         FloatsOf(epilogue.bias), Activator(epilogue.activation, epilogue.alpha)},
        scratch);
  };
  return Routine{.run = run, .implementation = "winograd"};
}

}  // namespace
}  // namespace graphkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphkit::cpu {

HWY_EXPORT(RoutineFor);

absl::StatusOr<Routine> WinogradConvolution(const Window& window, const Tensor& filter,
                                            const Epilogue& epilogue, WeightCache& cache) {
  const auto suits = [](const WindowAxis& axis) {
    return axis.size == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (window.groups != 1 || window.axes.size() < 2 ||
      !std::ranges::all_of(absl::MakeSpan(window.axes).last(2), suits))
    return Unimplemented("the filter is not 3x3");
  return HWY_DYNAMIC_DISPATCH(RoutineFor)(window, filter, epilogue, cache);
}

}  // namespace graphkit::cpu
#endif
