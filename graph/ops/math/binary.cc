// Elementwise arithmetic on two or more tensors, which broadcast.
#include <cmath>

#include "graphkit/graph/ops/core/elementwise.h"
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/kernels/cpu/vector_math.h"

namespace graphkit {
namespace {

using cpu::BinaryMath;
using Function = absl::Status (*)(const Tensor& a, const Tensor& b, const Tensor& out);

template <typename List, typename Scalar>
absl::Status Map(const Tensor& a, const Tensor& b, const Tensor& out) {
  return MapElements<List, Scalar>(out, a, b);
}

// The same, with a vectorised form for float32.
template <typename List, typename Scalar, BinaryMath kVectorised>
absl::Status Map(const Tensor& a, const Tensor& b, const Tensor& out) {
  if (a.dtype() != DType::kFloat32) return Map<List, Scalar>(a, b, out);
  cpu::Apply(kVectorised, a, b, out);
  return absl::OkStatus();
}

template <Function kFunction>
Op Binary(absl::string_view name) {
  return ElementwiseOp(
      name, [](const KernelContext& c) { return kFunction(c.input(0), c.input(1), c.output()); });
}

// Whether some element of an integer tensor passes `test`.
template <typename Test>
bool AnyInteger(const Tensor& x, Test test) {
  bool found = false;
  Dispatch<IntegerTypes>(x.dtype(), [&]<typename T>() {
    found = std::ranges::any_of(x.data<T>(), test);
  }).IgnoreError();
  return found;
}

template <Function kFunction>
absl::Status Dividing(const Tensor& a, const Tensor& b, const Tensor& out) {
  GRAPHKIT_REQUIRE(out.size() == 0 || !AnyInteger(b, [](auto x) { return x == 0; }),
                   "integer division by zero");
  return kFunction(a, b, out);
}

// Dividing the lowest integer by -1 traps, where it should wrap.
template <typename T>
bool IsMinusOne(T x) {
  return std::is_integral_v<T> && std::is_signed_v<T> && x == static_cast<T>(-1);
}

struct Quotient {
  template <typename T>
  T operator()(T a, T b) const {
    return static_cast<T>(IsMinusOne(b) ? -a : a / b);
  }
};

// Has the sign of `a`.
struct Remainder {
  template <typename T>
  T operator()(T a, T b) const {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(IsMinusOne(b) ? 0 : a % b);
    } else {
      return std::fmod(a, b);
    }
  }
};

// Has the sign of `b`.
struct FloorRemainder {
  template <typename T>
  T operator()(T a, T b) const {
    const T rest = Remainder{}(a, b);
    return static_cast<T>(rest != 0 && std::signbit(rest) != std::signbit(b) ? rest + b : rest);
  }
};

struct FloorQuotient {
  template <typename T>
  T operator()(T a, T b) const {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(Quotient{}(a, b) - (Remainder{}(a, b) != FloorRemainder{}(a, b)));
    } else {
      return std::floor(a / b);
    }
  }
};

struct Power {
  template <typename T>
  T operator()(T base, T exponent) const {
    if constexpr (std::is_integral_v<T>) {
      T result = 1;
      for (; exponent > 0; exponent /= 2, base *= base) {
        if (exponent % 2 != 0) result *= base;
      }
      return result;
    } else {
      return std::pow(Flushed(base), Flushed(exponent));
    }
  }
};

absl::Status Pow(const Tensor& a, const Tensor& b, const Tensor& out) {
  GRAPHKIT_REQUIRE(out.size() == 0 || !AnyInteger(b, [](auto x) { return std::signbit(x); }),
                   "an integer cannot be raised to a negative power");
  return Map<NumberTypes, Power>(a, b, out);
}

// NaN on either side wins.
using Larger = decltype([](auto a, auto b) { return a < b || b != b ? b : a; });
using Smaller = decltype([](auto a, auto b) { return b < a || b != b ? b : a; });
using Atan2 = decltype([](auto y, auto x) { return std::atan2(Flushed(y), Flushed(x)); });
using QuotientOrZero = decltype([]<typename T>(T a, T b) { return b == T{0} ? T{0} : a / b; });
using ProductOrZero = decltype([]<typename T>(T a, T b) { return b == T{0} ? T{0} : a * b; });
using SquaredDifference = decltype([]<typename T>(T a, T b) {
  if constexpr (Complex<T>) {
    return std::norm(a - b);
  } else {
    return (a - b) * (a - b);
  }
});
// Rounds towards zero, floats too.
using TruncatedQuotient = decltype([]<typename T>(T a, T b) -> T {
  if constexpr (std::is_floating_point_v<T>) {
    return std::trunc(a / b);
  } else {
    return Quotient{}(a, b);
  }
});

constexpr Function kAdd = Map<NumberTypes::And<std::string>, std::plus<>, BinaryMath::kAdd>;
constexpr Function kDivide = Dividing<Map<NumberTypes, Quotient, BinaryMath::kDiv>>;
constexpr Function kMaximum = Map<RealTypes, Larger, BinaryMath::kMax>;
constexpr Function kMinimum = Map<RealTypes, Smaller, BinaryMath::kMin>;
constexpr Function kModulo = Dividing<Map<RealTypes, Remainder>>;

absl::StatusOr<Shapes> AddNShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(Shape shape, SharedShape(c, 0, c.num_inputs()));
  return Shapes{std::move(shape)};
}

absl::Status AddNCpu(const KernelContext& c) {
  if (c.num_inputs() == 1) Copy(c.input(0), c.output());
  for (int i = 1; i < c.num_inputs(); ++i) {
    GRAPHKIT_RETURN_IF_ERROR(kAdd(i == 1 ? c.input(0) : c.output(), c.input(i), c.output()));
  }
  return absl::OkStatus();
}

absl::StatusOr<Shapes> BiasAddShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape x, c.Ranked(0));
  const int axis = IsChannelsFirst(c.attrs()) ? 1 : x.rank() - 1;
  const std::optional<Shape> bias =
      x.rank() >= 2 ? MergeShapes(c.shape(1), {x[axis]}) : std::nullopt;
  GRAPHKIT_REQUIRE(bias, "a bias of shape ", c.shape(1), " does not suit the channels of ", x);
  return Shapes{WithDim(x, axis, (*bias)[0])};
}

absl::Status BiasAddCpu(const KernelContext& c) {
  Dims per_channel(IsChannelsFirst(c.attrs()) ? c.shape(0).rank() - 1 : 1, 1);
  per_channel[0] = c.input(1).size();
  return kAdd(c.input(0), c.input(1).Reshape(per_channel), c.output());
}

absl::StatusOr<Shapes> ClipShape(const ShapeContext& c) {
  for (const int i : {1, 2}) {
    GRAPHKIT_REQUIRE(c.shape(i).rank() == 0 || Compatible(c.shape(i), c.shape(0)),
                     "a bound must be a scalar or have shape ", c.shape(0), ", not ", c.shape(i));
  }
  return SameShape(c);
}

// The parts of a complex number are clipped apart.
absl::Status ClipCpu(const KernelContext& c) {
  const auto parts = [](const Tensor& x) {
    const DType real = x.dtype() == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
    return IsComplex(x.dtype()) ? x.Bitcast(real, WithNewDim(x.shape(), x.rank(), 2)) : x;
  };
  const Tensor out = parts(c.output());
  GRAPHKIT_RETURN_IF_ERROR(kMinimum(parts(c.input(0)), parts(c.input(2)), out));
  return kMaximum(out, parts(c.input(1)), out);
}

}  // namespace

std::vector<Op> BinaryOps() {
  return {
      Binary<kAdd>("Add"),
      {.name = "AddN",
       .shape = AddNShape,
       .cpu = AddNCpu,
       .widens_half = true,
       .gpu = ElementwiseOnGpu("AddN")},
      Binary<kAdd>("AddV2"),
      Binary<Map<FloatTypes, Atan2>>("Atan2"),
      ElementwiseOp("BiasAdd", BiasAddCpu, BiasAddShape),
      ElementwiseOp("BiasAddV1", BiasAddCpu, BiasAddShape),
      {.name = "ClipByValue",
       .shape = ClipShape,
       .cpu = ClipCpu,
       .widens_half = true,
       .gpu = ElementwiseOnGpu("ClipByValue")},
      Binary<kDivide>("Div"),
      Binary<Map<InexactTypes, QuotientOrZero>>("DivNoNan"),
      Binary<Dividing<Map<RealTypes, FloorQuotient>>>("FloorDiv"),
      Binary<Dividing<Map<RealTypes, FloorRemainder>>>("FloorMod"),
      Binary<kMaximum>("Maximum"),
      Binary<kMinimum>("Minimum"),
      Binary<kModulo>("Mod"),
      Binary<Map<NumberTypes, std::multiplies<>, BinaryMath::kMul>>("Mul"),
      Binary<Map<InexactTypes, ProductOrZero>>("MulNoNan"),
      Binary<Pow>("Pow"),
      Binary<kDivide>("RealDiv"),
      Binary<Map<NumberTypes, SquaredDifference, BinaryMath::kSquaredDifference>>(
          "SquaredDifference"),
      Binary<Map<NumberTypes, std::minus<>, BinaryMath::kSub>>("Sub"),
      Binary<Dividing<Map<RealTypes, TruncatedQuotient>>>("TruncateDiv"),
      Binary<kModulo>("TruncateMod"),
  };
}

}  // namespace graphkit
