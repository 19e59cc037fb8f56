// Ops that make a tensor from attrs, shapes or a few scalars.
#include <cmath>
#include <limits>

#include "graphkit/graph/ops/core/families.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/dispatch.h"

namespace graphkit {
namespace {

absl::StatusOr<Shapes> ConstShape(const ShapeContext& c) {
  const auto& value = c.attr<Tensor>("value");
  GRAPHKIT_REQUIRE(value.dtype() == c.attr<DType>("dtype"), "the value is ", value.dtype(),
                   ", but the dtype is ", c.attr<DType>("dtype"));
  return Shapes{value.shape()};
}

absl::Status ConstCpu(const KernelContext& c) {
  Copy(c.attr<Tensor>("value"), c.output());
  return absl::OkStatus();
}

absl::Status WriteSizes(Dims sizes, const Tensor& out) {
  for (const int64_t size : sizes) {
    GRAPHKIT_REQUIRE(out.dtype() == DType::kInt64 || size <= std::numeric_limits<int32_t>::max(),
                     size, " does not fit in ", out.dtype());
  }
  return CastInto(Tensor::Borrow(DType::kInt64, out.shape(), sizes.data()), out);
}

absl::StatusOr<Shapes> ShapeShape(const ShapeContext& c) {
  Shapes shapes;
  for (int i = 0; i < c.num_inputs(); ++i)
    shapes.push_back({c.shape(i).has_rank() ? c.shape(i).rank() : kUnknownDim});
  return shapes;
}

absl::Status ShapeCpu(const KernelContext& c) {
  for (int i = 0; i < c.num_inputs(); ++i) {
    GRAPHKIT_RETURN_IF_ERROR(WriteSizes(c.shape(i).dims(), c.output(i)));
  }
  return absl::OkStatus();
}

absl::Status RankCpu(const KernelContext& c) { return WriteSizes({c.shape(0).rank()}, c.output()); }
absl::Status SizeCpu(const KernelContext& c) { return WriteSizes({c.input(0).size()}, c.output()); }

absl::Status ZerosCpu(const KernelContext& c) {
  FillWithZeros(c.output());
  return absl::OkStatus();
}

absl::Status OnesCpu(const KernelContext& c) {
  bool one = true;
  return CastInto(Tensor::Borrow(DType::kBool, {}, &one), c.output());
}

absl::StatusOr<Shapes> FillShape(const ShapeContext& c) {
  GRAPHKIT_RETURN_IF_ERROR(c.ExpectScalar(1, "the value"));
  GRAPHKIT_ASSIGN_OR_RETURN(Shape shape, c.ShapeValue(0, "the shape"));
  return Shapes{std::move(shape)};
}

absl::Status FillCpu(const KernelContext& c) {
  Copy(c.input(1).Reshape({}), c.output());
  return absl::OkStatus();
}

// Range rounds each step of its arithmetic to T, as TensorFlow does. That decides whether the last
// value is in. The 16-bit floats have no arithmetic of their own, so theirs goes through float.
using RangeTypes = RealTypes::And<Float16, BFloat16>;

template <typename T>
using Widened = std::conditional_t<Half<T>, float, T>;

template <typename T>
Widened<T> RoundedTo(auto x) {
  return static_cast<Widened<T>>(static_cast<T>(static_cast<Widened<T>>(x)));
}

template <typename T>
Widened<T> ScalarOf(const Tensor& x) {
  return static_cast<Widened<T>>(x.data<T>()[0]);
}

template <typename T>
absl::StatusOr<int64_t> RangeSize(Widened<T> start, Widened<T> limit, Widened<T> delta) {
  GRAPHKIT_REQUIRE(delta != 0, "the step must not be 0");
  GRAPHKIT_REQUIRE(delta > 0 ? start <= limit : start >= limit, "steps of ", delta,
                   " do not lead from ", start, " to ", limit);
  double size = 0;
  if constexpr (std::is_integral_v<T>) {
    const auto distance = [](T a, T b) {
      return static_cast<uint64_t>(std::max(a, b)) - static_cast<uint64_t>(std::min(a, b));
    };
    const uint64_t span = distance(start, limit);
    size = static_cast<double>(span == 0 ? 0 : (span - 1) / distance(delta, 0) + 1);
  } else {
    size = std::ceil(std::abs(RoundedTo<T>(RoundedTo<T>(limit - start) / delta)));
  }
  GRAPHKIT_REQUIRE(size <= static_cast<double>(Shape::kMaxElements), "the range is too long");
  return static_cast<int64_t>(size);
}

absl::StatusOr<Shapes> RangeShape(const ShapeContext& c) {
  std::array<Tensor, 3> bounds;
  for (int i = 0; i < 3; ++i) {
    GRAPHKIT_RETURN_IF_ERROR(c.ExpectScalar(i, Cat("input ", i)));
    if (!c.has_value(i)) return Shapes{Shape{kUnknownDim}};
    GRAPHKIT_ASSIGN_OR_RETURN(bounds[i], c.input(i).Contiguous());
  }
  absl::StatusOr<int64_t> size;
  GRAPHKIT_RETURN_IF_ERROR(Dispatch<RangeTypes>(c.dtype(0), [&]<typename T>() {
    size = RangeSize<T>(ScalarOf<T>(bounds[0]), ScalarOf<T>(bounds[1]), ScalarOf<T>(bounds[2]));
  }));
  GRAPHKIT_RETURN_IF_ERROR(size.status());
  return Shapes{Shape{*size}};
}

absl::Status RangeCpu(const KernelContext& c) {
  return Dispatch<RangeTypes>(c.dtype(0), [&]<typename T>() {
    const Widened<T> start = ScalarOf<T>(c.input(0));
    const Widened<T> delta = ScalarOf<T>(c.input(2));
    int64_t i = 0;
    for (T& value : c.output().mutable_data<T>())
      value = static_cast<T>(start + RoundedTo<T>(RoundedTo<T>(i++) * delta));
  });
}

absl::StatusOr<int64_t> OneHotAxis(const ShapeContext& c) {
  const int64_t axis = c.attr<int64_t>("axis");
  GRAPHKIT_REQUIRE(axis >= -1, "the axis must be -1 or above, not ", axis);
  return ResolveAxis(axis, c.shape(0).rank() + 1);
}

absl::StatusOr<Shapes> OneHotShape(const ShapeContext& c) {
  GRAPHKIT_RETURN_IF_ERROR(c.WithRank(2, 0, "the on value").status());
  GRAPHKIT_RETURN_IF_ERROR(c.WithRank(3, 0, "the off value").status());
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t depth, c.SizeValue(1, "the depth"));
  GRAPHKIT_RETURN_IF_ERROR(c.Ranked(0).status());
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, OneHotAxis(c));
  return Shapes{WithNewDim(c.shape(0), axis, depth)};
}

// An index that is out of range leaves its row all off.
absl::Status OneHotCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, OneHotAxis(c));
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims indices, c.Ints(0));
  const Tensor out = AroundAxis(c.output(), axis);
  const int64_t depth = out.dim(1);
  const int64_t inner = out.dim(2);
  Copy(c.input(3), out);
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    if (indices[i] < 0 || indices[i] >= depth) continue;
    CopyRun(c.input(2), 0, out, (i / inner * depth + indices[i]) * inner + i % inner, 1);
  }
  return absl::OkStatus();
}

absl::StatusOr<Shapes> EmptyShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(Shape shape, c.ShapeValue(0, "the shape"));
  return Shapes{std::move(shape)};
}

absl::StatusOr<Shapes> BroadcastArgsShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape a, c.WithRank(0, 1, "each shape"));
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape b, c.WithRank(1, 1, "each shape"));
  return Shapes{Shape{a.IsKnown() && b.IsKnown() ? std::max(a[0], b[0]) : kUnknownDim}};
}

absl::Status BroadcastArgsCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape both,
                            BroadcastShapes(ToInts(c.input(0)), ToInts(c.input(1))));
  return WriteSizes(both.dims(), c.output());
}

absl::StatusOr<Shapes> LinSpaceShape(const ShapeContext& c) {
  for (const int i : {0, 1}) GRAPHKIT_RETURN_IF_ERROR(c.WithRank(i, 0, "each end").status());
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t count, c.SizeValue(2, "the count"));
  GRAPHKIT_REQUIRE(count != 0, "the count must be positive");
  return Shapes{Shape{count}};
}

absl::Status LinSpaceCpu(const KernelContext& c) {
  return Dispatch<FloatTypes>(c.dtype(0), [&]<typename T>() {
    const absl::Span<T> out = c.output().mutable_data<T>();
    const T start = c.input(0).data<T>()[0];
    out.back() = c.input(1).data<T>()[0];
    const T step = (out.back() - start) / static_cast<T>(out.size() - 1);
    for (size_t i = 1; i + 1 < out.size(); ++i) out[i] = start + step * static_cast<T>(i);
    out[0] = start;
  });
}

}  // namespace

std::vector<Op> GeneratorOps() {
  return {
      {.name = "BroadcastArgs", .shape = BroadcastArgsShape, .cpu = BroadcastArgsCpu},
      {.name = "Const",
       .shape = ConstShape,
       .cpu = ConstCpu,
       .gpu = {.passes_on = true},
       .traits = {.kind = OpKind::kConstant}},
      {.name = "Empty", .shape = EmptyShape, .cpu = ZerosCpu},
      Copying("Fill", FillShape, FillCpu, {0}),
      {.name = "LinSpace", .shape = LinSpaceShape, .cpu = LinSpaceCpu, .widens_half = true},
      {.name = "OneHot",
       .shape = OneHotShape,
       .cpu = OneHotCpu,
       .traits = {.kind = OpKind::kOneHot}},
      {.name = "OnesLike",
       .shape = SameShape,
       .cpu = OnesCpu,
       .ignores_values = true,
       .traits = {.layout = LayoutRule::kBroadcast}},
      {.name = "Range", .shape = RangeShape, .cpu = RangeCpu},
      {.name = "Rank",
       .shape = ScalarShape,
       .cpu = RankCpu,
       .ignores_values = true,
       .traits = {.kind = OpKind::kRank}},
      {.name = "Shape",
       .shape = ShapeShape,
       .cpu = ShapeCpu,
       .ignores_values = true,
       .traits = {.kind = OpKind::kShape}},
      {.name = "ShapeN", .shape = ShapeShape, .cpu = ShapeCpu, .ignores_values = true},
      {.name = "Size", .shape = ScalarShape, .cpu = SizeCpu, .ignores_values = true},
      {.name = "ZerosLike",
       .shape = SameShape,
       .cpu = ZerosCpu,
       .ignores_values = true,
       .gpu = {.only_copies = true},
       .traits = {.layout = LayoutRule::kBroadcast}},
  };
}

}  // namespace graphkit
