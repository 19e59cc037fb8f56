// Ops that pick or place elements by indices that are data.
#include <algorithm>
#include <map>

#include "graphkit/graph/lower/onnx/ops.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/dispatch.h"

namespace graphkit::lower::onnx {
namespace {

// [indices..., rank]: where each entry of `indices` points in `x`.
Value Coordinates(const Value& x, const Value& indices, int64_t axis) {
  indices.OfRank(x.rank(), "the indices");
  Values parts;
  for (int i = 0; i < x.rank(); ++i) {
    parts.push_back(i == x.Axis(axis) ? FromStart(indices, x.dim(i))
                                      : BroadcastTo(AlongAxis(Iota(indices.dim(i)), i, x.rank()),
                                                    indices.dims()));
  }
  return Stack(parts, -1);
}

// The last axis of `indices` goes with the axes of `x` from `first` on.
Value FromStarts(const Value& indices, const Value& x, int64_t first) {
  Dims sizes = DimsFrom(x, first);
  Ensure(indices.dim(-1) <= std::ssize(sizes), "indices of shape ", indices.shape(),
         " do not suit ", x.shape());
  sizes.resize(indices.dim(-1));
  const Value wide = Cast(indices, DType::kInt64);
  return Where(With("Less", wide, 0), wide + IntList(sizes), wide);
}

Values GatherAlong(const Site& op) {
  const Value& x = op.input(0);
  return {Gather(x, FromStart(op.input(1), x.dim(op.Int("axis"))), op.Int("axis"))};
}

Values GatherND(const Site& op) {
  const Value& x = op.input(0);
  const int64_t batch_dims = op.Int("batch_dims", 0);
  Ensure(batch_dims >= 0 && batch_dims < op.input(1).rank(), "there cannot be ", batch_dims,
         " batch axes");
  const Value indices = FromStarts(op.input(1), x, batch_dims);
  Dims one_each = indices.dims();
  one_each.back() = 1;
  Values parts;
  for (int64_t axis = 0; axis < batch_dims; ++axis)
    parts.push_back(BroadcastTo(AlongAxis(Iota(x.dim(axis)), axis, indices.rank()), one_each));
  parts.push_back(indices);
  return {Apply("GatherNd", {x, Concat(parts, -1)})};
}

Value Scatter(const Site& op, const Value& coordinates) {
  const Value& x = op.input(0);
  const Value& updates = op.input(2);
  const std::string reduction = op.Has("reduction") ? op.String("reduction") : "none";
  if (updates.size() == 0) return x;
  if (reduction == "mean") {
    const auto total = [&](const Value& start, const Value& terms) {
      const DType wide = IsFloat(x.dtype()) ? DType::kFloat64 : DType::kInt64;
      return Apply("TensorScatterAdd", {Cast(start, wide), coordinates, Cast(terms, wide)});
    };
    return Apply(IsFloat(x.dtype()) ? "Div" : "FloorDiv",
                 {total(x, updates), total(Apply("OnesLike", {x}), Apply("OnesLike", {updates}))});
  }
  if (reduction != "mul") {
    const absl::string_view name = reduction == "none"  ? "TensorScatterUpdate"
                                   : reduction == "add" ? "TensorScatterAdd"
                                   : reduction == "max" ? "TensorScatterMax"
                                   : reduction == "min" ? "TensorScatterMin"
                                                        : "";
    if (name.empty()) Refuse("the reduction ", Quote(reduction));
    return Apply(name, {x, coordinates, updates});
  }
  // TensorFlow has no scatter that multiplies, but has a product of segments.
  const Dims places(x.dims().begin(), x.dims().begin() + coordinates.dim(-1));
  const int64_t count = Shape(places).num_elements();
  const Value segments = Apply("GatherNd", {Reshape(Iota(count), places), coordinates});
  return x * Reshape(Apply("UnsortedSegmentProd", {updates, segments, Index(count)}), x.dims());
}

Values ScatterElements(const Site& op) {
  return {Scatter(op, Coordinates(op.input(0), op.input(1), op.Int("axis")))};
}

Values ScatterND(const Site& op) { return {Scatter(op, FromStarts(op.input(1), op.input(0), 0))}; }

Values TensorScatter(const Site& op) {
  const Value& cache = op.input(0);
  const Value update = op.input(1).OfRank(cache.rank(), "the update");
  const int axis = cache.Axis(op.Int("axis"));
  Value places = AlongAxis(Iota(update.dim(axis)), axis, cache.rank());
  if (op.optional(2)) places = places + AlongAxis(op.input(2), 0, cache.rank());
  if (op.String("mode") == "circular") places = Apply("FloorMod", {places, Index(cache.dim(axis))});
  return {Apply("TensorScatterUpdate",
                {cache, Coordinates(cache, BroadcastTo(places, update.dims()), axis), update})};
}

Values OneHot(const Site& op) {
  const int64_t depth = op.input(1).Int();
  const Values off_and_on = Unstack(Reshape(op.input(2), {2}), 0);
  const int64_t axis = Take(ResolveAxis(op.Int("axis"), op.input(0).rank() + 1));
  const Value places =
      OpsetOf(op) < 11 ? Cast(op.input(0), DType::kInt64) : FromStart(op.input(0), depth);
  return {Apply("OneHot", {places, Index(depth, DType::kInt32), off_and_on[1], off_and_on[0]},
                {{"axis", axis}})};
}

Values NonZero(const Site& op) {
  const Value& x = op.input(0);
  const Value is_set = x.dtype() == DType::kBool ? x : With("NotEqual", x, 0);
  return {Apply("Transpose", {Apply("Where", {is_set}), IntList({1, 0})})};
}

Values Compress(const Site& op) {
  const Value x = op.Has("axis") ? op.input(0) : Reshape(op.input(0), {op.input(0).size()});
  const Value chosen = Apply("Where", {op.input(1).OfRank(1, "the condition")});
  return {Gather(x, Apply("Reshape", {chosen, IntList({-1})}), op.Int("axis", 0))};
}

// A rank for each element, which is the same for those that are equal.
Dims RanksOf(const Tensor& x) {
  Dims ranks(x.size());
  Take(Dispatch<RealTypes::And<std::string>>(x.dtype(), [&]<typename T>() {
    const absl::Span<const T> all = x.data<T>();
    const auto less = [](const T& a, const T& b) {
      return a < b || (a == a && b != b);
    };  // NaN is last.
    std::vector<T> sorted(all.begin(), all.end());
    std::ranges::sort(sorted, less);
    for (size_t i = 0; i < all.size(); ++i)
      ranks[i] = std::ranges::lower_bound(sorted, all[i], less) - sorted.begin();
  }));
  return ranks;
}

Values Unique(const Site& op) {
  const Value x = op.Has("axis") ? op.input(0) : Reshape(op.input(0), {op.input(0).size()});
  const int axis = x.Axis(op.Int("axis", 0));
  Dims order = AxesUpTo(x.rank());
  std::rotate(order.begin(), order.begin() + axis, order.begin() + axis + 1);
  Tensor slices = Take(op.input(0).Elements().Reshape(x.shape()).Permute(order).Contiguous());
  if (x.dtype() == DType::kBool || (IsFloat(x.dtype()) && SizeOf(x.dtype()) == 2))
    slices = Take(graphkit::Cast(slices, DType::kFloat32));
  const Dims ranks = RanksOf(slices);
  Ensure(!ranks.empty() || x.dim(axis) == 0, "the slices of ", x.shape(), " are empty");

  const int64_t width = x.dim(axis) > 0 ? x.size() / x.dim(axis) : 0;
  std::map<Dims, Dims> places;
  for (int64_t i = 0; i < x.dim(axis); ++i)
    places[Dims(ranks.begin() + i * width, ranks.begin() + (i + 1) * width)].push_back(i);
  std::vector<Dims> groups;
  groups.reserve(places.size());
  for (auto& [slice, members] : places) groups.push_back(std::move(members));
  if (!op.Flag("sorted")) std::ranges::sort(groups);

  Dims firsts;
  Dims counts;
  Dims inverse(x.dim(axis));
  for (const Dims& members : groups) {
    for (const int64_t i : members) inverse[i] = std::ssize(firsts);
    firsts.push_back(members[0]);
    counts.push_back(std::ssize(members));
  }
  return {Gather(x, IntList(firsts), axis), IntList(firsts), IntList(inverse), IntList(counts)};
}

}  // namespace

Value GatherElements(const Value& x, const Value& indices, int64_t axis) {
  return Apply("GatherNd", {x, Coordinates(x, indices, axis)});
}

std::vector<NativeOp> IndexingOps() {
  return {
      Moving("Compress", Compress),
      Moving("Gather", GatherAlong, ~1U, OpKind::kGather),
      Moving("GatherElements",
             [](const Site& op) {
               return Values{GatherElements(op.input(0), op.input(1), op.Int("axis"))};
             }),
      Moving("GatherND", GatherND),
      {"NonZero", NonZero, Gives<DType::kInt64>},
      OfKind(OpKind::kOneHot, {"OneHot", OneHot, LikeInput<2>}),
      {"Scatter", ScatterElements},
      {"ScatterElements", ScatterElements},
      {"ScatterND", ScatterND},
      Moving("TensorScatter", TensorScatter, 0b100),
      Typed(Gives<kLikeInput, DType::kInt64>, Moving("Unique", Unique)),
  };
}

}  // namespace graphkit::lower::onnx
