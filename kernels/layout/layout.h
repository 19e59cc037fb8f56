// The orders in which the axes of images and of filters come, and conversions between them.
//
//   NHWCToNCHW(image)                                           // A Tensor, a Shape or an Expr.
//   NHWCToNCHW(std::vector{1, 2, 2, 1})                         // Strides: {1, 1, 2, 2}.
//   ConvertLayout(filter, Layout::kHWIO, Layout::kOIHW_VECT_I)
//
// None of these changes its argument. Errors say what does not fit.
#pragma once

#include <string>
#include <vector>

#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {

// N is the batch, C the channels, and D, H and W are spatial. O and I are a filter's output and
// input channels. In a VECT layout, C or I counts groups of channels, and one more axis at the end
// has the lanes of each group.
enum class Layout : uint8_t {
  kNWC,
  kNCW,
  kNHWC,
  kNCHW,
  kNCHW_VECT_C,
  kNDHWC,
  kNCDHW,
  kNCDHW_VECT_C,
  kHWIO,
  kOIHW,
  kOHWI,
  kOIHW_VECT_I,
};

std::string ToString(Layout layout);
// In any case. The error lists the layouts.
absl::StatusOr<Layout> ParseLayout(absl::string_view name);

struct LayoutOptions {
  int64_t lanes = 4;  // Of a VECT layout: 4 or 32.
  // Adds channels of zeros to fill the last group, which is otherwise an error.
  bool pad_channels = false;
};

// Some of the rows of a larger tensor, as TensorFlow holds the gradient of a gather.
struct IndexedSlices {
  Tensor values;   // The rows.
  Tensor indices;  // Which they are.
  Shape dense_shape = Shape::UnknownRank();
};

// How to get from one layout to another with TensorFlow's ops, in this order.
struct LayoutSteps {
  int64_t padding = 0;                 // Channels of zeros to add.
  Shape split = Shape::UnknownRank();  // If it has a rank, a reshape that gives the lanes an axis.
  Dims order;                          // A transposition.
  Shape result;                        // If it has fewer axes, a reshape that merges the lanes in.
  int64_t channel_axis = 0;            // In the first reshape, or else in the last.
};
absl::StatusOr<LayoutSteps> PlanLayout(const Shape& shape, Layout from, Layout to,
                                       const LayoutOptions& options = {});

// Sizes, and the rank, may be unknown.
absl::StatusOr<Shape> ConvertLayout(const Shape& shape, Layout from, Layout to,
                                    const LayoutOptions& options = {});

// Into a new, contiguous tensor. `x` may have any dtype and any strides.
absl::StatusOr<Tensor> ConvertLayout(const Tensor& x, Layout from, Layout to,
                                     const LayoutOptions& options = {});
// Into `out`, which has the dtype and the shape of the result, and does not overlap `x`.
absl::Status ConvertLayout(const Tensor& x, Layout from, Layout to, const Tensor& out,
                           const LayoutOptions& options = {});

// The rows keep their indices, so both layouts must have the same first axis.
absl::StatusOr<IndexedSlices> ConvertLayout(const IndexedSlices& x, Layout from, Layout to,
                                            const LayoutOptions& options = {});

// For each axis of `to`, where it is in `from`. Lanes do not count as an axis.
absl::StatusOr<Dims> AxisOrder(Layout from, Layout to);

// A list with an entry for each axis, such as strides or ksize, is only put in order. As in
// TensorFlow's attrs, it has none for the lanes.
template <typename List>
  requires requires(List list) { list.push_back(list[0]); }
absl::StatusOr<List> ConvertLayout(const List& list, Layout from, Layout to,
                                   const LayoutOptions& /*options*/ = {}) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims order, AxisOrder(from, to));
  GRAPHKIT_REQUIRE(list.size() == order.size(), "a list for ", from, " has ", order.size(),
                   " entries, not ", list.size());
  List converted;
  for (const int64_t axis : order) converted.push_back(list[axis]);
  return converted;
}

namespace internal {

// How many axes `x` has, not counting `lanes` of them; 4 if that is not known.
template <typename X>
int AxisCount(const X& x, int lanes) {
  if constexpr (std::is_same_v<X, Shape>) {
    return x.has_rank() ? x.rank() - lanes : 4;
  } else if constexpr (std::is_same_v<X, IndexedSlices>) {
    return AxisCount(x.values, lanes);
  } else if constexpr (requires { x.shape(); }) {
    return AxisCount(x.shape(), lanes);
  } else {
    return static_cast<int>(x.size());
  }
}

constexpr Layout ChannelsLast(int axes) {
  return axes == 3 ? Layout::kNWC : axes == 5 ? Layout::kNDHWC : Layout::kNHWC;
}
constexpr Layout ChannelsFirst(int axes) {
  return axes == 3 ? Layout::kNCW : axes == 5 ? Layout::kNCDHW : Layout::kNCHW;
}
constexpr Layout Vectorized(int axes) {
  return axes == 5 ? Layout::kNCDHW_VECT_C : Layout::kNCHW_VECT_C;
}

}  // namespace internal

// TensorFlow's four names. They take all that ConvertLayout() does, and as there, they go by the
// rank: the first two also serve NWC and NDHWC, and the others NDHWC.

template <typename X = Shape, typename More = LayoutOptions>
auto NHWCToNCHW(const X& x, const More& out_or_options = {}) {
  const int axes = internal::AxisCount(x, 0);
  return ConvertLayout(x, internal::ChannelsLast(axes), internal::ChannelsFirst(axes),
                       out_or_options);
}

template <typename X = Shape, typename More = LayoutOptions>
auto NCHWToNHWC(const X& x, const More& out_or_options = {}) {
  const int axes = internal::AxisCount(x, 0);
  return ConvertLayout(x, internal::ChannelsFirst(axes), internal::ChannelsLast(axes),
                       out_or_options);
}

template <typename X = Shape, typename More = LayoutOptions>
auto NHWCToNCHW_VECT_C(const X& x, const More& out_or_options = {}) {
  const int axes = std::max(internal::AxisCount(x, 0), 4);
  return ConvertLayout(x, internal::ChannelsLast(axes), internal::Vectorized(axes), out_or_options);
}

template <typename X = Shape, typename More = LayoutOptions>
auto NCHW_VECT_CToNHWC(const X& x, const More& out_or_options = {}) {
  const int axes = std::max(internal::AxisCount(x, 1), 4);
  return ConvertLayout(x, internal::Vectorized(axes), internal::ChannelsLast(axes), out_or_options);
}

}  // namespace graphkit
