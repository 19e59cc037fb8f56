#include <cublas_v2.h>

#include "graphkit/kernels/cuda/handle.h"
#include "graphkit/kernels/cuda/launches.h"

namespace graphkit::cuda {
namespace {

// What NVIDIA advises for Hopper. One of our own also keeps cuBLAS from allocating in a recording.
constexpr int64_t kWorkspaceBytes = int64_t{32} << 20;

void Check(cublasStatus_t status, const char* what) {
  if (status == CUBLAS_STATUS_ALLOC_FAILED) throw std::bad_alloc();
  if (status != CUBLAS_STATUS_SUCCESS)
    throw std::runtime_error(std::string(what) + ": " + cublasGetStatusString(status));
}

std::shared_ptr<cublasContext> Open() {
  cublasHandle_t made = nullptr;
  Check(cublasCreate(&made), "cublasCreate");
  std::shared_ptr<cublasContext> owned(made, cublasDestroy);
  Check(cublasSetStream(made, cudaStreamPerThread), "cublasSetStream");
  Check(cublasSetMathMode(made, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
        "cublasSetMathMode");
  return owned;
}

cublasHandle_t Handle() { return HandleFrom(Open); }

cublasOperation_t Operation(const gpu::GemmTask::Matrix& matrix) {
  return matrix.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

template <typename Scale>
void Multiply(const gpu::GemmTask& task, cudaDataType type, cublasComputeType_t compute,
              const gpu::Operands& at) {
  const Scale one = 1;
  const Scale zero = 0;
  Check(
      cublasGemmStridedBatchedEx_64(
          Handle(), Operation(task.a), Operation(task.b), task.m, task.n, task.k, &one, at[1], type,
          task.a.ld, task.a.batch_stride, at[2], type, task.b.ld, task.b.batch_stride, &zero, at[0],
          type, task.c.ld, task.c.batch_stride, task.batch, compute, CUBLAS_GEMM_DEFAULT),
      "cublasGemmStridedBatchedEx");
}

}  // namespace

void OpenBlas() { Handle(); }

// With a workspace for each stream, cuBLAS is deterministic.
gpu::Launch BlasLaunch(const gpu::GemmTask& task, const Arithmetic& arithmetic) {
  const auto enqueue = [task, arithmetic](const gpu::Operands& at, void* workspace) {
    Check(cublasSetWorkspace(Handle(), workspace, kWorkspaceBytes), "cublasSetWorkspace");
    if (task.dtype == DType::kFloat64)
      return Multiply<double>(task, CUDA_R_64F, CUBLAS_COMPUTE_64F, at);
    if (task.dtype == DType::kFloat16)
      return Multiply<float>(task, CUDA_R_16F, CUBLAS_COMPUTE_32F, at);
    Multiply<float>(task, CUDA_R_32F,
                    arithmetic.allow_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, at);
  };
  return {.enqueue = enqueue, .implementation = "cuBLAS", .workspace_bytes = kWorkspaceBytes};
}

}  // namespace graphkit::cuda
