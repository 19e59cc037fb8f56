#include "graphkit/graph/ops/call.h"

#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {
namespace {

bool IsHalf(const Tensor* tensor) {
  return tensor->dtype() == DType::kFloat16 || tensor->dtype() == DType::kBFloat16;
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

// Preparing can take far longer than running, and the shapes in a loop seldom change.
absl::Status RunPrepared(const Call& call, const KernelContext& c, const Tensors& outputs,
                         Workspace::Prepared& prepared) {
  Shapes shapes;
  for (const Tensor* input : c.inputs()) shapes.push_back(input->shape());
  for (const Tensor& output : outputs) shapes.push_back(output.shape());
  if (!prepared.kernel.run || shapes != prepared.shapes) {
    GRAPHKIT_ASSIGN_OR_RETURN(prepared.kernel, call.Prepare(c.inputs(), outputs));
    prepared.shapes = std::move(shapes);
  }
  return prepared.kernel.run(c);
}

absl::Status Compute(const Call& call, TensorRefs inputs, Tensors& outputs,
                     const Workspace& workspace) {
  for (Tensor& output : outputs) {
    GRAPHKIT_ASSIGN_OR_RETURN(output, Tensor::Allocate(output.dtype(), output.shape()));
  }
  const auto output_refs = RefsTo(outputs);
  const KernelContext c(call.attrs, inputs, output_refs, workspace.scratch);
  if (call.op->cpu != nullptr && std::ranges::none_of(inputs, IsHalf)) return call.op->cpu(c);
  Workspace::Prepared once;
  return RunPrepared(call, c, outputs, workspace.prepared ? *workspace.prepared : once);
}

// `promised` is what later steps may have been planned for. A null result is a dead one.
absl::Status CheckResults(const Tensors& results, const Tensors& promised) {
  GRAPHKIT_REQUIRE(results.size() == promised.size(), "gave ",
                   Plural(std::ssize(results), "result"), ", but has ",
                   Plural(std::ssize(promised), "output"));
  for (size_t i = 0; i < results.size(); ++i) {
    GRAPHKIT_REQUIRE(results[i].is_null() || (results[i].dtype() == promised[i].dtype() &&
                                              promised[i].shape().Admits(results[i].shape())),
                     "result ", i, " is ", results[i].spec(), ", but must be ", promised[i].spec());
  }
  return absl::OkStatus();
}

bool IsDense(const Tensor* tensor) { return tensor->IsContiguous() && tensor->IsAligned(); }

absl::StatusOr<Tensors> EvaluateDense(const Call& call, TensorRefs inputs,
                                      const Workspace& workspace) {
  absl::StatusOr<Tensors> outputs = call.Infer({call.attrs, inputs});
  if (!outputs.ok()) return outputs;
  workspace.scratch.Reset();
  if (call.op->evaluate != nullptr) {
    GRAPHKIT_ASSIGN_OR_RETURN(
        Tensors results,
        call.op->evaluate({call.attrs, inputs, workspace.scratch, workspace.environment}));
    GRAPHKIT_RETURN_IF_ERROR(CheckResults(results, *outputs));
    *outputs = std::move(results);
  } else if (call.op->is_view()) {
    for (size_t i = 0; i < outputs->size(); ++i)
      (*outputs)[i] = ViewAs(*inputs[i], (*outputs)[i].spec());
  } else {
    GRAPHKIT_RETURN_IF_ERROR(Compute(call, inputs, *outputs, workspace));
  }
  return outputs;
}

}  // namespace

absl::StatusOr<Tensors> Call::Infer(const ShapeContext& c) const {
  if (op == nullptr || op->shape == nullptr) return UnknownOutputs();
  absl::StatusOr<Shapes> ruled = op->shape(c);
  if (absl::IsUnavailable(ruled.status())) return UnknownOutputs();
  GRAPHKIT_RETURN_IF_ERROR(ruled.status());
  Shapes& shapes = *ruled;
  GRAPHKIT_REQUIRE(shapes.size() == output_dtypes.size(), "the shape rule gave ",
                   Plural(std::ssize(shapes), "shape"), " for ",
                   Plural(std::ssize(output_dtypes), "output"));
  Tensors outputs;
  for (size_t i = 0; i < shapes.size(); ++i) {
    GRAPHKIT_RETURN_IF_ERROR(shapes[i].ValidateKnownPart(), "the result");
    outputs.push_back(Tensor::Abstract({output_dtypes[i], std::move(shapes[i])}));
  }
  return outputs;
}

Tensors Call::UnknownOutputs() const {
  Tensors outputs;
  for (const DType dtype : output_dtypes)
    outputs.push_back(Tensor::Abstract({dtype, IsHandle(dtype) ? Shape{} : Shape::UnknownRank()}));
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

absl::StatusOr<Tensors> Call::Evaluate(TensorRefs inputs, const Workspace& workspace) const {
  if (!op->ignores_values && !std::ranges::all_of(inputs, IsDense)) {
    Tensors dense(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      GRAPHKIT_ASSIGN_OR_RETURN(dense[i], inputs[i]->Contiguous());
    }
    return EvaluateDense(*this, RefsTo(dense), workspace);
  }
  return EvaluateDense(*this, inputs, workspace);
}

}  // namespace graphkit
