// Turns a function of scalars into a kernel. Only the innermost loop is compiled for each dtype.
#pragma once

#include "graphkit/graph/ops/core/rules.h"
#include "graphkit/kernels/device/scalar_functions.h"
#include "graphkit/kernels/tensor/dispatch.h"
#include "graphkit/kernels/tensor/rows.h"

namespace graphkit {

// `Function` is callable and has no state. The output is bool if it returns bool, and else has the
// dtype of the inputs.
template <typename Function, typename T, int kOperands>
void ElementwiseRow(const Row& shared) {
  const Row row = shared;  // A local cannot alias the output.
  const auto apply = [&](int64_t i) {
    if constexpr (kOperands == 1) {
      return Function{}(row.at<T>(1, i));
    } else {
      return Function{}(row.at<T>(1, i), row.at<T>(2, i));
    }
  };
  using Out = std::conditional_t<std::is_same_v<decltype(apply(0)), bool>, bool, T>;
  for (int64_t i = 0; i < row.size; ++i) row.at<Out>(0, i) = static_cast<Out>(apply(i));
}

// Null unless `dtype` is one of these.
template <typename Function, int kOperands, typename... Ts>
RowFunction RowFor(DType dtype, Types<Ts...> /*types*/) {
  RowFunction row = nullptr;
  ((row = dtype == kDTypeOf<Ts> ? ElementwiseRow<Function, Ts, kOperands> : row), ...);
  return row;
}

// The operands are the output and then the inputs, which broadcast. Unimplemented for a null row.
absl::Status MapRows(RowFunction row, TensorRefs operands);
// The same, but float32 takes the function's vector form if it has one.
absl::Status MapRows(ScalarFunction function, RowFunction row, TensorRefs operands);

// out = Function(x), for the dtypes in `List`.
template <typename List, typename Function>
absl::Status MapElements(const Tensor& out, const Tensor& x) {
  return MapRows(RowFor<Function, 1>(x.dtype(), List{}), {&out, &x});
}

// out = kFunction(a, others...), likewise.
template <ScalarFunction kFunction, typename List, typename... Others>
absl::Status MapScalars(const Tensor& out, const Tensor& a, const Others&... others) {
  return MapRows(kFunction,
                 RowFor<scalar::Formula<kFunction>, 1 + sizeof...(others)>(a.dtype(), List{}),
                 {&out, &a, &others...});
}

// Gives the inputs shapes that broadcast to the output's.
using Arrange = void (*)(const ShapeContext&, Tensors& inputs);
absl::StatusOr<Kernel> PrepareMapOnGpu(ScalarFunction function, Arrange arrange,
                                       const ShapeContext& c, const Tensors& outputs);

template <ScalarFunction kFunction, Arrange kArrange = nullptr>
absl::StatusOr<Kernel> MapOnGpu(const ShapeContext& c, const Tensors& outputs,
                                const Target& /*target*/) {
  return PrepareMapOnGpu(kFunction, kArrange, c, outputs);
}

// An op that applies kFunction on any device, with a CPU kernel of its own.
template <ScalarFunction kFunction, Arrange kArrange = nullptr>
Op Elementwise(absl::string_view name, decltype(Op::cpu) cpu,
               decltype(Op::shape) shape = BroadcastShape) {
  return {.name = name,
          .shape = shape,
          .cpu = cpu,
          .widens_half = true,
          .elementwise = true,
          .gpu = {.prepare = MapOnGpu<kFunction, kArrange>},
          .traits = {.layout = LayoutRule::kBroadcast, .function = kFunction}};
}

// The same with the plain kernel, for the dtypes in `List`.
template <ScalarFunction kFunction, typename List>
Op Elementwise(absl::string_view name) {
  return Elementwise<kFunction>(name, [](const KernelContext& c) {
    if constexpr (scalar::FactsOf(kFunction).operands == 1) {
      return MapScalars<kFunction, List>(c.output(), c.input(0));
    } else {
      return MapScalars<kFunction, List>(c.output(), c.input(0), c.input(1));
    }
  });
}

}  // namespace graphkit
