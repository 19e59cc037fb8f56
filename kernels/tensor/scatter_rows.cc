#include "graphkit/kernels/tensor/scatter_rows.h"

#include "graphkit/kernels/device/scalar_functions.h"
#include "graphkit/kernels/tensor/dispatch.h"

namespace graphkit {
namespace {

template <ScalarFunction kFunction, typename List>
absl::Status CombineRows(absl::Span<const int64_t> rows, const Tensor& updates,
                         const Tensor& target) {
  return Dispatch<List>(target.dtype(), [&]<typename T>() {
    const int64_t run = target.dim(1);
    const T* in = updates.data<T>().data();
    T* first = target.mutable_data<T>().data();
    for (const int64_t row : rows) {
      const T* update = std::exchange(in, in + run);
      if (row < 0) continue;
      T* out = first + row * run;
#pragma omp simd
      for (int64_t k = 0; k < run; ++k)
        out[k] = static_cast<T>(scalar::Formula<kFunction>{}(out[k], update[k]));
    }
  });
}

bool HoldsIntegerZero(const Tensor& x) {
  bool found = false;
  Dispatch<IntegerTypes>(x.dtype(), [&]<typename T>() {
    found = std::ranges::count(x.data<T>(), 0) > 0;
  }).IgnoreError();
  return found;
}

}  // namespace

absl::Status ScatterRows(Combine combine, absl::Span<const int64_t> rows, const Tensor& updates,
                         const Tensor& target, bool drops_negative) {
  const int64_t run = target.dim(1);
  GRAPHKIT_CHECK(updates.size() == std::ssize(rows) * run);
  for (const int64_t row : rows) {
    GRAPHKIT_REQUIRE((row >= 0 || drops_negative) && row < target.dim(0), "index ", row,
                     " is not in [0, ", target.dim(0), ")");
  }
  switch (combine) {
    case Combine::kAdd:
      return CombineRows<ScalarFunction::kAdd, NumberTypes>(rows, updates, target);
    case Combine::kSubtract:
      return CombineRows<ScalarFunction::kSub, NumberTypes>(rows, updates, target);
    case Combine::kMultiply:
      return CombineRows<ScalarFunction::kMul, NumberTypes>(rows, updates, target);
    case Combine::kDivide:
      GRAPHKIT_REQUIRE(!HoldsIntegerZero(updates), "integer division by zero");
      return CombineRows<ScalarFunction::kDiv, NumberTypes>(rows, updates, target);
    case Combine::kMin:
      return CombineRows<ScalarFunction::kMin, RealTypes>(rows, updates, target);
    case Combine::kMax:
      return CombineRows<ScalarFunction::kMax, RealTypes>(rows, updates, target);
    case Combine::kReplace:
      break;
  }
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    if (rows[i] >= 0) CopyRun(updates, i * run, target, rows[i] * run, run);
  }
  return absl::OkStatus();
}

}  // namespace graphkit
