// Layers of 8-bit numbers, for AVX2 and AVX-512. They round as TensorFlow Lite's reference kernels
// do, to the last bit. Tensors are int8 or uint8, and are not empty.
#pragma once

#include "graphkit/kernels/common/routine.h"
#include "graphkit/kernels/common/window.h"
#include "graphkit/kernels/cpu/fixed_point.h"

namespace graphkit::cpu {

// How int32 sums become 8-bit numbers.
struct Requantization {
  std::vector<Multiplier> factors;  // One, or one for each channel.
  int32_t zero_point = 0;
  int32_t low = 0;
  int32_t high = 0;
};

// Over two spatial axes, with channels last. The zero points are within their dtypes' ranges.
struct QuantizedLayer {
  Window window;
  DType input_dtype = DType::kInt8;
  int32_t input_zero = 0;
  Tensor filter;  // [output channels, height, width, input channels of a group], with any strides.
  int32_t filter_zero = 0;
  std::vector<int32_t> bias;  // Or empty.
  Requantization output;  // Without groups, it may have no factors. The int32 sums are then kept.
};

// Depthwise convolutions suit, and those without groups.
bool SuitsQuantizedConvolution(const Window& window);
// run(input, ignored, output). It uses VNNI if that is allowed and the processor has it.
absl::StatusOr<Routine> QuantizedConvolution(const QuantizedLayer& layer, bool allows_vnni = true);

// Rounds float32 with halves away from zero, and NaN to 0. `to` needs no factors. Only where
// GemmLanes() is not 0, as for the next one.
void EncodeBytes(const Tensor& steps, const Requantization& to, const Tensor& out);

// An operand of a sum, which stands for (x - zero_point) * 2^kHeadroom * factor.
struct Addend {
  static constexpr int kHeadroom = 20;

  int32_t zero_point = 0;
  Multiplier factor;
};

// All three tensors have one size.
void AddQuantized(const Tensor& a, const Addend& of_a, const Tensor& b, const Addend& of_b,
                  const Requantization& to, const Tensor& out);

}  // namespace graphkit::cpu
