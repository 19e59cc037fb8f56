// Ops that look elements up by index, or find their indices.
#include <algorithm>

#include "graphkit/graph/ops/registry.h"
#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {
namespace {

struct GatherAxes {
  int64_t axis = 0;
  int64_t batch_axes = 0;
};

absl::StatusOr<GatherAxes> AxesOf(const ShapeContext& c) {
  const Shape& params = c.shape(0);
  const Shape& indices = c.shape(1);
  GRAPHKIT_REQUIRE(params.rank() > 0, "cannot gather from a scalar");
  if (c.num_inputs() == 2) return GatherAxes{};
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, c.Axis(2, params.rank()));
  const int64_t given = c.attr<int64_t>("batch_dims");
  const int64_t batch = given < 0 ? given + indices.rank() : given;
  GRAPHKIT_REQUIRE(
      batch >= 0 && batch <= std::min<int64_t>(axis, indices.rank()) &&
          std::equal(params.dims().begin(), params.dims().begin() + batch, indices.dims().begin()),
      "batch_dims ", given, " does not suit ", params, ", ", indices, " and axis ", axis);
  return GatherAxes{.axis = axis, .batch_axes = batch};
}

absl::StatusOr<Shapes> GatherShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const GatherAxes axes, AxesOf(c));
  Dims dims = WithoutDim(c.shape(0), axes.axis).dims();
  const Dims& indices = c.shape(1).dims();
  dims.insert(dims.begin() + axes.axis, indices.begin() + axes.batch_axes, indices.end());
  return Shapes{dims};
}

absl::Status GatherCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const GatherAxes axes, AxesOf(c));
  if (c.output().size() == 0) return absl::OkStatus();
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor wide, c.scratch().Take(DType::kInt64, c.shape(1)));
  GRAPHKIT_RETURN_IF_ERROR(CastInto(c.input(1), wide));
  const absl::Span<const int64_t> indices = wide.data<int64_t>();
  const Tensor params = AroundAxis(c.input(0), axes.axis);
  const int64_t limit = params.dim(1);
  for (const int64_t& index : indices) {
    GRAPHKIT_REQUIRE(index >= 0 && index < limit, "indices",
                     FormatDims(c.shape(1).IndexOf(&index - indices.data())), " = ", index,
                     " is not in [0, ", limit, ")");
  }
  const int64_t per_batch = c.shape(1).num_elements(axes.batch_axes, c.shape(1).rank());
  const int64_t rows_per_batch = c.shape(0).num_elements(axes.batch_axes, axes.axis);
  const int64_t run = params.dim(2);
  ParallelFor(params.dim(0) * per_batch, run, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t row = i / per_batch;
      const int64_t index = indices[row / rows_per_batch * per_batch + i % per_batch];
      CopyRun(params, (row * limit + index) * run, c.output(), i * run, run);
    }
  });
  return absl::OkStatus();
}

absl::StatusOr<Shapes> GatherNdShape(const ShapeContext& c) {
  const Shape& params = c.shape(0);
  const Shape& indices = c.shape(1);
  GRAPHKIT_REQUIRE(params.rank() > 0 && indices.rank() > 0 && indices[-1] <= params.rank(),
                   "indices of shape ", indices, " do not suit ", params);
  Dims dims = WithoutDim(indices, indices.rank() - 1).dims();
  dims.insert(dims.end(), params.dims().begin() + indices[-1], params.dims().end());
  return Shapes{dims};
}

absl::Status GatherNdCpu(const KernelContext& c) {
  if (c.output().size() == 0) return absl::OkStatus();
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims indices, c.Ints(1));
  const Shape& params = c.shape(0);
  const int64_t depth = c.shape(1)[-1];
  const int64_t run = params.num_elements(depth, params.rank());
  for (int64_t i = 0; i < c.output().size() / run; ++i) {
    const auto index = absl::MakeConstSpan(indices).subspan(i * depth, depth);
    int64_t offset = 0;
    for (int64_t axis = 0; axis < depth; ++axis) {
      GRAPHKIT_REQUIRE(index[axis] >= 0 && index[axis] < params[axis], "the index ",
                       FormatDims(index), " is outside ", params);
      offset = offset * params[axis] + index[axis];
    }
    CopyRun(c.input(0), offset * run, c.output(), i * run, run);
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> NonZero(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor x, c.Value(0));
  if (IsComplex(x.dtype())) return Unimplemented("there is no kernel for ", x.dtype());
  return Cast(x, DType::kBool);
}

absl::StatusOr<Shapes> WhereShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor mask, NonZero(c));
  return Shapes{Shape{std::ranges::count(mask.data<bool>(), true), mask.rank()}};
}

absl::Status WhereCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor mask, NonZero(c));
  int64_t* out = c.output().mutable_data<int64_t>().data();
  const absl::Span<const bool> found = mask.data<bool>();
  for (int64_t i = 0; i < std::ssize(found); ++i) {
    if (!found[i]) continue;
    for (const int64_t position : mask.shape().IndexOf(i)) *out++ = position;
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<Op> GatherOps() {
  return {
      {.name = "Gather", .shape = GatherShape, .cpu = GatherCpu},
      {.name = "GatherNd", .shape = GatherNdShape, .cpu = GatherNdCpu},
      {.name = "GatherV2", .shape = GatherShape, .cpu = GatherCpu},
      {.name = "Where", .shape = WhereShape, .cpu = WhereCpu},
  };
}

}  // namespace graphkit
