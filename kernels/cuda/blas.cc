// Products, by cuBLASLt.
#include <cublasLt.h>

#include <algorithm>
#include <climits>
#include <map>
#include <mutex>

#include "graphkit/kernels/cuda/context.h"
#include "graphkit/kernels/cuda/launches.h"

namespace graphkit::cuda {
namespace {

using gpu::GemmTask;

constexpr uint64_t kMostWorkspaceBytes = uint64_t{32} << 20;  // What NVIDIA advises for Hopper.
constexpr int kMostAlgorithms = 12;

void Check(cublasStatus_t status, const char* what) {
  if (status == CUBLAS_STATUS_ALLOC_FAILED) throw std::bad_alloc();
  if (status != CUBLAS_STATUS_SUCCESS)
    throw std::runtime_error(std::string(what) + ": " + cublasLtGetStatusString(status));
}

// The current device's. It has no stream of its own, and any thread may use it.
cublasLtHandle_t Handle() {
  static std::mutex mutex;
  static auto& handles = *new std::map<int, cublasLtHandle_t>;
  const std::lock_guard lock(mutex);
  cublasLtHandle_t& handle = handles[CurrentDevice()];
  if (handle == nullptr) Check(cublasLtCreate(&handle), "cublasLtCreate");
  return handle;
}

template <typename T>
void Set(cublasLtMatmulDesc_t description, cublasLtMatmulDescAttributes_t name, T value) {
  Check(cublasLtMatmulDescSetAttribute(description, name, static_cast<const void*>(&value),
                                       sizeof(value)),
        "cublasLtMatmulDescSetAttribute");
}
template <typename T>
void Set(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t name, T value) {
  Check(cublasLtMatrixLayoutSetAttribute(layout, name, &value, sizeof(value)),
        "cublasLtMatrixLayoutSetAttribute");
}
template <typename T>
void Set(cublasLtMatmulPreference_t wish, cublasLtMatmulPreferenceAttributes_t name, T value) {
  Check(cublasLtMatmulPreferenceSetAttribute(wish, name, &value, sizeof(value)),
        "cublasLtMatmulPreferenceSetAttribute");
}

std::pair<cudaDataType, int64_t> TypeAndWidth(DType dtype) {
  if (dtype == DType::kFloat64) return {CUDA_R_64F, 8};
  if (dtype == DType::kFloat32) return {CUDA_R_32F, 4};
  return {dtype == DType::kFloat16 ? CUDA_R_16F : CUDA_R_16BF, 2};
}

// A task in cuBLASLt's terms. These are plain structs, so each launch sets its own copy's bias.
struct Product {
  Product(const GemmTask& given, const Arithmetic& arithmetic) : task(given) {
    const bool is_double = task.dtype == DType::kFloat64;
    const bool is_tf32 = task.dtype == DType::kFloat32 && arithmetic.allow_tf32;
    Check(cublasLtMatmulDescInit(&description,
                                 is_double ? CUBLAS_COMPUTE_64F
                                 : is_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                           : CUBLAS_COMPUTE_32F,
                                 is_double ? CUDA_R_64F : CUDA_R_32F),
          "cublasLtMatmulDescInit");
    Set(&description, CUBLASLT_MATMUL_DESC_TRANSA, OperationOf(task.a));
    Set(&description, CUBLASLT_MATMUL_DESC_TRANSB, OperationOf(task.b));
    if (task.finish.adds_bias) {
      Set(&description, CUBLASLT_MATMUL_DESC_EPILOGUE,
          task.finish.rectifies ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS);
    }
    Describe(a, task.a, task.m, task.k);
    Describe(b, task.b, task.k, task.n);
    Describe(c, task.c, task.m, task.n);
  }

  static cublasOperation_t OperationOf(const GemmTask::Matrix& matrix) {
    return matrix.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
  }

  // The sizes are those after any transposition, and the layout's are those before it.
  void Describe(cublasLtMatrixLayoutOpaque_t& layout, const GemmTask::Matrix& matrix, int64_t rows,
                int64_t columns) const {
    if (matrix.is_transposed) std::swap(rows, columns);
    Check(
        cublasLtMatrixLayoutInit(&layout, TypeAndWidth(task.dtype).first, rows, columns, matrix.ld),
        "cublasLtMatrixLayoutInit");
    Set(&layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<int32_t>(task.batch));
    Set(&layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrix.batch_stride);
  }

  // It takes the bias to be aligned to 256 bytes, as one with an allocation of its own is.
  // The likeliest first. With a workspace for each stream, each of them always rounds alike.
  std::vector<cublasLtMatmulHeuristicResult_t> Algorithms() {
    cublasLtMatmulPreferenceOpaque_t wish{};
    Check(cublasLtMatmulPreferenceInit(&wish), "cublasLtMatmulPreferenceInit");
    Set(&wish, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kMostWorkspaceBytes);
    for (const auto name :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES})
      Set(&wish, name, static_cast<uint32_t>(task.alignment));
    // The other schemes keep partial sums in the output's dtype.
    if (TypeAndWidth(task.dtype).second == 2) {
      Set(&wish, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
          uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    }
    std::vector<cublasLtMatmulHeuristicResult_t> results(kMostAlgorithms);
    int count = 0;
    const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
        Handle(), &description, &a, &b, &c, &c, &wish, kMostAlgorithms, results.data(), &count);
    results.resize(status == CUBLAS_STATUS_SUCCESS ? count : 0);
    return results;
  }

  template <typename Scale>
  void Multiply(cublasLtHandle_t handle, const cublasLtMatmulHeuristicResult_t& way,
                const gpu::Operands& at, void* workspace) {
    const bool adds = task.finish.adds_residual;
    const Scale alpha = 1;
    const Scale beta = adds ? 1 : 0;
    if (task.finish.adds_bias) Set(&description, CUBLASLT_MATMUL_DESC_BIAS_POINTER, at[3]);
    Check(cublasLtMatmul(handle, &description, &alpha, at[1], &a, at[2], &b, &beta,
                         adds ? at[4] : at[0], &c, at[0], &c, &way.algo, workspace,
                         way.workspaceSize, Stream()),
          "cublasLtMatmul");
  }

  GemmTask task;
  cublasLtMatmulDescOpaque_t description{};
  cublasLtMatrixLayoutOpaque_t a{}, b{}, c{};
};

gpu::Launch LaunchOf(const Product& product, const cublasLtMatmulHeuristicResult_t& way) {
  const auto enqueue = [product, way, handle = Handle()](const gpu::Operands& at, void* workspace) {
    Product own = product;
    own.task.dtype == DType::kFloat64 ? own.Multiply<double>(handle, way, at, workspace)
                                      : own.Multiply<float>(handle, way, at, workspace);
  };
  return {.enqueue = enqueue,
          .implementation = "cuBLASLt",
          .workspace_bytes = static_cast<int64_t>(way.workspaceSize)};
}

std::string NameOf(const cublasLtMatmulAlgo_t& algorithm) {
  const auto get = [&](cublasLtMatmulAlgoConfigAttributes_t name) {
    int32_t value = 0;
    cublasLtMatmulAlgoConfigGetAttribute(&algorithm, name, &value, sizeof(value), nullptr);
    return std::to_string(value);
  };
  return "algorithm " + get(CUBLASLT_ALGO_CONFIG_ID) + ", tile " +
         get(CUBLASLT_ALGO_CONFIG_TILE_ID) + ", split " + get(CUBLASLT_ALGO_CONFIG_SPLITK_NUM);
}

}  // namespace

Contest BlasContest(const GemmTask& task, const Arithmetic& arithmetic) {
  const int64_t width = TypeAndWidth(task.dtype).second;
  const auto bytes = [&](const GemmTask::Matrix& x, int64_t rows, int64_t columns) {
    if (x.is_transposed) std::swap(rows, columns);
    return ((task.batch - 1) * x.batch_stride + (columns - 1) * x.ld + rows) * width;
  };
  const int64_t output = bytes(task.c, task.m, task.n);
  Contest contest = {
      .name = "product " + Sizes({task.batch, task.n, task.k, task.m}),
      .operand_bytes = {output, bytes(task.a, task.m, task.k), bytes(task.b, task.k, task.n),
                        task.finish.adds_bias ? task.m * width : 0,
                        task.finish.adds_residual ? output : 0},
      .flops = 2 * static_cast<double>(task.batch * task.m * task.n) * static_cast<double>(task.k),
      .rectifies = task.finish.rectifies};
  if (std::max({task.batch, task.m, task.n, task.k}) > INT_MAX) return contest;

  Product whole(task, arithmetic);
  for (const cublasLtMatmulHeuristicResult_t& way : whole.Algorithms())
    contest.entries.push_back({NameOf(way.algo), [=] { return LaunchOf(whole, way); }});
  if (!task.finish.adds_bias) return contest;
  GemmTask bare = task;
  bare.finish = {};
  Product sums(bare, arithmetic);
  for (const cublasLtMatmulHeuristicResult_t& way : sums.Algorithms()) {
    const auto make = [=] {
      return ThenFinish(LaunchOf(sums, way), task.finish, task.m * task.n, task.m, 1);
    };
    contest.entries.push_back({NameOf(way.algo), make, true});
  }
  return contest;
}

}  // namespace graphkit::cuda
