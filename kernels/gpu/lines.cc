// Products, reductions and sorts.
#include <bit>
#include <numeric>

#include "graphkit/kernels/gpu/routines.h"

namespace graphkit::gpu {
namespace {

Tensor Oriented(const Tensor& x, bool transpose) {
  Dims order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  if (transpose) std::swap(order[x.rank() - 2], order[x.rank() - 1]);
  return x.Permute(order);
}

ScalarFunction CombinerOf(Reduction kind) {
  using enum Reduction;
  return kind == kProduct ? ScalarFunction::kMul
         : kind == kMin   ? ScalarFunction::kMin
         : kind == kMax   ? ScalarFunction::kMax
                          : ScalarFunction::kAdd;
}

}  // namespace

absl::Status ExpectFloats(DType dtype) {
  if (dtype == DType::kFloat32 || dtype == DType::kFloat16) return absl::OkStatus();
  return Unimplemented("there is no GPU kernel for ", dtype);
}

absl::StatusOr<Routine> MatMul(DType dtype, const MatrixProduct& product, const Target& target) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectFloats(dtype));
  const auto run = [product, target](const Tensor& a, const Tensor& b, const Tensor& out,
                                     Scratch& scratch) {
    return EnqueueProduct(Oriented(a, product.transpose_a), Oriented(b, product.transpose_b), out,
                          target.arithmetic, scratch);
  };
  return Routine{.run = run, .implementation = "cuBLAS"};
}

Lines LinesOf(const Tensor& x, int64_t begin, int64_t end) {
  return {.dtype = x.dtype(),
          .outer = x.shape().num_elements(0, begin),
          .size = x.shape().num_elements(begin, end),
          .inner = x.shape().num_elements(end, x.rank())};
}

// The reduced axes are brought next to the last of them, which moves nothing if they are there.
absl::Status Reduce(Reduction kind, const Tensor& x, absl::Span<const bool> reduced,
                    const Tensor& out, Scratch& scratch) {
  Dims order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  auto* end = order.end() - (std::find(reduced.rbegin(), reduced.rend(), true) - reduced.rbegin());
  auto* begin =
      std::stable_partition(order.begin(), end, [&](int64_t axis) { return !reduced[axis]; });
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor arranged, scratch.Contiguous(x.Permute(order)));
  Enqueue(ReduceTask{.lines = LinesOf(arranged, begin - order.begin(), end - order.begin()),
                     .combine = CombinerOf(kind),
                     .averages = kind == Reduction::kMean},
          {&out, &arranged});
  return absl::OkStatus();
}

// One sort serves all the rows, since a key begins with the number of its row.
absl::Status TopK(const Tensor& x, const Tensor& values, const Tensor& indices, Scratch& scratch) {
  const int64_t rows = x.size() / x.dim(-1);
  std::array<Tensor, 3> arrays;
  for (Tensor& array : arrays) {
    GRAPHKIT_ASSIGN_OR_RETURN(array, scratch.Take(DType::kInt64, {x.size()}));
  }
  const auto& [keys, sorted, positions] = arrays;
  Enqueue(RankKeysTask{.dtype = x.dtype(),
                       .rows = rows,
                       .size = x.dim(-1),
                       .nan_is_lowest = values.dim(-1) == 1},
          {&keys, &x});
  const auto bits = static_cast<int>(32 + std::bit_width(static_cast<uint64_t>(rows - 1)));
  GRAPHKIT_ASSIGN_OR_RETURN(const Launch sort,
                            Prepare(*x.device(), SortTask{.count = x.size(), .bits = bits}));
  GRAPHKIT_RETURN_IF_ERROR(Enqueue(sort, {&sorted, &positions, &keys}, scratch));
  Enqueue(TakeTopTask{.dtype = x.dtype(),
                      .index_dtype = indices.dtype(),
                      .rows = rows,
                      .size = x.dim(-1),
                      .k = values.dim(-1)},
          {&values, &indices, &x, &positions});
  return absl::OkStatus();
}

}  // namespace graphkit::gpu
