#include "graphkit/kernels/cpu/fourier.h"

#include <vector>

#include "graphkit/kernels/base/parallel.h"
#include "kissfft/kissfft.hh"

namespace graphkit::cpu {

void FourierTransform(FourierDirection direction, const Tensor& signals) {
  if (signals.size() == 0) return;
  const int64_t length = signals.dim(-1);
  const bool inverse = direction == FourierDirection::kInverse;
  const double scale = inverse ? 1 / static_cast<double>(length) : 1;
  Complex128* data = signals.mutable_data<Complex128>().data();
  ParallelFor(signals.size() / length, 8 * length, [&](int64_t begin, int64_t end) {
    const kissfft<double> plan(length, inverse);  // Holds scratch memory, so it is not shared.
    std::vector<Complex128> spectrum(length);
    for (int64_t row = begin; row < end; ++row) {
      plan.transform(data + row * length, spectrum.data());
      std::ranges::transform(spectrum, data + row * length,
                             [&](Complex128 z) { return z * scale; });
    }
  });
}

}  // namespace graphkit::cpu
