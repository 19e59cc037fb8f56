#pragma once

#include <cmath>
#include <cstdint>

#include "graphkit/kernels/device/everywhere.h"

namespace graphkit {

// Maps positions along one axis of a resized image to the original. They are worked out in float32,
// as TensorFlow does, because its rounding decides which pixel is taken.
struct Sampler {
  struct Pair {
    GRAPHKIT_EVERYWHERE float Mix(float at_low, float at_high) const {
      return at_low + (at_high - at_low) * weight;
    }

    int64_t low;
    int64_t high;
    float weight;  // Of `high`.
  };

  GRAPHKIT_EVERYWHERE int64_t Nearest(int64_t i) const {
    return Clamp(aligns_corners ? std::round(Scaled(i)) : std::floor(Scaled(i)));
  }

  GRAPHKIT_EVERYWHERE Pair Between(int64_t i) const {
    const float position = Scaled(i) - (has_half_pixel_centers ? 0.5F : 0);
    const float low = std::floor(position);
    return {.low = Clamp(low), .high = Clamp(std::ceil(position)), .weight = position - low};
  }

  GRAPHKIT_EVERYWHERE float Scaled(int64_t i) const {
    return (static_cast<float>(i) + (has_half_pixel_centers ? 0.5F : 0)) * scale;
  }
  GRAPHKIT_EVERYWHERE int64_t Clamp(float position) const {
    const auto whole = static_cast<int64_t>(position);
    return whole < 0 ? 0 : whole < size ? whole : size - 1;
  }

  int64_t size;  // Of the original.
  float scale;
  bool aligns_corners;
  bool has_half_pixel_centers;
};

}  // namespace graphkit
