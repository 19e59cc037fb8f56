// The GPU's twins of the routines in kernels/cpu, which describe them. They enqueue their work, on
// tensors that are not empty and with a Scratch of their device. Those that can be prepared give
// Unimplemented for a dtype other than float32 and float16.
#pragma once

#include "graphkit/kernels/cpu/convolution.h"
#include "graphkit/kernels/cpu/matmul.h"
#include "graphkit/kernels/cpu/pooling.h"
#include "graphkit/kernels/cpu/reduce.h"
#include "graphkit/kernels/device/target.h"
#include "graphkit/kernels/tensor/enqueue.h"

namespace graphkit::gpu {

absl::Status ExpectFloats(DType dtype);

absl::StatusOr<cpu::Routine> MatMul(DType dtype, const cpu::Product& product, const Target& target);

absl::StatusOr<cpu::Routine> Convolution(DType dtype, const cpu::Window& window,
                                         const Target& target);
// The filter and the epilogue are on the CPU.
absl::StatusOr<cpu::Routine> FusedConvolution(const cpu::Window& window, const Tensor& filter,
                                              const cpu::Epilogue& epilogue,
                                              cpu::WeightCache& cache, const Target& target);
absl::StatusOr<cpu::Routine> Pooling(cpu::Pool kind, DType dtype, const cpu::Window& window,
                                     const Target& target);
Sliding SlidingOf(DType dtype, const cpu::Window& window);

absl::Status Reduce(cpu::Reduction kind, const Tensor& x, absl::Span<const bool> reduced,
                    const Tensor& out, Scratch& scratch);
// Along the axes [begin, end) of a contiguous tensor.
Lines LinesOf(const Tensor& x, int64_t begin, int64_t end);
// Along the last axis, for dtypes of up to 32 bits. The outputs' shapes give k.
absl::Status TopK(const Tensor& x, const Tensor& values, const Tensor& indices, Scratch& scratch);

// A read-only copy on `device`, which is shared with any other of the same values in `cache`.
absl::StatusOr<Tensor> UploadOnce(const Tensor& constant, Device* device, cpu::WeightCache& cache);

}  // namespace graphkit::gpu
