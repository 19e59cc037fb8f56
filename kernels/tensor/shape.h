#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "graphkit/kernels/base/status.h"

namespace graphkit {

// One number per dimension: sizes, strides, an index, a permutation.
using Dims = absl::InlinedVector<int64_t, 6>;

// "[2,3]"
std::string FormatDims(absl::Span<const int64_t> dims);

// The size of each dimension. In a graph some sizes, or the rank itself, may be unknown; the shape
// of a Tensor is always known. Shape{} is a scalar's.
class Shape {
 public:
  static constexpr int64_t kUnknownDim = -1;
  static constexpr int kMaxRank = 254;
  // Leaves room to count the bytes of the widest element in an int64_t.
  static constexpr int64_t kMaxElements = int64_t{1} << 56;

  Shape() = default;
  Shape(std::initializer_list<int64_t> dims) : dims_(dims) {}
  Shape(Dims dims) : dims_(std::move(dims)) {}  // NOLINT(google-explicit-constructor)
  static Shape UnknownRank();
  static Shape UnknownDims(int64_t rank) { return Dims(rank, kUnknownDim); }

  bool has_rank() const { return has_rank_; }
  int rank() const { return static_cast<int>(dims_.size()); }
  const Dims& dims() const { return dims_; }
  // A negative axis counts from the end.
  int64_t operator[](int64_t axis) const { return dims_[axis < 0 ? axis + rank() : axis]; }

  bool IsKnown() const;
  // OK if a tensor can have this shape: it is known, and within the limits above.
  absl::Status Validate() const;
  // The same for the parts of it that are known.
  absl::Status ValidateKnownPart() const;
  // Whether every instance of `other` is an instance of this shape.
  bool Admits(const Shape& other) const;

  // These need a valid shape. The second counts over the axes in [begin, end).
  int64_t num_elements() const { return num_elements(0, rank()); }
  int64_t num_elements(int64_t begin, int64_t end) const;

  // The row-major index of the element at `offset`.
  Dims IndexOf(int64_t offset) const;

  friend bool operator==(const Shape&, const Shape&) = default;

 private:
  Dims dims_;
  bool has_rank_ = true;
};

// "[?,224,224,3]", "[]" for a scalar, "[...]" for an unknown rank.
std::string ToString(const Shape& shape);

// An axis in [-rank, rank), made non-negative.
absl::StatusOr<int64_t> ResolveAxis(int64_t axis, int64_t rank);

Shape WithDim(const Shape& shape, int64_t axis, int64_t size);

// The shape that two shapes broadcast to, by NumPy's rule, as far as it can be known.
absl::StatusOr<Shape> BroadcastShapes(const Shape& a, const Shape& b);

// All that is known of a shape that is both `a` and `b`. Nothing if they contradict each other.
std::optional<Shape> MergeShapes(const Shape& a, const Shape& b);
inline bool Compatible(const Shape& a, const Shape& b) { return MergeShapes(a, b).has_value(); }
inline bool Compatible(int64_t a, int64_t b) {
  return a == b || a == Shape::kUnknownDim || b == Shape::kUnknownDim;
}

// All that is known of a shape that is either `a` or `b`.
Shape CommonShape(const Shape& a, const Shape& b);

// Arithmetic on sizes from a model. Overflow gives a size that Validate() rejects, and an unknown
// size gives another.
int64_t AddSizes(int64_t a, int64_t b);
int64_t MultiplySizes(int64_t a, int64_t b);

}  // namespace graphkit
