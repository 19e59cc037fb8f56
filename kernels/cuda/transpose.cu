#include "graphkit/kernels/cuda/launches.h"
#include "graphkit/kernels/cuda/own.h"
#include "graphkit/kernels/device/own/moves.h"

namespace graphkit::cuda {

void EnqueueTranspose(const gpu::TransposeTask& task, const gpu::Operands& at) {
  EnqueueOwn(task, at);
}

}  // namespace graphkit::cuda
