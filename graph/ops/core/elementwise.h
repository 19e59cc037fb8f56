// Turns a function of scalars into a kernel. Only the innermost loop is compiled for each dtype.
#pragma once

#include <cmath>
#include <limits>

#include "graphkit/graph/ops/op.h"
#include "graphkit/kernels/tensor/dispatch.h"
#include "graphkit/kernels/tensor/rows.h"

namespace graphkit {

// Zero in place of a denormal. The processor sees to that by itself, but not for the functions of
// libm that read their argument's bits.
template <typename T>
T Flushed(T x) {
  if constexpr (Complex<T>) {
    return {Flushed(x.real()), Flushed(x.imag())};
  } else {
    return std::abs(x) < std::numeric_limits<T>::min() ? std::copysign(T{0}, x) : x;
  }
}

// `Function` is the type of a lambda without captures. The output is bool if it returns bool, and
// else has the dtype of the inputs.
template <typename Function, typename T, int kArity>
void ElementwiseRow(const Row& shared) {
  const Row row = shared;  // A local cannot alias the output.
  const auto apply = [&](int64_t i) {
    if constexpr (kArity == 1) {
      return Function{}(row.at<T>(1, i));
    } else {
      return Function{}(row.at<T>(1, i), row.at<T>(2, i));
    }
  };
  using Out = std::conditional_t<std::is_same_v<decltype(apply(0)), bool>, bool, T>;
  for (int64_t i = 0; i < row.size; ++i) row.at<Out>(0, i) = static_cast<Out>(apply(i));
}

// out = Function(inputs...), broadcast, for the dtypes in `List`.
template <typename List, typename Function, typename... Inputs>
absl::Status MapElements(const Tensor& out, const Tensor& first, const Inputs&... others) {
  RowFunction row = nullptr;
  GRAPHKIT_RETURN_IF_ERROR(Dispatch<List>(first.dtype(), [&]<typename T>() {
    row = ElementwiseRow<Function, T, 1 + sizeof...(others)>;
  }));
  ForEachRow({&out, &first, &others...}, row);
  return absl::OkStatus();
}

// By the name of an elementwise op. Not all have a GPU kernel.
GpuSupport ElementwiseOnGpu(absl::string_view name);

inline Op ElementwiseOp(absl::string_view name, decltype(Op::cpu) cpu,
                        decltype(Op::shape) shape = BroadcastShape) {
  return {.name = name,
          .shape = shape,
          .cpu = cpu,
          .widens_half = true,
          .elementwise = true,
          .gpu = ElementwiseOnGpu(name)};
}

}  // namespace graphkit
