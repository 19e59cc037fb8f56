// Ops that tell a shape, or move elements in a way that their shapes and settings decide.
#include <algorithm>

#include "graphkit/graph/lower/onnx/ops.h"

namespace graphkit::lower::onnx {
namespace {

Values ShapeOf(const Site& op) {
  const Dims& dims = op.input(0).dims();
  const int64_t rank = std::ssize(dims);
  const auto place = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = place(op.Int("start", 0));
  return {
      IntList({dims.begin() + start, dims.begin() + std::max(start, place(op.Int("end", rank)))})};
}

Values ReshapeTo(const Site& op) {
  Dims dims = op.input(1).Ints();
  for (int64_t axis = 0; axis < std::ssize(dims) && !op.Flag("allowzero"); ++axis) {
    if (dims[axis] == 0) dims[axis] = op.input(0).dim(axis);
  }
  return {Reshape(op.input(0), dims)};
}

Values Squeeze(const Site& op) {
  const Value& x = op.input(0);
  Dims axes = ListIn(op, 1, "axes");
  for (int axis = 0, count = axes.empty() ? x.rank() : 0; axis < count; ++axis) {
    if (x.dim(axis) == 1) axes.push_back(axis);
  }
  return {WithoutAxes(x, axes)};
}

Values Unsqueeze(const Site& op) {
  Dims dims = op.input(0).dims();
  Dims axes = ListIn(op, 1, "axes");
  Ensure(dims.size() + axes.size() <= Shape::kMaxRank, "the rank would be over ", Shape::kMaxRank);
  for (int64_t& axis : axes) axis = Take(ResolveAxis(axis, std::ssize(dims) + std::ssize(axes)));
  std::ranges::sort(axes);
  Ensure(std::ranges::adjacent_find(axes) == axes.end(), "an axis is named twice");
  for (const int64_t axis : axes) dims.insert(dims.begin() + axis, 1);
  return {Reshape(op.input(0), dims)};
}

Values TransposeAxes(const Site& op) {
  Dims reversed = AxesUpTo(op.input(0).rank());
  std::ranges::reverse(reversed);
  return {Transpose(op.input(0), op.Ints("perm", reversed))};
}

Values Expand(const Site& op) {
  const Shape wanted = op.input(1).Ints();
  Take(wanted.Validate());
  return {BroadcastTo(op.input(0), Take(BroadcastShapes(op.input(0).shape(), wanted)).dims())};
}

// Exporters join to an empty vector tensors of any rank.
Values Join(const Site& op) {
  Values parts = op.inputs();
  const int rank = std::ranges::max(parts, {}, &Value::rank).rank();
  std::erase_if(parts, [&](const Value& part) { return part.size() == 0 && part.rank() < rank; });
  return {Concat(parts, op.Int("axis"))};
}

Values SplitUp(const Site& op) {
  const Value& x = op.input(0);
  const int64_t whole = x.dim(op.Int("axis"));
  Dims sizes = ListIn(op, 1, "split");
  const int64_t count = op.num_outputs();
  if (sizes.empty() && count > 0) {
    Ensure(op.Int("num_outputs", count) == count && (op.Has("num_outputs") || whole % count == 0),
           "cannot split ", whole, " into ", Plural(count, "part"));
    const int64_t each = (whole + count - 1) / count;
    for (int64_t i = 0; i < count; ++i)
      sizes.push_back(std::clamp<int64_t>(whole - i * each, 0, each));
  }
  Ensure(std::ssize(sizes) == count, "has ", Plural(count, "output"), " for the sizes ",
         FormatDims(sizes));
  return Split(x, op.Int("axis"), sizes);
}

Values SliceAxes(const Site& op) {
  Value x = op.input(0);
  const Dims starts = ListIn(op, 1, "starts");
  const Dims ends = ListIn(op, 2, "ends");
  Dims axes = ListIn(op, 3, "axes");
  if (axes.empty()) axes = AxesUpTo(std::ssize(starts));
  const Dims steps = op.optional(4) ? op.input(4).Ints() : Dims(starts.size(), 1);
  Ensure(
      ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
      "the starts, the ends, the axes and the steps differ in number");
  for (size_t i = 0; i < starts.size(); ++i) {
    const int64_t size = x.dim(axes[i]);
    const int64_t step = std::clamp(steps[i], -size - 1, size + 1);
    Ensure(step != 0, "a step is 0");
    if (size == 0) continue;
    const auto place = [&](int64_t index, int64_t least) {
      return std::clamp(index < 0 ? index + size : index, least, step > 0 ? size : size - 1);
    };
    const int64_t start = place(starts[i], 0);
    const int64_t span = step > 0 ? place(ends[i], 0) - start : start - place(ends[i], -1);
    x = Slice(x, axes[i], start, (std::max<int64_t>(span, 0) + std::abs(step) - 1) / std::abs(step),
              step);
  }
  return {x};
}

// Where an index beyond the `size` elements of an axis leads.
int64_t PaddedSource(absl::string_view mode, int64_t index, int64_t size) {
  if (mode == "edge" || size == 1) return std::clamp<int64_t>(index, 0, size - 1);
  const int64_t period = mode == "wrap" ? size : 2 * size - 2;
  const int64_t phase = (index % period + period) % period;
  return phase < size ? phase : period - phase;
}

Values PadAxes(const Site& op) {
  Value x = op.input(0);
  const Dims pads = ListIn(op, 1, "pads");
  const Dims axes = op.optional(3) ? op.input(3).Ints() : AxesUpTo(x.rank());
  Ensure(pads.size() == 2 * axes.size(), "the pads ", FormatDims(pads), " do not suit ", x.shape());
  Dims before(x.rank(), 0);
  Dims after(x.rank(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    before[x.Axis(axes[i])] = pads[i];
    after[x.Axis(axes[i])] = pads[axes.size() + i];
  }
  const std::string mode = op.String("mode");
  if (mode == "constant") {
    Value fill = op.Has("value") ? Scalar(op.Float("value"), x.dtype()) : op.optional(2);
    // Zeros can be fused into a convolution.
    if (fill &&
        (fill.size() == 0 || (fill.known().has_data() && IsFloat(x.dtype()) && fill.Float() == 0)))
      fill = {};
    return {Pad(x, before, after, fill)};
  }
  Ensure(mode == "edge" || mode == "reflect" || mode == "wrap", "there is no mode ", Quote(mode));
  const auto cuts = [](Dims sizes) {
    for (int64_t& size : sizes) size = std::min<int64_t>(size, 0);
    return sizes;
  };
  x = Pad(x, cuts(before), cuts(after));
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t size = x.dim(axis);
    const int64_t head = std::max<int64_t>(before[axis], 0);
    const int64_t total = AddSizes(AddSizes(head, size), std::max<int64_t>(after[axis], 0));
    if (total == size) continue;
    Ensure(size > 0, "there is nothing to pad ", x.shape(), " with");
    x = Gather(
        x,
        Tabulate<int64_t>({total}, [&](int64_t i) { return PaddedSource(mode, i - head, size); }),
        axis);
  }
  return {x};
}

Values CenterCropPad(const Site& op) {
  const Value& x = op.input(0);
  const Dims sizes = op.input(1).Ints();
  Take(Shape(sizes).Validate());
  Dims before(x.rank(), 0);
  Dims after(x.rank(), 0);
  for (size_t i = 0; const int64_t axis : op.Ints("axes", AxesUpTo(x.rank()))) {
    const int64_t growth = sizes.at(i++) - x.dim(axis);
    before[x.Axis(axis)] = growth / 2;
    after[x.Axis(axis)] = growth - growth / 2;
  }
  return {Pad(x, before, after)};
}

// Whether the channels count through a block's rows and columns last, and not first.
bool HasChannelsBeforeBlock(const Site& op) {
  const std::string mode = op.Has("mode") ? op.String("mode") : "DCR";
  Ensure(mode == "DCR" || mode == "CRD", "there is no mode ", Quote(mode));
  return mode == "CRD";
}

int64_t BlockSizeOf(const Site& op) {
  constexpr int64_t kLargest = 1 << 20;
  const int64_t size = op.Int("blocksize");
  Ensure(size > 0 && size <= kLargest, "the block size cannot be ", size);
  return size;
}

Values DepthToSpace(const Site& op) {
  const Dims x = op.input(0).OfRank(4, "the input").dims();
  const int64_t b = BlockSizeOf(op);
  const int64_t channels = x[1] / (b * b);
  const Value spread =
      HasChannelsBeforeBlock(op)
          ? Transpose(Reshape(op.input(0), {x[0], channels, b, b, x[2], x[3]}), {0, 1, 4, 2, 5, 3})
          : Transpose(Reshape(op.input(0), {x[0], b, b, channels, x[2], x[3]}), {0, 3, 4, 1, 5, 2});
  return {Reshape(spread, {x[0], channels, x[2] * b, x[3] * b})};
}

Values SpaceToDepth(const Site& op) {
  const Dims x = op.input(0).OfRank(4, "the input").dims();
  const int64_t b = BlockSizeOf(op);
  const Value blocks = Reshape(op.input(0), {x[0], x[1], x[2] / b, b, x[3] / b, b});
  return {Reshape(Transpose(blocks, HasChannelsBeforeBlock(op) ? Dims{0, 1, 3, 5, 2, 4}
                                                               : Dims{0, 3, 5, 1, 2, 4}),
                  {x[0], x[1] * b * b, x[2] / b, x[3] / b})};
}

Values Trilu(const Site& op) {
  const Value& x = op.input(0);
  const Value diagonals = Iota(x.dim(-1)) - WithAxis(Iota(x.dim(-2)), 1);
  const Value k = op.optional(1) ? Reshape(op.input(1), {}) : Index(0);
  return {Where(Apply(op.Flag("upper") ? "GreaterEqual" : "LessEqual", {diagonals, k}), x,
                Constant(Take(Tensor::Zeros(x.dtype(), {}))))};
}

Values ReverseSequence(const Site& op) {
  return ApplyAll("ReverseSequence", op.inputs(),
                  {{"seq_dim", op.Int("time_axis")}, {"batch_dim", op.Int("batch_axis")}});
}

}  // namespace

std::vector<NativeOp> ShapeOps() {
  using S = const Site&;
  return {
      Moving("CenterCropPad", CenterCropPad),
      Moving("Concat", Join, 0),
      Moving("DepthToSpace", DepthToSpace),
      Moving("Expand", Expand),
      Moving("Flatten", [](S op) { return Values{AsMatrix(op.input(0), op.Int("axis"))}; }),
      // A plain tensor is an optional value that is there.
      Moving("OptionalGetElement", As<"Identity">),
      {"OptionalHasElement",
       [](S op) { return Values{Scalar(op.optional(0) ? 1 : 0, DType::kBool)}; },
       Gives<DType::kBool>},
      Moving("Pad", PadAxes),
      Moving("Reshape", ReshapeTo),
      Moving("ReverseSequence", ReverseSequence),
      Typed(Gives<DType::kInt64>, Moving("Shape", ShapeOf, ~0U)),
      Typed(Gives<DType::kInt64>,
            Moving(
                "Size", [](S op) { return Values{Index(op.input(0).size())}; }, ~0U)),
      Moving("Slice", SliceAxes),
      Moving("SpaceToDepth", SpaceToDepth),
      Moving("Split", SplitUp),
      Moving("Squeeze", Squeeze),
      Moving("Tile", As<"Tile">),
      Moving("Transpose", TransposeAxes),
      Moving("Trilu", Trilu),
      Moving("Unsqueeze", Unsqueeze),
      // For the outputs of Scan.
      Moving("_MoveFirstAxis",
             [](S op) { return Values{MoveAxis(op.input(0), 0, op.Int("axis"))}; }),
  };
}

}  // namespace graphkit::lower::onnx
