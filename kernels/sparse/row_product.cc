#include "graphkit/kernels/sparse/row_product.h"

#include <array>

#include "graphkit/kernels/sparse/entries.h"
#include "graphkit/kernels/tensor/dispatch.h"

// Highway compiles the first half of this file once per instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "graphkit/kernels/sparse/row_product.cc"
// clang-format off
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace graphkit::sparse::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The entries of one row, and the matrix whose rows they pick.
template <typename T>
struct Terms {
  const int64_t* columns;
  const T* values;
  int64_t count;
  int64_t remaining;  // In this row and all after it.
  const T* b;
  int64_t width;
};

// Sums strips of kVectors in registers, from column `x` for as far as they fit. The rows of `b` lie
// anywhere in memory, so each is asked for well before its turn.
template <int kVectors, typename Tag, typename T>
void SumStrips(Tag tag, const Terms<T>& row, T* out, int64_t& x) {
  constexpr int64_t kLanes = hn::MaxLanes(Tag());
  constexpr int64_t kAhead = 12;
  for (; x + kVectors * kLanes <= row.width; x += kVectors * kLanes) {
    std::array<hn::Vec<Tag>, kVectors> sums;
#pragma GCC unroll 8
    for (auto& sum : sums) sum = hn::Zero(tag);
    for (int64_t i = 0; i < row.count; ++i) {
      const T* later = row.b + row.columns[std::min(i + kAhead, row.remaining - 1)] * row.width + x;
      const T* in = row.b + row.columns[i] * row.width + x;
      const auto factor = hn::Set(tag, row.values[i]);
#pragma GCC unroll 8
      for (int64_t k = 0; k < kVectors; ++k) {
        if (k * kLanes * sizeof(T) % 64 == 0) __builtin_prefetch(later + k * kLanes);
        sums[k] = hn::MulAdd(factor, hn::LoadU(tag, in + k * kLanes), sums[k]);
      }
    }
#pragma GCC unroll 8
    for (int64_t k = 0; k < kVectors; ++k) hn::StoreU(sums[k], tag, out + x + k * kLanes);
  }
}

template <typename T>
void MultiplyRows(const CooTensor& a, const Tensor& b, const Tensor& out, int64_t begin,
                  int64_t end) {
  const absl::Span<const int64_t> rows = Along(a, 0);
  const int64_t* columns = Along(a, 1).data();
  const T* values = a.values().data<T>().data();
  Terms<T> row = {.b = b.data<T>().data(), .width = b.dim(1)};
  T* sums = out.mutable_data<T>().data() + begin * row.width;
  int64_t next = std::ranges::lower_bound(rows, begin) - rows.begin();
  for (int64_t y = begin; y < end; ++y, sums += row.width) {
    row.columns = columns + next;
    row.values = values + next;
    row.remaining = std::ssize(rows) - next;
    for (row.count = 0; row.count < row.remaining && rows[next] == y; ++next) ++row.count;
    if constexpr (std::is_floating_point_v<T>) {
      constexpr hn::CappedTag<T, 64 / sizeof(T)> kTag;
      int64_t x = 0;
      SumStrips<8>(kTag, row, sums, x);
      SumStrips<4>(kTag, row, sums, x);
      SumStrips<1>(kTag, row, sums, x);
      SumStrips<1>(hn::CappedTag<T, 1>(), row, sums, x);
    } else {
      std::fill_n(sums, row.width, T{});
      for (int64_t i = 0; i < row.count; ++i) {
        for (int64_t x = 0; x < row.width; ++x)
          sums[x] += row.values[i] * row.b[row.columns[i] * row.width + x];
      }
    }
  }
}

RowMultiplier FloatMultiplier(DType dtype) {
  return dtype == DType::kFloat32 ? MultiplyRows<float> : MultiplyRows<double>;
}

}  // namespace
}  // namespace graphkit::sparse::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphkit::sparse {

HWY_EXPORT(FloatMultiplier);

absl::StatusOr<RowMultiplier> RowMultiplierFor(DType dtype) {
  if (dtype == DType::kFloat32 || dtype == DType::kFloat64)
    return HWY_DYNAMIC_DISPATCH(FloatMultiplier)(dtype);
  RowMultiplier plain = nullptr;
  GRAPHKIT_RETURN_IF_ERROR((Dispatch<IntegerTypes::And<Complex64, Complex128>>(
      dtype, [&]<typename T>() { plain = HWY_STATIC_DISPATCH(MultiplyRows)<T>; })));
  return plain;
}

}  // namespace graphkit::sparse
#endif
