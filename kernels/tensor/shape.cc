#include "graphkit/kernels/tensor/shape.h"

#include <algorithm>
#include <limits>

#include "absl/strings/str_join.h"

namespace graphkit {

std::string FormatDims(absl::Span<const int64_t> dims) {
  return Cat("[", absl::StrJoin(dims, ","), "]");
}

Shape Shape::UnknownRank() {
  Shape shape;
  shape.has_rank_ = false;
  return shape;
}

bool Shape::IsKnown() const {
  return has_rank_ && std::ranges::all_of(dims_, [](int64_t dim) { return dim >= 0; });
}

absl::Status Shape::Validate() const {
  GRAPHKIT_REQUIRE(IsKnown(), "shape ", *this, " has an unknown or negative size");
  return ValidateKnownPart();
}

absl::Status Shape::ValidateKnownPart() const {
  GRAPHKIT_REQUIRE(rank() <= kMaxRank, "rank ", rank(), " is above the limit of ", kMaxRank);
  // A zero does not excuse the other sizes, which still make up the strides.
  int64_t count = 1;
  for (const int64_t dim : dims_) {
    GRAPHKIT_REQUIRE(dim >= kUnknownDim, "shape ", *this, " has a negative size");
    count = MultiplySizes(count, std::max<int64_t>(dim, 1));
  }
  GRAPHKIT_REQUIRE(count <= kMaxElements, "shape ", *this,
                   " is too large: the limit is 2^56 elements");
  return absl::OkStatus();
}

bool Shape::Admits(const Shape& other) const {
  const auto admits = [](int64_t want, int64_t have) {
    return want == kUnknownDim || want == have;
  };
  return !has_rank_ || (other.has_rank_ && std::ranges::equal(dims_, other.dims_, admits));
}

int64_t Shape::num_elements(int64_t begin, int64_t end) const {
  int64_t count = 1;
  for (int64_t axis = begin; axis < end; ++axis) count *= dims_[axis];
  return count;
}

Dims Shape::IndexOf(int64_t offset) const {
  Dims index(dims_.size());
  for (int axis = rank() - 1; axis >= 0; --axis) {
    index[axis] = offset % dims_[axis];
    offset /= dims_[axis];
  }
  return index;
}

std::string ToString(const Shape& shape) {
  if (!shape.has_rank()) return "[...]";
  const auto append = [](std::string* out, int64_t dim) {
    *out += dim == Shape::kUnknownDim ? "?" : std::to_string(dim);
  };
  return Cat("[", absl::StrJoin(shape.dims(), ",", append), "]");
}

absl::StatusOr<int64_t> ResolveAxis(int64_t axis, int64_t rank) {
  GRAPHKIT_REQUIRE(axis >= -rank && axis < rank, "axis ", axis, " is out of range for rank ", rank);
  return axis < 0 ? axis + rank : axis;
}

Shape WithDim(const Shape& shape, int64_t axis, int64_t size) {
  Dims dims = shape.dims();
  dims[axis] = size;
  return dims;
}

absl::StatusOr<Shape> BroadcastShapes(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return Shape::UnknownRank();
  Dims dims = (a.rank() >= b.rank() ? a : b).dims();
  for (int back = 1; back <= std::min(a.rank(), b.rank()); ++back) {
    const int64_t x = a[-back];
    const int64_t y = b[-back];
    GRAPHKIT_REQUIRE(Compatible(x, y) || x == 1 || y == 1, "cannot broadcast ", a, " with ", b);
    dims[dims.size() - back] = x == 1 ? y : y == 1 ? x : std::max(x, y);
  }
  return Shape(std::move(dims));
}

std::optional<Shape> MergeShapes(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return a.has_rank() ? a : b;
  if (a.rank() != b.rank()) return std::nullopt;
  Dims dims = a.dims();
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (!Compatible(a[axis], b[axis])) return std::nullopt;
    if (a[axis] == Shape::kUnknownDim) dims[axis] = b[axis];
  }
  return dims;
}

Shape CommonShape(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank() || a.rank() != b.rank()) return Shape::UnknownRank();
  Dims dims = a.dims();
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a[axis] != b[axis]) dims[axis] = Shape::kUnknownDim;
  }
  return dims;
}

int64_t AddSizes(int64_t a, int64_t b) {
  if (a < 0 || b < 0) return Shape::kUnknownDim;
  int64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? std::numeric_limits<int64_t>::max() : sum;
}

int64_t MultiplySizes(int64_t a, int64_t b) {
  if (a < 0 || b < 0) return Shape::kUnknownDim;
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? std::numeric_limits<int64_t>::max() : product;
}

}  // namespace graphkit
