// Elementwise functions of one tensor.
#include <bit>
#include <cmath>

#include "graphkit/graph/ops/core/elementwise.h"
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/kernels/cpu/vector_math.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/format.h"

namespace graphkit {
namespace {

using cpu::UnaryMath;
using SignedTypes = FloatTypes::And<int8_t, int16_t, int32_t, int64_t>;

template <typename List, typename Function>
Op Unary(absl::string_view name, Function /*function*/) {
  return ElementwiseOp(name, [](const KernelContext& c) {
    return MapElements<List, Function>(c.output(), c.input(0));
  });
}

// The same, with a vectorised form for float32.
template <typename List, UnaryMath kVectorised, typename Function>
Op Unary(absl::string_view name, Function /*function*/) {
  return ElementwiseOp(name, [](const KernelContext& c) {
    if (c.dtype(0) != DType::kFloat32) return MapElements<List, Function>(c.output(), c.input(0));
    cpu::Apply(kVectorised, c.input(0), c.output());
    return absl::OkStatus();
  });
}

constexpr auto kToNearestEven = []<typename T>(T x) -> T {
  if constexpr (std::is_integral_v<T>) {
    return x;
  } else {
    return std::nearbyint(x);
  }
};
constexpr auto kOneOver = []<typename T>(T x) { return T{1} / x; };

constexpr auto kSign = []<typename T>(T x) -> T {
  if constexpr (Complex<T>) {
    return x == T{0} ? x : x / std::abs(x);
  } else {
    return x > 0 ? 1 : x < 0 ? -1 : x;
  }
};

// The standard library has these two for real numbers only.
constexpr auto kExpm1 = []<typename T>(T x) -> T {
  if constexpr (Complex<T>) {
    const auto half_sine = std::sin(x.imag() / 2);
    return {std::expm1(x.real()) * std::cos(x.imag()) - 2 * half_sine * half_sine,
            std::exp(x.real()) * std::sin(x.imag())};
  } else {
    return std::expm1(x);
  }
};
constexpr auto kLog1p = []<typename T>(T x) -> T {
  if constexpr (Complex<T>) {
    const T sum = T{1} + x;
    return sum == T{1} ? x : sum == x ? std::log(x) : std::log(sum) * (x / (sum - T{1}));
  } else {
    return std::log1p(x);
  }
};

// Stays accurate where exp(x) would overflow.
constexpr auto kSoftplus = []<typename T>(T x) {
  return (x > 0 ? x : T{0}) + std::log1p(std::exp(-std::abs(x)));
};

constexpr auto kSelu = []<typename T>(T x) {
  constexpr T kScale = 1.0507009873554804934;
  constexpr T kAlpha = 1.6732632423543772848;
  return kScale * (x < 0 ? kAlpha * std::expm1(x) : x);
};

absl::Status LeakyReluCpu(const KernelContext& c) {
  float slope = c.attr<float>("alpha");
  if (c.dtype(0) == DType::kFloat32) {
    cpu::Apply(cpu::BinaryMath::kLeakyRelu, c.input(0), Tensor::Borrow(DType::kFloat32, {}, &slope),
               c.output());
  } else {
    std::ranges::transform(c.input(0).data<double>(), c.output().mutable_data<double>().begin(),
                           [slope](double x) { return x > 0 ? x : x * slope; });
  }
  return absl::OkStatus();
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
  using enum UnaryMath;
  return {
      {.name = "Cast", .shape = SameShape, .cpu = CastCpu, .gpu = ElementwiseOnGpu("Cast")},
      {.name = "CheckNumerics", .shape = SameShape, .cpu = CheckNumericsCpu, .widens_half = true},

      Unary<SignedTypes, kAbs>("Abs", [](auto x) { return std::signbit(x) ? -x : x; }),
      Unary<FloatTypes, kCeil>("Ceil", [](auto x) { return std::ceil(x); }),
      Unary<FloatTypes, kFloor>("Floor", [](auto x) { return std::floor(x); }),
      Unary<InexactTypes, kReciprocal>("Inv", kOneOver),
      Unary<SignedTypes::And<Complex64, Complex128>, kNeg>("Neg", [](auto x) { return -x; }),
      Unary<InexactTypes, kReciprocal>("Reciprocal", kOneOver),
      Unary<FloatTypes, kRound>("Rint", kToNearestEven),
      Unary<SignedTypes, kRound>("Round", kToNearestEven),
      Unary<SignedTypes::And<Complex64, Complex128>>("Sign", kSign),
      Unary<NumberTypes, kSquare>("Square", [](auto x) { return x * x; }),

      Unary<InexactTypes>("Atan", [](auto x) { return std::atan(x); }),
      Unary<InexactTypes>("Cos", [](auto x) { return std::cos(x); }),
      Unary<FloatTypes, kErf>("Erf", [](auto x) { return std::erf(x); }),
      Unary<FloatTypes, kErfc>("Erfc", [](auto x) { return std::erfc(x); }),
      Unary<InexactTypes, kExp>("Exp", [](auto x) { return std::exp(x); }),
      Unary<InexactTypes>("Expm1", kExpm1),
      Unary<InexactTypes, kLog>("Log", [](auto x) { return std::log(Flushed(x)); }),
      Unary<InexactTypes>("Log1p", kLog1p),
      Unary<InexactTypes, kRsqrt>("Rsqrt", []<typename T>(T x) { return T{1} / std::sqrt(x); }),
      Unary<InexactTypes>("Sin", [](auto x) { return std::sin(x); }),
      Unary<InexactTypes, kSqrt>("Sqrt", [](auto x) { return std::sqrt(x); }),
      Unary<InexactTypes>("Tan", [](auto x) { return std::tan(x); }),

      Unary<FloatTypes, kElu>("Elu", [](auto x) { return x < 0 ? std::expm1(x) : x; }),
      ElementwiseOp("LeakyRelu", LeakyReluCpu),
      Unary<RealTypes, kRelu>("Relu", []<typename T>(T x) { return std::max<T>(x, 0); }),
      Unary<RealTypes, kRelu6>("Relu6", []<typename T>(T x) { return std::clamp<T>(x, 0, 6); }),
      Unary<FloatTypes>("Selu", kSelu),
      Unary<InexactTypes, kSigmoid>("Sigmoid",
                                    []<typename T>(T x) { return T{1} / (T{1} + std::exp(-x)); }),
      Unary<FloatTypes>("Softplus", kSoftplus),
      Unary<FloatTypes>("Softsign", [](auto x) { return x / (1 + std::abs(x)); }),
      Unary<InexactTypes, kTanh>("Tanh", [](auto x) { return std::tanh(x); }),

      Unary<FloatTypes>("IsFinite", [](auto x) { return std::isfinite(x); }),
      Unary<FloatTypes>("IsInf", [](auto x) { return std::isinf(x); }),
      Unary<FloatTypes>("IsNan", [](auto x) { return std::isnan(x); }),
      Unary<Types<bool>>("LogicalNot", [](bool x) { return !x; }),
  };
}

}  // namespace graphkit
