#include "graphkit/kernels/sparse/entries.h"

namespace graphkit::sparse {
namespace {

Shape WithNewAxis(const Shape& shape, int64_t axis) {
  Dims dims = shape.dims();
  dims.insert(dims.begin() + axis, 1);
  return dims;
}

// `x` within a larger shape, `offset` further along `axis`.
absl::StatusOr<CooTensor> Embedded(const CooTensor& x, const Shape& shape, int64_t axis = 0,
                                   int64_t offset = 0) {
  Tensor indices = x.indices();
  Tensor values = x.values();
  if (axis < x.sparse_dim() && offset != 0) {
    GRAPHKIT_ASSIGN_OR_RETURN(
        indices, ViaCpu(indices, [&](const Tensor& here) -> absl::StatusOr<Tensor> {
          GRAPHKIT_ASSIGN_OR_RETURN(Tensor moved, here.Clone());
          for (int64_t& at : moved.mutable_data<int64_t>().subspan(axis * x.nnz(), x.nnz()))
            at += offset;
          return moved;
        }));
  }
  if (const Shape padded = ValuesShape(x.nnz(), shape, x.sparse_dim()); padded != values.shape()) {
    GRAPHKIT_ASSIGN_OR_RETURN(values, Tensor::Zeros(x.dtype(), padded, x.device()));
    Tensor corner = values;
    for (int k = x.sparse_dim(); k < x.rank(); ++k)
      corner = corner.Slice(1 + k - x.sparse_dim(), k == axis ? offset : 0, x.shape()[k]);
    Copy(x.values(), corner);
    GRAPHKIT_RETURN_IF_ERROR(Await(values));
  }
  return CooTensor(indices, values, shape, x.is_coalesced());
}

}  // namespace

absl::StatusOr<CooTensor> Transpose(const CooTensor& x, int64_t axis, int64_t other) {
  GRAPHKIT_ASSIGN_OR_RETURN(axis, ResolveAxis(axis, x.rank()));
  GRAPHKIT_ASSIGN_OR_RETURN(other, ResolveAxis(other, x.rank()));
  if (axis == other) return x;
  GRAPHKIT_REQUIRE(std::max(axis, other) < x.sparse_dim(), "axis ", std::max(axis, other), " of ",
                   x.shape(), " is dense");
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor indices, x.indices().Clone());
  Copy(x.indices().Slice(0, axis, 2, other - axis), indices.Slice(0, other, 2, axis - other));
  GRAPHKIT_RETURN_IF_ERROR(Await(indices));
  Dims dims = x.shape().dims();
  std::swap(dims[axis], dims[other]);
  return CooTensor(indices, x.values(), dims, false);
}

absl::StatusOr<CooTensor> Transpose(const CooTensor& x) {
  GRAPHKIT_REQUIRE(x.rank() <= 2, x.shape(), " is not a matrix");
  return x.rank() == 2 ? Transpose(x, 0, 1) : x;
}

absl::StatusOr<CooTensor> Concat(const std::vector<CooTensor>& parts, int64_t axis) {
  GRAPHKIT_REQUIRE(!parts.empty(), "there is nothing to join");
  const CooTensor& first = parts[0];
  GRAPHKIT_ASSIGN_OR_RETURN(axis, ResolveAxis(axis, first.rank()));
  int64_t total = 0;
  for (const CooTensor& part : parts) {
    GRAPHKIT_RETURN_IF_ERROR(ExpectCompatible(first, part));
    GRAPHKIT_REQUIRE(WithDim(first.shape(), axis, Shape::kUnknownDim).Admits(part.shape()),
                     "cannot join ", first.shape(), " and ", part.shape(), " along axis ", axis);
    GRAPHKIT_REQUIRE(part.sparse_dim() == first.sparse_dim(), "cannot join tensors with ",
                     first.sparse_dim(), " and ", part.sparse_dim(), " sparse axes");
    GRAPHKIT_REQUIRE(!__builtin_add_overflow(total, part.shape()[axis], &total),
                     "the result is too large");
  }
  const Shape shape = WithDim(first.shape(), axis, total);
  std::vector<CooTensor> placed;
  for (int64_t offset = 0; const CooTensor& part : parts) {
    GRAPHKIT_ASSIGN_OR_RETURN(placed.emplace_back(), Embedded(part, shape, axis, offset));
    offset += part.shape()[axis];
  }
  return Joined(placed, shape);
}

absl::StatusOr<CooTensor> Unsqueeze(const CooTensor& x, int64_t axis) {
  GRAPHKIT_ASSIGN_OR_RETURN(axis, ResolveAxis(axis, x.rank() + 1));
  const Shape shape = WithNewAxis(x.shape(), axis);
  if (axis > x.sparse_dim())
    return CooTensor(x.indices(), x.values().Reshape(ValuesShape(x.nnz(), shape, x.sparse_dim())),
                     shape, x.is_coalesced());
  GRAPHKIT_ASSIGN_OR_RETURN(
      const Tensor indices,
      Tensor::Zeros(DType::kInt64, {x.sparse_dim() + 1, x.nnz()}, x.device()));
  const int64_t after = x.sparse_dim() - axis;
  Copy(x.indices().Slice(0, 0, axis), indices.Slice(0, 0, axis));
  Copy(x.indices().Slice(0, axis, after), indices.Slice(0, axis + 1, after));
  GRAPHKIT_RETURN_IF_ERROR(Await(indices));
  return CooTensor(indices, x.values(), shape, x.is_coalesced());
}

absl::StatusOr<CooTensor> Narrow(const CooTensor& x, int64_t axis, int64_t start, int64_t length) {
  GRAPHKIT_ASSIGN_OR_RETURN(axis, ResolveAxis(axis, x.rank()));
  GRAPHKIT_REQUIRE(start >= 0 && length >= 0 && length <= x.shape()[axis] - start, "cannot take ",
                   length, " from position ", start, " of axis ", axis, " of ", x.shape());
  const Shape shape = WithDim(x.shape(), axis, length);
  if (axis >= x.sparse_dim()) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor values,
                              x.values().Slice(1 + axis - x.sparse_dim(), start, length).Clone());
    return CooTensor(x.indices(), values, shape, x.is_coalesced());
  }
  return ViaCpu(x, [&](const CooTensor& here) -> absl::StatusOr<CooTensor> {
    std::vector<int64_t> inside;
    for (int64_t i = 0; const int64_t at : Along(here, axis)) {
      if (at >= start && at - start < length) inside.push_back(i);
      ++i;
    }
    GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor kept, Take(here, inside));
    return Embedded({kept.indices(), kept.values(), shape, x.is_coalesced()}, shape, axis, -start);
  });
}

absl::StatusOr<CooTensor> Resize(const CooTensor& x, const Shape& shape, int sparse_dim) {
  GRAPHKIT_ASSIGN_OR_RETURN(CooTensor zeros,
                            CooTensor::Zeros(x.dtype(), shape, sparse_dim, x.device()));
  if (x.nnz() == 0) return zeros;
  const std::string refusal = Cat("cannot resize ", x.shape(), " to ", shape);
  GRAPHKIT_REQUIRE(sparse_dim == x.sparse_dim() && shape.rank() == x.rank(), refusal,
                   ": the entries have ", x.sparse_dim(), " sparse and ", x.dense_dim(),
                   " dense axes");
  for (int axis = sparse_dim; axis < x.rank(); ++axis)
    GRAPHKIT_REQUIRE(shape[axis] >= x.shape()[axis], refusal, ": dense axis ", axis,
                     " would shrink");
  GRAPHKIT_ASSIGN_OR_RETURN(CooTensor resized, Embedded(x, shape));
  GRAPHKIT_RETURN_IF_ERROR(
      CooTensor::Make(resized.indices(), resized.values(), {.shape = shape, .share = true})
          .status(),
      refusal);
  return resized;
}

}  // namespace graphkit::sparse
