// Fourier transforms along the last one, two or three axes, computed in double precision.
#include "graphkit/kernels/cpu/fourier.h"

#include "graphkit/graph/ops/core/families.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {
namespace {

using cpu::FourierDirection;

// The ops on real signals take the lengths as an input.
absl::StatusOr<Shape> SignalLengths(const ShapeContext& c, int axes) {
  if (c.num_inputs() == 1) return SubShape(c.shape(0), c.shape(0).rank() - axes);
  GRAPHKIT_REQUIRE(Compatible(c.shape(1), {axes}), "the lengths must have shape ", Shape{axes},
                   ", not ", c.shape(1));
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape lengths, c.ShapeValue(1, "the lengths"));
  return lengths.has_rank() ? lengths : Shape::UnknownDims(axes);
}

// A real signal's spectrum is symmetric, so half of its last axis is enough.
Shape HalfSpectrum(const Shape& lengths) {
  return lengths[-1] <= 0 ? lengths : WithDim(lengths, lengths.rank() - 1, lengths[-1] / 2 + 1);
}

template <FourierDirection kDirection, int kAxes>
absl::StatusOr<Shapes> TransformShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape x, c.Ranked(0));
  GRAPHKIT_REQUIRE(x.rank() >= kAxes, "the input must have at least rank ", kAxes, ", not shape ",
                   x);
  if (c.num_inputs() == 1) return Shapes{x};
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape lengths, SignalLengths(c, kAxes));
  const bool forward = kDirection == FourierDirection::kForward;
  const Shape needed = forward ? lengths : HalfSpectrum(lengths);
  for (int axis = -kAxes; axis < 0; ++axis) {
    GRAPHKIT_REQUIRE(x[axis] == 0 || Reaches(x[axis], needed[axis]), "shape ", x,
                     " is too short for lengths of ", lengths);
  }
  return Shapes{
      JoinShapes(SubShape(x, 0, x.rank() - kAxes), forward ? HalfSpectrum(lengths) : lengths)};
}

// The corner of `x` that has the sizes `last` along its last axes.
Tensor Corner(Tensor x, const Shape& last) {
  for (int i = 0; i < last.rank(); ++i) x = x.Slice(x.rank() - last.rank() + i, 0, last[i]);
  return x;
}

absl::Status TransformAlong(FourierDirection direction, const Tensor& signals, int64_t axis) {
  const Tensor lines = AroundAxis(signals, axis).Permute({0, 2, 1});
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor copy, lines.Clone());
  cpu::FourierTransform(direction, copy);
  Copy(copy, lines);
  return absl::OkStatus();
}

template <FourierDirection kDirection, int kAxes>
absl::Status TransformCpu(const KernelContext& c) {
  const Tensor& x = c.input(0);
  FillWithZeros(c.output());
  if (x.size() == 0 || c.output().size() == 0) return absl::OkStatus();
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape lengths, SignalLengths(c, kAxes));
  const int first = x.rank() - kAxes;
  GRAPHKIT_ASSIGN_OR_RETURN(
      const Tensor work,
      c.scratch().Take(DType::kComplex128, JoinShapes(SubShape(x.shape(), 0, first), lengths)));
  const Shape given = IsComplex(c.output().dtype()) ? lengths : HalfSpectrum(lengths);
  if (given != lengths) FillWithZeros(work);
  GRAPHKIT_RETURN_IF_ERROR(CastInto(Corner(x, given), Corner(work, given)));
  for (int axis = first; axis < x.rank() - 1; ++axis)
    GRAPHKIT_RETURN_IF_ERROR(TransformAlong(kDirection, work, axis));
  const absl::Span<Complex128> all = work.mutable_data<Complex128>();
  const int64_t length = lengths[-1];
  for (int64_t row = 0; row < std::ssize(all); row += length) {
    for (int64_t i = given[-1]; i < length; ++i) all[row + i] = std::conj(all[row + length - i]);
  }
  cpu::FourierTransform(kDirection, work);
  return CastInto(Corner(work, {c.output().dim(-1)}), c.output());
}

template <FourierDirection kDirection, int kAxes>
Op Transform(absl::string_view name) {
  return {.name = name,
          .shape = TransformShape<kDirection, kAxes>,
          .cpu = TransformCpu<kDirection, kAxes>};
}

}  // namespace

std::vector<Op> FourierOps() {
  using enum FourierDirection;
  return {
      Transform<kForward, 1>("FFT"),     Transform<kForward, 2>("FFT2D"),
      Transform<kForward, 3>("FFT3D"),   Transform<kInverse, 1>("IFFT"),
      Transform<kInverse, 2>("IFFT2D"),  Transform<kInverse, 3>("IFFT3D"),
      Transform<kInverse, 1>("IRFFT"),   Transform<kInverse, 2>("IRFFT2D"),
      Transform<kInverse, 3>("IRFFT3D"), Transform<kForward, 1>("RFFT"),
      Transform<kForward, 2>("RFFT2D"),  Transform<kForward, 3>("RFFT3D"),
  };
}

}  // namespace graphkit
