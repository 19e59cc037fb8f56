// Between complex numbers and their parts.
#include <complex>

#include "graphkit/graph/ops/core/elementwise.h"
#include "graphkit/graph/ops/core/families.h"

namespace graphkit {
namespace {

absl::Status CheckPrecision(DType complex, DType real) {
  GRAPHKIT_REQUIRE(SizeOf(complex) == 2 * SizeOf(real), real, " is not the precision of ", complex);
  return absl::OkStatus();
}

template <typename Part>
Op PartOp(absl::string_view name, Part /*part*/) {
  const auto cpu = [](const KernelContext& c) -> absl::Status {
    GRAPHKIT_RETURN_IF_ERROR(CheckPrecision(c.dtype(0), c.output().dtype()));
    return Dispatch<ComplexTypes>(c.dtype(0), [&]<typename T>() {
      std::ranges::transform(c.input(0).data<T>(),
                             c.output().mutable_data<typename T::value_type>().begin(), Part{});
    });
  };
  return {.name = name, .shape = SameShape, .cpu = cpu};
}

absl::Status ComplexCpu(const KernelContext& c) {
  GRAPHKIT_RETURN_IF_ERROR(CheckPrecision(c.output().dtype(), c.dtype(0)));
  const Shape& shape = c.output().shape();
  const Tensor pairs = c.output().Bitcast(c.dtype(0), WithNewDim(shape, shape.rank(), 2));
  for (const int i : {0, 1}) {
    Copy(c.input(i).Reshape(WithNewDim(c.shape(i), c.shape(i).rank(), 1)),
         pairs.Slice(shape.rank(), i, 1));
  }
  return absl::OkStatus();
}

absl::Status ConjCpu(const KernelContext& c) {
  using Conjugate = decltype([](auto z) { return std::conj(z); });
  return MapElements<ComplexTypes, Conjugate>(c.output(), c.input(0));
}

}  // namespace

std::vector<Op> ComplexOps() {
  return {
      PartOp("Angle", [](auto z) { return std::arg(scalar::Flushed(z)); }),
      {.name = "Complex", .shape = BroadcastShape, .cpu = ComplexCpu},
      PartOp("ComplexAbs", [](auto z) { return std::abs(z); }),
      {.name = "Conj",
       .shape = SameShape,
       .cpu = ConjCpu,
       .elementwise = true,
       .traits = {.layout = LayoutRule::kBroadcast}},
      PartOp("Imag", [](auto z) { return z.imag(); }),
      PartOp("Real", [](auto z) { return z.real(); }),
  };
}

}  // namespace graphkit
