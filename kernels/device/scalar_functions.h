// The one table of functions that are applied element by element. The plain CPU kernels and the
// GPU's are both compiled from its formulas. Those that also have a form in cpu/vector_math.cc are
// vectorised for float32, and can be fused into convolutions and with each other.
#pragma once

#include <array>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>

#include "graphkit/kernels/device/everywhere.h"

// X(name, number of operands, what a GPU computes it for, formula of a, b and c, which have type T)
// clang-format off
#define GRAPHKIT_SCALAR_FUNCTIONS(X)                                                           \
  X(Identity,          1, kNumbers, a)                                                         \
  X(Abs,               1, kNumbers, Absolute(a))                                               \
  X(Acos,              1, kFloats,  std::acos(a))                                              \
  X(Acosh,             1, kFloats,  std::acosh(a))                                             \
  X(Asin,              1, kFloats,  std::asin(a))                                              \
  X(Asinh,             1, kFloats,  std::asinh(a))                                             \
  X(Atan,              1, kFloats,  std::atan(a))                                              \
  X(Atanh,             1, kFloats,  std::atanh(a))                                             \
  X(Ceil,              1, kFloats,  std::ceil(a))                                              \
  X(Cos,               1, kFloats,  std::cos(a))                                               \
  X(Cosh,              1, kFloats,  std::cosh(a))                                              \
  X(Elu,               1, kFloats,  a < 0 ? std::expm1(a) : a)                                 \
  X(Erf,               1, kFloats,  std::erf(a))                                               \
  X(Erfc,              1, kFloats,  std::erfc(a))                                              \
  X(Exp,               1, kFloats,  std::exp(a))                                               \
  X(Expm1,             1, kFloats,  Expm1(a))                                                  \
  X(Floor,             1, kFloats,  std::floor(a))                                             \
  X(Gelu,              1, kFloats,  a / 2 * std::erfc(a * T{-0.70710678118654752}))            \
  X(IsFinite,          1, kFloats,  std::abs(a) < T{INFINITY})                                 \
  X(IsInf,             1, kFloats,  std::abs(a) == T{INFINITY})                                \
  X(IsNan,             1, kFloats,  a != a)                                                    \
  X(Log,               1, kFloats,  std::log(Flushed(a)))                                      \
  X(Log1p,             1, kFloats,  Log1p(a))                                                  \
  X(Neg,               1, kNumbers, -Wrapping(a))                                              \
  X(Not,               1, kNumbers, a == T{0})                                                 \
  X(Reciprocal,        1, kFloats,  T{1} / a)                                                  \
  X(Relu,              1, kNumbers, a < T{0} ? T{0} : a)                                       \
  X(Relu6,             1, kNumbers, a < T{0} ? T{0} : a > T{6} ? T{6} : a)                     \
  X(Round,             1, kFloats,  ToNearestEven(a))                                          \
  X(Rsqrt,             1, kFloats,  T{1} / std::sqrt(a))                                       \
  X(Selu,              1, kFloats,  Selu(a))                                                   \
  X(Sigmoid,           1, kFloats,  T{1} / (T{1} + std::exp(-a)))                              \
  X(Sign,              1, kNumbers, Sign(a))                                                   \
  X(Sin,               1, kFloats,  std::sin(a))                                               \
  X(Sinh,              1, kFloats,  std::sinh(a))                                              \
  X(Softplus,          1, kFloats,  (a > 0 ? a : T{0}) + std::log1p(std::exp(-std::abs(a))))   \
  X(Softsign,          1, kFloats,  a / (1 + std::abs(a)))                                     \
  X(Sqrt,              1, kFloats,  std::sqrt(a))                                              \
  X(Square,            1, kNumbers, Wrapping(a) * Wrapping(a))                                 \
  X(Swish,             1, kFloats,  a / (1 + std::exp(-a)))                                    \
  X(Tan,               1, kFloats,  std::tan(a))                                               \
  X(Tanh,              1, kFloats,  std::tanh(a))                                              \
  X(TanhGelu,          1, kFloats,  TanhGelu(a))                                               \
  X(Add,               2, kNumbers, Wrapping(a) + Wrapping(b))                                 \
  X(And,               2, kNumbers, a != T{0} && b != T{0})                                    \
  X(Atan2,             2, kFloats,  std::atan2(Flushed(a), Flushed(b)))                        \
  X(Div,               2, kFloats,  Quotient(a, b))                                            \
  X(DivNoNan,          2, kFloats,  b == T{0} ? T{0} : a / b)                                  \
  X(Equal,             2, kNumbers, a == b)                                                    \
  X(FloorDiv,          2, kFloats,  FloorQuotient(a, b))                                       \
  X(FloorMod,          2, kFloats,  FloorRemainder(a, b))                                      \
  X(Greater,           2, kNumbers, a > b)                                                     \
  X(GreaterEqual,      2, kNumbers, a >= b)                                                    \
  X(LeakyRelu,         2, kFloats,  a > 0 ? a : a * b)                                         \
  X(Less,              2, kNumbers, a < b)                                                     \
  X(LessEqual,         2, kNumbers, a <= b)                                                    \
  X(Max,               2, kNumbers, Larger(a, b))                                              \
  X(Min,               2, kNumbers, Smaller(a, b))                                             \
  X(Mod,               2, kFloats,  Remainder(a, b))                                           \
  X(Mul,               2, kNumbers, Wrapping(a) * Wrapping(b))                                 \
  X(MulNoNan,          2, kFloats,  b == T{0} ? T{0} : a * b)                                  \
  X(NotEqual,          2, kNumbers, a != b)                                                    \
  X(Or,                2, kNumbers, a != T{0} || b != T{0})                                    \
  X(Pow,               2, kFloats,  Power(a, b))                                               \
  X(SquaredDifference, 2, kNumbers, SquaredDifference(a, b))                                   \
  X(Sub,               2, kNumbers, Wrapping(a) - Wrapping(b))                                 \
  X(TruncateDiv,       2, kFloats,  TruncatedQuotient(a, b))                                   \
  X(Xdivy,             2, kFloats,  a == T{0} ? T{0} : a / b)                                  \
  X(Xlog1py,           2, kFloats,  a == T{0} ? T{0} : a * Log1p(b))                           \
  X(Xlogy,             2, kFloats,  a == T{0} ? T{0} : a * std::log(Flushed(b)))               \
  X(BatchNormGain,     3, kFloats,  a / std::sqrt(b + c))                                      \
  X(Clip,              3, kNumbers, Larger(Smaller(a, c), b))                                  \
  X(Select,            3, kNumbers, a != T{0} ? b : c)
// clang-format on

namespace graphkit {

enum class ScalarFunction : uint8_t {
#define GRAPHKIT_ENUMERATOR(name, ...) k##name,
  GRAPHKIT_SCALAR_FUNCTIONS(GRAPHKIT_ENUMERATOR)
#undef GRAPHKIT_ENUMERATOR
};

namespace scalar {

// kNumbers adds integers and bools, which are computed as int64.
enum class GpuDomain : uint8_t { kFloats, kNumbers };

struct Facts {
  std::string_view name;
  int operands;
  GpuDomain gpu_domain;
};

// In the order of ScalarFunction.
inline constexpr std::array kFacts = {
#define GRAPHKIT_FACTS(name, operands, domain, formula) Facts{#name, operands, GpuDomain::domain},
    GRAPHKIT_SCALAR_FUNCTIONS(GRAPHKIT_FACTS)
#undef GRAPHKIT_FACTS
};

constexpr const Facts& FactsOf(ScalarFunction function) {
  return kFacts[static_cast<size_t>(function)];
}

template <typename T>
inline constexpr bool kIsComplex = !std::is_arithmetic_v<T>;

// Integers wrap in TensorFlow, which C++ promises only of unsigned ones.
template <typename T>
GRAPHKIT_EVERYWHERE decltype(auto) Wrapping(const T& x) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<uint64_t>(static_cast<int64_t>(x));
  } else {
    return x;
  }
}

// Zero in place of a denormal. The processor sees to that by itself, but not for the functions of
// libm that read their argument's bits.
template <typename T>
GRAPHKIT_EVERYWHERE T Flushed(T x) {
  if constexpr (kIsComplex<T>) {
    return {Flushed(x.real()), Flushed(x.imag())};
  } else {
    return std::abs(x) < std::numeric_limits<T>::min() ? std::copysign(T{0}, x) : x;
  }
}

// NaN on either side wins.
template <typename T>
GRAPHKIT_EVERYWHERE T Larger(T a, T b) {
  return a < b || b != b ? b : a;
}
template <typename T>
GRAPHKIT_EVERYWHERE T Smaller(T a, T b) {
  return b < a || b != b ? b : a;
}

template <typename T>
GRAPHKIT_EVERYWHERE T Absolute(T x) {
  if constexpr (std::is_integral_v<T>) {
    return x < 0 ? static_cast<T>(-Wrapping(x)) : x;
  } else {
    return std::abs(x);
  }
}

template <typename T>
GRAPHKIT_EVERYWHERE T Sign(T x) {
  if constexpr (kIsComplex<T>) {
    return x == T{0} ? x : x / std::abs(x);
  } else {
    return x > 0 ? 1 : x < 0 ? -1 : Absolute(x);
  }
}

template <typename T>
GRAPHKIT_EVERYWHERE T ToNearestEven(T x) {
  if constexpr (std::is_integral_v<T>) {
    return x;
  } else {
    return std::nearbyint(x);
  }
}

// The standard library has these two for real numbers only.
template <typename T>
GRAPHKIT_EVERYWHERE T Expm1(T x) {
  if constexpr (kIsComplex<T>) {
    const auto half_sine = std::sin(x.imag() / 2);
    return {std::expm1(x.real()) * std::cos(x.imag()) - 2 * half_sine * half_sine,
            std::exp(x.real()) * std::sin(x.imag())};
  } else {
    return std::expm1(x);
  }
}
template <typename T>
GRAPHKIT_EVERYWHERE T Log1p(T x) {
  if constexpr (kIsComplex<T>) {
    const T sum = T{1} + x;
    return sum == T{1} ? x : sum == x ? std::log(x) : std::log(sum) * (x / (sum - T{1}));
  } else {
    return std::log1p(x);
  }
}

template <typename T>
GRAPHKIT_EVERYWHERE T Selu(T x) {
  constexpr T kScale = 1.0507009873554804934;
  constexpr T kAlpha = 1.6732632423543772848;
  return kScale * (x < 0 ? kAlpha * std::expm1(x) : x);
}

// 1 + tanh(u) is 2 / (1 + exp(-2u)), which loses no digits where it is small.
template <typename T>
GRAPHKIT_EVERYWHERE T TanhGelu(T x) {
  return x / (1 + std::exp(T{-1.5957691216057308} * x * (1 + T{0.044715} * x * x)));
}

template <typename T>
GRAPHKIT_EVERYWHERE T SquaredDifference(T a, T b) {
  const auto difference = Wrapping(a) - Wrapping(b);
  if constexpr (kIsComplex<T>) {
    return std::norm(difference);
  } else {
    return static_cast<T>(difference * difference);
  }
}

template <typename T>
GRAPHKIT_EVERYWHERE T Power(T base, T exponent) {
  if constexpr (std::is_integral_v<T>) {
    uint64_t result = 1;
    for (uint64_t factor = Wrapping(base); exponent > 0; exponent /= 2, factor *= factor) {
      if (exponent % 2 != 0) result *= factor;
    }
    return static_cast<T>(result);
  } else {
    return std::pow(Flushed(base), Flushed(exponent));
  }
}

// In the rest, the caller has made sure that an integer `b` is not 0. Dividing the lowest integer
// by -1 traps, where it should wrap.

template <typename T>
GRAPHKIT_EVERYWHERE T Quotient(T a, T b) {
  if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
    if (b == -1) return static_cast<T>(-Wrapping(a));
  }
  return static_cast<T>(a / b);
}

// Has the sign of `a`.
template <typename T>
GRAPHKIT_EVERYWHERE T Remainder(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(std::is_signed_v<T> && b == static_cast<T>(-1) ? 0 : a % b);
  } else {
    return std::fmod(a, b);
  }
}

// Has the sign of `b`.
template <typename T>
GRAPHKIT_EVERYWHERE T FloorRemainder(T a, T b) {
  const T rest = Remainder(a, b);
  return static_cast<T>(rest != 0 && (rest < T{0}) != (b < T{0}) ? rest + b : rest);
}

template <typename T>
GRAPHKIT_EVERYWHERE T FloorQuotient(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(Quotient(a, b) - (Remainder(a, b) != FloorRemainder(a, b)));
  } else {
    return std::floor(a / b);
  }
}

template <typename T>
GRAPHKIT_EVERYWHERE T TruncatedQuotient(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return Quotient(a, b);
  } else {
    return std::trunc(a / b);
  }
}

// Formula<kAdd>{}(a, b). A test gives a bool, and anything else what converts to T.
template <ScalarFunction kFunction>
struct Formula;

#define GRAPHKIT_FORMULA(name, operands, domain, formula)                             \
  template <>                                                                         \
  struct Formula<ScalarFunction::k##name> {                                           \
    template <typename T>                                                             \
    GRAPHKIT_EVERYWHERE auto operator()(const T& a, [[maybe_unused]] const T& b = {}, \
                                        [[maybe_unused]] const T& c = {}) const {     \
      return formula;                                                                 \
    }                                                                                 \
  };
GRAPHKIT_SCALAR_FUNCTIONS(GRAPHKIT_FORMULA)
#undef GRAPHKIT_FORMULA

}  // namespace scalar
}  // namespace graphkit
