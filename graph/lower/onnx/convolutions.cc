// Convolutions and poolings.
#include <algorithm>

#include "graphkit/graph/lower/onnx/ops.h"

namespace graphkit::lower::onnx {
namespace {

// What the attrs say of each spatial axis, with neither its input nor its output.
WindowAxes StatedAxes(const Site& op, const Dims& sizes) {
  const size_t rank = sizes.size();
  const Dims strides = op.Ints("strides", Dims(rank, 1));
  const Dims dilations = op.Ints("dilations", Dims(rank, 1));
  const Dims pads = op.Ints("pads", Dims(2 * rank, 0));
  Ensure(strides.size() == rank && dilations.size() == rank && pads.size() == 2 * rank,
         "the strides, the dilations or the pads do not suit a window of ", FormatDims(sizes));
  Ensure(op.Ints("kernel_shape", sizes) == sizes, "the kernel_shape is not that of the weights, ",
         FormatDims(sizes));
  WindowAxes axes;
  for (size_t i = 0; i < rank; ++i) {
    axes.push_back({.size = sizes[i],
                    .stride = strides[i],
                    .dilation = dilations[i],
                    .pad_before = pads[i],
                    .pad_after = pads[rank + i]});
    ExpectSane(axes.back());
  }
  return axes;
}

std::string AutoPadOf(const Site& op) {
  std::string mode = op.Has("auto_pad") ? op.String("auto_pad") : "";
  Ensure(mode.empty() || mode == "NOTSET" || mode == "VALID" || mode == "SAME_UPPER" ||
             mode == "SAME_LOWER",
         "there is no auto_pad ", Quote(mode));
  return mode;
}

// With ceil_mode, one more window is taken if it starts before the padding at the end.
WindowAxes WithLastWindows(const Site& op, WindowAxes axes) {
  for (WindowAxis& axis : axes) {
    const int64_t next = axis.output * axis.stride;
    const int64_t end = axis.pad_before + axis.input + axis.pad_after;
    if (!op.Flag("ceil_mode") || next - axis.stride + axis.extent() == end ||
        next >= axis.pad_before + axis.input)
      continue;
    ++axis.output;
    axis.pad_after += next + axis.extent() - end;
  }
  return axes;
}

// [outputs, inputs, spatial...] as [spatial..., inputs, outputs].
Value SpatialFirst(const Value& weights) {
  Dims order = AxesUpTo(weights.rank(), 2);
  order.insert(order.end(), {1, 0});
  return Rearranged(weights, order);
}

Value Biased(const Value& image, const Value& bias) {
  return ToChannelsFirst(bias ? image + bias : image);
}

Values Conv(const Site& op) {
  const Value& x = op.input(0);
  const Value weights = op.input(1).OfRank(x.rank(), "the weights");
  Ensure(MultiplySizes(weights.dim(1), op.Int("group")) == x.dim(1), "weights of shape ",
         weights.shape(), " in ", Plural(op.Int("group"), "group"), " do not suit ", x.shape());
  return {Biased(
      Convolve(ToChannelsLast(x), SpatialFirst(weights), WindowOf(op, x, DimsFrom(weights, 2))),
      op.optional(2))};
}

Values ConvTranspose(const Site& op) {
  const Value& x = op.input(0);
  const Value weights = op.input(1).OfRank(x.rank(), "the weights");
  WindowAxes axes = StatedAxes(op, DimsFrom(weights, 2));
  const std::string mode = AutoPadOf(op);
  const Dims extra = op.Ints("output_padding", Dims(axes.size(), 0));
  const Dims wanted = op.Ints("output_shape");
  Take(Shape(extra).Validate());
  Take(Shape(wanted).Validate());
  Ensure(wanted.empty() || wanted.size() >= axes.size(), "the output_shape has too few entries");
  for (size_t i = 0; i < axes.size(); ++i) {
    WindowAxis& axis = axes[i];
    axis.output = x.dim(static_cast<int64_t>(i) + 2);
    const int64_t whole = (axis.output - 1) * axis.stride + axis.extent() + extra.at(i);
    if (mode == "VALID") axis.pad_before = axis.pad_after = 0;
    axis.input = whole - axis.pad_before - axis.pad_after;
    if (wanted.empty() && !mode.starts_with("SAME")) continue;
    axis.input = !wanted.empty() ? wanted[wanted.size() - axes.size() + i]
                                 : std::min(axis.output * axis.stride, whole);
    const int64_t total = std::max<int64_t>(whole - axis.input, 0);
    axis.pad_before = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
  }
  Ensure(op.Int("group") > 0 && x.dim(1) % op.Int("group") == 0, x.dim(1), " channels do not make ",
         Plural(op.Int("group"), "group"));
  return {
      Biased(ConvolveTransposed(ToChannelsLast(x), SpatialFirst(weights), axes, op.Int("group")),
             op.optional(2))};
}

Values CausalConvWithState(const Site& op) {
  const Value x = op.input(0).OfRank(3, "the input");
  const Value weights = op.input(1).OfRank(3, "the weights");
  WindowAxis axis = {.size = weights.dim(2), .dilation = op.Int("dilation", 1)};
  ExpectSane(axis);
  const int64_t history = axis.extent() - 1;
  const Value all =
      op.optional(3) ? Concat({op.input(3), x}, 2) : Pad(x, {0, 0, history}, {0, 0, 0});
  Ensure(all.dim(2) == history + x.dim(2), "the state must hold ", Plural(history, "sample"));
  axis.input = all.dim(2);
  Value y =
      Biased(Convolve(ToChannelsLast(all), SpatialFirst(weights), {Settled(axis)}), op.optional(2));
  const std::string activation = op.String("activation");
  Ensure(activation == "none" || activation == "silu" || activation == "swish",
         "there is no activation ", Quote(activation));
  if (activation != "none") y = y * Apply("Sigmoid", {y});
  return {y, Slice(all, 2, x.dim(2), history)};
}

// The position of each element in `x`, counted through its spatial axes in either order.
Value FlatIndices(const Value& x, bool by_columns) {
  Dims order = AxesUpTo(x.rank());
  Dims dims = x.dims();
  if (by_columns) {
    std::reverse(order.begin() + 2, order.end());
    std::reverse(dims.begin() + 2, dims.end());
  }
  return Transpose(Reshape(Iota(x.size()), dims), order);
}

Values MaxPoolOf(const Site& op) {
  const Value& x = op.input(0);
  const WindowAxes axes = WithLastWindows(op, WindowOf(op, x, op.Get<Dims>("kernel_shape")));
  const Value image = ToChannelsLast(x);
  const Value pooled = MaxPool(image, axes);
  if (op.num_outputs() == 1) return {ToChannelsFirst(pooled)};
  const Value places =
      Taps(ToChannelsLast(FlatIndices(x, op.Flag("storage_order"))), axes, Index(-1));
  const Value is_most = Apply("LogicalAnd", {Apply("Equal", {Taps(image, axes, {}), pooled}),
                                             With("GreaterEqual", places, 0)});
  const Value first = WithAxis(Apply("ArgMax", {Cast(is_most, DType::kUInt8), Index(0)}), 0);
  return {ToChannelsFirst(pooled),
          ToChannelsFirst(WithoutAxes(GatherElements(places, first, 0), {0}))};
}

Values AveragePoolOf(const Site& op) {
  const WindowAxes stated = WindowOf(op, op.input(0), op.Get<Dims>("kernel_shape"));
  return {ToChannelsFirst(AveragePool(ToChannelsLast(op.input(0)), WithLastWindows(op, stated),
                                      op.Flag("count_include_pad") ? stated : Unpadded(stated)))};
}

Values LpPool(const Site& op) {
  const Dims sizes = op.Get<Dims>("kernel_shape");
  const WindowAxes axes = WithLastWindows(op, WindowOf(op, op.input(0), sizes));
  const auto p = static_cast<double>(op.Int("p"));
  Take(Shape(sizes).Validate());
  const Value mean = PaddedMean(ToChannelsLast(With("Pow", Apply("Abs", {op.input(0)}), p)), axes);
  return {
      ToChannelsFirst(With("Pow", mean * static_cast<double>(Shape(sizes).num_elements()), 1 / p))};
}

Values MaxUnpool(const Site& op) {
  const Value& x = op.input(0);
  Dims dims = {x.dim(0), x.dim(1)};
  for (const WindowAxis& axis : StatedAxes(op, op.Get<Dims>("kernel_shape")))
    dims.push_back((x.dim(std::ssize(dims)) - 1) * axis.stride + axis.size - axis.pad_before -
                   axis.pad_after);
  if (op.optional(2)) dims = op.input(2).Ints();
  Take(Shape(dims).Validate());
  const Value flat =
      Apply("TensorScatterUpdate", {Filled({Shape(dims).num_elements()}, 0, x.dtype()),
                                    Reshape(op.input(1), {x.size(), 1}), Reshape(x, {x.size()})});
  return {Reshape(flat, dims)};
}

// Each column is added to the pixel that its window would have read. Padding gets a negative place.
Values Col2Im(const Site& op) {
  const Value columns = op.input(0).OfRank(3, "the input");
  Dims dims = op.input(1).Ints();
  Take(Shape(dims).Validate());
  const int64_t pixels = Shape(dims).num_elements();
  dims.insert(dims.begin(), {1, 1});
  const Value image = Reshape(Iota(pixels), dims);
  const Value places =
      Taps(ToChannelsLast(image), WindowOf(op, image, op.input(2).Ints()), Index(-1));
  dims[0] = columns.dim(0);
  dims[1] = columns.dim(1) / places.dim(0);
  const Value by_place = Transpose(Reshape(columns, {dims[0] * dims[1], places.size()}), {1, 0});
  const Value sums =
      Apply("UnsortedSegmentSum", {by_place, Reshape(places, {places.size()}), Index(pixels)});
  return {Reshape(Transpose(sums, {1, 0}), dims)};
}

}  // namespace

WindowAxes WindowOf(const Site& op, const Value& x, const Dims& sizes) {
  Ensure(x.rank() == std::ssize(sizes) + 2, "a window of ", FormatDims(sizes), " does not suit ",
         x.shape());
  const std::string mode = AutoPadOf(op);
  WindowAxes axes = StatedAxes(op, sizes);
  for (int64_t i = 0; WindowAxis & axis : axes) {
    axis.input = x.dim(2 + i++);
    if (mode == "VALID") axis.pad_before = axis.pad_after = 0;
    axis = mode.starts_with("SAME") ? SamePadded(axis, mode == "SAME_LOWER") : Settled(axis);
  }
  return axes;
}

std::vector<NativeOp> ConvolutionOps() {
  return {
      {"AveragePool", AveragePoolOf},
      {"CausalConvWithState", CausalConvWithState},
      {"Col2Im", Col2Im},
      {"Conv", Conv},
      {"ConvTranspose", ConvTranspose},
      {"LpPool", LpPool},
      {"MaxPool", MaxPoolOf, Gives<kLikeInput, DType::kInt64>},
      {"MaxUnpool", MaxUnpool},
  };
}

}  // namespace graphkit::lower::onnx
