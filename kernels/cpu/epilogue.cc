#include "graphkit/kernels/cpu/epilogue.h"

#include <cmath>

#include "graphkit/kernels/cpu/vector_math.h"

namespace graphkit::cpu {
namespace {

RowFunction WholeOf(Activation activation) {
  // clang-format off
  switch (activation) {
    case Activation::kNone: return nullptr;
    case Activation::kRelu: return RowFunctionOf(UnaryMath::kRelu);
    case Activation::kRelu6: return RowFunctionOf(UnaryMath::kRelu6);
    case Activation::kLeakyRelu: return RowFunctionOf(BinaryMath::kLeakyRelu);
    case Activation::kElu: return RowFunctionOf(UnaryMath::kElu);
    case Activation::kSigmoid: return RowFunctionOf(UnaryMath::kSigmoid);
    case Activation::kTanh: return RowFunctionOf(UnaryMath::kTanh);
    case Activation::kSwish: return RowFunctionOf(UnaryMath::kSwish);
  }
  // clang-format on
  return nullptr;
}

}  // namespace

Activator::Activator(Activation activation, float slope)
    : low_(activation == Activation::kRelu || activation == Activation::kRelu6 ? 0 : -INFINITY),
      high_(activation == Activation::kRelu6 ? 6 : INFINITY),
      slope_(slope),
      rest_(low_ == 0 ? nullptr : WholeOf(activation)) {}

void Activator::ApplyRest(float* values, int64_t count) const {
  if (rest_ == nullptr) return;
  float slope = slope_;
  auto* bytes = reinterpret_cast<std::byte*>(values);
  rest_({.data = {bytes, bytes, reinterpret_cast<std::byte*>(&slope)},
         .step = {1, 1, 0},
         .size = count});
}

void Activate(Activation activation, float slope, const Tensor& x) {
  const Tensor second = Tensor::Borrow(DType::kFloat32, {}, &slope);
  if (const RowFunction whole = WholeOf(activation)) ForEachRow({&x, &x, &second}, whole);
}

}  // namespace graphkit::cpu
