// Products, reductions and sorts.
#include "graphkit/kernels/device/own/lines.h"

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

// A long line is cut up, so that many blocks work on it. The pieces' results are the lines of the
// next round.
Lines InPieces(Lines lines) {
  constexpr int64_t kMostForEachThread = 64;
  const int64_t longest = LargestTeam(lines) * kMostForEachThread;
  if (lines.size > longest) lines.pieces = CeilDiv(lines.size, longest / 2);
  return lines;
}

absl::StatusOr<Tensor> SortedPositions(const Ranking& ranking, const Tensor& x, Scratch& scratch) {
  std::array<Tensor, 3> arrays;
  for (Tensor& array : arrays) {
    GRAPHKIT_ASSIGN_OR_RETURN(array, scratch.Take(DType::kInt64, {ranking.rows, ranking.size}));
  }
  const auto& [keys, sorted, positions] = arrays;
  Enqueue(RankKeysTask{ranking}, {&keys, &x});
  const auto bits = static_cast<int>(32 + std::bit_width(static_cast<uint64_t>(ranking.rows - 1)));
  GRAPHKIT_ASSIGN_OR_RETURN(const Launch sort,
                            Prepare(*x.device(), SortTask{.count = x.size(), .bits = bits}));
  GRAPHKIT_RETURN_IF_ERROR(Enqueue(sort, {&sorted, &positions, &keys}, scratch));
  return positions;
}

// The best k of each piece go on to the next round, until a row has only one piece.
absl::StatusOr<Tensor> SelectedPositions(const Ranking& ranking, int k, const Tensor& x,
                                         Scratch& scratch) {
  Tensor candidates;
  for (int64_t count = ranking.size; candidates.is_null() || count > k; count = candidates.dim(1)) {
    const int piece = TeamFor(count, 1, SelectTopTask::kLongestPiece);
    GRAPHKIT_ASSIGN_OR_RETURN(
        const Tensor best, scratch.Take(DType::kInt64, {ranking.rows, CeilDiv(count, piece) * k}));
    Enqueue(SelectTopTask{.ranking = ranking, .candidates = count, .piece = piece, .k = k},
            {&best, &x, &candidates});
    candidates = best;
  }
  return candidates;
}

}  // namespace

absl::Status ExpectFloats(DType dtype) {
  if (IsFloat(dtype) && Computes(dtype)) return absl::OkStatus();
  return Unimplemented("there is no GPU kernel for ", dtype);
}

absl::StatusOr<Routine> MatMul(DType dtype, const MatrixProduct& product, const Target& target) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectFloats(dtype));
  const auto run = [product, target](const Tensor& a, const Tensor& b, const Tensor& out,
                                     Scratch& scratch) {
    return EnqueueProduct(Oriented(a, product.transpose_a), Oriented(b, product.transpose_b), out,
                          target.arithmetic, scratch);
  };
  return Routine{.run = run, .implementation = "cuBLASLt"};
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
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor rest, scratch.Contiguous(x.Permute(order)));
  Lines lines = InPieces(LinesOf(rest, begin - order.begin(), end - order.begin()));
  const int64_t divisor = kind == Reduction::kMean ? lines.size : 1;
  const DType wide = IsFloat(x.dtype()) ? DType::kFloat64 : DType::kInt64;
  for (; lines.pieces > 1; lines = InPieces(LinesOf(rest, 1, 2))) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor partial,
                              scratch.Take(wide, {lines.outer, lines.pieces, lines.inner}));
    Enqueue(ReduceTask{lines, CombinerOf(kind), wide}, {&partial, &rest});
    rest = partial;
  }
  Enqueue(ReduceTask{lines, CombinerOf(kind), out.dtype(), divisor}, {&out, &rest});
  return absl::OkStatus();
}

absl::Status ArgExtreme(bool wants_largest, const Tensor& x, int64_t axis, const Tensor& out,
                        Scratch& scratch) {
  Tensor candidates;
  Lines lines = InPieces(LinesOf(x, axis, axis + 1));
  for (; lines.pieces > 1; lines = InPieces({x.dtype(), lines.outer, lines.pieces, lines.inner})) {
    GRAPHKIT_ASSIGN_OR_RETURN(
        const Tensor best, scratch.Take(DType::kInt64, {lines.outer, lines.pieces, lines.inner}));
    Enqueue(ArgExtremeTask{lines, x.dim(axis), wants_largest, DType::kInt64},
            {&best, &x, &candidates});
    candidates = best;
  }
  Enqueue(ArgExtremeTask{lines, x.dim(axis), wants_largest, out.dtype()}, {&out, &x, &candidates});
  return absl::OkStatus();
}

absl::Status TopK(const Tensor& x, const Tensor& values, const Tensor& indices, Scratch& scratch) {
  const int64_t k = values.dim(-1);
  const Ranking ranking = {
      .dtype = x.dtype(), .rows = x.size() / x.dim(-1), .size = x.dim(-1), .nan_is_lowest = k == 1};
  const bool selects = k <= SelectTopTask::kLongestPiece / 4 && ranking.size <= INT32_MAX;
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor positions,
                            selects ? SelectedPositions(ranking, static_cast<int>(k), x, scratch)
                                    : SortedPositions(ranking, x, scratch));
  Enqueue(TakeTopTask{ranking, indices.dtype(), positions.dim(1), k},
          {&values, &indices, &x, &positions});
  return absl::OkStatus();
}

}  // namespace graphkit::gpu
