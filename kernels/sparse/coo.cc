#include "graphkit/kernels/sparse/coo.h"

#include "graphkit/kernels/sparse/entries.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/format.h"

namespace graphkit::sparse {
namespace {

absl::Status CheckShape(const Shape& shape, int sparse_dim) {
  GRAPHKIT_REQUIRE(shape.has_rank() && shape.rank() <= Shape::kMaxRank &&
                       std::ranges::all_of(shape.dims(), [](int64_t size) { return size >= 0; }),
                   "a sparse tensor cannot have the shape ", shape);
  GRAPHKIT_REQUIRE(sparse_dim >= 0 && sparse_dim <= shape.rank(), "the shape ", shape,
                   " cannot have ", sparse_dim, " sparse axes");
  return absl::OkStatus();
}

Shape LeastShape(const Tensor& indices, const Shape& values) {
  Dims dims(indices.dim(0), 0);
  for (int64_t axis = 0; axis < indices.dim(0); ++axis) {
    for (const int64_t at : indices.data<int64_t>().subspan(axis * values[0], values[0]))
      dims[axis] = std::max(dims[axis], std::min(at, INT64_MAX - 1) + 1);
  }
  dims.insert(dims.end(), values.dims().begin() + 1, values.dims().end());
  return dims;
}

absl::Status CheckBounds(const CooTensor& x) {
  for (int axis = 0; axis < x.sparse_dim(); ++axis) {
    const absl::Span<const int64_t> along = Along(x, axis);
    const auto is_outside = [size = x.shape()[axis]](int64_t at) { return at < 0 || at >= size; };
    const int64_t entry = std::ranges::find_if(along, is_outside) - along.begin();
    GRAPHKIT_REQUIRE(entry == x.nnz(), "entry ", entry, ", at ", FormatDims(IndexOf(x, entry)),
                     ", is outside ", x.shape());
  }
  return absl::OkStatus();
}

// `converted` is what became of `given`.
absl::StatusOr<Tensor> Kept(const Tensor& converted, const Tensor& given, Device* device,
                            bool share) {
  if (share && given.device() == device && given.dtype() == converted.dtype())
    return given.Contiguous();
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor there, converted.To(device));
  return there.bytes() == given.bytes() ? there.Clone() : there;
}

}  // namespace

CooTensor::CooTensor() : CooTensor(Zeros(DType::kFloat32, {0}).value()) {}

CooTensor::CooTensor(const Tensor& indices, Tensor values, Shape shape, bool is_coalesced)
    : indices_(indices.ReadOnly()),
      values_(std::move(values)),
      shape_(std::move(shape)),
      is_coalesced_(is_coalesced || nnz() < 2) {}

absl::StatusOr<CooTensor> CooTensor::Make(const Tensor& indices, const Tensor& values,
                                          const CooOptions& options) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectElements(indices, "the indices"));
  GRAPHKIT_RETURN_IF_ERROR(ExpectElements(values, "the values"));
  GRAPHKIT_REQUIRE(
      IsInteger(indices.dtype()) && indices.rank() == 2 && indices.dim(0) <= Shape::kMaxRank,
      "the indices must be integers of shape [sparse_dim, nnz], not ", indices.spec());
  GRAPHKIT_REQUIRE(values.rank() > 0 && values.dim(0) == indices.dim(1), "the indices ",
                   indices.shape(), " and the values ", values.shape(),
                   " differ in their number of entries");
  if (!options.device) GRAPHKIT_RETURN_IF_ERROR(ExpectOneDevice(indices, values));
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor wide, indices.To(nullptr));
  GRAPHKIT_ASSIGN_OR_RETURN(wide, Cast(wide, DType::kInt64));
  const Shape shape = options.shape ? *options.shape : LeastShape(wide, values.shape());
  const auto sparse_dim = static_cast<int>(indices.dim(0));
  GRAPHKIT_RETURN_IF_ERROR(CheckShape(shape, sparse_dim));
  GRAPHKIT_REQUIRE(values.shape() == ValuesShape(values.dim(0), shape, sparse_dim),
                   "with the indices ", indices.shape(), ", the values of a ", shape, " must be ",
                   ValuesShape(values.dim(0), shape, sparse_dim), ", not ", values.shape());
  GRAPHKIT_RETURN_IF_ERROR(CheckBounds({wide, values, shape, false}));

  Device* device = options.device.value_or(values.device());
  GRAPHKIT_ASSIGN_OR_RETURN(wide, Kept(wide, indices, device, options.share));
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor typed, Cast(values, options.dtype.value_or(values.dtype())));
  GRAPHKIT_ASSIGN_OR_RETURN(typed, Kept(typed, values, device, options.share));
  return CooTensor(wide, typed, shape, false);
}

absl::StatusOr<CooTensor> CooTensor::Zeros(DType dtype, const Shape& shape,
                                           std::optional<int> sparse_dim, Device* device) {
  const int axes = sparse_dim.value_or(shape.rank());
  GRAPHKIT_RETURN_IF_ERROR(CheckShape(shape, axes));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor indices,
                            Tensor::Allocate(DType::kInt64, {axes, 0}, device));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor values,
                            Tensor::Allocate(dtype, ValuesShape(0, shape, axes), device));
  return CooTensor(indices, values, shape, true);
}

absl::StatusOr<CooTensor> CooTensor::Clone() const {
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor indices, indices_.Clone());
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor values, values_.Clone());
  return CooTensor(indices, values, shape_, is_coalesced_);
}

absl::StatusOr<CooTensor> CooTensor::To(Device* device) const {
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor indices, indices_.To(device));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor values, values_.To(device));
  return CooTensor(indices, values, shape_, is_coalesced_);
}

absl::StatusOr<CooTensor> CooTensor::As(DType dtype) const {
  if (dtype == this->dtype()) return *this;
  GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor summed, Coalesce(*this));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor values, Cast(summed.values(), dtype));
  return WithValues(summed, values);
}

absl::Status CooTensor::CopyFrom(const CooTensor& source) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectSameShape(shape_, source.shape()));
  GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor typed, source.As(dtype()));
  GRAPHKIT_ASSIGN_OR_RETURN(*this, typed.device() == device() ? typed.Clone() : typed.To(device()));
  return absl::OkStatus();
}

std::string ToString(const CooTensor& x) {
  constexpr int64_t kShown = 8;
  std::string entries;
  for (int64_t i = 0; i < std::min(x.nnz(), kShown); ++i) {
    const Tensor block = x.values().Slice(0, i, 1);
    entries += Cat(i > 0 ? ", " : "", FormatDims(ToInts(x.indices().Slice(1, i, 1))), ": ",
                   x.dense_dim() == 0 ? FormatElement(block, 0) : FormatValues(block));
  }
  return Cat("sparse ", x.spec(), " {", entries, x.nnz() > kShown ? ", ...}" : "}");
}

absl::StatusOr<CooTensor> ZerosLike(const CooTensor& x) {
  return CooTensor::Zeros(x.dtype(), x.shape(), x.sparse_dim(), x.device());
}

}  // namespace graphkit::sparse
