#include "graphkit/graph/ops/core/placement.h"

#include <algorithm>

namespace graphkit {
namespace {

bool IsEmpty(const Tensor* tensor) { return tensor->shape().IsKnown() && tensor->size() == 0; }

// There is nothing for a GPU to do, so it is no fallback.
bool BelongsOnHost(const Call& call, TensorRefs inputs, TensorRefs outputs) {
  const auto is_stuck = [](const Tensor* tensor) { return !IsMovable(tensor->dtype()); };
  const auto is_bookkeeping = [](const Tensor* tensor) {
    return tensor->device() == nullptr && IsShapeLike(*tensor);
  };
  return std::ranges::any_of(inputs, is_stuck) || std::ranges::any_of(outputs, is_stuck) ||
         std::ranges::all_of(outputs, IsEmpty) ||
         (std::ranges::all_of(inputs, is_bookkeeping) &&
          std::ranges::all_of(outputs, is_bookkeeping)) ||
         (call.op->gpu.prepare != nullptr && std::ranges::any_of(inputs, [&](const auto& input) {
            return IsEmpty(input) && !IsHostInput(call, &input - inputs.data(), std::ssize(inputs));
          }));
}

absl::StatusOr<Kernel> PrepareOnGpu(const Call& call, TensorRefs inputs, const Tensors& outputs,
                                    const Target& target) {
  const Op& op = *call.op;
  if (op.gpu.only_copies) return Kernel{.run = op.cpu};
  if (op.gpu.prepare == nullptr) return Unimplemented("there is no GPU kernel");
  return op.gpu.prepare({call.attrs, inputs}, outputs, target);
}

}  // namespace

absl::StatusOr<std::optional<Kernel>> Placer::Place(const Call& call, TensorRefs inputs,
                                                    const Tensors& outputs,
                                                    absl::string_view node) {
  if (BelongsOnHost(call, inputs, RefsTo(outputs))) return std::nullopt;
  absl::StatusOr<Kernel> kernel = PrepareOnGpu(call, inputs, outputs, target_);
  if (!absl::IsUnimplemented(kernel.status())) return kernel;
  if (!cpu_fallback_) return Unimplemented(kernel.status().message(), ", and fallback is off");
  const std::lock_guard lock(mutex_);
  fallbacks_.insert(Cat(node, " (", call.op->name, ")"));
  return std::nullopt;
}

std::vector<std::string> Placer::fallbacks() const {
  const std::lock_guard lock(mutex_);
  return {fallbacks_.begin(), fallbacks_.end()};
}

bool PassesOn(const Op& op) {
  return op.is_view() || op.gpu.passes_on || (op.ignores_values && !HasGpuKernel(op));
}

bool IsHostInput(const Call& call, int input, int count) {
  return call.op->is_view() ? input >= std::ssize(call.output_dtypes)
                            : call.op->gpu.IsHostInput(input, count);
}

bool IsMovable(DType dtype) { return SizeOf(dtype) > 0 && dtype != DType::kString; }

bool IsShapeLike(const Tensor& tensor) {
  using enum DType;
  constexpr int64_t kMostSizes = 16;
  return (tensor.dtype() == kInt32 || tensor.dtype() == kInt64 || tensor.dtype() == kBool) &&
         tensor.shape().IsKnown() && tensor.size() <= kMostSizes;
}

}  // namespace graphkit
