#include "graphkit/kernels/cpu/fourier.h"

#include <vector>

#include "graphkit/kernels/base/parallel.h"
#include "unsupported/Eigen/FFT"

namespace graphkit::cpu {

void FourierTransform(FourierDirection direction, const Tensor& signals) {
  // One point is its own transform, and Eigen cannot do it.
  if (signals.size() == 0 || signals.dim(-1) == 1) return;
  const int64_t length = signals.dim(-1);
  Complex128* data = signals.mutable_data<Complex128>().data();
  ParallelFor(signals.size() / length, 8 * length, [&](int64_t begin, int64_t end) {
    Eigen::FFT<double> fft;  // Holds scratch memory, so it is not shared.
    std::vector<Complex128> result(length);
    for (Complex128* row = data + begin * length; row != data + end * length; row += length) {
      direction == FourierDirection::kInverse ? fft.inv(result.data(), row, length)
                                              : fft.fwd(result.data(), row, length);
      std::ranges::copy(result, row);
    }
  });
}

}  // namespace graphkit::cpu
