#include "graphkit/kernels/layout/layout.h"

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"

namespace graphkit {
namespace {

// In the order of Layout.
constexpr std::array<absl::string_view, 12> kNames = {
    "NWC",   "NCW",          "NHWC", "NCHW", "NCHW_VECT_C", "NDHWC",
    "NCDHW", "NCDHW_VECT_C", "HWIO", "OIHW", "OHWI",        "OIHW_VECT_I"};
constexpr int64_t kUnknown = Shape::kUnknownDim;

// A layout's name says it all.
struct Axes {
  explicit Axes(Layout layout)
      : name(kNames[static_cast<size_t>(layout)]),
        letters(name.substr(0, name.find('_'))),
        has_lanes(letters != name) {}

  int64_t count() const { return std::ssize(letters); }
  // The axis whose entries a VECT layout groups.
  int64_t channels() const { return static_cast<int64_t>(letters.find_first_of("CI")); }

  absl::string_view name;
  absl::string_view letters;
  bool has_lanes;
};

absl::StatusOr<Dims> CheckedSizes(const Shape& shape, const Axes& axes, int64_t lanes) {
  const int64_t rank = axes.count() + (axes.has_lanes ? 1 : 0);
  Dims dims = (shape.has_rank() ? shape : Shape::UnknownDims(rank)).dims();
  GRAPHKIT_REQUIRE(std::ssize(dims) == rank, axes.name, " has rank ", rank, ", but the shape is ",
                   shape);
  GRAPHKIT_RETURN_IF_ERROR(shape.ValidateKnownPart());
  if (!axes.has_lanes) return dims;
  GRAPHKIT_REQUIRE(Compatible(dims.back(), lanes), "the last axis of ", axes.name, " has ", lanes,
                   " lanes, but the shape is ", shape);
  dims.back() = lanes;
  return dims;
}

// A view of a tensor in any layout with its channels as [groups, lanes], of which `groups` from
// `first` are taken, and `used` lanes of each.
Tensor Grouped(const Tensor& x, const Axes& axes, int64_t lanes, int64_t first, int64_t groups,
               int64_t used) {
  const int64_t axis = axes.channels();
  if (axes.has_lanes) return x.Slice(axis, first, groups).Slice(axes.count(), 0, used);
  Dims dims = x.shape().dims();
  Dims strides = x.strides();
  dims[axis] = groups;
  dims.push_back(used);
  strides.push_back(strides[axis]);
  strides[axis] *= lanes;
  return x.Slice(axis, first * lanes, 1).Restride(dims, strides);
}

// Of all the bytes that a tensor's elements lie among.
std::pair<const std::byte*, const std::byte*> ExtentOf(const Tensor& x) {
  const int64_t width = SizeOf(x.dtype());
  std::pair extent(x.bytes(), x.bytes() + width);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t reach = (x.dim(axis) - 1) * x.strides()[axis] * width;
    (reach < 0 ? extent.first : extent.second) += reach;
  }
  return extent;
}

}  // namespace

std::string ToString(Layout layout) { return std::string(Axes(layout).name); }

absl::StatusOr<Layout> ParseLayout(absl::string_view name) {
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (absl::EqualsIgnoreCase(name, kNames[i])) return static_cast<Layout>(i);
  }
  return Invalid(Quote(name), " is not a layout; they are ", absl::StrJoin(kNames, ", "));
}

absl::StatusOr<Dims> AxisOrder(Layout from, Layout to) {
  const absl::string_view source = Axes(from).letters;
  const absl::string_view target = Axes(to).letters;
  GRAPHKIT_REQUIRE(std::ranges::is_permutation(source, target), from, " and ", to,
                   " do not have the same axes");
  Dims order;
  for (const char letter : target) order.push_back(static_cast<int64_t>(source.find(letter)));
  return order;
}

absl::StatusOr<LayoutSteps> PlanLayout(const Shape& shape, Layout from, Layout to,
                                       const LayoutOptions& options) {
  const Axes source(from);
  const Axes target(to);
  const int64_t lanes = options.lanes;
  GRAPHKIT_REQUIRE(lanes == 4 || lanes == 32, "there can be 4 or 32 lanes, not ", lanes);
  LayoutSteps steps;
  GRAPHKIT_ASSIGN_OR_RETURN(steps.order, AxisOrder(from, to));
  GRAPHKIT_ASSIGN_OR_RETURN(Dims dims, CheckedSizes(shape, source, lanes));
  const int64_t axis = source.channels();
  if (target.has_lanes && !source.has_lanes) {
    const int64_t missing = dims[axis] == kUnknown ? 0 : (lanes - dims[axis] % lanes) % lanes;
    GRAPHKIT_REQUIRE(missing == 0 || options.pad_channels, "the ", dims[axis], " channels of ",
                     from, " ", shape, " do not divide into groups of ", lanes,
                     "; they can be padded with zeros");
    steps.padding = missing;
    if (dims[axis] != kUnknown) dims[axis] = (dims[axis] + missing) / lanes;
    dims.insert(dims.begin() + axis + 1, lanes);
    steps.split = dims;
    for (int64_t& position : steps.order) position += position > axis ? 1 : 0;
    steps.order.push_back(axis + 1);
  } else if (source.has_lanes) {
    steps.order.insert(
        target.has_lanes ? steps.order.end() : steps.order.begin() + target.channels() + 1,
        source.count());
  }
  Dims result;
  for (const int64_t position : steps.order) result.push_back(dims[position]);
  if (source.has_lanes && !target.has_lanes) {
    result[target.channels()] = MultiplySizes(result[target.channels()], lanes);
    result.erase(result.begin() + target.channels() + 1);
  }
  steps.result = result;
  steps.channel_axis = source.has_lanes ? target.channels() : axis;
  return steps;
}

absl::StatusOr<Shape> ConvertLayout(const Shape& shape, Layout from, Layout to,
                                    const LayoutOptions& options) {
  GRAPHKIT_ASSIGN_OR_RETURN(const LayoutSteps steps, PlanLayout(shape, from, to, options));
  return steps.result;
}

absl::Status ConvertLayout(const Tensor& x, Layout from, Layout to, const Tensor& out,
                           const LayoutOptions& options) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape shape, ConvertLayout(x.shape(), from, to, options));
  GRAPHKIT_REQUIRE((out.spec() == Spec{x.dtype(), shape}), "the result is ", Spec{x.dtype(), shape},
                   ", but its place is ", out.spec());
  GRAPHKIT_REQUIRE(x.device() == out.device(), "the input and the result are on different devices");
  if (out.size() == 0) return absl::OkStatus();
  GRAPHKIT_REQUIRE(x.has_data() && out.has_data() && !out.is_read_only(),
                   "a tensor has no elements, or the result's are read-only");
  GRAPHKIT_REQUIRE(!std::less{}(ExtentOf(x).first, ExtentOf(out).second) ||
                       !std::less{}(ExtentOf(out).first, ExtentOf(x).second),
                   "the result overlaps the input");
  const Axes source(from);
  const Axes target(to);
  GRAPHKIT_ASSIGN_OR_RETURN(Dims order, AxisOrder(from, to));
  order.push_back(source.count());
  const int64_t lanes = source.has_lanes || target.has_lanes ? options.lanes : 1;
  const int64_t channels = x.dim(source.channels()) * (source.has_lanes ? lanes : 1);
  const auto copy = [&](int64_t first, int64_t groups, int64_t used) {
    Copy(Grouped(x, source, lanes, first, groups, used).Permute(order),
         Grouped(out, target, lanes, first, groups, used));
  };
  copy(0, channels / lanes, lanes);
  if (channels % lanes != 0) {
    FillWithZeros(Grouped(out, target, lanes, channels / lanes, 1, lanes));
    copy(channels / lanes, 1, channels % lanes);
  }
  return Await(out);
}

absl::StatusOr<Tensor> ConvertLayout(const Tensor& x, Layout from, Layout to,
                                     const LayoutOptions& options) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape shape, ConvertLayout(x.shape(), from, to, options));
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor out, Tensor::Allocate(x.dtype(), shape, x.device()));
  GRAPHKIT_RETURN_IF_ERROR(ConvertLayout(x, from, to, out, options));
  return out;
}

absl::StatusOr<IndexedSlices> ConvertLayout(const IndexedSlices& x, Layout from, Layout to,
                                            const LayoutOptions& options) {
  GRAPHKIT_REQUIRE(Axes(from).letters[0] == Axes(to).letters[0], "the rows of ", from,
                   " are not those of ", to);
  IndexedSlices converted = {.indices = x.indices};
  GRAPHKIT_ASSIGN_OR_RETURN(converted.values, ConvertLayout(x.values, from, to, options));
  if (!x.dense_shape.has_rank()) return converted;
  GRAPHKIT_ASSIGN_OR_RETURN(converted.dense_shape, ConvertLayout(x.dense_shape, from, to, options),
                            "the dense shape");
  return converted;
}

}  // namespace graphkit
