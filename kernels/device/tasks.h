// What a device can be asked to do, as plain data. Each task lists its operands, which are
// addresses in the device's memory, the output first. No tensor of a task is empty. An operand is
// aligned to 16 bytes, unless its task has a Grid or says otherwise.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <variant>

#include "graphkit/kernels/base/dtype.h"
#include "graphkit/kernels/device/sampler.h"
#include "graphkit/kernels/device/scalar_functions.h"

namespace graphkit::gpu {

using Operands = std::array<void*, 26>;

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
  bool in_fours;  // Whether the rows of both operands all begin at a multiple of four words.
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

// (out[rows, columns], inputs...): several float32 steps, each of which is a function of two values
// or the mean of one along each row. Values lie in numbered slots, the inputs in the first ones.
// The last step gives the output, and a mean has a slot to itself.
struct RowsTask {
  static constexpr int kMostSteps = 24;
  // It is broadcast along an axis that it lacks.
  struct Input {
    bool has_rows, has_columns;
  };
  struct Step {
    ScalarFunction function;
    bool is_mean;
    uint8_t a, b, out;
  };

  int64_t rows, columns;
  int input_count, step_count, slot_count;
  std::array<Input, kMostSteps + 1> inputs;
  std::array<Step, kMostSteps> steps;
};
static_assert(std::tuple_size_v<Operands> == RowsTask::kMostSteps + 2);

// (out, q, k, v, an operand for each adjustment): softmax(q k^T) v in float32, for each of a batch
// with two axes. The rows of the first four are contiguous and aligned.
struct AttentionTask {
  static constexpr int kMostDepth = 128;
  static constexpr int kMostAdjustments = 6;
  static constexpr int kFirstAdjustment = 4;
  struct Strides {
    int64_t outer, inner, row, column;
  };
  // A step between the scores and the softmax, such as a scale or a mask.
  struct Adjustment {
    // kAdd, kSub, kMul or kDiv of a score and a float. Or kSelect: a bool decides whether the score
    // is kept, or replaced by `filler`.
    ScalarFunction function;
    bool keeps_where;
    float filler;
    Strides strides;
  };

  int64_t outer, inner, queries, keys;
  int depth, value_depth;  // Multiples of 4.
  float q_scale, k_scale;
  Strides out, q, k, v;
  int adjustment_count;
  std::array<Adjustment, kMostAdjustments> adjustments;
};

// (out[batch, height, width, channels], images). An interpolated output is float32.
struct ResizeTask {
  DType dtype;
  int64_t batch, height, width, channels;
  Sampler rows, columns;
  bool interpolates;
};

// Lines of `size` elements along the middle axis of [outer, size, inner]. Each is cut into pieces
// of equal length, of which the last may be shorter.
struct Lines {
  DType dtype;
  int64_t outer, size, inner;
  int64_t pieces = 1;
};

// (out[outer, pieces, inner], x). As on the CPU, it computes in float64 or in int64.
struct ReduceTask {
  Lines lines;
  ScalarFunction combine;  // kAdd, kMul, kMin or kMax.
  DType out_dtype;
  int64_t divisor = 1;
};

// (positions[outer, pieces, inner], x[outer, whole_size, inner], candidates): the first of equal
// extremes. NaN is one only if there is nothing else. If there are candidates, which are the int64
// positions from an earlier round, then the lines are theirs.
struct ArgExtremeTask {
  Lines lines;
  int64_t whole_size;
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
// runs of aligned words. The indices are int64, and have been checked.
struct GatherTask {
  int64_t rows, rows_per_batch, limit, picks, run;
  int width;
};

// (sorted keys, their old positions, keys), all int64[count]. Stable. Keys are below 2^bits.
struct SortTask {
  int64_t count;
  int bits;
};

// The descending order of each row of x[rows, size], for dtypes of up to 32 bits.
struct Ranking {
  DType dtype;
  int64_t rows, size;
  bool nan_is_lowest;  // Or else it is highest.
};

// (keys, x): int64 keys that sort all the rows at once.
struct RankKeysTask {
  Ranking ranking;
};

// (positions[rows, pieces, k], x, candidates[rows, candidates]): the best k of each piece of a
// row's candidates, in order. Positions are int64 offsets in x, or -1 for none. Without candidates,
// all the elements of a row are.
struct SelectTopTask {
  static constexpr int kLongestPiece = 2048;

  Ranking ranking;
  int64_t candidates;
  int piece;  // A power of two, and at least k.
  int k;
};

// (values[rows, k], indices[rows, k], x, positions[rows, listed]), from a sort or a selection.
struct TakeTopTask {
  Ranking ranking;
  DType index_dtype;
  int64_t listed, k;
};

// (out, x[rows, width], starts[runs], targets[runs], factor): adds the factor times the sum of each
// run of rows to the row of `out` that is its target. Without starts each row is a run, and without
// targets they count up. Targets are distinct. The factor is a double or an int64.
struct AddRunsTask {
  DType dtype;
  int64_t runs, rows, width;
};

// (C[m, n], rows[nnz], columns[nnz], values[nnz], B[k, n]): the product of a coalesced sparse
// matrix and B. Unlike below, matrices are row-major.
struct SparseProductTask {
  DType dtype;
  int64_t m, n, nnz;
};

// What NVIDIA's libraries can do to a float32 result before they store it, in this order. The bias
// and the residual are operands 3 and 4. The other two steps come only with a bias.
struct Finish {
  auto operator<=>(const Finish&) const = default;

  bool adds_bias = false;
  bool adds_residual = false;
  bool rectifies = false;  // As Relu does, which passes NaN on.
};

// (C, A, B, bias[m], residual): C = op(A) op(B) for each of a batch, in BLAS's terms: matrices are
// column-major, op(A) is m x k, and `ld` is the distance between columns. To be finished, C must be
// one contiguous matrix.
struct GemmTask {
  struct Matrix {
    auto operator<=>(const Matrix&) const = default;

    bool is_transposed;
    int64_t ld, batch_stride;
  };

  auto operator<=>(const GemmTask&) const = default;

  DType dtype;
  int64_t m, n, k, batch;
  Matrix a, b, c;
  int alignment;  // Of A, B and C, in bytes.
  Finish finish;
};

// A window over three spatial axes, of which only the last `rank` may be more than 1 long. The
// positions of a padded image can be counted in an int.
struct Sliding {
  using Three = std::array<int, 3>;

  auto operator<=>(const Sliding&) const = default;

  constexpr int64_t InputCount() const {
    return batch * in_channels * input[0] * input[1] * input[2];
  }
  constexpr int64_t OutputCount() const {
    return batch * out_channels * output[0] * output[1] * output[2];
  }
  // Whether equal padding on both sides gives this output, and no window lies wholly in it. That
  // is all that cuDNN can do.
  constexpr bool IsEvenlyPadded() const {
    for (int i = 0; i < 3; ++i) {
      const int64_t extent = (size[i] - 1) * dilation[i] + 1;
      const int64_t slack = input[i] + int64_t{2} * pad[i] - extent;
      if (pad[i] >= extent || slack < 0 || slack / stride[i] + 1 != output[i]) return false;
    }
    return true;
  }

  DType dtype;
  int rank;
  bool channels_first;
  int64_t batch;
  int in_channels, out_channels;
  Three input, output, size, stride, dilation;
  Three pad;  // Before the input. What comes after it follows from `output`.
};

// (out, x, filter, bias, residual). The filter is [out channel, in channel of its group,
// spatial...] if channels come first, and else [out channel, spatial..., in channel of its group].
//
// With int8, all three have channels first in vectors of four, as in NCHW_VECT_C; each sum is
// multiplied by `scale`, rounded to the nearest even, and saturated.
struct ConvolutionTask {
  Sliding sliding;
  int groups;
  bool is_transposed = false;  // The adjoint, from the window's output to its input.
  Finish finish;
  float scale = 1;
};

// (out, x, filter[spatial..., out channel], bias, residual), with a group for each input channel:
// activation(sum + bias + residual, alpha), where either of the last two operands may be null.
struct DepthwiseTask {
  Sliding sliding;
  ScalarFunction activation;
  float alpha;
};

// (out, x). Padding takes no part. As on the CPU, a maximum ignores NaN, and is at least the lowest
// finite float32.
struct PoolingTask {
  Sliding sliding;
  bool averages;
};

using Task = std::variant<CopyTask, TransposeTask, MapTask, EpilogueTask, RowsTask, AttentionTask,
                          ResizeTask, ReduceTask, ArgExtremeTask, SoftmaxTask, GatherTask, SortTask,
                          RankKeysTask, SelectTopTask, TakeTopTask, AddRunsTask, SparseProductTask,
                          GemmTask, ConvolutionTask, DepthwiseTask, PoolingTask>;

}  // namespace graphkit::gpu
