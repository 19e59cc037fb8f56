// Convolutions and poolings as both formats need them: with channels last, any padding, and one to
// three spatial axes.
#pragma once

#include "graphkit/graph/lower/value.h"
#include "graphkit/kernels/common/window.h"

namespace graphkit::lower {

using WindowAxes = std::vector<WindowAxis>;

// Checks that the sizes are in a range in which nothing overflows.
void ExpectSane(const WindowAxis& axis);
// The same, and fills in the output from the padding.
WindowAxis Settled(WindowAxis axis);
// The same with the padding that keeps every `stride`-th position. The odd one goes at the end,
// unless `pads_more_before`.
WindowAxis SamePadded(WindowAxis axis, bool pads_more_before = false);
WindowAxes Unpadded(WindowAxes axes);
// One field of each axis, between those for the batch and the channels.
Dims PerAxis(const WindowAxes& axes, int64_t WindowAxis::* field, int64_t neutral);

// The filter is [spatial..., input channels of a group, output channels].
Value Convolve(const Value& x, const Value& filter, const WindowAxes& axes);
// Spreads `x`, whose sizes are the axes' outputs, over their inputs. The filter is [spatial...,
// output channels of a group, input channels]. Padding may be negative.
Value ConvolveTransposed(const Value& x, const Value& filter, const WindowAxes& axes,
                         int64_t groups = 1);

// For integers less their zero points, which must fit int16. The filter is [output channels,
// spatial..., input channels of a group], and there are at most two spatial axes. The exact sums
// are int32 or int64.
Value ConvolveIntegers(const Value& x, const Value& filter, const WindowAxes& axes, DType sums);
// Likewise [..., rows, inner] by the transpose of [..., columns, inner].
Value MultiplyIntegers(const Value& a, const Value& transposed_b, DType sums);

Value MaxPool(const Value& x, const WindowAxes& axes);
// The mean over each window, in which padding counts as zeros.
Value PaddedMean(const Value& x, const WindowAxes& axes);
// The mean over the part of each window that lies within `counted`, which are the same axes with
// as much padding as counts.
Value AveragePool(const Value& x, const WindowAxes& axes, const WindowAxes& counted);
// How many elements that part has, as float32 [spatial..., 1].
Value WindowCounts(const WindowAxes& axes, const WindowAxes& counted);
// What each position of the window sees, stacked in a new first axis.
Value Taps(const Value& x, const WindowAxes& axes, const Value& fill);

// The least value that `dtype` has, or minus infinity.
Value Lowest(DType dtype);

}  // namespace graphkit::lower
