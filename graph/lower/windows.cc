#include "graphkit/graph/lower/windows.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "graphkit/kernels/cpu/integer_convolution.h"
#include "graphkit/kernels/tensor/dispatch.h"

namespace graphkit::lower {
namespace {

constexpr int64_t kLargestWindow = std::numeric_limits<int32_t>::max();

Value Padded(const Value& x, const WindowAxes& axes, const Value& fill = {}) {
  return Pad(x, PerAxis(axes, &WindowAxis::pad_before, 0), PerAxis(axes, &WindowAxis::pad_after, 0),
             fill);
}

Attrs AttrsOf(const WindowAxes& axes, const char* padding) {
  Dims pads = {0, 0};
  for (const WindowAxis& axis : axes) pads.insert(pads.end(), {axis.pad_before, axis.pad_after});
  pads.insert(pads.end(), {0, 0});
  return {{"ksize", PerAxis(axes, &WindowAxis::size, 1)},
          {"strides", PerAxis(axes, &WindowAxis::stride, 1)},
          {"dilations", PerAxis(axes, &WindowAxis::dilation, 1)},
          {"padding", padding},
          {"explicit_paddings", padding == absl::string_view("EXPLICIT") ? pads : Dims()}};
}

bool IsSamePadded(const WindowAxes& axes) {
  return std::ranges::all_of(axes, [](const WindowAxis& axis) {
    const WindowAxis same = SamePadded(axis);
    return same.pad_before == axis.pad_before && same.pad_after == axis.pad_after;
  });
}

// Whether the kernels can pad by themselves: no window may lie in the padding alone.
bool HasPlainPadding(const WindowAxes& axes) {
  return axes.size() == 2 && std::ranges::all_of(axes, [](const WindowAxis& axis) {
           return std::min(axis.pad_before, axis.pad_after) >= 0 &&
                  std::max(axis.pad_before, axis.pad_after) < axis.extent();
         });
}

bool IsDilated(const WindowAxes& axes) {
  return std::ranges::any_of(axes, [](const WindowAxis& axis) { return axis.dilation > 1; });
}

// Runs `work` with two spatial axes or more, by giving a line a height of 1.
template <typename Work>
Value AsImage(const Value& x, WindowAxes axes, const Work& work) {
  Ensure(!axes.empty() && x.rank() == std::ssize(axes) + 2, "a window of rank ", axes.size(),
         " does not suit ", x.shape());
  if (axes.size() > 3) Refuse("a window over more than 3 axes");
  if (axes.size() > 1) return work(x, axes);
  axes.emplace(axes.begin());
  return WithoutAxes(work(WithAxis(x, 1), axes), {1});
}

Window WindowOf(const KernelContext& c) {
  const Shape& x = c.shape(0);
  const Shape& filter = c.shape(1);
  Window window = {
      .batch = x[0], .in_channels = x[3], .out_channels = filter[0], .groups = x[3] / filter[3]};
  for (const int i : {1, 2}) {
    window.axes.push_back({.input = x[i],
                           .output = c.output().dim(i),
                           .size = filter[i],
                           .stride = c.attr<Dims>("strides")[i],
                           .dilation = c.attr<Dims>("dilations")[i],
                           .pad_before = c.attr<Dims>("pads")[i]});
  }
  return window;
}

absl::Status IntegerConvolutionCpu(const KernelContext& c) {
  return cpu::ConvolveIntegers(WindowOf(c), c.input(0), c.input(1), c.output(), c.scratch());
}

absl::Status IntegerProductCpu(const KernelContext& c) {
  cpu::MultiplyIntegers(c.input(0), c.input(1), c.output());
  return absl::OkStatus();
}

}  // namespace

void ExpectSane(const WindowAxis& axis) {
  for (const int64_t entry : {axis.size, axis.stride, axis.dilation})
    Ensure(entry > 0 && entry <= kLargestWindow, "a window cannot have a size or a step of ",
           entry);
  for (const int64_t pad : {axis.pad_before, axis.pad_after})
    Ensure(pad >= -kLargestWindow && pad <= kLargestWindow, "the padding cannot be ", pad);
}

WindowAxis Settled(WindowAxis axis) {
  ExpectSane(axis);
  const int64_t room = axis.input + axis.pad_before + axis.pad_after - axis.extent();
  Ensure(room >= -axis.stride, "a window of ", axis.extent(), " does not fit in ", axis.input);
  axis.output = (room + axis.stride) / axis.stride;
  return axis;
}

WindowAxis SamePadded(WindowAxis axis, bool pads_more_before) {
  ExpectSane(axis);
  axis.output = (axis.input + axis.stride - 1) / axis.stride;
  const int64_t total =
      std::max<int64_t>((axis.output - 1) * axis.stride + axis.extent() - axis.input, 0);
  axis.pad_before = (total + (pads_more_before ? 1 : 0)) / 2;
  axis.pad_after = total - axis.pad_before;
  return axis;
}

WindowAxes Unpadded(WindowAxes axes) {
  for (WindowAxis& axis : axes) axis.pad_before = axis.pad_after = 0;
  return axes;
}

Dims PerAxis(const WindowAxes& axes, int64_t WindowAxis::* field, int64_t neutral) {
  Dims entries = {neutral};
  for (const WindowAxis& axis : axes) entries.push_back(axis.*field);
  entries.push_back(neutral);
  return entries;
}

Value Convolve(const Value& x, const Value& filter, const WindowAxes& axes) {
  return AsImage(x, axes, [&](const Value& image, const WindowAxes& window) {
    Value weights = filter;
    if (axes.size() == 1) {
      const Tensor& known = filter.known();
      Dims dims = filter.dims();
      dims.insert(dims.begin(), 1);
      weights = known.has_data() ? Constant(known.BroadcastTo(dims)) : Reshape(filter, dims);
    }
    const char* op = window.size() == 3 ? "Conv3D" : "Conv2D";
    if (IsSamePadded(window)) return Apply(op, {image, weights}, AttrsOf(window, "SAME"));
    if (HasPlainPadding(window)) return Apply(op, {image, weights}, AttrsOf(window, "EXPLICIT"));
    return Apply(op, {Padded(image, window), weights}, AttrsOf(window, "VALID"));
  });
}

Value ConvolveTransposed(const Value& x, const Value& filter, const WindowAxes& axes,
                         int64_t groups) {
  return AsImage(x, axes, [&](const Value& image, const WindowAxes& window) {
    const Value weights = axes.size() == 1 ? WithAxis(filter, 0) : filter;
    // All that the windows reach, which is then cut or padded to the result.
    Dims whole = {image.dim(0)};
    Dims before = {0};
    Dims after = {0};
    for (const WindowAxis& axis : window) {
      ExpectSane(axis);
      whole.push_back(AddSizes(MultiplySizes(std::max<int64_t>(axis.output - 1, 0), axis.stride),
                               axis.extent()));
      before.push_back(-axis.pad_before);
      after.push_back(axis.input + axis.pad_before - whole.back());
    }
    whole.push_back(MultiplySizes(weights.dim(-2), groups));
    before.push_back(0);
    after.push_back(0);
    return Pad(Apply(window.size() == 3 ? "Conv3DBackpropInputV2" : "Conv2DBackpropInput",
                     {IntList(whole, DType::kInt32), weights, image}, AttrsOf(window, "VALID")),
               before, after);
  });
}

Value ConvolveIntegers(const Value& x, const Value& filter, const WindowAxes& axes, DType sums) {
  static const Op kOp = {
      .name = "_IntegerConvolution", .shape = GivenShapes, .cpu = IntegerConvolutionCpu};
  if (axes.size() > 2) Refuse("an integer convolution over more than 2 axes");
  return AsImage(x, axes, [&](const Value& image, const WindowAxes& window) {
    const Value weights = (axes.size() == 1 ? WithAxis(filter, 1) : filter).OfRank(4, "the filter");
    const int64_t depth = weights.dim(3);
    Ensure(depth > 0 && image.dim(3) > 0 && image.dim(3) % depth == 0 &&
               weights.dim(0) % (image.dim(3) / depth) == 0 && weights.dim(1) == window[0].size &&
               weights.dim(2) == window[1].size,
           "a filter of shape ", filter.shape(), " does not suit ", x.shape());
    return Compute(kOp, {Cast(image, DType::kInt16), Cast(weights, DType::kInt16)},
                   {{"strides", PerAxis(window, &WindowAxis::stride, 1)},
                    {"dilations", PerAxis(window, &WindowAxis::dilation, 1)},
                    {"pads", PerAxis(window, &WindowAxis::pad_before, 0)}},
                   {{sums, {image.dim(0), window[0].output, window[1].output, weights.dim(0)}}})[0];
  });
}

Value MultiplyIntegers(const Value& a, const Value& transposed_b, DType sums) {
  static const Op kOp = {.name = "_IntegerProduct", .shape = GivenShapes, .cpu = IntegerProductCpu};
  const Value& b = transposed_b;
  Ensure(a.rank() >= 2 && b.rank() >= 2 && a.dim(-1) == b.dim(-1), "cannot multiply ", a.shape(),
         " by the transpose of ", b.shape());
  const auto batch_of = [](const Value& x) { return Dims(x.dims().begin(), x.dims().end() - 2); };
  const Dims batch = Take(BroadcastShapes(batch_of(a), batch_of(b))).dims();
  const auto with_batch = [&](int64_t rows, int64_t columns) {
    Dims dims = batch;
    dims.insert(dims.end(), {rows, columns});
    return dims;
  };
  // Weights without a batch serve all the rows at once.
  const int64_t count = b.rank() == 2 ? 1 : Shape(batch).num_elements();
  const auto flat = [&](const Value& x, bool is_shared) {
    const Value wide = Cast(x, DType::kInt16);
    const Value all = is_shared ? wide : BroadcastTo(wide, with_batch(x.dim(-2), x.dim(-1)));
    return Reshape(
        all, {count, all.shape().num_elements(0, all.rank() - 1) / std::max<int64_t>(count, 1),
              x.dim(-1)});
  };
  const Value left = flat(a, false);
  const Value product = Compute(kOp, {left, flat(b, b.rank() == 2)}, {},
                                {{sums, {count, left.dim(1), count == 0 ? 0 : b.dim(-2)}}})[0];
  return Reshape(product, with_batch(a.dim(-2), b.dim(-2)));
}

Value MaxPool(const Value& x, const WindowAxes& axes) {
  if (IsDilated(axes) || axes.size() > 3 || x.dtype() == DType::kFloat64)
    return WithoutAxes(Reduce("Max", Taps(x, axes, Lowest(x.dtype())), {0}), {0});
  return AsImage(x, axes, [&](const Value& image, const WindowAxes& window) {
    const char* op = window.size() == 3 ? "MaxPool3D" : "MaxPool";
    if (IsSamePadded(window)) return Apply(op, {image}, AttrsOf(window, "SAME"));
    if (HasPlainPadding(window)) return Apply(op, {image}, AttrsOf(window, "EXPLICIT"));
    return Apply(op, {Padded(image, window, Lowest(x.dtype()))}, AttrsOf(window, "VALID"));
  });
}

Value PaddedMean(const Value& x, const WindowAxes& axes) {
  if (IsDilated(axes) || axes.size() > 3)
    return WithoutAxes(Reduce("Mean", Taps(x, axes, {}), {0}), {0});
  return AsImage(x, axes, [&](const Value& image, const WindowAxes& window) {
    return Apply(window.size() == 3 ? "AvgPool3D" : "AvgPool", {Padded(image, window)},
                 AttrsOf(window, "VALID"));
  });
}

Value AveragePool(const Value& x, const WindowAxes& axes, const WindowAxes& counted) {
  const auto counts_none = [](const WindowAxis& axis) {
    return axis.pad_before + axis.pad_after == 0;
  };
  if (std::ranges::all_of(axes, counts_none)) return PaddedMean(x, axes);
  if (std::ranges::all_of(counted, counts_none) && IsSamePadded(axes) && !IsDilated(axes) &&
      axes.size() <= 3) {
    return AsImage(x, axes, [&](const Value& image, const WindowAxes& window) {
      return Apply(window.size() == 3 ? "AvgPool3D" : "AvgPool", {image}, AttrsOf(window, "SAME"));
    });
  }
  double taps = 1;
  for (const WindowAxis& axis : axes) taps *= static_cast<double>(axis.size);
  return PaddedMean(x, axes) *
         (Scalar(taps, x.dtype()) / Cast(WindowCounts(axes, counted), x.dtype()));
}

Value WindowCounts(const WindowAxes& axes, const WindowAxes& counted) {
  Value counts = Scalar(1, DType::kFloat32);
  for (size_t i = 0; i < axes.size(); ++i) {
    const WindowAxis& axis = axes[i];
    const Value along = Tabulate<float>({axis.output}, [&](int64_t position) {
      // How many taps come before `place`.
      const auto before = [&](int64_t place) {
        const int64_t way = place - (position * axis.stride - axis.pad_before);
        return std::clamp<int64_t>((way + axis.dilation - 1) / axis.dilation, 0, axis.size);
      };
      return before(axis.input + counted[i].pad_after) - before(-counted[i].pad_before);
    });
    counts = counts * AlongAxis(along, static_cast<int64_t>(i), std::ssize(axes) + 1);
  }
  return counts;
}

Value Taps(const Value& x, const WindowAxes& axes, const Value& fill) {
  Value taps = WithAxis(Padded(x, axes, fill), 0);
  // From the last axis, so that the positions end up in row-major order.
  for (int64_t i = std::ssize(axes) - 1; i >= 0; --i) {
    Ensure(axes[i].output > 0, "the result would be empty");
    Values parts;
    for (int64_t tap = 0; tap < axes[i].size; ++tap)
      parts.push_back(Slice(taps, i + 2, tap * axes[i].dilation, axes[i].output, axes[i].stride));
    taps = Concat(parts, 0);
  }
  return taps;
}

Value Lowest(DType dtype) {
  Tensor lowest;
  Dispatch<IntegerTypes>(dtype, [&]<typename T>() {
    lowest = Tensor::Scalar(std::numeric_limits<T>::lowest());
  }).IgnoreError();
  return lowest.is_null() ? Scalar(-INFINITY, dtype) : Constant(lowest);
}

}  // namespace graphkit::lower
