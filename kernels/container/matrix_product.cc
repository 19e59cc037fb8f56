// The container's own product of floats. That of kernels/cpu/gemm.h cannot serve here: it is only
// for float32 on AVX2 or AVX-512, with contiguous rows in A.
#include "graphkit/kernels/container/matrix_product.h"

#include <array>
#include <vector>

#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/tensor/enqueue.h"
#include "graphkit/kernels/tensor/product.h"

// Highway compiles the first half of this file once per instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "graphkit/kernels/container/matrix_product.cc"
// clang-format off
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace graphkit::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// A tile of the result is kept in registers: 6 rows of 2 vectors. The panel of `b` that it needs
// stays in the first cache while a block of `a`, in the second, passes by.
constexpr int64_t kTileRows = 6;
constexpr int64_t kDepth = 256;
constexpr int64_t kBlockRows = 24 * kTileRows;

template <typename T>
using Tag = hn::CappedTag<T, 64 / sizeof(T)>;
template <typename T>
constexpr int64_t kLanes = hn::MaxLanes(Tag<T>());

// Copies rows [first, end) and `depth` columns from `column`, in strips of kStrip rows that each go
// column by column. Rows past the end are zeros.
template <typename T, int64_t kStrip>
void Pack(const Tensor& matrix, int64_t first, int64_t end, int64_t column, int64_t depth, T* out) {
  const int64_t down = matrix.strides()[0];
  const int64_t across = matrix.strides()[1];
  for (int64_t row = first; row < end; row += kStrip) {
    const T* in = reinterpret_cast<const T*>(matrix.bytes()) + row * down + column * across;
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t i = 0; i < kStrip; ++i)
        *out++ = row + i < end ? in[i * down + k * across] : T{0};
    }
  }
}

template <typename T>
void AddTile(const T* a, const T* b, int64_t depth, T* out, int64_t pitch, int64_t rows,
             int64_t columns) {
  constexpr Tag<T> kTag;
  std::array<hn::Vec<Tag<T>>, 2 * kTileRows> sums;
  sums.fill(hn::Zero(kTag));
  for (int64_t k = 0; k < depth; ++k, a += kTileRows, b += 2 * kLanes<T>) {
    const auto left = hn::LoadU(kTag, b);
    const auto right = hn::LoadU(kTag, b + kLanes<T>);
#pragma GCC unroll 6
    for (int64_t i = 0; i < kTileRows; ++i) {
      sums[2 * i] = hn::MulAdd(hn::Set(kTag, a[i]), left, sums[2 * i]);
      sums[2 * i + 1] = hn::MulAdd(hn::Set(kTag, a[i]), right, sums[2 * i + 1]);
    }
  }
  std::array<T, 2 * kTileRows * kLanes<T>> tile;
#pragma GCC unroll 12
  for (int64_t i = 0; i < 2 * kTileRows; ++i) hn::StoreU(sums[i], kTag, &tile[i * kLanes<T>]);
  for (int64_t i = 0; i < rows; ++i, out += pitch) {
    const T* row = &tile[2 * i * kLanes<T>];
    int64_t j = 0;
    for (; j + kLanes<T> <= columns; j += kLanes<T>)
      hn::StoreU(hn::Add(hn::LoadU(kTag, out + j), hn::LoadU(kTag, row + j)), kTag, out + j);
    for (; j < columns; ++j) out[j] += row[j];
  }
}

template <typename T>
void AddProduct(const Tensor& a, const Tensor& b, const Tensor& out) {
  constexpr int64_t kPanel = 2 * kLanes<T>;
  const Tensor columns_of_b = b.Permute({1, 0});
  const int64_t columns = out.dim(1);
  const int64_t pitch = out.strides()[0];
  std::vector<T> panels((columns + kPanel - 1) / kPanel * kPanel * std::min(kDepth, a.dim(1)));
  for (int64_t k = 0; k < a.dim(1); k += kDepth) {
    const int64_t depth = std::min(kDepth, a.dim(1) - k);
    Pack<T, kPanel>(columns_of_b, 0, columns, k, depth, panels.data());
    ParallelFor(out.dim(0), columns * depth / kPanel, [&](int64_t begin, int64_t end) {
      std::vector<T> block((std::min(kBlockRows, end - begin) + kTileRows) * depth);
      for (int64_t first = begin; first < end; first += kBlockRows) {
        const int64_t rows = std::min(kBlockRows, end - first);
        Pack<T, kTileRows>(a, first, first + rows, k, depth, block.data());
        T* corner = reinterpret_cast<T*>(out.mutable_bytes()) + first * pitch;
        for (int64_t j = 0; j < columns; j += kPanel) {
          for (int64_t i = 0; i < rows; i += kTileRows) {
            AddTile(&block[i * depth], &panels[j * depth], depth, corner + i * pitch + j, pitch,
                    std::min(kTileRows, rows - i), std::min(kPanel, columns - j));
          }
        }
      }
    });
  }
}

void AddFloatProduct(const Tensor& a, const Tensor& b, const Tensor& out) {
  out.dtype() == DType::kFloat32 ? AddProduct<float>(a, b, out) : AddProduct<double>(a, b, out);
}

}  // namespace
}  // namespace graphkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphkit {

HWY_EXPORT(AddFloatProduct);

absl::Status lazy::MultiplyMatrices(const Tensor& a, const Tensor& b, const Tensor& out) {
  if (out.device() != nullptr) {
    Scratch scratch(out.device());
    GRAPHKIT_RETURN_IF_ERROR(gpu::EnqueueProduct(a, b, out, {}, scratch));
    return Await(out);
  }
  if (out.dtype() != DType::kFloat32 && out.dtype() != DType::kFloat64)
    return MultiplyInLoops(a, b, out);
  FillWithZeros(out);
  HWY_DYNAMIC_DISPATCH(AddFloatProduct)(a, b, out);
  return absl::OkStatus();
}

}  // namespace graphkit
#endif
