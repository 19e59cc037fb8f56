#pragma once

#include <vector>

#include "graphkit/kernels/common/window.h"
#include "graphkit/kernels/tensor/scratch.h"

namespace graphkit::cpu {

// Tells which inputs Winograd's method computes well enough. It rounds several times as coarsely as
// a direct convolution, and it spreads the rounding of each term over a whole tile, also to outputs
// that the term has no part in. So no term may be large, or dwarf its neighbours. Thread-safe.
class WinogradGuard {
 public:
  // The arguments are as for WinogradConvolution, and `scale` may be null. Returns Unimplemented if
  // the weights themselves are too uneven, or are not finite.
  static absl::StatusOr<WinogradGuard> Make(const Window& window, const Tensor& filter,
                                            const Tensor& scale);

  // False too if the input holds a NaN or an infinity.
  absl::StatusOr<bool> Admits(const Tensor& input, Scratch& scratch) const;

 private:
  WinogradGuard(const Window& window, std::vector<float> gains);

  bool IsEven(const float* plane, int64_t y, int64_t x) const;

  WindowAxis down_;
  WindowAxis across_;
  // For each input channel, the largest sum of its squared weights in any output channel.
  std::vector<float> gains_;
};

}  // namespace graphkit::cpu
