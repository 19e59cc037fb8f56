#include "graphkit/graph/ops/op.h"

#include "graphkit/graph/ops/core/rules.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {

absl::StatusOr<Shape> ShapeContext::Ranked(int i) const {
  if (!shape(i).has_rank()) return NotYetKnown();
  return shape(i);
}

absl::StatusOr<Shape> ShapeContext::WithRank(int i, int rank, absl::string_view what) const {
  return graphkit::WithRank(shape(i), rank, what);
}

absl::Status ShapeContext::ExpectScalar(int i, absl::string_view what) const {
  GRAPHKIT_REQUIRE(shape(i).rank() == 0 || Compatible(shape(i), {1}), what,
                   " must be a scalar, not ", shape(i));
  return absl::OkStatus();
}

absl::StatusOr<Tensor> ShapeContext::Value(int i) const {
  if (!has_value(i)) return NotYetKnown();
  return input(i).Contiguous();
}

absl::StatusOr<Dims> ShapeContext::Ints(int i) const {
  GRAPHKIT_REQUIRE(IsInteger(dtype(i)), "input ", i, " must hold integers, not ", dtype(i));
  if (!has_value(i)) return NotYetKnown();
  return ToInts(input(i));
}

absl::StatusOr<Dims> ShapeContext::IntVector(int i, absl::string_view what) const {
  GRAPHKIT_RETURN_IF_ERROR(WithRank(i, 1, what).status());
  return Ints(i);
}

absl::StatusOr<int64_t> ShapeContext::IntScalar(int i, absl::string_view what) const {
  GRAPHKIT_RETURN_IF_ERROR(ExpectScalar(i, what));
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims values, Ints(i));
  return values[0];
}

absl::StatusOr<int64_t> ShapeContext::Axis(int i, int64_t rank) const {
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, IntScalar(i, "the axis"));
  return ResolveAxis(axis, rank);
}

absl::StatusOr<MaybeInts> ShapeContext::PartialInts(int i, absl::string_view what) const {
  GRAPHKIT_REQUIRE(shape(i).rank() <= 1, what, " must be a vector, not ", shape(i));
  if (has_value(i)) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Dims values, Ints(i));
    return MaybeInts(values.begin(), values.end());
  }
  if (!shape(i).IsKnown() || input(i).size() > Shape::kMaxRank) return NotYetKnown();
  MaybeInts values(input(i).size());
  if (partial_values_.empty() || partial_values_[i] == nullptr) return values;
  std::ranges::transform(ToInts(*partial_values_[i]), values.begin(), [](int64_t value) {
    return value == kUnknownValue ? std::nullopt : std::optional(value);
  });
  return values;
}

absl::StatusOr<Shape> ShapeContext::ShapeValue(int i, absl::string_view what) const {
  const absl::StatusOr<MaybeInts> sizes = PartialInts(i, what);
  if (absl::IsUnavailable(sizes.status())) return Shape::UnknownRank();
  GRAPHKIT_RETURN_IF_ERROR(sizes.status());
  Dims dims;
  for (const std::optional<int64_t> size : *sizes) {
    GRAPHKIT_REQUIRE(size.value_or(0) >= 0, what, " must not be negative: ", FormatInts(*sizes));
    dims.push_back(size.value_or(Shape::kUnknownDim));
  }
  return Shape(std::move(dims));
}

absl::StatusOr<int64_t> ShapeContext::SizeValue(int i, absl::string_view what) const {
  GRAPHKIT_RETURN_IF_ERROR(ExpectScalar(i, what));
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape sizes, ShapeValue(i, what));
  return sizes.has_rank() ? sizes[0] : Shape::kUnknownDim;
}

absl::StatusOr<Shapes> SameShape(const ShapeContext& c) { return Shapes{c.shape(0)}; }

absl::StatusOr<Shapes> BroadcastShape(const ShapeContext& c) {
  Shapes shapes(1, c.shape(0));
  for (int i = 1; i < c.num_inputs(); ++i) {
    if (c.shape(i) == shapes[0]) continue;
    GRAPHKIT_ASSIGN_OR_RETURN(shapes[0], BroadcastShapes(shapes[0], c.shape(i)));
  }
  return shapes;
}

}  // namespace graphkit
