// The ways to do a task. All use the current device and the calling thread's own stream.
#pragma once

#include <optional>

#include "graphkit/kernels/device/backend.h"

namespace graphkit::cuda {

// graphkit's own kernels, for all but the tasks of the next three.
gpu::Launch OwnLaunch(const gpu::Task& task);
gpu::Launch SortLaunch(const gpu::SortTask& task);
gpu::Launch SparseLaunch(const gpu::SparseProductTask& task);
gpu::Launch BlasLaunch(const gpu::GemmTask& task, const Arithmetic& arithmetic);
// Nothing if cuDNN does not take it.
std::optional<gpu::Launch> DnnLaunch(const gpu::ConvolutionTask& task,
                                     const Arithmetic& arithmetic);
std::optional<gpu::Launch> DnnLaunch(const gpu::PoolingTask& task);

// Make this thread's handle, which cannot be done while a graph is recorded.
void OpenBlas();
void OpenDnn();

}  // namespace graphkit::cuda
