// Elementwise functions of one tensor.
#include <bit>
#include <cmath>

#include "graphkit/graph/ops/core/elementwise.h"
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/format.h"

namespace graphkit {
namespace {

using SignedTypes = FloatTypes::And<int8_t, int16_t, int32_t, int64_t>;

absl::Status LeakyReluCpu(const KernelContext& c) {
  float slope = c.attr<float>("alpha");
  double wide_slope = slope;
  void* address = c.dtype(0) == DType::kFloat64 ? static_cast<void*>(&wide_slope) : &slope;
  return MapScalars<ScalarFunction::kLeakyRelu, FloatTypes>(
      c.output(), c.input(0), Tensor::Borrow(c.dtype(0), {}, address));
}

// A denormal counts as zero. TensorFlow leaves its magnitude where it works in vectors of 32 bytes,
// and gives a true zero in the elements after the last of those.
absl::Status SignCpu(const KernelContext& c) {
  using List = SignedTypes::And<Complex64, Complex128>;
  GRAPHKIT_RETURN_IF_ERROR((MapScalars<ScalarFunction::kSign, List>(c.output(), c.input(0))));
  if (!IsFloat(c.dtype(0))) return absl::OkStatus();
  return Dispatch<FloatTypes>(c.dtype(0), [&]<typename T>() {
    const absl::Span<T> signs = c.output().mutable_data<T>();
    for (T& sign : signs.last(signs.size() % (32 / sizeof(T)))) sign = scalar::Flushed(sign);
  });
}

absl::Status CheckNumericsCpu(const KernelContext& c) {
  int64_t first_bad = 0;
  GRAPHKIT_RETURN_IF_ERROR(Dispatch<FloatTypes>(c.dtype(0), [&]<typename T>() {
    const absl::Span<const T> x = c.input(0).data<T>();
    first_bad = std::ranges::find_if(x, [](T value) { return !std::isfinite(value); }) - x.begin();
  }));
  GRAPHKIT_REQUIRE(first_bad == c.input(0).size(), Printable(c.attr<std::string>("message")),
                   ": element ", FormatDims(c.shape(0).IndexOf(first_bad)), " is ",
                   FormatElement(c.input(0), first_bad));
  Copy(c.input(0), c.output());
  return absl::OkStatus();
}

Op CheckNumerics(absl::string_view name) {
  return {.name = name,
          .shape = SameShape,
          .cpu = CheckNumericsCpu,
          .widens_half = true,
          .traits = {.layout = LayoutRule::kBroadcast}};
}

// The bits of mantissa that a float of this dtype stores.
int MantissaBits(DType dtype) {
  using enum DType;
  return dtype == kFloat64 ? 52 : dtype == kFloat32 ? 23 : dtype == kFloat16 ? 10 : 7;
}

// With Truncate, the bits that do not fit are cleared, so that there is nothing to round.
absl::Status CastCpu(const KernelContext& c) {
  const DType to = c.output().dtype();
  if (!c.attr<bool>("Truncate") || !IsFloat(c.dtype(0)) || !IsFloat(to))
    return CastInto(c.input(0), c.output());
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor wide, c.scratch().Take(DType::kFloat64, c.shape(0)));
  GRAPHKIT_RETURN_IF_ERROR(CastInto(c.input(0), wide));
  const uint64_t kept = ~uint64_t{0} << (MantissaBits(DType::kFloat64) - MantissaBits(to));
  for (double& x : wide.mutable_data<double>()) {
    if (!std::isnan(x)) x = std::bit_cast<double>(std::bit_cast<uint64_t>(x) & kept);
  }
  return CastInto(wide, c.output());
}

}  // namespace

std::vector<Op> UnaryOps() {
  using enum ScalarFunction;
  return {
      {.name = "Cast",
       .shape = SameShape,
       .cpu = CastCpu,
       .gpu = {.prepare = MapOnGpu<kIdentity>},
       .traits = {.kind = OpKind::kCast, .layout = LayoutRule::kBroadcast, .moves_elements = true}},
      CheckNumerics("CheckNumerics"),
      CheckNumerics("CheckNumericsV2"),

      Elementwise<kAbs, SignedTypes>("Abs"),
      Elementwise<kCeil, FloatTypes>("Ceil"),
      Elementwise<kFloor, FloatTypes>("Floor"),
      Elementwise<kReciprocal, InexactTypes>("Inv"),
      Elementwise<kNeg, SignedTypes::And<Complex64, Complex128>>("Neg"),
      Elementwise<kReciprocal, InexactTypes>("Reciprocal"),
      Elementwise<kRound, FloatTypes>("Rint"),
      Elementwise<kRound, SignedTypes>("Round"),
      Elementwise<kSign>("Sign", SignCpu),
      Elementwise<kSquare, NumberTypes>("Square"),

      Elementwise<kAcos, InexactTypes>("Acos"),
      Elementwise<kAcosh, InexactTypes>("Acosh"),
      Elementwise<kAsin, InexactTypes>("Asin"),
      Elementwise<kAsinh, InexactTypes>("Asinh"),
      Elementwise<kAtan, InexactTypes>("Atan"),
      Elementwise<kAtanh, InexactTypes>("Atanh"),
      Elementwise<kCos, InexactTypes>("Cos"),
      Elementwise<kCosh, InexactTypes>("Cosh"),
      Elementwise<kErf, FloatTypes>("Erf"),
      Elementwise<kErfc, FloatTypes>("Erfc"),
      Elementwise<kExp, InexactTypes>("Exp"),
      Elementwise<kExpm1, InexactTypes>("Expm1"),
      Elementwise<kLog, InexactTypes>("Log"),
      Elementwise<kLog1p, InexactTypes>("Log1p"),
      Elementwise<kRsqrt, InexactTypes>("Rsqrt"),
      Elementwise<kSin, InexactTypes>("Sin"),
      Elementwise<kSinh, InexactTypes>("Sinh"),
      Elementwise<kSqrt, InexactTypes>("Sqrt"),
      Elementwise<kTan, InexactTypes>("Tan"),

      Elementwise<kElu, FloatTypes>("Elu"),
      Elementwise<kLeakyRelu>("LeakyRelu", LeakyReluCpu),
      Elementwise<kRelu, RealTypes>("Relu"),
      Elementwise<kRelu6, RealTypes>("Relu6"),
      Elementwise<kSelu, FloatTypes>("Selu"),
      Elementwise<kSigmoid, InexactTypes>("Sigmoid"),
      Elementwise<kSoftplus, FloatTypes>("Softplus"),
      Elementwise<kSoftsign, FloatTypes>("Softsign"),
      Elementwise<kTanh, InexactTypes>("Tanh"),

      Elementwise<kIsFinite, FloatTypes>("IsFinite"),
      Elementwise<kIsInf, FloatTypes>("IsInf"),
      Elementwise<kIsNan, FloatTypes>("IsNan"),
      Elementwise<kNot, Types<bool>>("LogicalNot"),
  };
}

}  // namespace graphkit
