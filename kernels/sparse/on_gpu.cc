#include "graphkit/kernels/sparse/on_gpu.h"

#include <bit>

#include "graphkit/kernels/sparse/entries.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/enqueue.h"

namespace graphkit::sparse {
namespace {

Tensor RowOf(const Tensor& indices, int64_t axis) {
  return indices.Slice(0, axis, 1).Reshape({indices.dim(1)});
}

// The positions of `keys`, which are below `limit`, in a stable order.
absl::StatusOr<Tensor> SortedPositions(const Tensor& keys, int64_t limit, Scratch& scratch) {
  const gpu::SortTask task = {
      .count = keys.size(),
      .bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(limit - 1)))};
  GRAPHKIT_ASSIGN_OR_RETURN(const gpu::Launch sort, gpu::Prepare(*keys.device(), task));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor sorted, scratch.Take(DType::kInt64, keys.shape()));
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor positions, scratch.Take(DType::kInt64, keys.shape()));
  GRAPHKIT_RETURN_IF_ERROR(gpu::Enqueue(sort, {&sorted, &positions, &keys}, scratch));
  return positions;
}

// Along the first axis of values, or the second of indices.
absl::StatusOr<Tensor> Gather(const Tensor& x, int axis, const Tensor& positions) {
  GRAPHKIT_ASSIGN_OR_RETURN(
      Tensor out,
      Tensor::Allocate(x.dtype(), WithDim(x.shape(), axis, positions.size()), x.device()));
  const int64_t rows = x.shape().num_elements(0, axis);
  if (out.size() == 0) return out;
  gpu::Enqueue(gpu::GatherTask{.rows = rows,
                               .rows_per_batch = rows,
                               .limit = x.dim(axis),
                               .picks = positions.size(),
                               .run = x.shape().num_elements(axis + 1, x.rank()),
                               .width = static_cast<int>(SizeOf(x.dtype()))},
               {&out, &x, &positions});
  return out;
}

// The operands are those of an AddRunsTask.
absl::Status AddRuns(const Tensor& out, const Tensor& values, const Tensor& starts,
                     const Tensor& targets, const Tensor& factor) {
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor wide,
                            Cast(factor, IsFloat(out.dtype()) ? DType::kFloat64 : DType::kInt64));
  GRAPHKIT_ASSIGN_OR_RETURN(wide, wide.To(out.device()));
  gpu::Enqueue(gpu::AddRunsTask{.dtype = out.dtype(),
                                .runs = starts.is_null() ? values.dim(0) : starts.size(),
                                .rows = values.dim(0),
                                .width = values.size() / values.dim(0)},
               {&out, &values, &starts, &targets, &wide});
  return Await(out);
}

// Where each run of equal indices begins. Sorting by "is a repeat" brings those to the front.
absl::StatusOr<Tensor> StartsOfRuns(const Tensor& indices, Scratch& scratch) {
  const int64_t count = indices.dim(1);
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor repeats,
                            Tensor::Zeros(DType::kInt64, {count}, indices.device()));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor equal, scratch.Take(DType::kInt64, {count - 1}));
  const Tensor later = repeats.Slice(0, 1, count - 1);
  gpu::EnqueueMap(ScalarFunction::kNot, {&later}, later);
  for (int64_t axis = 0; axis < indices.dim(0); ++axis) {
    const Tensor before = RowOf(indices, axis).Slice(0, 0, count - 1);
    const Tensor after = RowOf(indices, axis).Slice(0, 1, count - 1);
    gpu::EnqueueMap(ScalarFunction::kEqual, {&before, &after}, equal);
    gpu::EnqueueMap(ScalarFunction::kAnd, {&later, &equal}, later);
  }
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor total, scratch.Take(DType::kInt64, {}));
  gpu::Enqueue(gpu::ReduceTask{{DType::kInt64, 1, count, 1}, ScalarFunction::kAdd, DType::kInt64},
               {&total, &repeats});
  GRAPHKIT_ASSIGN_OR_RETURN(total, total.To(nullptr));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor positions, SortedPositions(repeats, 2, scratch));
  return positions.Slice(0, 0, count - total.data<int64_t>()[0]);
}

}  // namespace

bool SuitsGpu(const CooTensor& x) {
  return x.device() != nullptr && x.values().size() > 0 &&
         (gpu::Computes(x.dtype()) || x.dtype() == DType::kFloat64);
}

// One sort for each axis, from the last, so that the shape may be of any size.
absl::StatusOr<CooTensor> CoalesceOnGpu(const CooTensor& x) {
  Tensor indices = x.indices();
  Tensor values = x.values();
  Scratch scratch(x.device());
  for (int axis = x.sparse_dim() - 1; axis >= 0; --axis, scratch.Reset()) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor order,
                              SortedPositions(RowOf(indices, axis), x.shape()[axis], scratch));
    GRAPHKIT_ASSIGN_OR_RETURN(indices, Gather(indices, 1, order));
    GRAPHKIT_ASSIGN_OR_RETURN(values, Gather(values, 0, order));
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor starts, StartsOfRuns(indices, scratch));
  GRAPHKIT_ASSIGN_OR_RETURN(indices, Gather(indices, 1, starts));
  GRAPHKIT_ASSIGN_OR_RETURN(
      const Tensor sums,
      Tensor::Zeros(x.dtype(), WithDim(values.shape(), 0, starts.size()), x.device()));
  GRAPHKIT_RETURN_IF_ERROR(AddRuns(sums, values, starts, {}, Tensor::Scalar(1)));
  return CooTensor(indices, sums, x.shape(), true);
}

absl::StatusOr<Tensor> ScaleOnGpu(const Tensor& values, const Tensor& factor) {
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor out,
                            Tensor::Zeros(values.dtype(), values.shape(), values.device()));
  GRAPHKIT_RETURN_IF_ERROR(AddRuns(out, values, {}, {}, factor));
  return out;
}

absl::StatusOr<Tensor> AddOnGpu(const Tensor& dense, const CooTensor& x, const Tensor& factor) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor offsets,
                            Tensor::Zeros(DType::kInt64, {x.nnz()}, x.device()));
  for (int axis = 0; axis < x.sparse_dim(); ++axis) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor size, Tensor::Scalar(x.shape()[axis]).To(x.device()));
    const Tensor along = RowOf(x.indices(), axis);
    gpu::EnqueueMap(ScalarFunction::kMul, {&offsets, &size}, offsets);
    gpu::EnqueueMap(ScalarFunction::kAdd, {&offsets, &along}, offsets);
  }
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor out, dense.Clone());
  GRAPHKIT_RETURN_IF_ERROR(AddRuns(out, x.values(), {}, offsets, factor));
  return out;
}

absl::StatusOr<Tensor> MultiplyOnGpu(const CooTensor& a, const Tensor& b) {
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor out,
                            Tensor::Allocate(a.dtype(), {a.shape()[0], b.dim(1)}, a.device()));
  if (out.size() == 0) return out;
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor columns, RowOf(a.indices(), 1).Contiguous());
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor dense, b.Contiguous());
  gpu::Enqueue(
      gpu::SparseProductTask{.dtype = a.dtype(), .m = out.dim(0), .n = out.dim(1), .nnz = a.nnz()},
      {&out, &a.indices(), &columns, &a.values(), &dense});
  GRAPHKIT_RETURN_IF_ERROR(Await(out));
  return out;
}

}  // namespace graphkit::sparse
