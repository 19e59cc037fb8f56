// What a device can be asked to do, as plain data. Each task lists its operands, which are
// addresses in the device's memory, the output first. No tensor of a task is empty.
#pragma once

#include <array>
#include <cstdint>
#include <variant>

#include "graphkit/kernels/base/dtype.h"
#include "graphkit/kernels/device/scalar_functions.h"

namespace graphkit::gpu {

using Operands = std::array<void*, 5>;

// An index space, and the stride of each operand along each axis, in elements. Innermost first.
struct Grid {
  static constexpr int kMaxRank = 6;
  static constexpr int kMaxOperands = 4;
  using Offsets = std::array<int64_t, kMaxOperands>;

  int rank = 0;
  int64_t count = 1;
  std::array<int64_t, kMaxRank> sizes{};
  std::array<Offsets, kMaxRank> strides{};
};

// (to, from). A null `from` gives zeros. An element is an aligned word of 1 to 16 bytes.
struct CopyTask {
  Grid grid;
  int width;
};

// (to[batch, columns, rows], from[batch, rows, columns]), of words of up to 8 bytes.
struct TransposeTask {
  int64_t batch, rows, columns;
  int width;
};

// (out, a, b, c). Either of the last two may be null, and is then `alpha`. It computes in float if
// the last input is a float, and else in int64, and converts to the output's dtype as Cast does.
struct MapTask {
  Grid grid;
  ScalarFunction function;
  std::array<DType, Grid::kMaxOperands> dtypes;
  bool is_float;
  float alpha;
};

// (out, x, scale, bias, residual): activation(x * scale + bias + residual, alpha), where any of the
// last three may be null. x is [..., channels, inner]; scale and bias are float32[channels].
struct EpilogueTask {
  DType dtype;
  int64_t count, channels, inner;
  ScalarFunction activation;
  float alpha;
};

// Lines of `size` elements along the middle axis of [outer, size, inner].
struct Lines {
  DType dtype;
  int64_t outer, size, inner;
};

// (out[outer, inner], x)
struct ReduceTask {
  Lines lines;
  ScalarFunction combine;  // kAdd, kMul, kMin or kMax.
  bool averages;
};

// (positions[outer, inner], x)
struct ArgExtremeTask {
  Lines lines;
  bool wants_largest;
  DType position_dtype;
};

// (out, logits), both [rows, size].
struct SoftmaxTask {
  DType dtype;
  int64_t rows, size;
  bool takes_log;
};

// (out[rows, picks, run], params[rows, limit, run], indices[rows / rows_per_batch, picks]), with
// runs of words. The indices have been checked.
struct GatherTask {
  int64_t rows, rows_per_batch, limit, picks, run;
  int width;
  DType index_dtype;
};

// (sorted keys, their old positions, keys), all int64[count]. Stable. Keys are below 2^bits.
struct SortTask {
  int64_t count;
  int bits;
};

// (keys, x[rows, size]): keys that put each row in descending order. For dtypes of up to 32 bits.
struct RankKeysTask {
  DType dtype;
  int64_t rows, size;
  bool nan_is_lowest;
};

// (values[rows, k], indices[rows, k], x[rows, size], the old positions from a sort)
struct TakeTopTask {
  DType dtype, index_dtype;
  int64_t rows, size, k;
};

// (out, x[rows, width], starts[runs], targets[runs], factor): adds the factor times the sum of each
// run of rows to the row of `out` that is its target. Without starts each row is a run, and without
// targets they count up. Targets are distinct. The factor is a double or an int64.
struct AddRunsTask {
  DType dtype;
  int64_t runs, rows, width;
};

// (C[m, n], rows[nnz], columns[nnz], values[nnz], B[k, n]): adds to C the product of a coalesced
// sparse matrix and B. Unlike below, matrices are row-major.
struct SparseProductTask {
  DType dtype;
  int64_t m, n, k, nnz;
};

// (C, A, B): C = op(A) op(B) for each of a batch, in BLAS's terms: matrices are column-major,
// op(A) is m x k, and `ld` is the distance between columns.
struct GemmTask {
  struct Matrix {
    bool is_transposed;
    int64_t ld, batch_stride;
  };

  DType dtype;
  int64_t m, n, k, batch;
  Matrix a, b, c;
};

// A window over three spatial axes, of which only the last `rank` may be more than 1 long.
struct Sliding {
  using Three = std::array<int64_t, 3>;

  DType dtype;
  int rank;
  bool channels_first;
  int64_t batch, in_channels, out_channels;
  Three input, output, size, stride, dilation;
  Three pad;  // Before the input. What comes after it follows from `output`.

  // Whether equal padding on both sides gives this output, which is all that cuDNN can do.
  constexpr bool IsSymmetric() const {
    for (int i = 0; i < 3; ++i) {
      const int64_t slack = input[i] + 2 * pad[i] - (size[i] - 1) * dilation[i] - 1;
      if (slack < 0 || slack / stride[i] + 1 != output[i]) return false;
    }
    return true;
  }
};

// (out, x, filter). The filter is [out channel, in channel of its group, spatial...] if channels
// come first, and else [out channel, spatial..., in channel of its group].
//
// With int8, all three have channels first in vectors of four, as in NCHW_VECT_C; each sum is
// multiplied by `scale`, rounded to the nearest even, and saturated.
struct ConvolutionTask {
  Sliding sliding;
  int64_t groups;
  float scale = 1;
};

// (out, x). Padding takes no part.
struct PoolingTask {
  Sliding sliding;
  bool averages;
};

using Task =
    std::variant<CopyTask, TransposeTask, MapTask, EpilogueTask, ReduceTask, ArgExtremeTask,
                 SoftmaxTask, GatherTask, SortTask, RankKeysTask, TakeTopTask, AddRunsTask,
                 SparseProductTask, GemmTask, ConvolutionTask, PoolingTask>;

}  // namespace graphkit::gpu
