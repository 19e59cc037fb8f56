// Host code that launches the GPU version of each routine in kernels/cpu, whose headers describe
// them. Each enqueues its work, on tensors that are not empty and with a Scratch of their device.
// Those that can be prepared give Unimplemented for a dtype other than float32, float16 and
// bfloat16.
#pragma once

#include "graphkit/kernels/common/attention.h"
#include "graphkit/kernels/common/epilogue.h"
#include "graphkit/kernels/common/product.h"
#include "graphkit/kernels/common/reduction.h"
#include "graphkit/kernels/common/routine.h"
#include "graphkit/kernels/common/row_program.h"
#include "graphkit/kernels/common/weight_cache.h"
#include "graphkit/kernels/common/window.h"
#include "graphkit/kernels/device/target.h"
#include "graphkit/kernels/tensor/enqueue.h"

namespace graphkit::gpu {

absl::Status ExpectFloats(DType dtype);

absl::StatusOr<Routine> MatMul(DType dtype, const MatrixProduct& product, const Target& target);

absl::StatusOr<Routine> Convolution(DType dtype, const Window& window, const Target& target);
absl::StatusOr<Routine> TransposedConvolution(DType dtype, const Window& window,
                                              const Target& target);
// The filter and the epilogue are on the CPU. The output may not share the residual's memory.
absl::StatusOr<Routine> FusedConvolution(const Window& window, const Tensor& filter,
                                         Epilogue epilogue, WeightCache& cache,
                                         const Target& target);
absl::StatusOr<Routine> Pooling(Pool kind, DType dtype, const Window& window);
// Unimplemented if a padded image has about a billion positions or more.
absl::StatusOr<Sliding> SlidingOf(DType dtype, const Window& window);

RowRoutine Compile(const RowProgram& program);

bool CanAttend(const Attention& attention);
absl::Status Attend(const Attention& attention, absl::Span<const Tensor* const> inputs,
                    const Tensor& out, Scratch& scratch);

absl::Status Reduce(Reduction kind, const Tensor& x, absl::Span<const bool> reduced,
                    const Tensor& out, Scratch& scratch);
absl::Status ArgExtreme(bool wants_largest, const Tensor& x, int64_t axis, const Tensor& out,
                        Scratch& scratch);
// Along the axes [begin, end) of a contiguous tensor.
Lines LinesOf(const Tensor& x, int64_t begin, int64_t end);
// Along the last axis, for dtypes of up to 32 bits. The outputs' shapes give k.
absl::Status TopK(const Tensor& x, const Tensor& values, const Tensor& indices, Scratch& scratch);

// A read-only copy on `device`, which is shared with any other of the same values in `cache`.
absl::StatusOr<Tensor> UploadOnce(const Tensor& constant, Device* device, WeightCache& cache);

}  // namespace graphkit::gpu
