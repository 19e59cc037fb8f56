// Helpers for shape rules and kernels. Those that take shapes or sizes accept unknown ones.
#pragma once

#include "graphkit/graph/ops/op.h"
#include "graphkit/kernels/common/routine.h"

namespace graphkit {

using internal::LayoutRule;
using internal::OpKind;
using internal::OpTraits;

inline constexpr int64_t kUnknownDim = Shape::kUnknownDim;

// A bool attr that no signature declares. See OpTraits::heeds_xla.
inline constexpr absl::string_view kUnderXla = "_XlaMustCompile";

// What a rule returns when it can say nothing until more is known.
absl::Status NotYetKnown();

// One scalar output.
absl::StatusOr<Shapes> ScalarShape(const ShapeContext& c);
// As many vectors as there are outputs, of lengths that only running tells.
inline Shapes UnknownVectors(int64_t count) { return Shapes(count, {kUnknownDim}); }
// Each output is shaped like the input at its position.
absl::StatusOr<Shapes> InputShapes(const ShapeContext& c);

absl::StatusOr<Shape> WithRank(const Shape& shape, int rank, absl::string_view what);
// All that is known of a shape that `count` inputs, from `first` on, must share.
absl::StatusOr<Shape> SharedShape(const ShapeContext& c, int first, int count);

// `shape`, which has a rank, with one axis resized, removed or added.
Shape WithoutDim(const Shape& shape, int64_t axis);
Shape WithNewDim(const Shape& shape, int64_t axis, int64_t size);
// The axes in [begin, end), or from `begin` on, of a shape that has them.
Shape SubShape(const Shape& shape, int64_t begin, std::optional<int64_t> end = std::nullopt);
// The axes of `a`, then those of `b`.
Shape JoinShapes(const Shape& a, const Shape& b);

// Whether `size` could be a multiple of `divisor`, which is not 0.
inline bool Divides(int64_t divisor, int64_t size) {
  return size < 0 || divisor < 0 || size % divisor == 0;
}
inline int64_t DivideSize(int64_t size, int64_t divisor) {
  return size < 0 || divisor < 0 ? kUnknownDim : size / divisor;
}
// Whether `size` could be `least` or more.
inline bool Reaches(int64_t size, int64_t least) { return size < 0 || size >= least; }

// That of the parts of a complex number. Any other dtype stays as it is.
inline DType RealTypeOf(DType dtype) {
  return !IsComplex(dtype) ? dtype : dtype == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
}

// "[?,-1,3]"
std::string FormatInts(const MaybeInts& values);

// A view as [all before `axis`, `axis`, all after it].
Tensor AroundAxis(const Tensor& tensor, int64_t axis);
// A view as [the first `axes` axes, the others].
Tensor AsRows(const Tensor& tensor, int64_t axes = 1);

// Whether the data_format attr, if there is one, puts channels before the spatial axes.
bool IsChannelsFirst(const Attrs& attrs);

// Runs `routine` on inputs `a` and `b`.
absl::StatusOr<Kernel> KernelOf(absl::StatusOr<Routine> routine, int a = 0, int b = 1);

}  // namespace graphkit
