#include "graphkit/kernels/sparse/entries.h"
#include "graphkit/kernels/sparse/values.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit::sparse {
namespace {

absl::StatusOr<CooTensor> FromDenseOnCpu(const Tensor& given, int sparse_dim) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor x, given.Contiguous());
  const Shape outer = Dims(x.shape().dims().begin(), x.shape().dims().begin() + sparse_dim);
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<int64_t> found,
                            NonzeroBlocks(x, outer.num_elements()));
  const int64_t count = std::ssize(found);
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor indices,
                            Tensor::Allocate(DType::kInt64, {sparse_dim, count}));
  const absl::Span<int64_t> out = indices.mutable_data<int64_t>();
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t axis = 0; const int64_t at : outer.IndexOf(found[i])) out[axis++ * count + i] = at;
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor values,
                            TakeBlocks(x, found, ValuesShape(count, x.shape(), sparse_dim)));
  return CooTensor(indices, values, x.shape(), true);
}

}  // namespace

absl::StatusOr<Tensor> ToDense(const CooTensor& x) {
  GRAPHKIT_RETURN_IF_ERROR(x.shape().Validate());
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor zero, Tensor::Zeros(x.dtype(), {}, x.device()));
  return Add(zero.BroadcastTo(x.shape()), x);
}

absl::StatusOr<CooTensor> FromDense(const Tensor& x, std::optional<int> sparse_dim) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectElements(x, "the dense tensor"));
  const int axes = sparse_dim.value_or(x.rank());
  GRAPHKIT_REQUIRE(axes >= std::min(x.rank(), 1) && axes <= x.rank(), "the shape ", x.shape(),
                   " cannot have ", axes, " sparse axes");
  return ViaCpu(x, [&](const Tensor& here) { return FromDenseOnCpu(here, axes); });
}

absl::StatusOr<CooTensor> FromIndexedSlices(const IndexedSlices& slices) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectElements(slices.indices, "the indices"));
  GRAPHKIT_REQUIRE(slices.indices.rank() == 1, "the indices must be a vector, not ",
                   slices.indices.shape());
  return CooTensor::Make(
      slices.indices.BroadcastTo({1, slices.indices.size()}), slices.values,
      {.shape = slices.dense_shape.has_rank() ? std::optional(slices.dense_shape) : std::nullopt});
}

absl::StatusOr<Triple> ToTriple(const CooTensor& x) {
  GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor flat, x.dense_dim() == 0 ? x : ViaCpu(x, Flattened));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor indices, flat.indices().Permute({1, 0}).Clone());
  const Dims& dims = x.shape().dims();
  return Triple{indices, flat.values(),
                Tensor::Of<int64_t>({x.rank()}, {dims.begin(), dims.end()})};
}

absl::StatusOr<CooTensor> FromTriple(const Triple& triple) {
  const auto& [indices, values, dense_shape] = triple;
  for (const Tensor* part : {&indices, &values, &dense_shape})
    GRAPHKIT_RETURN_IF_ERROR(ExpectElements(*part, "a part of the triple"));
  GRAPHKIT_REQUIRE(IsInteger(dense_shape.dtype()) && dense_shape.rank() == 1,
                   "the dense shape must be a vector of integers, not ", dense_shape.spec());
  const Shape shape = ToInts(dense_shape);
  GRAPHKIT_REQUIRE(values.rank() == 1 && (indices.shape() == Shape{values.size(), shape.rank()}),
                   "indices of shape ", indices.shape(), " and values of shape ", values.shape(),
                   " do not make a sparse ", FormatDims(shape.dims()));
  return CooTensor::Make(indices.Permute({1, 0}), values, {.shape = shape});
}

}  // namespace graphkit::sparse
