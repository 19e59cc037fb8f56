// Ops that read an image at places between its pixels.
#include <algorithm>

#include "absl/strings/strip.h"
#include "graphkit/graph/lower/onnx/ops.h"

namespace graphkit::lower::onnx {
namespace {

struct Sampling {
  std::string mode = "linear";
  std::string padding = "zeros";
  bool aligns_corners = true;
};

// One of the pixels along an axis that a place is read from.
struct SampleTap {
  Value index;
  Value weight;
};

Value Reflected(const Value& x, double low, double high) {
  if (high <= low) return x * 0 + low;
  return high - Apply("Abs", {With("FloorMod", x - low, 2 * (high - low)) - (high - low)});
}

std::vector<SampleTap> TapsAlong(Value place, int64_t size, const Sampling& how) {
  const auto last = static_cast<double>(size - 1);
  const double margin = how.aligns_corners ? 0 : 0.5;
  const auto brought_in = [&](const Value& x) {
    return Clamp(how.padding == "reflection" ? Reflected(x, -margin, last + margin) : x, 0, last);
  };
  if (how.padding != "zeros" && how.mode != "cubic") place = brought_in(place);
  const Value base = Apply(how.mode == "nearest" ? "Round" : "Floor", {place});
  const Value t = place - base;
  constexpr double kA = -0.75;
  const auto near = [](const Value& d) { return (d * (kA + 2) - (kA + 3)) * d * d + 1; };
  const auto far = [](const Value& d) { return (((d - 5) * d + 8) * d - 4) * kA; };
  std::vector<SampleTap> taps;
  if (how.mode == "nearest") taps = {{base, Scalar(1, t.dtype())}};
  if (how.mode == "linear") taps = {{base, 1 - t}, {base + 1, t}};
  if (how.mode == "cubic")
    taps = {
        {base - 1, far(t + 1)}, {base, near(t)}, {base + 1, near(1 - t)}, {base + 2, far(2 - t)}};
  Ensure(!taps.empty(), "there is no mode ", Quote(how.mode));
  for (auto& [index, weight] : taps) {
    const Value inside = brought_in(index);
    if (how.padding == "zeros")
      weight = Where(Apply("Equal", {inside, index}), weight, Scalar(0, t.dtype()));
    index = Cast(inside, DType::kInt64);
  }
  return taps;
}

// `places` has a [batch, point] for each spatial axis, in pixels. Gives [batch, channel, point].
Value Sample(const Value& x, const Values& places, const Sampling& how) {
  Ensure(x.rank() == std::ssize(places) + 2 && !places.empty(), "the places do not suit ",
         x.shape());
  std::vector<SampleTap> corners = {{Index(0), Scalar(1, x.dtype())}};
  for (int64_t axis = 2; axis < x.rank(); ++axis) {
    const std::vector<SampleTap> taps =
        TapsAlong(Cast(places[axis - 2], x.dtype()), x.dim(axis), how);
    for (const SampleTap& corner : std::exchange(corners, {})) {
      for (const SampleTap& tap : taps)
        corners.push_back(
            {corner.index * Index(x.dim(axis)) + tap.index, corner.weight * tap.weight});
    }
  }
  const Value pixels = Reshape(x, {x.dim(0), x.dim(1), x.shape().num_elements(2, x.rank())});
  Value sum;
  for (const auto& [index, weight] : corners) {
    const Value term = Gather(pixels, index, 2, 1) * WithAxis(BroadcastTo(weight, index.dims()), 1);
    sum = sum ? sum + term : term;
  }
  return sum;
}

Values GridSample(const Site& op) {
  const Value grid = op.input(1).OfRank(op.input(0).rank(), "the grid");
  const Value x = IsFloat(op.input(0).dtype()) ? op.input(0) : Cast(op.input(0), grid.dtype());
  const Sampling how = {.mode = std::string(absl::StripPrefix(op.String("mode"), "bi")),
                        .padding = op.String("padding_mode"),
                        .aligns_corners = op.Flag("align_corners")};
  Ensure(how.padding == "zeros" || how.padding == "border" || how.padding == "reflection",
         "there is no padding_mode ", Quote(how.padding));
  Dims dims = grid.dims();
  Ensure(grid.rank() > 2 && grid.dim(-1) == grid.rank() - 2, "the grid cannot be ", grid.shape());
  dims.pop_back();
  // The grid has the last axis first, and runs from -1 to 1.
  Values places = Unstack(
      Reshape(grid, {dims[0], grid.shape().num_elements(1, grid.rank() - 1), grid.dim(-1)}), 2);
  std::ranges::reverse(places);
  for (int64_t axis = 2; Value & place : places) {
    const auto size = static_cast<double>(x.dim(axis++));
    place = how.aligns_corners ? (place + 1) / 2 * (size - 1) : ((place + 1) * size - 1) / 2;
  }
  dims.insert(dims.begin() + 1, x.dim(1));
  return {Reshape(Sample(x, places, how), dims)};
}

Values AffineGrid(const Site& op) {
  const Value theta = op.input(0).OfRank(3, "theta");
  Dims dims = op.input(1).Ints();
  Ensure(dims.size() == 4 || dims.size() == 5, "the size must have 4 or 5 entries");
  const Dims sizes(dims.begin() + 2, dims.end());
  const bool aligns = op.Flag("align_corners");
  Values coordinates = {Filled(sizes, 1, theta.dtype())};
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    const auto size = static_cast<double>(sizes[axis]);
    const Value line = Tabulate<double>({sizes[axis]}, [&](int64_t i) {
      const auto twice = static_cast<double>(2 * i);
      return aligns ? twice / std::max(size - 1, 1.0) - 1 : (twice + 1) / size - 1;
    });
    coordinates.insert(
        coordinates.begin(),
        BroadcastTo(AlongAxis(Cast(line, theta.dtype()), axis, std::ssize(sizes)), sizes));
  }
  const Value points =
      Reshape(Stack(coordinates, -1), {coordinates[0].size(), std::ssize(coordinates)});
  dims.erase(dims.begin() + 1);
  dims.push_back(std::ssize(sizes));
  return {Reshape(MatMul(points, theta, false, true), dims)};
}

// The image is sampled at each tap of each window, and the samples are multiplied by the weights.
Values DeformConv(const Site& op) {
  const Value& x = op.input(0);
  const Value weights = op.input(1).OfRank(x.rank(), "the weights");
  const WindowAxes axes = WindowOf(op, x, DimsFrom(weights, 2));
  const int64_t fields = op.Int("offset_group");
  const int64_t groups = op.Int("group");
  Ensure(fields > 0 && fields <= x.dim(1) && groups > 0, "the number of groups is out of range");
  const int64_t rank = std::ssize(axes);
  const int64_t batch = x.dim(0) * fields;
  const Shape window = DimsFrom(weights, 2);
  const Shape outputs = DimsFrom(op.input(2).OfRank(x.rank(), "the offsets"), 2);
  const int64_t taps = window.num_elements();
  const int64_t count = outputs.num_elements();

  Values places = Unstack(Reshape(op.input(2), {batch, taps, rank, count}), 2);
  for (int64_t i = 0; i < rank; ++i) {
    Ensure(outputs[i] == axes[i].output, "the offsets cannot be ", op.input(2).shape());
    const Value plain = Tabulate<float>({taps, count}, [&](int64_t entry) {
      return outputs.IndexOf(entry % count)[i] * axes[i].stride +
             window.IndexOf(entry / count)[i] * axes[i].dilation - axes[i].pad_before;
    });
    places[i] = Reshape(places[i] + Cast(plain, x.dtype()), {batch, taps * count});
  }
  Dims dims = x.dims();
  dims[0] = batch;
  dims[1] /= fields;
  Value samples = Sample(Reshape(x, dims), places, {});
  if (op.optional(4)) samples = samples * Reshape(op.input(4), {batch, 1, taps * count});
  const int64_t inner = weights.dim(1) * taps;
  const Value product = MatMul(Reshape(weights, {groups, weights.dim(0) / groups, inner}),
                               Reshape(samples, {x.dim(0), groups, inner, count}));
  dims = outputs.dims();
  dims.insert(dims.begin(), {x.dim(0), weights.dim(0)});
  const Value y = Reshape(product, dims);
  return {op.optional(3) ? y + AlongAxis(op.input(3), 1, y.rank()) : y};
}

}  // namespace

std::vector<NativeOp> SamplingOps() {
  return {{"AffineGrid", AffineGrid}, {"DeformConv", DeformConv}, {"GridSample", GridSample}};
}

}  // namespace graphkit::lower::onnx
