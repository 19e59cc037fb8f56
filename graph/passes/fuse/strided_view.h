#pragma once

#include <optional>

#include "graphkit/kernels/tensor/shape.h"

namespace graphkit {

// Where the elements of a value would lie in another's memory, if the ops between the two moved
// nothing. No shape is empty, and an axis of size 1 has a stride of 0.
struct StridedView {
  static StridedView Dense(const Shape& shape);

  // Axis i of the result is axis order[i] of this.
  StridedView Permuted(const Dims& order) const;
  StridedView BroadcastTo(const Shape& wider) const;
  // Nothing if that needs a copy. `other` has as many elements.
  std::optional<StridedView> Reshaped(const Shape& other) const;
  // Each axis has a letter in `labels`. The result has the axes `wanted`, with these sizes, and
  // broadcasts to them. Nothing if an axis would be lost, or has another size.
  std::optional<StridedView> Arranged(absl::string_view labels, absl::string_view wanted,
                                      const Shape& sizes) const;

  Shape shape;
  Dims strides;
};

}  // namespace graphkit
