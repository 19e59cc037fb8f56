#include "graphkit/graph/ops/core/elementwise.h"

#include "graphkit/graph/ops/core/call.h"
#include "graphkit/kernels/cpu/vector_math.h"
#include "graphkit/kernels/gpu/routines.h"

namespace graphkit {

absl::Status MapRows(RowFunction row, TensorRefs operands) {
  if (row == nullptr) return Unimplemented("there is no kernel for ", operands[1]->dtype());
  ForEachRow(operands, row);
  return absl::OkStatus();
}

absl::Status MapRows(ScalarFunction function, RowFunction row, TensorRefs operands) {
  const RowFunction vectorised =
      operands[1]->dtype() == DType::kFloat32 ? cpu::VectorFormOf(function) : nullptr;
  return MapRows(vectorised != nullptr ? vectorised : row, operands);
}

absl::StatusOr<Kernel> PrepareMapOnGpu(ScalarFunction function, Arrange arrange,
                                       const ShapeContext& c, const Tensors& outputs) {
  for (const DType dtype : {c.inputs().back()->dtype(), outputs[0].dtype()}) {
    if (!gpu::Computes(dtype)) return gpu::ExpectFloats(dtype);
  }
  if (scalar::FactsOf(function).gpu_domain == scalar::GpuDomain::kFloats)
    GRAPHKIT_RETURN_IF_ERROR(gpu::ExpectFloats(c.dtype(0)));
  if (c.attrs().GetOr("Truncate", false) || (arrange == nullptr && !BroadcastShape(c).ok()))
    return Unimplemented("the GPU kernel does not take these attrs");
  const auto run = [function, arrange](const KernelContext& k) {
    Tensors inputs;
    for (const Tensor* input : k.inputs()) inputs.push_back(*input);
    if (arrange != nullptr) arrange(k, inputs);
    gpu::EnqueueMap(function, RefsTo(inputs), k.output(), k.attrs().GetOr("alpha", 0.0F));
    return absl::OkStatus();
  };
  return Kernel{.run = run, .reusable_inputs = ~0U};
}

}  // namespace graphkit
