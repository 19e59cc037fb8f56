#include "graphkit/graph/ops/core/variants.h"

#include "graphkit/kernels/tensor/memory_budget.h"

namespace graphkit {
namespace {

struct VariantArray : Object {
  std::vector<Tensor> items;
  std::shared_ptr<void> charge;
};

}  // namespace

absl::StatusOr<Tensor> MakeVariants(const Shape& shape, std::vector<Tensor> items) {
  GRAPHKIT_CHECK(std::ssize(items) == shape.num_elements());
  if (shape.rank() == 0) return std::move(items[0]);
  for (const Tensor& item : items) {
    if (item.object<VariantLeaf>() == nullptr)
      return Unimplemented("a variant tensor of shape ", shape, " can hold only ragged tensors");
  }
  const auto array = std::make_shared<VariantArray>();
  GRAPHKIT_ASSIGN_OR_RETURN(array->charge,
                            ChargeMemory(std::ssize(items) * int64_t{sizeof(Tensor)}));
  array->items = std::move(items);
  return Tensor::Handle(DType::kVariant, array)
      .Restride(shape, Tensor::Abstract({DType::kVariant, shape}).strides());
}

absl::Span<const Tensor> VariantsIn(const Tensor& variants) {
  const auto* array = variants.object<VariantArray>();
  return array != nullptr ? absl::MakeConstSpan(array->items) : absl::MakeConstSpan(&variants, 1);
}

}  // namespace graphkit
