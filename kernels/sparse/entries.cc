#include "graphkit/kernels/sparse/entries.h"

namespace graphkit::sparse {

absl::Status ExpectSameShape(const Shape& a, const Shape& b) {
  GRAPHKIT_REQUIRE(a == b, "the shapes ", a, " and ", b, " differ");
  return absl::OkStatus();
}

absl::Status ExpectElements(const Tensor& x, const char* what) {
  GRAPHKIT_REQUIRE(SizeOf(x.dtype()) > 0 && x.shape().IsKnown() && (x.has_data() || x.size() == 0),
                   "there are no elements in ", what);
  return absl::OkStatus();
}

Shape ValuesShape(int64_t count, const Shape& shape, int sparse_dim) {
  Dims dims = {count};
  dims.insert(dims.end(), shape.dims().begin() + sparse_dim, shape.dims().end());
  return dims;
}

absl::StatusOr<CooTensor> Joined(const std::vector<CooTensor>& parts, const Shape& shape) {
  const CooTensor& first = parts[0];
  int64_t count = 0;
  for (const CooTensor& part : parts) count = AddSizes(count, part.nnz());
  GRAPHKIT_ASSIGN_OR_RETURN(
      const Tensor indices,
      Tensor::Allocate(DType::kInt64, {first.sparse_dim(), count}, first.device()));
  GRAPHKIT_ASSIGN_OR_RETURN(
      const Tensor values,
      Tensor::Allocate(first.dtype(), WithDim(first.values().shape(), 0, count), first.device()));
  for (int64_t at = 0; const CooTensor& part : parts) {
    Copy(part.indices(), indices.Slice(1, at, part.nnz()));
    Copy(part.values(), values.Slice(0, at, part.nnz()));
    at += part.nnz();
  }
  GRAPHKIT_RETURN_IF_ERROR(Await(values));
  return CooTensor(indices, values, shape, false);
}

Dims IndexOf(const CooTensor& x, int64_t entry) {
  Dims index;
  for (int axis = 0; axis < x.sparse_dim(); ++axis) index.push_back(Along(x, axis)[entry]);
  return index;
}

std::vector<int64_t> BlockOffsets(const CooTensor& x) {
  std::vector<int64_t> offsets(x.nnz());
  for (int axis = 0; axis < x.sparse_dim(); ++axis) {
    std::ranges::transform(
        offsets, Along(x, axis), offsets.begin(),
        [size = x.shape()[axis]](int64_t outer, int64_t at) { return outer * size + at; });
  }
  return offsets;
}

absl::StatusOr<CooTensor> Take(const CooTensor& x, absl::Span<const int64_t> entries) {
  const int64_t count = std::ssize(entries);
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor indices,
                            Tensor::Allocate(DType::kInt64, {x.sparse_dim(), count}));
  int64_t* out = indices.mutable_data<int64_t>().data();
  for (int axis = 0; axis < x.sparse_dim(); ++axis)
    out = std::ranges::transform(entries, out, [from = Along(x, axis)](int64_t i) {
            return from[i];
          }).out;
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor values,
                            TakeBlocks(x.values(), entries, WithDim(x.values().shape(), 0, count)));
  return CooTensor(indices, values, x.shape(), false);
}

absl::StatusOr<Tensor> TakeBlocks(const Tensor& from, absl::Span<const int64_t> positions,
                                  const Shape& shape) {
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor out, Tensor::Zeros(from.dtype(), shape));
  const int64_t block = shape.num_elements(1, shape.rank());
  for (int64_t i = 0; i < shape[0] && block > 0; ++i) {
    if (positions[i] >= 0) CopyRun(from, positions[i] * block, out, i * block, block);
  }
  return out;
}

absl::StatusOr<CooTensor> Flattened(const CooTensor& x) {
  if (x.dense_dim() == 0) return x;
  const int64_t count = x.values().size();
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor indices,
                            Tensor::Allocate(DType::kInt64, {x.rank(), count}));
  const absl::Span<int64_t> out = indices.mutable_data<int64_t>();
  for (int64_t i = 0; i < count; ++i) {
    const Dims within = x.values().shape().IndexOf(i);
    for (int axis = 0; axis < x.rank(); ++axis)
      out[axis * count + i] =
          axis < x.sparse_dim() ? Along(x, axis)[within[0]] : within[1 + axis - x.sparse_dim()];
  }
  return CooTensor(indices, x.values().Reshape({count}), x.shape(), x.is_coalesced());
}

}  // namespace graphkit::sparse
