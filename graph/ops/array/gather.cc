// Ops that look elements up by index, or find their indices.
#include "graphkit/graph/ops/array/gather.h"

#include <algorithm>
#include <cstring>

#include "graphkit/graph/ops/array/bad_indices.h"
#include "graphkit/graph/ops/core/elementwise.h"
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/kernels/base/parallel.h"
#include "graphkit/kernels/cpu/vector_math.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/enqueue.h"

namespace graphkit {
namespace {

struct GatherAxes {
  int64_t axis = 0;
  int64_t batch_axes = 0;
};

// Gather has neither an axis nor batch axes. ResourceGather has only the latter, and gathers along
// the axis after them.
absl::StatusOr<GatherAxes> AxesOf(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape params, c.Ranked(0));
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape indices, c.Ranked(1));
  GRAPHKIT_REQUIRE(params.rank() > 0, "cannot gather from a scalar");
  const auto given = c.attrs().GetOr<int64_t>("batch_dims", 0);
  const int64_t batch = given < 0 ? given + indices.rank() : given;
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, c.num_inputs() == 2
                                                    ? ResolveAxis(batch, params.rank())
                                                    : c.Axis(2, params.rank()));
  GRAPHKIT_REQUIRE(batch >= 0 && batch <= std::min<int64_t>(axis, indices.rank()) &&
                       Compatible(SubShape(params, 0, batch), SubShape(indices, 0, batch)),
                   "batch_dims ", given, " does not suit ", params, ", ", indices, " and axis ",
                   axis);
  return GatherAxes{.axis = axis, .batch_axes = batch};
}

absl::StatusOr<Shapes> GatherShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const GatherAxes axes, AxesOf(c));
  const Shape& params = c.shape(0);
  return Shapes{
      JoinShapes(JoinShapes(SubShape(params, 0, axes.axis), SubShape(c.shape(1), axes.batch_axes)),
                 SubShape(params, axes.axis + 1))};
}

// `wide` is the kernel's own copy of the indices, which XLA clamps.
absl::Status CheckIndices(const Attrs& attrs, const Tensor& wide, int64_t limit) {
  const bool clamps = attrs.Find(kUnderXla) != nullptr && limit > 0;
  const absl::Span<int64_t> indices = wide.mutable_data<int64_t>();
  for (int64_t& index : indices) {
    if (clamps) index = std::clamp<int64_t>(index, 0, limit - 1);
    GRAPHKIT_REQUIRE(index >= 0 && index < limit, "indices",
                     FormatDims(wide.shape().IndexOf(&index - indices.data())), " = ", index,
                     " is not in [0, ", limit, ")");
  }
  return absl::OkStatus();
}

// Copies the runs along the last axis of `from` that `picks` name, counting from run `base`, to the
// runs of `to` from `start` on. Short runs of numbers are the usual case, and get a loop of their
// own.
void CopyPicked(const Tensor& from, int64_t base, absl::Span<const int64_t> picks, const Tensor& to,
                int64_t start) {
  const int64_t run = from.dim(-1);
  if (from.dtype() == DType::kString) {
    for (const int64_t pick : picks) CopyRun(from, (base + pick) * run, to, start++ * run, run);
    return;
  }
  const auto copy = [&](auto width) {
    const std::byte* in = from.bytes() + base * width;
    std::byte* out = to.mutable_bytes() + start * width;
    for (const int64_t pick : picks)
      std::memcpy(std::exchange(out, out + width), in + pick * width, width);
  };
  const int64_t width = run * SizeOf(from.dtype());
  if (width == 4) return copy(std::integral_constant<int64_t, 4>());
  if (width == 8) return copy(std::integral_constant<int64_t, 8>());
  copy(width);
}

absl::Status GatherCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const GatherAxes axes, AxesOf(c));
  if (c.output().size() == 0) return absl::OkStatus();
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor wide, c.scratch().Take(DType::kInt64, c.shape(1)));
  GRAPHKIT_RETURN_IF_ERROR(CastInto(c.input(1), wide));
  const absl::Span<const int64_t> indices = wide.data<int64_t>();
  const Tensor params = AroundAxis(c.input(0), axes.axis);
  const int64_t limit = params.dim(1);
  GRAPHKIT_RETURN_IF_ERROR(CheckIndices(c.attrs(), wide, limit));
  const int64_t per_batch = c.shape(1).num_elements(axes.batch_axes, c.shape(1).rank());
  const int64_t rows_per_batch = c.shape(0).num_elements(axes.batch_axes, axes.axis);
  const int64_t run = params.dim(2);
  ParallelFor(params.dim(0) * per_batch, run, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin / per_batch; begin < end; ++row) {
      const int64_t first = begin - row * per_batch;
      const auto picks = indices.subspan(row / rows_per_batch * per_batch + first,
                                         std::min(per_batch - first, end - begin));
      CopyPicked(params, row * limit, picks, c.output(), begin);
      begin += std::ssize(picks);
    }
  });
  return absl::OkStatus();
}

// The indices come from the host, where a bad one can be reported.
absl::Status GatherGpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const GatherAxes axes, AxesOf(c));
  const Tensor params = AroundAxis(c.input(0), axes.axis);
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor wide, Tensor::Allocate(DType::kInt64, c.shape(1)));
  GRAPHKIT_RETURN_IF_ERROR(CastInto(c.input(1), wide));
  GRAPHKIT_RETURN_IF_ERROR(CheckIndices(c.attrs(), wide, params.dim(1)));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor indices, c.scratch().Take(DType::kInt64, wide.shape()));
  GRAPHKIT_RETURN_IF_ERROR(Transfer(wide, indices));
  const int64_t run_bytes = params.dim(2) * SizeOf(params.dtype());
  const int width = gpu::WidestWord({run_bytes}, {&params, &c.output()});
  gpu::Enqueue(
      gpu::GatherTask{.rows = params.dim(0),
                      .rows_per_batch = c.shape(0).num_elements(axes.batch_axes, axes.axis),
                      .limit = params.dim(1),
                      .picks = c.shape(1).num_elements(axes.batch_axes, wide.rank()),
                      .run = run_bytes / width,
                      .width = width},
      {&c.output(), &params, &indices});
  return absl::OkStatus();
}

Op Gather(absl::string_view name) {
  const auto on_gpu = [](const ShapeContext&, const Tensors&, const Target&) {
    return absl::StatusOr<Kernel>(Kernel{.run = GatherGpu, .transfers = true});
  };
  return {.name = name,
          .shape = GatherShape,
          .cpu = GatherCpu,
          .gpu = {.prepare = on_gpu, .host_inputs = 0b110},
          .traits = {.kind = OpKind::kGather, .moves_elements = true, .heeds_xla = true}};
}

absl::StatusOr<Shapes> BagShape(const ShapeContext& c) {
  return Shapes{WithDim(c.shape(1), c.shape(1).rank() - 1, c.shape(0)[1])};
}

absl::Status BagCpu(const KernelContext& c) {
  if (c.output().size() == 0) return absl::OkStatus();
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor wide, c.scratch().Take(DType::kInt64, c.shape(1)));
  GRAPHKIT_RETURN_IF_ERROR(CastInto(c.input(1), wide));
  GRAPHKIT_RETURN_IF_ERROR(CheckIndices(c.attrs(), wide, c.shape(0)[0]));
  const int64_t count = wide.dim(-1);
  const int64_t width = c.shape(0)[1];
  const int64_t* ids = wide.data<int64_t>().data();
  auto* table = const_cast<std::byte*>(c.input(0).bytes());
  const RowFunction add = cpu::VectorFormOf(ScalarFunction::kAdd);
  float* out = c.output().mutable_data<float>().data();
  ParallelFor(c.output().size() / width, count * width, [&](int64_t begin, int64_t end) {
    // As in Mean, the sums are doubles. A few rows at a time are added as floats first.
    constexpr int64_t kRowsAtOnce = 16;
    std::vector<float> partial(width);
    std::vector<double> sums(width);
    auto* running = reinterpret_cast<std::byte*>(partial.data());
    Row adding = {.data = {running, running}, .step = {1, 1, 1}, .size = width};
    for (int64_t bag = begin; bag < end; ++bag) {
      for (int64_t i = 0; i < count; ++i) {
        adding.data[2] = table + ids[bag * count + i] * width * sizeof(float);
        add(adding);
        if ((i + 1) % kRowsAtOnce != 0 && i + 1 != count) continue;
        for (int64_t k = 0; k < width; ++k) sums[k] += std::exchange(partial[k], 0);
      }
      for (int64_t k = 0; k < width; ++k)
        out[bag * width + k] =
            static_cast<float>(std::exchange(sums[k], 0) / static_cast<double>(count));
    }
  });
  return absl::OkStatus();
}

absl::StatusOr<Shapes> GatherNdShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape params, c.Ranked(0));
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape indices, c.Ranked(1));
  GRAPHKIT_REQUIRE(params.rank() > 0 && indices.rank() > 0 && indices[-1] <= params.rank(),
                   "indices of shape ", indices, " do not suit ", params);
  if (indices[-1] == kUnknownDim) return NotYetKnown();
  return Shapes{
      JoinShapes(SubShape(indices, 0, indices.rank() - 1), SubShape(params, indices[-1]))};
}

absl::Status GatherNdCpu(const KernelContext& c) {
  if (c.output().size() == 0) return absl::OkStatus();
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims indices, c.Ints(1));
  const Shape& params = c.shape(0);
  const int64_t depth = c.shape(1)[-1];
  const int64_t run = params.num_elements(depth, params.rank());
  GRAPHKIT_ASSIGN_OR_RETURN(const BadIndex policy, BadIndexPolicy(c.attrs(), BadIndex::kIsClamped));
  if (policy == BadIndex::kIsIgnored) FillWithZeros(c.output());
  for (int64_t i = 0, count = c.output().size() / run; i < count; ++i) {
    const auto index = absl::MakeConstSpan(indices).subspan(i * depth, depth);
    GRAPHKIT_ASSIGN_OR_RETURN(const int64_t row, PositionOf(index, params, policy));
    if (row >= 0) CopyRun(c.input(0), row * run, c.output(), i * run, run);
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> NonZero(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor x, c.Value(0));
  if (!IsComplex(x.dtype()))
    return Cast(x.Bitcast(StorageType(x.dtype()), x.shape()), DType::kBool);
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor mask, Tensor::Allocate(DType::kBool, x.shape()));
  using IsNonZero = decltype([]<typename T>(T z) { return z != T{0}; });
  GRAPHKIT_RETURN_IF_ERROR((MapElements<ComplexTypes, IsNonZero>(mask, x)));
  return mask;
}

absl::StatusOr<Shapes> WhereShape(const ShapeContext& c) {
  if (!c.has_value(0))
    return Shapes{Shape{kUnknownDim, c.shape(0).has_rank() ? c.shape(0).rank() : kUnknownDim}};
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor mask, NonZero(c));
  return Shapes{Shape{std::ranges::count(mask.data<bool>(), true), mask.rank()}};
}

absl::Status WhereCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor mask, NonZero(c));
  int64_t* out = c.output().mutable_data<int64_t>().data();
  const absl::Span<const bool> found = mask.data<bool>();
  if (found.empty() || mask.rank() == 0) return absl::OkStatus();
  const int64_t width = mask.dim(-1);
  for (int64_t start = 0; start < std::ssize(found); start += width) {
    const Dims index = mask.shape().IndexOf(start);
    for (int64_t i = 0; i < width; ++i) {
      if (!found[start + i]) continue;
      for (size_t axis = 0; axis + 1 < index.size(); ++axis) *out++ = index[axis];
      *out++ = i;
    }
  }
  return absl::OkStatus();
}

}  // namespace

const Op& EmbeddingBagOp() {
  static const Op op = {.name = "_EmbeddingBag", .shape = BagShape, .cpu = BagCpu};
  return op;
}

std::vector<Op> GatherOps() {
  return {
      Gather("Gather"),
      {.name = "GatherNd",
       .shape = GatherNdShape,
       .cpu = GatherNdCpu,
       .traits = {.moves_elements = true, .heeds_xla = true}},
      Gather("GatherV2"),
      {.name = "Where", .shape = WhereShape, .cpu = WhereCpu},
  };
}

}  // namespace graphkit
