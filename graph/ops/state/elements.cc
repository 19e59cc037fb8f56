#include "graphkit/graph/ops/state/elements.h"

#include <numeric>

#include "graphkit/graph/ops/core/rules.h"
#include "graphkit/graph/ops/core/strings.h"
#include "graphkit/graph/ops/core/variants.h"

namespace graphkit {
namespace {

absl::Status MergeInto(Shape& shape, const Shape& other) {
  std::optional<Shape> merged = MergeShapes(shape, other);
  GRAPHKIT_REQUIRE(merged, "elements cannot have both shape ", shape, " and shape ", other);
  shape = *std::move(merged);
  return absl::OkStatus();
}

absl::Status ExpectKnown(const Shape& shape) {
  GRAPHKIT_REQUIRE(shape.IsKnown(), "no element is set, and their shape ", shape, " is not known");
  return absl::OkStatus();
}

}  // namespace

absl::Status Elements::Resize(int64_t size) {
  GRAPHKIT_REQUIRE(size >= 0 && size <= kMaxSize, "the size must be between 0 and ",
                   FormatCount(kMaxSize), ", not ", size);
  items_.resize(size);
  return absl::OkStatus();
}

absl::Status Elements::CheckIndex(int64_t index) const {
  GRAPHKIT_REQUIRE(index >= 0 && index < size(), "index ", index, " is out of range for ",
                   Plural(size(), "element"));
  return absl::OkStatus();
}

absl::Status Elements::CheckDType(DType dtype) const {
  GRAPHKIT_REQUIRE(dtype == spec_.dtype, "the elements are ", spec_.dtype, ", not ", dtype);
  return absl::OkStatus();
}

absl::Status Elements::Narrow(const Shape& shape) { return MergeInto(spec_.shape, shape); }

absl::Status Elements::Set(int64_t index, const Tensor& value) {
  GRAPHKIT_RETURN_IF_ERROR(CheckIndex(index));
  GRAPHKIT_REQUIRE(value.dtype() == spec_.dtype && spec_.shape.Admits(value.shape()),
                   "the elements are ", spec_, ", not ", value.spec());
  if (IsHandle(value.dtype()) && value.object<VariantLeaf>() == nullptr)
    return Unimplemented("of the elements of ", value.dtype(),
                         ", only ragged tensors are supported");
  GRAPHKIT_ASSIGN_OR_RETURN(items_[index], value.Owned());
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Elements::Get(int64_t index, const Shape& hint) const {
  GRAPHKIT_RETURN_IF_ERROR(CheckIndex(index));
  if (is_set(index)) return items_[index];
  Shape shape = spec_.shape;
  GRAPHKIT_RETURN_IF_ERROR(MergeInto(shape, hint));
  for (int64_t i = 0; i < size() && !shape.IsKnown(); ++i) {
    if (is_set(i)) GRAPHKIT_RETURN_IF_ERROR(MergeInto(shape, items_[i].shape()));
  }
  GRAPHKIT_RETURN_IF_ERROR(ExpectKnown(shape));
  return Tensor::Zeros(spec_.dtype, shape);
}

absl::StatusOr<Tensor> Elements::Stack(absl::Span<const int64_t> indices, const Shape& hint) const {
  Shape shape = spec_.shape;
  GRAPHKIT_RETURN_IF_ERROR(MergeInto(shape, hint));
  for (const int64_t index : indices) {
    GRAPHKIT_RETURN_IF_ERROR(CheckIndex(index));
    if (is_set(index)) GRAPHKIT_RETURN_IF_ERROR(MergeInto(shape, items_[index].shape()));
  }
  if (spec_.dtype == DType::kVariant) return StackVariants(indices);
  GRAPHKIT_RETURN_IF_ERROR(ExpectKnown(shape));
  GRAPHKIT_RETURN_IF_ERROR(ExpectRoomForStrings(indices));
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor stack,
                            Tensor::Zeros(spec_.dtype, WithNewDim(shape, 0, std::ssize(indices))));
  const int64_t run = shape.num_elements();
  for (int64_t row = 0; row < std::ssize(indices); ++row) {
    if (is_set(indices[row])) CopyRun(items_[indices[row]], 0, stack, row * run, run);
  }
  return stack;
}

absl::StatusOr<Tensors> Elements::Concat(const Shape& hint,
                                         absl::Span<const int64_t> lengths) const {
  GRAPHKIT_REQUIRE(spec_.shape != Shape{}, "scalars cannot be joined");
  Shape row = SubShape(spec_.shape, 1);
  GRAPHKIT_RETURN_IF_ERROR(MergeInto(row, hint));
  std::vector<int64_t> counts(size(), spec_.shape.has_rank() ? spec_.shape[0] : kUnknownDim);
  int64_t total = 0;
  for (int64_t i = 0; i < size(); ++i) {
    if (is_set(i)) {
      GRAPHKIT_REQUIRE(items_[i].rank() > 0, "scalars cannot be joined");
      GRAPHKIT_RETURN_IF_ERROR(MergeInto(row, SubShape(items_[i].shape(), 1)));
      counts[i] = items_[i].dim(0);
    } else if (i < std::ssize(lengths)) {
      counts[i] = lengths[i];
    }
    GRAPHKIT_REQUIRE(counts[i] >= 0, "element ", i, " is not set, and its length is not known");
    total = AddSizes(total, counts[i]);
  }
  GRAPHKIT_RETURN_IF_ERROR(ExpectKnown(row));
  GRAPHKIT_RETURN_IF_ERROR(ExpectRoomForStrings(AllIndices()));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor joined,
                            Tensor::Zeros(spec_.dtype, WithNewDim(row, 0, total)));
  for (int64_t i = 0, start = 0; i < size(); start += counts[i++]) {
    if (is_set(i)) Copy(items_[i], joined.Slice(0, start, counts[i]));
  }
  return Tensors{joined, Tensor::Of({size()}, counts)};
}

absl::StatusOr<Tensor> Elements::StackVariants(absl::Span<const int64_t> indices) const {
  std::vector<Tensor> items;
  items.reserve(indices.size());
  for (const int64_t index : indices) {
    GRAPHKIT_REQUIRE(is_set(index), "element ", index, " is not set");
    items.push_back(items_[index]);
  }
  return MakeVariants({std::ssize(indices)}, std::move(items));
}

// Many elements may share the same strings, until they are copied.
absl::Status Elements::ExpectRoomForStrings(absl::Span<const int64_t> indices) const {
  StringMeter meter;
  for (const int64_t index : indices)
    GRAPHKIT_RETURN_IF_ERROR(meter.Count(StringBytesIn(items_[index])));
  return absl::OkStatus();
}

Dims Elements::AllIndices() const {
  Dims indices(size());
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

absl::StatusOr<std::vector<Tensor>> Unstack(const Tensor& tensor) {
  GRAPHKIT_REQUIRE(tensor.rank() > 0 && tensor.dim(0) <= Elements::kMaxSize, "shape ",
                   tensor.shape(), " cannot be taken apart into rows");
  if (tensor.dtype() == DType::kVariant && tensor.rank() == 1)
    return std::vector(VariantsIn(tensor).begin(), VariantsIn(tensor).end());
  GRAPHKIT_ASSIGN_OR_RETURN(std::vector<Tensor> rows, SplitRows(tensor, Dims(tensor.dim(0), 1)));
  for (Tensor& row : rows) row = row.Reshape(SubShape(tensor.shape(), 1));
  return rows;
}

absl::StatusOr<std::vector<Tensor>> SplitRows(const Tensor& tensor,
                                              absl::Span<const int64_t> lengths) {
  GRAPHKIT_REQUIRE(
      tensor.rank() > 0 && std::ssize(lengths) <= Elements::kMaxSize &&
          std::accumulate(lengths.begin(), lengths.end(), int64_t{0}, AddSizes) == tensor.dim(0),
      "shape ", tensor.shape(), " cannot be split into lengths of ",
      FormatDims(lengths.subspan(0, 20)));
  if (IsHandle(tensor.dtype())) return Unimplemented("a ", tensor.spec(), " cannot be split");
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor owned, tensor.Owned());
  std::vector<Tensor> parts;
  parts.reserve(lengths.size());
  for (int64_t start = 0; const int64_t length : lengths)
    parts.push_back(owned.Slice(0, std::exchange(start, start + length), length));
  return parts;
}

}  // namespace graphkit
