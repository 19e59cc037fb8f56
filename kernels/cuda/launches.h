// The ways to do a task. All use the current device and the calling thread's own stream.
#pragma once

#include "graphkit/kernels/cuda/tuning.h"

namespace graphkit::cuda {

// graphkit's own kernels, for any task but a sort.
gpu::Launch OwnLaunch(const gpu::Task& task);
gpu::Launch SortLaunch(const gpu::SortTask& task);
// The ways that a library offers, of which there may be none.
Contest BlasContest(const gpu::GemmTask& task, const Arithmetic& arithmetic);
Contest DnnContest(const gpu::ConvolutionTask& task, const Arithmetic& arithmetic);

// `launch`, which leaves out `finish`, and then a kernel of ours that does it. The output is
// float32[..., channels, inner].
gpu::Launch ThenFinish(gpu::Launch launch, const gpu::Finish& finish, int64_t count,
                       int64_t channels, int64_t inner);

// The transposes are compiled apart, with a limit on their registers.
void EnqueueTranspose(const gpu::TransposeTask& task, const gpu::Operands& at);

}  // namespace graphkit::cuda
