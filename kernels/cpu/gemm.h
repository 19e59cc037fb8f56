// Our own float32 product, C = A x B, for AVX2 and AVX-512. B is packed beforehand. A's rows may
// lie anywhere and in pieces, so that the windows of an image can be read where they are.
#pragma once

#include <vector>

#include "graphkit/kernels/cpu/epilogue.h"

namespace graphkit::cpu {

// The floats in a vector; or 0 on a processor that these kernels are not for.
int64_t GemmLanes();

// How many floats a packed B takes.
int64_t PackedSize(int64_t depth, int64_t columns);
// Of float32, with any alignment.
struct StridedMatrix {
  const void* data;
  int64_t rows, columns, row_stride, column_stride;
};
// `scale` is null, or has a factor for each column.
void Pack(const StridedMatrix& b, const float* scale, float* out);
void Pack(const Tensor& b, const float* scale, float* out);

// A piece of each row of A, from the row's start.
struct Run {
  int64_t offset;
  int64_t length;
};
// One for each of `offsets`, or several if it is long.
std::vector<Run> RunsAt(absl::Span<const int64_t> offsets, int64_t length);

struct Gemm {
  int64_t rows;
  int64_t columns;
  const float* a;
  int64_t a_pitch;            // Between rows,
  const int64_t* row_starts;  // unless there are these.
  absl::Span<const Run> runs;
  const float* b;
  float* c;
  int64_t c_pitch;
  const float* bias = nullptr;
  const float* residual = nullptr;  // Laid out as C, which it may be.
  Activator activator;
};

// On several threads, unless it is called from one of them. That does not affect the result.
void Multiply(const Gemm& gemm);

}  // namespace graphkit::cpu
