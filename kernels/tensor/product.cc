#include "graphkit/kernels/tensor/product.h"

#include <numeric>

#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/tensor/dispatch.h"
#include "graphkit/kernels/tensor/rows.h"

namespace graphkit {
namespace {

// Adds the product of a row of A and all of B. Only this part is compiled for each dtype.
template <typename T>
void AddRowProduct(const std::byte* row, int64_t step, const std::byte* matrix, int64_t down,
                   int64_t across, int64_t depth, int64_t columns, std::byte* out) {
  const auto* x = reinterpret_cast<const T*>(row);
  const auto* y = reinterpret_cast<const T*>(matrix);
  auto* sums = reinterpret_cast<T*>(out);
  for (int64_t k = 0; k < depth; ++k) {
    const T factor = x[k * step];
    for (int64_t j = 0; j < columns; ++j) sums[j] += factor * y[k * down + j * across];
  }
}

}  // namespace

absl::Status MultiplyInLoops(const Tensor& a, const Tensor& b, const Tensor& out) {
  decltype(&AddRowProduct<float>) add = nullptr;
  GRAPHKIT_RETURN_IF_ERROR(
      Dispatch<NumberTypes>(out.dtype(), [&]<typename T>() { add = AddRowProduct<T>; }));
  FillWithZeros(out);
  if (out.size() == 0 || a.size() == 0) return absl::OkStatus();
  const int rank = out.rank();
  const int64_t depth = a.dim(-1);
  const int64_t columns = out.dim(-1);
  const int64_t width = SizeOf(out.dtype());
  const Dims a_strides = BroadcastStrides(a, a.shape());
  const Dims b_strides = BroadcastStrides(b, b.shape());
  ParallelFor(out.size() / columns, MultiplySizes(depth, columns), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const Dims index = out.shape().IndexOf(row * columns);
      const auto offset = [&](const Dims& strides, int axes) {
        return width *
               std::inner_product(index.begin(), index.begin() + axes, strides.begin(), int64_t{0});
      };
      add(a.bytes() + offset(a_strides, rank - 1), a_strides[rank - 1],
          b.bytes() + offset(b_strides, rank - 2), b_strides[rank - 2], b_strides[rank - 1], depth,
          columns, out.mutable_bytes() + offset(out.strides(), rank - 1));
    }
  });
  return absl::OkStatus();
}

}  // namespace graphkit
