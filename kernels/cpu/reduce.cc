#include "graphkit/kernels/cpu/reduce.h"

#include <array>
#include <limits>

#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/tensor/dispatch.h"

namespace graphkit::cpu {
namespace {

template <typename T>
using Wide = std::conditional_t<
    std::is_floating_point_v<T>, double,
    std::conditional_t<std::is_signed_v<T>, int64_t, std::conditional_t<Complex<T>, T, uint64_t>>>;

// The input as [outer, count, inner], whose middle axis is reduced.
struct Extents {
  int64_t outer = 1;
  int64_t count = 1;
  int64_t inner = 1;
};

// Works on a block of neighbouring results at a time, so that it reads memory in order.
template <typename T, typename Total, typename Combine>
void Fold(const Tensor& x, Extents e, Total start, Combine combine, int64_t divisor,
          const Tensor& out) {
  constexpr int64_t kBlock = 64;
  const T* in = x.data<T>().data();
  T* results = out.mutable_data<T>().data();
  const int64_t blocks = (e.inner + kBlock - 1) / kBlock;
  ParallelFor(
      e.outer * blocks, e.count * std::min(e.inner, kBlock), [&](int64_t begin, int64_t end) {
        std::array<Total, kBlock> totals{};
        for (int64_t item = begin; item < end; ++item) {
          const int64_t first = item % blocks * kBlock;
          const int64_t width = std::min(kBlock, e.inner - first);
          const T* block = in + item / blocks * e.count * e.inner + first;
          if (width == 1) {
            Total total = start;
            for (int64_t k = 0; k < e.count; ++k)
              total = combine(total, static_cast<Total>(block[k * e.inner]));
            totals[0] = total;
          } else {
            std::fill_n(totals.begin(), width, start);
            for (int64_t k = 0; k < e.count; ++k) {
#pragma omp simd
              for (int64_t i = 0; i < width; ++i) {
                totals[i] = combine(totals[i], static_cast<Total>(block[k * e.inner + i]));
              }
            }
          }
          for (int64_t i = 0; i < width; ++i) {
            const Total total = divisor == 1 ? totals[i] : totals[i] / static_cast<Total>(divisor);
            results[item / blocks * e.inner + first + i] = static_cast<T>(total);
          }
        }
      });
}

template <typename T>
void Accumulate(Reduction kind, const Tensor& x, Extents e, const Tensor& out) {
  if (kind == Reduction::kProduct) return Fold<T>(x, e, T{1}, std::multiplies<T>{}, 1, out);
  // The mean of nothing is NaN for a float, and else 0.
  const bool divides = kind == Reduction::kMean && (e.count > 0 || std::is_floating_point_v<T>);
  Fold<T>(x, e, Wide<T>{0}, std::plus{}, divides ? e.count : 1, out);
}

template <typename T>
void FindExtreme(Reduction kind, const Tensor& x, Extents e, const Tensor& out) {
  using Limits = std::numeric_limits<T>;
  if (kind == Reduction::kMax) {
    const T least = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
    Fold<T>(x, e, least, [](T a, T b) { return a < b || b != b ? b : a; }, 1, out);
  } else {
    const T most = Limits::has_infinity ? Limits::infinity() : Limits::max();
    Fold<T>(x, e, most, [](T a, T b) { return b < a || b != b ? b : a; }, 1, out);
  }
}

}  // namespace

absl::Status Reduce(Reduction kind, const Tensor& x, absl::Span<const bool> reduced,
                    const Tensor& out, Scratch& scratch) {
  // Gathers the reduced axes at the place of the last one, which moves nothing if they are
  // adjacent.
  const int64_t end =
      std::ranges::find(reduced.rbegin(), reduced.rend(), true).base() - reduced.begin();
  Extents extents;
  Dims order;
  const auto take = [&](int64_t& extent, auto wanted) {
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      if (!wanted(axis)) continue;
      order.push_back(axis);
      extent *= x.dim(axis);
    }
  };
  take(extents.outer, [&](int64_t axis) { return axis < end && !reduced[axis]; });
  take(extents.count, [&](int64_t axis) { return reduced[axis]; });
  take(extents.inner, [&](int64_t axis) { return axis >= end; });
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor in, scratch.Contiguous(x.Permute(order)));

  if (kind != Reduction::kMin && kind != Reduction::kMax) {
    return Dispatch<NumberTypes>(x.dtype(),
                                 [&]<typename T>() { Accumulate<T>(kind, in, extents, out); });
  }
  const DType dtype = x.dtype() == DType::kBool ? DType::kUInt8 : x.dtype();
  GRAPHKIT_RETURN_IF_ERROR(Dispatch<RealTypes>(dtype, [&]<typename T>() {
    FindExtreme<T>(kind, in.Bitcast(dtype, in.shape()), extents, out.Bitcast(dtype, out.shape()));
  }));
  if (x.dtype() == DType::kBool && extents.count == 0)
    Copy(Tensor::Scalar(kind == Reduction::kMin), out);
  return absl::OkStatus();
}

}  // namespace graphkit::cpu
