// Fourier transforms along the last axis, computed in double precision.
#include "graphkit/kernels/cpu/fourier.h"

#include "graphkit/graph/ops/core/families.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {
namespace {

using cpu::FourierDirection;

// The ops on real signals take the length as an input.
absl::StatusOr<int64_t> LengthOf(const ShapeContext& c) {
  if (c.num_inputs() == 1) return c.shape(0)[-1];
  GRAPHKIT_RETURN_IF_ERROR(c.WithRank(1, 1, "the length").status());
  return c.SizeValue(1, "the length");
}

// A real signal's spectrum is symmetric, so half of it is enough.
int64_t HalfSpectrum(int64_t length) { return length <= 0 ? length : length / 2 + 1; }

template <FourierDirection kDirection>
absl::StatusOr<Shapes> TransformShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape x, c.Ranked(0));
  GRAPHKIT_REQUIRE(x.rank() > 0, "the input must not be a scalar");
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t length, LengthOf(c));
  if (c.num_inputs() == 1) return Shapes{x};
  const bool forward = kDirection == FourierDirection::kForward;
  GRAPHKIT_REQUIRE(x[-1] == 0 || Reaches(x[-1], forward ? length : HalfSpectrum(length)), "shape ",
                   x, " is too short for a length of ", length);
  return Shapes{WithDim(x, x.rank() - 1, forward ? HalfSpectrum(length) : length)};
}

template <FourierDirection kDirection>
absl::Status TransformCpu(const KernelContext& c) {
  const Tensor& x = c.input(0);
  FillWithZeros(c.output());
  if (x.size() == 0 || c.output().size() == 0) return absl::OkStatus();
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t length, LengthOf(c));
  const int last = x.rank() - 1;
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor work,
                            c.scratch().Take(DType::kComplex128, WithDim(x.shape(), last, length)));
  const int64_t given = IsComplex(c.output().dtype()) ? length : HalfSpectrum(length);
  GRAPHKIT_RETURN_IF_ERROR(CastInto(x.Slice(last, 0, given), work.Slice(last, 0, given)));
  const absl::Span<Complex128> all = work.mutable_data<Complex128>();
  for (int64_t row = 0; row < std::ssize(all); row += length) {
    for (int64_t i = given; i < length; ++i) all[row + i] = std::conj(all[row + length - i]);
  }
  cpu::FourierTransform(kDirection, work);
  return CastInto(work.Slice(last, 0, c.output().dim(last)), c.output());
}

template <FourierDirection kDirection>
Op Transform(absl::string_view name) {
  return {.name = name, .shape = TransformShape<kDirection>, .cpu = TransformCpu<kDirection>};
}

}  // namespace

std::vector<Op> FourierOps() {
  using enum FourierDirection;
  return {
      Transform<kForward>("FFT"),
      Transform<kInverse>("IFFT"),
      Transform<kInverse>("IRFFT"),
      Transform<kForward>("RFFT"),
  };
}

}  // namespace graphkit
