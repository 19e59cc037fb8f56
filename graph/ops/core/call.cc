#include "graphkit/graph/ops/core/call.h"

#include <numeric>

#include "graphkit/graph/ops/core/composite.h"
#include "graphkit/graph/ops/core/placement.h"
#include "graphkit/graph/ops/core/strings.h"
#include "graphkit/graph/ops/core/variants.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/kernels/base/float_mode.h"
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

Shapes ShapesOf(TensorRefs inputs, const Tensors& outputs) {
  Shapes shapes;
  for (const Tensor* input : inputs) shapes.push_back(input->shape());
  for (const Tensor& output : outputs) shapes.push_back(output.shape());
  return shapes;
}

// Preparing can take far longer than running, and the shapes in a loop seldom change.
absl::Status RunPrepared(const Call& call, const KernelContext& c, const Tensors& outputs,
                         Workspace::Prepared& prepared) {
  Shapes shapes = ShapesOf(c.inputs(), outputs);
  if (!prepared.kernel.run || prepared.device != nullptr || shapes != prepared.shapes) {
    GRAPHKIT_ASSIGN_OR_RETURN(Kernel kernel, call.Prepare(c.inputs(), outputs));
    prepared = {.shapes = std::move(shapes), .kernel = std::move(kernel)};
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

// Runs a view or a kernel that only moves elements, with int64 in the place of `dtype`.
absl::StatusOr<Tensors> MoveStandIns(
    const Call& call, TensorRefs inputs, Tensors outputs, DType dtype, const Workspace& workspace,
    absl::FunctionRef<absl::StatusOr<Tensor>(const Tensor&)> stand_in) {
  Tensors operands;
  for (const Tensor* input : inputs) {
    GRAPHKIT_ASSIGN_OR_RETURN(operands.emplace_back(),
                              input->dtype() == dtype ? stand_in(*input) : *input);
  }
  for (Tensor& output : outputs) {
    if (output.dtype() == dtype) output = Tensor::Abstract({DType::kInt64, output.shape()});
  }
  if (call.op->is_view()) return Tensors{operands[0].Reshape(outputs[0].shape())};
  GRAPHKIT_RETURN_IF_ERROR(
      Compute(call, RefsTo(operands), outputs, {workspace.scratch, workspace.environment}));
  return outputs;
}

// The op moves the positions of the variants, which count from 1 because it may pad with zeros.
absl::StatusOr<Tensors> MoveVariants(const Call& call, TensorRefs inputs, const Tensors& outputs,
                                     const Workspace& workspace) {
  std::vector<const Tensor*> pool = {nullptr};
  const auto number = [&](const Tensor& variants) -> absl::StatusOr<Tensor> {
    GRAPHKIT_ASSIGN_OR_RETURN(Tensor positions, Tensor::Allocate(DType::kInt64, variants.shape()));
    const absl::Span<int64_t> all = positions.mutable_data<int64_t>();
    std::iota(all.begin(), all.end(), std::ssize(pool));
    for (const Tensor& item : VariantsIn(variants)) pool.push_back(&item);
    return positions;
  };
  GRAPHKIT_ASSIGN_OR_RETURN(
      Tensors results, MoveStandIns(call, inputs, outputs, DType::kVariant, workspace, number));
  for (size_t i = 0; i < results.size(); ++i) {
    if (outputs[i].dtype() != DType::kVariant) continue;
    GRAPHKIT_RETURN_IF_ERROR(ExpectRoomFor(MultiplySizes(results[i].size(), sizeof(Tensor))));
    std::vector<Tensor> items;
    for (const int64_t position : results[i].data<int64_t>()) {
      GRAPHKIT_REQUIRE(position > 0, "there is no variant to pad with");
      items.push_back(*pool[position]);
    }
    GRAPHKIT_ASSIGN_OR_RETURN(results[i], MakeVariants(results[i].shape(), std::move(items)));
  }
  return results;
}

// A built-in kernel that gives strings only copies or joins those of its inputs, and cannot stop
// halfway. If they might not fit, a run on their lengths tells how much they need.
absl::Status ExpectRoomForStrings(const Call& call, TensorRefs inputs, const Tensors& outputs,
                                  const Workspace& workspace) {
  int64_t count = 0;
  for (const Tensor& output : outputs)
    count += output.dtype() == DType::kString ? output.size() : 0;
  if (count == 0 || call.op->ignores_values || !internal::IsBuiltin(*call.op))
    return absl::OkStatus();
  int64_t longest = 0;
  for (const Tensor* input : inputs) {
    if (input->dtype() != DType::kString) continue;
    for (const std::string& text : input->data<std::string>())
      longest = std::max(longest, std::ssize(text));
  }
  if (MultiplySizes(count, 2 * longest) <= MemoryLeft()) return absl::OkStatus();
  GRAPHKIT_ASSIGN_OR_RETURN(
      const Tensors lengths,
      MoveStandIns(call, inputs, outputs, DType::kString, workspace, LengthsOf));
  int64_t bytes = 0;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].dtype() != DType::kString) continue;
    for (const int64_t length : lengths[i].data<int64_t>()) bytes = AddSizes(bytes, length);
  }
  return StringMeter().Count(bytes);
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

bool IsDenseOnCpu(const Tensor* tensor) {
  return tensor->device() == nullptr && tensor->IsContiguous() && tensor->IsAligned();
}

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
  } else if (MovesVariants(call)) {
    return MoveVariants(call, inputs, *outputs, workspace);
  } else if (call.op->is_view()) {
    for (size_t i = 0; i < outputs->size(); ++i)
      (*outputs)[i] = ViewAs(*inputs[i], (*outputs)[i].spec());
  } else {
    GRAPHKIT_RETURN_IF_ERROR(ExpectRoomForStrings(call, inputs, *outputs, workspace));
    GRAPHKIT_RETURN_IF_ERROR(Compute(call, inputs, *outputs, workspace));
  }
  // Strings that the op only passes on have been charged where they were made.
  for (Tensor& output : *outputs) {
    if (output.dtype() != DType::kString || call.op->gpu.passes_on || !output.is_sole_owner() ||
        !output.IsContiguous())
      continue;
    GRAPHKIT_ASSIGN_OR_RETURN(output, ChargeStrings(output));
  }
  return outputs;
}

// Nothing if the call is to run on the CPU.
absl::StatusOr<std::optional<Tensors>> EvaluateOnGpu(const Call& call, Tensors inputs,
                                                     const Workspace& workspace) {
  Device* device = workspace.placer->device();
  const auto refs = RefsTo(inputs);
  GRAPHKIT_ASSIGN_OR_RETURN(Tensors outputs, call.Infer({call.attrs, refs}));
  Workspace::Prepared once;
  Workspace::Prepared& prepared = workspace.prepared ? *workspace.prepared : once;
  if (Shapes shapes = ShapesOf(refs, outputs);
      prepared.device != device || shapes != prepared.shapes) {
    GRAPHKIT_ASSIGN_OR_RETURN(
        std::optional<Kernel> kernel,
        workspace.placer->Place(call, refs, outputs, workspace.environment.node_name()));
    if (!kernel) return std::nullopt;
    prepared = {.shapes = std::move(shapes), .kernel = *std::move(kernel), .device = device};
  }
  for (int i = 0; i < std::ssize(inputs) && !call.op->ignores_values; ++i) {
    if (IsHostInput(call, i, std::ssize(inputs))) continue;
    GRAPHKIT_ASSIGN_OR_RETURN(inputs[i], inputs[i].ContiguousOn(device));
  }
  for (Tensor& output : outputs) {
    GRAPHKIT_ASSIGN_OR_RETURN(output, Tensor::Allocate(output.dtype(), output.shape(), device));
  }
  Scratch scratch(device);
  absl::Status status = prepared.kernel.run({call.attrs, refs, RefsTo(outputs), scratch});
  status.Update(device->TakeError());
  GRAPHKIT_RETURN_IF_ERROR(status);
  return outputs;
}

// Each step of an op that is defined by others is placed by itself. The definition cannot read
// values that are on a GPU, so they come back if it turns out to need them.
absl::StatusOr<Tensors> EvaluateInSteps(const Call& call, TensorRefs inputs,
                                        const Workspace& workspace) {
  Tensors known;
  for (const Tensor* input : inputs) {
    const bool is_hidden = input->device() != nullptr && !IsShapeLike(*input) &&
                           !IsHostInput(call, static_cast<int>(known.size()), std::ssize(inputs));
    GRAPHKIT_ASSIGN_OR_RETURN(known.emplace_back(), is_hidden ? Tensor::Abstract(input->spec())
                                                              : input->ContiguousOn(nullptr));
  }
  const auto expand = [&] {
    return Expansion::Of(call.op->traits.expand, call.attrs, RefsTo(known));
  };
  absl::StatusOr<Expansion> steps = expand();
  if (absl::IsUnavailable(steps.status())) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      GRAPHKIT_ASSIGN_OR_RETURN(known[i], inputs[i]->ContiguousOn(nullptr));
    }
    steps = expand();
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensors promised, call.Infer({call.attrs, RefsTo(known)}));
  GRAPHKIT_RETURN_IF_ERROR(steps.status());
  GRAPHKIT_ASSIGN_OR_RETURN(
      Tensors results, steps->Evaluate(inputs, {workspace.scratch, workspace.environment, nullptr,
                                                workspace.placer}));
  GRAPHKIT_RETURN_IF_ERROR(CheckResults(results, promised));
  return results;
}

// Brings the inputs into the form and to the place that the op needs.
absl::StatusOr<Tensors> EvaluateAnywhere(const Call& call, TensorRefs given,
                                         const Workspace& workspace) {
  const Op& op = *call.op;
  if (op.traits.expand != nullptr && workspace.placer != nullptr)
    return EvaluateInSteps(call, given, workspace);
  const int count = static_cast<int>(given.size());
  Tensors inputs(count);
  for (int i = 0; i < count; ++i) {
    const bool may_stay = (PassesOn(op) || HasGpuKernel(op)) && !IsHostInput(call, i, count);
    GRAPHKIT_ASSIGN_OR_RETURN(inputs[i], may_stay ? *given[i] : given[i]->ContiguousOn(nullptr));
  }
  if (!PassesOn(op) && workspace.placer != nullptr) {
    GRAPHKIT_ASSIGN_OR_RETURN(std::optional<Tensors> outputs,
                              EvaluateOnGpu(call, inputs, workspace));
    if (outputs) return *std::move(outputs);
  }
  for (Tensor& input : inputs) {
    if (op.ignores_values) break;
    GRAPHKIT_ASSIGN_OR_RETURN(input, input.ContiguousOn(PassesOn(op) ? input.device() : nullptr));
  }
  return EvaluateDense(call, RefsTo(inputs), workspace);
}

}  // namespace

bool MovesVariants(const Call& call) {
  const Op& op = *call.op;
  return std::ranges::count(call.output_dtypes, DType::kVariant) > 0 && op.traits.moves_elements &&
         op.traits.kind != internal::OpKind::kCast && op.evaluate == nullptr &&
         !internal::ForwardsInputs(op);
}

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
  for (const DType dtype : output_dtypes) {
    // A variant from an op without a shape rule, such as a list or a loop, must be a scalar.
    const bool is_scalar =
        IsHandle(dtype) && (dtype != DType::kVariant || op == nullptr || op->shape == nullptr);
    outputs.push_back(Tensor::Abstract({dtype, is_scalar ? Shape{} : Shape::UnknownRank()}));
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

absl::StatusOr<Tensors> Call::Evaluate(TensorRefs inputs, const Workspace& workspace) const {
  const FlushDenormalsScope flushing;
  return workspace.placer == nullptr && std::ranges::all_of(inputs, IsDenseOnCpu)
             ? EvaluateDense(*this, inputs, workspace)
             : EvaluateAnywhere(*this, inputs, workspace);
}

}  // namespace graphkit
