#include <cusparse.h>

#include "graphkit/kernels/cuda/handle.h"
#include "graphkit/kernels/cuda/launches.h"

namespace graphkit::cuda {
namespace {

void Check(cusparseStatus_t status, const char* what) {
  if (status == CUSPARSE_STATUS_ALLOC_FAILED) throw std::bad_alloc();
  if (status != CUSPARSE_STATUS_SUCCESS)
    throw std::runtime_error(std::string(what) + ": " + cusparseGetErrorString(status));
}

std::shared_ptr<cusparseContext> Open() {
  cusparseHandle_t made = nullptr;
  Check(cusparseCreate(&made), "cusparseCreate");
  std::shared_ptr<cusparseContext> owned(made, cusparseDestroy);
  Check(cusparseSetStream(made, cudaStreamPerThread), "cusparseSetStream");
  return owned;
}

std::shared_ptr<cusparseDnMatDescr> Dense(int64_t rows, int64_t columns, void* data,
                                          cudaDataType type) {
  cusparseDnMatDescr_t made = nullptr;
  Check(cusparseCreateDnMat(&made, rows, columns, columns, data, type, CUSPARSE_ORDER_ROW),
        "cusparseCreateDnMat");
  return {made, cusparseDestroyDnMat};
}

// The size of the workspace can be asked only with the operands at hand, so it is allocated here.
template <typename T>
void Multiply(const gpu::SparseProductTask& task, cudaDataType type, const gpu::Operands& at) {
  constexpr cusparseOperation_t kAsIs = CUSPARSE_OPERATION_NON_TRANSPOSE;
  constexpr cusparseSpMMAlg_t kForRowMajor = CUSPARSE_SPMM_COO_ALG4;
  const T one = 1;
  cusparseSpMatDescr_t a = nullptr;
  Check(cusparseCreateCoo(&a, task.m, task.k, task.nnz, at[1], at[2], at[3], CUSPARSE_INDEX_64I,
                          CUSPARSE_INDEX_BASE_ZERO, type),
        "cusparseCreateCoo");
  const std::shared_ptr<cusparseSpMatDescr> owned(a, cusparseDestroySpMat);
  const auto b = Dense(task.k, task.n, at[4], type);
  const auto c = Dense(task.m, task.n, at[0], type);
  size_t bytes = 0;
  Check(cusparseSpMM_bufferSize(HandleFrom(Open), kAsIs, kAsIs, &one, a, b.get(), &one, c.get(),
                                type, kForRowMajor, &bytes),
        "cusparseSpMM_bufferSize");
  void* room = nullptr;
  cuda::Check(cudaMallocAsync(&room, bytes + 1, cudaStreamPerThread), "cudaMallocAsync");
  const std::shared_ptr<void> workspace(
      room, [](void* used) { cudaFreeAsync(used, cudaStreamPerThread); });
  Check(cusparseSpMM(HandleFrom(Open), kAsIs, kAsIs, &one, a, b.get(), &one, c.get(), type,
                     kForRowMajor, room),
        "cusparseSpMM");
}

}  // namespace

gpu::Launch SparseLaunch(const gpu::SparseProductTask& task) {
  const auto enqueue = [task](const gpu::Operands& at, void* /*workspace*/) {
    task.dtype == DType::kFloat64 ? Multiply<double>(task, CUDA_R_64F, at)
                                  : Multiply<float>(task, CUDA_R_32F, at);
  };
  return {.enqueue = enqueue, .implementation = "cuSPARSE"};
}

}  // namespace graphkit::cuda
