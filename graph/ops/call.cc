#include "graphkit/graph/ops/call.h"

#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {
namespace {

bool IsHalf(const Tensor* tensor) {
  return tensor->dtype() == DType::kFloat16 || tensor->dtype() == DType::kBFloat16;
}

absl::InlinedVector<const Tensor*, 4> RefsTo(const Tensors& tensors) {
  absl::InlinedVector<const Tensor*, 4> refs;
  for (const Tensor& tensor : tensors) refs.push_back(&tensor);
  return refs;
}

// Runs a kernel with a float32 temporary in place of each half-precision tensor.
absl::Status RunWidened(const Kernel& kernel, const KernelContext& c) {
  const auto widen = [&](const Tensor& tensor) -> absl::StatusOr<Tensor> {
    return IsHalf(&tensor) ? c.scratch().Take(DType::kFloat32, tensor.shape()) : tensor;
  };
  Tensors inputs(c.num_inputs());
  for (int i = 0; i < c.num_inputs(); ++i) {
    GRAPHKIT_ASSIGN_OR_RETURN(inputs[i], widen(c.input(i)));
    if (IsHalf(&c.input(i))) GRAPHKIT_RETURN_IF_ERROR(CastInto(c.input(i), inputs[i]));
  }
  Tensors outputs(c.num_outputs());
  for (int i = 0; i < c.num_outputs(); ++i) {
    GRAPHKIT_ASSIGN_OR_RETURN(outputs[i], widen(c.output(i)));
  }
  GRAPHKIT_RETURN_IF_ERROR(kernel.run({c.attrs(), RefsTo(inputs), RefsTo(outputs), c.scratch()}));
  for (int i = 0; i < c.num_outputs(); ++i) {
    if (IsHalf(&c.output(i))) GRAPHKIT_RETURN_IF_ERROR(CastInto(outputs[i], c.output(i)));
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareAsIs(const Call& call, TensorRefs inputs, const Tensors& outputs) {
  const Op& op = *call.op;
  if (op.cpu != nullptr) return Kernel{.run = op.cpu, .reusable_inputs = op.elementwise ? ~0U : 0};
  Shapes shapes;
  for (const Tensor& output : outputs) shapes.push_back(output.shape());
  return op.prepare({call.attrs, inputs}, shapes);
}

}  // namespace

absl::StatusOr<Tensors> Call::Infer(TensorRefs inputs) const {
  GRAPHKIT_ASSIGN_OR_RETURN(Shapes shapes, op->shape({attrs, inputs}));
  GRAPHKIT_CHECK(shapes.size() == output_dtypes.size());
  Tensors outputs;
  for (size_t i = 0; i < shapes.size(); ++i) {
    GRAPHKIT_RETURN_IF_ERROR(shapes[i].Validate(), "the result");
    outputs.push_back(Tensor::Abstract({output_dtypes[i], std::move(shapes[i])}));
  }
  return outputs;
}

absl::StatusOr<Kernel> Call::Prepare(TensorRefs inputs, const Tensors& outputs) const {
  if (!op->widens_half || std::ranges::none_of(inputs, IsHalf))
    return PrepareAsIs(*this, inputs, outputs);
  Tensors wide;
  for (const Tensor* input : inputs) {
    wide.push_back(IsHalf(input) ? Tensor::Abstract({DType::kFloat32, input->shape()}) : *input);
  }
  GRAPHKIT_ASSIGN_OR_RETURN(Kernel kernel, PrepareAsIs(*this, RefsTo(wide), outputs));
  kernel.run = [inner = kernel](const KernelContext& c) { return RunWidened(inner, c); };
  return kernel;
}

absl::StatusOr<Tensors> Call::Evaluate(TensorRefs inputs, Scratch& scratch) const {
  GRAPHKIT_ASSIGN_OR_RETURN(Tensors outputs, Infer(inputs));
  if (op->is_view()) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i] = inputs[i]->Bitcast(outputs[i].dtype(), outputs[i].shape());
    }
    return outputs;
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const Kernel kernel, Prepare(inputs, outputs));
  for (Tensor& output : outputs) {
    GRAPHKIT_ASSIGN_OR_RETURN(output, Tensor::Allocate(output.dtype(), output.shape()));
  }
  scratch.Reset();
  Tensors aligned(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    GRAPHKIT_ASSIGN_OR_RETURN(aligned[i],
                              op->ignores_values ? *inputs[i] : scratch.Contiguous(*inputs[i]));
  }
  GRAPHKIT_RETURN_IF_ERROR(kernel.run({attrs, RefsTo(aligned), RefsTo(outputs), scratch}));
  return outputs;
}

}  // namespace graphkit
