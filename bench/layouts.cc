// Times layout conversions beside a copy of the same bytes, and container expressions beside loops
// written by hand, all on the same threads. layouts.py runs this in turns with the peers. Each line
// has a name, then the two times in microseconds.
#include <cstring>
#include <iostream>

#include "graphkit/kernels/container/container.h"
#include "graphkit/kernels/layout/layout.h"
#include "graphkit/kernels/tensor/random.h"
#include "timing.h"

namespace {

using namespace graphkit;

void TimeConversion(const char* name, DType dtype, const Shape& nhwc, Layout from, Layout to) {
  const Tensor x =
      RandomTensor({dtype, ConvertLayout(nhwc, Layout::kNHWC, from).value()}, 1, 0, 100).value();
  const Tensor out = ConvertLayout(x, from, to).value();
  const double converted =
      MedianMicroseconds(5, [&] { GRAPHKIT_CHECK(ConvertLayout(x, from, to, out).ok()); });
  const double copied = MedianMicroseconds(5, [&] {
    ParallelFor(x.byte_size(), 1, [&](int64_t begin, int64_t end) {
      std::memcpy(out.mutable_bytes() + begin, x.bytes() + begin, end - begin);
    });
  });
  std::cout << name << ":" << ToString(from) << ":" << ToString(to) << " " << converted << " "
            << copied << "\n";
}

// As fast as a loop gets at the flags that the expression is compiled with.
[[gnu::noinline]] void ByHand(float* __restrict a, const float* __restrict b,
                              const float* __restrict c, const float* __restrict d, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) a[i] = b[i] * c[i] + d[i];
}

void TimeExpression(int64_t side, int repeats) {
  const Extents<2> shape = {side, side};
  TensorContainer<Cpu, 2, float> a(shape, 0.0F);
  const TensorContainer<Cpu, 2, float> b(shape, 1.5F);
  const TensorContainer<Cpu, 2, float> c(shape, 2.0F);
  const TensorContainer<Cpu, 2, float> d(shape, 3.0F);
  const double lazy = MedianMicroseconds(repeats, [&] { a = b * c + d; });
  GRAPHKIT_CHECK(a[side - 1][side - 1] == 6);
  const double by_hand = MedianMicroseconds(repeats, [&] {
    ParallelFor(a.size(), 1, [&](int64_t i, int64_t end) {
      ByHand(a.data() + i, b.data() + i, c.data() + i, d.data() + i, end - i);
    });
  });
  std::cout << "expression:" << side << " " << lazy << " " << by_hand << "\n";
}

}  // namespace

int main() {
  using enum Layout;
  for (const auto& [from, to] : {std::pair{kNHWC, kNCHW}, {kNCHW, kNHWC}}) {
    TimeConversion("wide", DType::kFloat32, {32, 56, 56, 64}, from, to);
    TimeConversion("rgb", DType::kFloat32, {32, 224, 224, 3}, from, to);
  }
  for (const auto& [from, to] : {std::pair{kNHWC, kNCHW_VECT_C},
                                 {kNCHW_VECT_C, kNHWC},
                                 {kNCHW, kNCHW_VECT_C},
                                 {kNCHW_VECT_C, kNCHW}})
    TimeConversion("int8", DType::kInt8, {32, 56, 56, 64}, from, to);
  TimeExpression(128, 2000);
  TimeExpression(2048, 5);
}
