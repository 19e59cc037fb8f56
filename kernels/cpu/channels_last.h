// Our own kernels for FusedConvolution, with channels last. Each gives Unimplemented for what it
// does not suit. `filter` is contiguous, with the window's filter shape; or for a product it may be
// a transposed matrix. No tensor is empty.
#pragma once

#include "graphkit/kernels/cpu/convolution.h"

namespace graphkit::cpu {

// As one product, whose rows are the windows.
absl::StatusOr<Routine> DirectConvolution(const Window& window, const Tensor& filter,
                                          const Epilogue& epilogue, WeightCache& cache);
// For 3x3 and Nx3x3 filters, with a quarter of the multiplications. Its results are good only
// for the inputs that a WinogradGuard admits.
absl::StatusOr<Routine> WinogradConvolution(const Window& window, const Tensor& filter,
                                            const Epilogue& epilogue, WeightCache& cache);
absl::StatusOr<Routine> DepthwiseConvolution(const Window& window, const Tensor& filter,
                                             const Epilogue& epilogue, WeightCache& cache);
// The same, on what `expand_row` makes of each row of the input. That cannot fail.
absl::StatusOr<Routine> DepthwiseAfter(const Routine& expand_row, const Window& window,
                                       const Tensor& filter, const Epilogue& epilogue,
                                       WeightCache& cache);

// A matrix that is contiguous or transposed, as a Gemm takes it.
absl::StatusOr<WeightCache::Packed> PackedMatrix(const Tensor& matrix, const Tensor& scale,
                                                 WeightCache& cache);

// Null for a null tensor.
inline const float* FloatsOf(const Tensor& x) { return reinterpret_cast<const float*>(x.bytes()); }

}  // namespace graphkit::cpu
