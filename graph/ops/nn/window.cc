#include "graphkit/graph/ops/nn/window.h"

#include <algorithm>
#include <limits>

namespace graphkit {
namespace {

// Keeps the arithmetic below far from overflow.
constexpr int64_t kMaxEntry = std::numeric_limits<int32_t>::max();

// Takes `per_axis` entries for each axis, and returns those of the spatial axes. The others must be
// `neutral`, which is also the least that any may be.
absl::StatusOr<Dims> Spatial(const Attrs& attrs, absl::string_view name, int rank, int64_t per_axis,
                             int64_t neutral) {
  const Dims all = attrs.GetOr(name, Dims(rank * per_axis, neutral));
  GRAPHKIT_REQUIRE(std::ssize(all) == rank * per_axis, name, " must have ", rank * per_axis,
                   " entries, not ", FormatDims(all));
  const int64_t first = (IsChannelsFirst(attrs) ? 2 : 1) * per_axis;
  const int64_t end = first + (rank - 2) * per_axis;
  for (int64_t i = 0; i < std::ssize(all); ++i) {
    GRAPHKIT_REQUIRE(all[i] >= neutral && all[i] <= kMaxEntry, name, " ", FormatDims(all),
                     " is out of range");
    GRAPHKIT_REQUIRE(all[i] == neutral || (i >= first && i < end), name, " ", FormatDims(all),
                     " must be ", neutral, " for the batch and the channels");
  }
  return Dims(all.begin() + first, all.begin() + end);
}

constexpr auto kWindowCounts = std::to_array<std::pair<const char*, int64_t Window::*>>({
    {"batch", &Window::batch},
    {"in_channels", &Window::in_channels},
    {"out_channels", &Window::out_channels},
    {"groups", &Window::groups},
});
constexpr auto kWindowLists = std::to_array<std::pair<const char*, int64_t WindowAxis::*>>({
    {"input", &WindowAxis::input},
    {"output", &WindowAxis::output},
    {"size", &WindowAxis::size},
    {"strides", &WindowAxis::stride},
    {"dilations", &WindowAxis::dilation},
    {"pad_before", &WindowAxis::pad_before},
    {"pad_after", &WindowAxis::pad_after},
});

}  // namespace

absl::StatusOr<Dims> SpatialEntries(const Attrs& attrs, absl::string_view name, int rank) {
  return Spatial(attrs, name, rank, 1, 1);
}

absl::StatusOr<Window> SlideWindow(const Attrs& attrs, const Shape& image, const Dims& sizes) {
  const int rank = static_cast<int>(sizes.size()) + 2;
  GRAPHKIT_REQUIRE(attrs.Get<std::string>("data_format") != "NCHW_VECT_C",
                   "NCHW_VECT_C is not supported");
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape input, WithRank(image, rank, "the input"));
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims strides, SpatialEntries(attrs, "strides", rank));
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims dilations, SpatialEntries(attrs, "dilations", rank));
  const auto& padding = attrs.Get<std::string>("padding");
  Dims pads(2 * sizes.size(), 0);
  if (padding == "EXPLICIT") {
    GRAPHKIT_ASSIGN_OR_RETURN(pads, Spatial(attrs, "explicit_paddings", rank, 2, 0));
  }

  Window window{.batch = input[0], .channels_first = IsChannelsFirst(attrs)};
  window.in_channels = window.out_channels = input[window.channels_first ? 1 : -1];
  for (int64_t i = 0; i < std::ssize(sizes); ++i) {
    GRAPHKIT_REQUIRE(sizes[i] != 0 && sizes[i] <= kMaxEntry, "the window ", FormatDims(sizes),
                     " is out of range");
    WindowAxis axis{.input = input[i + (window.channels_first ? 2 : 1)],
                    .size = sizes[i],
                    .stride = strides[i],
                    .dilation = dilations[i],
                    .pad_before = pads[2 * i],
                    .pad_after = pads[2 * i + 1]};
    if (axis.input == kUnknownDim || (axis.size == kUnknownDim && padding != "SAME")) {
      axis.output = kUnknownDim;
    } else if (padding == "SAME") {
      axis.output = (axis.input + axis.stride - 1) / axis.stride;
      const int64_t total =
          std::max<int64_t>(0, (axis.output - 1) * axis.stride + axis.extent() - axis.input);
      axis.pad_before = total / 2;
      axis.pad_after = total - axis.pad_before;
    } else {
      axis.output = (axis.input + axis.pad_before + axis.pad_after - axis.extent() + axis.stride) /
                    axis.stride;
      GRAPHKIT_REQUIRE(axis.output >= 0, "a window of ", FormatDims(sizes), " does not fit in ",
                       input);
    }
    window.axes.push_back(axis);
  }
  return window;
}

absl::StatusOr<Window> ConvolutionWindow(OpKind kind, const Attrs& attrs, const Shape& input,
                                         const Shape& weights) {
  GRAPHKIT_ASSIGN_OR_RETURN(
      const Shape filter, WithRank(weights, kind == OpKind::kConvolution3D ? 5 : 4, "the filter"));
  GRAPHKIT_ASSIGN_OR_RETURN(
      Window window, SlideWindow(attrs, input, SubShape(filter, 0, filter.rank() - 2).dims()));
  const int64_t channels = window.in_channels;
  const int64_t depth = filter[-2];
  const auto mismatch = [&] {
    return Invalid("a filter of shape ", filter, " does not suit the channels of ", input);
  };
  if (depth == 0 || channels == 0 || !Divides(depth, channels)) return mismatch();
  if (kind == OpKind::kDepthwiseConvolution) {
    if (!Compatible(depth, channels)) return mismatch();
    window.groups = std::max(depth, channels);
    window.out_channels = MultiplySizes(window.groups, filter[-1]);
  } else {
    window.groups = DivideSize(channels, depth);
    window.out_channels = filter[-1];
    if (!Divides(window.groups, window.out_channels)) return mismatch();
  }
  return window;
}

void WriteWindow(const Window& window, Attrs& attrs) {
  attrs.Add("channels_first", window.channels_first);
  for (const auto& [name, field] : kWindowCounts) attrs.Add(name, window.*field);
  for (const auto& [name, field] : kWindowLists) attrs.Add(name, window.Each(field));
}

Window ReadWindow(const Attrs& attrs) {
  Window window = {.channels_first = attrs.Get<bool>("channels_first")};
  for (const auto& [name, field] : kWindowCounts) window.*field = attrs.Get<int64_t>(name);
  for (const auto& [name, field] : kWindowLists) {
    const Dims& list = attrs.Get<Dims>(name);
    window.axes.resize(list.size());
    for (size_t i = 0; i < list.size(); ++i) window.axes[i].*field = list[i];
  }
  return window;
}

}  // namespace graphkit
