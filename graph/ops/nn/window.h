// From the attrs of convolution and pooling ops to their geometry. Sizes may be unknown.
#pragma once

#include "graphkit/graph/ops/core/rules.h"
#include "graphkit/kernels/common/window.h"

namespace graphkit {

// How a window of `sizes` slides over `image`, by the attrs strides, dilations, padding,
// explicit_paddings and data_format. The output keeps the input's channels.
absl::StatusOr<Window> SlideWindow(const Attrs& attrs, const Shape& image, const Dims& sizes);

// The spatial entries of an attr that has one for each axis, and 1 for the batch and the channels.
absl::StatusOr<Dims> SpatialEntries(const Attrs& attrs, absl::string_view name, int rank);

// `kind` is one of the three kinds of convolution.
absl::StatusOr<Window> ConvolutionWindow(OpKind kind, const Attrs& attrs, const Shape& input,
                                         const Shape& weights);

// For internal ops, whose attrs spell the whole window out.
void WriteWindow(const Window& window, Attrs& attrs);
Window ReadWindow(const Attrs& attrs);

}  // namespace graphkit
