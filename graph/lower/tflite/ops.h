// TensorFlow Lite's ops by family, each in the file of its name, and what the families share.
#pragma once

#include <cmath>

#include "graphkit/graph/lower/tflite/quantization.h"
#include "graphkit/graph/lower/windows.h"

namespace graphkit::lower::tflite {

std::vector<NativeOp> ActivationOps();
std::vector<NativeOp> ArithmeticOps();
std::vector<NativeOp> ArrayOps();
std::vector<NativeOp> ImageOps();
std::vector<NativeOp> LayerOps();
std::vector<NativeOp> RecurrentOps();
std::vector<NativeOp> ReductionOps();
std::vector<NativeOp> SoftmaxOps();

// The inputs that a recurrent op changes. Its lowering gives their new values after its outputs.
std::vector<size_t> StateInputsOf(absl::string_view op);

// Over an image of that shape, from the options.
WindowAxes WindowOf(const Site& op, const Shape& x, const Dims& sizes);

// Floats of [..., inner] by the transpose of weights of [outputs, inner]. If those are quantised,
// each row of `x` is quantised too.
Value MultiplyByWeights(const Value& x, const Operand& weights, bool is_asymmetric);

// A function of int16, from its values at 513 points with straight lines between them.
struct Interpolation {
  // The inputs run from `least` to `most`, and the outputs over a range of that `width`.
  template <typename Real>
  static Interpolation Of(Real (*function)(Real), Real least, Real most, Real width);

  int32_t operator()(int32_t x) const {
    const int32_t base = points[256 + (x >> 7)];
    return base + (((points[257 + (x >> 7)] - base) * (x & 127) + 64) >> 7);
  }

  std::array<int16_t, 513> points{};
};

// Each point is moved so that the error in the middle of its line is shared with the ends.
template <typename Real>
Interpolation Interpolation::Of(Real (*function)(Real), Real least, Real most, Real width) {
  Interpolation table;
  const Real step = (most - least) / 512;
  const auto scaled = [&](Real x) { return function(x) * (Real{65536} / width); };
  const auto stored = [](Real y) {
    return static_cast<int16_t>(y > -32768 ? std::min<Real>(y, 32767) : -32768);
  };
  for (size_t i = 0; i + 1 < table.points.size(); ++i) {
    const Real x = least + static_cast<Real>(i) * step;
    const Real y = std::round(scaled(x));
    const Real error = std::round((scaled(least + static_cast<Real>(i + 1) * step) + y) / 2) -
                       std::round(scaled(x + step / 2));
    table.points[i] = stored(std::isinf(y) ? y : y - std::round(error / 2));
  }
  table.points.back() = stored(std::round(scaled(most)));
  return table;
}

}  // namespace graphkit::lower::tflite
