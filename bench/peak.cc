// Prints the GFLOP/s of multiply-adds that wait for nothing, on that many threads, and oneDNN's
// version.
#include <iostream>

#include "dnnl.h"
#include "graphkit/kernels/base/parallel.h"
#include "timing.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "peak.cc"
// clang-format off
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Returns how many operations it did.
double Spin(float factor, float& result) {
  constexpr int kRounds = 5'000'000;
  constexpr hn::CappedTag<float, 16> kTag;
  std::array<hn::Vec<decltype(kTag)>, 12> sums;
  for (float start = 0; auto& sum : sums) sum = hn::Set(kTag, ++start);
  for (int i = 0; i < kRounds; ++i) {
#pragma GCC unroll 12
    for (auto& sum : sums) sum = hn::MulAdd(sum, hn::Set(kTag, factor), hn::Set(kTag, factor));
  }
  for (const auto& sum : sums) result += hn::GetLane(sum);
  return 2.0 * kRounds * sums.size() * hn::MaxLanes(kTag);
}

}  // namespace HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
HWY_EXPORT(Spin);

int main(int argc, char** argv) {
  const int threads = argc > 1 ? std::stoi(argv[1]) : 1;
  const graphkit::ThreadCountScope scope(threads);
  std::vector<float> results(threads);
  std::vector<double> flops(threads);
  const double microseconds =
      Microseconds(1, [&] {
        graphkit::ParallelFor(threads, 1 << 20, [&](int64_t i, int64_t /*end*/) {
          flops[i] = HWY_DYNAMIC_DISPATCH(Spin)(0.5F, results[i]);
        });
      }).front();
  std::cout << static_cast<int>(flops[0] * threads / microseconds / 1e3) << " "
            << dnnl_version()->major << "." << dnnl_version()->minor << "\n";
}
#endif
