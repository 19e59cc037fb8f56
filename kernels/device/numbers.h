// Scalars, for code that both a GPU and the host run. A dtype is looked at as each element is read:
// that costs little beside the memory access, and keeps the number of kernels small.
#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "graphkit/kernels/device/everywhere.h"
#include "graphkit/kernels/device/tasks.h"

#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif

namespace graphkit::gpu {

#ifdef __CUDACC__
using Binary16 = __half;
#else
using Binary16 = _Float16;
#endif

GRAPHKIT_EVERYWHERE bool IsFloating(DType dtype) {
  return dtype == DType::kFloat32 || dtype == DType::kFloat16 || dtype == DType::kFloat64;
}

// Calls visit(Word{}) with an unsigned type of that many bytes.
struct alignas(16) Word16 {
  uint64_t low, high;
};
template <typename Visit>
GRAPHKIT_EVERYWHERE void WithWord(int width, Visit visit) {
  if (width == 4) return visit(uint32_t{});
  if (width == 2) return visit(uint16_t{});
  if (width == 1) return visit(uint8_t{});
  if (width == 8) return visit(uint64_t{});
  visit(Word16{});
}

template <typename T>
GRAPHKIT_EVERYWHERE T Load(DType dtype, const void* data, int64_t i) {
  switch (dtype) {
    case DType::kFloat32:
      return static_cast<T>(static_cast<const float*>(data)[i]);
    case DType::kFloat16:
      return static_cast<T>(static_cast<float>(static_cast<const Binary16*>(data)[i]));
    case DType::kFloat64:
      return static_cast<T>(static_cast<const double*>(data)[i]);
    case DType::kInt32:
      return static_cast<T>(static_cast<const int32_t*>(data)[i]);
    case DType::kInt64:
      return static_cast<T>(static_cast<const int64_t*>(data)[i]);
    case DType::kInt8:
      return static_cast<T>(static_cast<const int8_t*>(data)[i]);
    default:
      return static_cast<T>(static_cast<const uint8_t*>(data)[i]);
  }
}

// By the rule in cast.h.
template <typename T>
GRAPHKIT_EVERYWHERE int64_t ToInteger(T x) {
  if constexpr (std::is_floating_point_v<T>) {
    if (!(x >= T{-0x1p63} && x < T{0x1p63})) return x != x ? 0 : x > 0 ? INT64_MAX : INT64_MIN;
  }
  return static_cast<int64_t>(x);
}

template <typename T>
GRAPHKIT_EVERYWHERE void Store(DType dtype, void* data, int64_t i, T x) {
  switch (dtype) {
    case DType::kFloat32:
      static_cast<float*>(data)[i] = static_cast<float>(x);
      break;
    case DType::kFloat16:
      static_cast<Binary16*>(data)[i] = static_cast<Binary16>(static_cast<float>(x));
      break;
    case DType::kFloat64:
      static_cast<double*>(data)[i] = static_cast<double>(x);
      break;
    case DType::kInt32:
      static_cast<int32_t*>(data)[i] = static_cast<int32_t>(ToInteger(x));
      break;
    case DType::kInt64:
      static_cast<int64_t*>(data)[i] = ToInteger(x);
      break;
    default:
      static_cast<uint8_t*>(data)[i] =
          dtype == DType::kBool ? x != 0 : static_cast<uint8_t>(ToInteger(x));
  }
}

// Takes the innermost coordinate off `index`. A GPU divides 32 bits several times faster than 64.
GRAPHKIT_EVERYWHERE int64_t Peel(int64_t& index, int64_t size) {
  const int64_t rest = ((index | size) >> 32) == 0
                           ? static_cast<uint32_t>(index) / static_cast<uint32_t>(size)
                           : index / size;
  const int64_t coordinate = index - rest * size;
  index = rest;
  return coordinate;
}

GRAPHKIT_EVERYWHERE float ApplyToFloats(Function function, float a, float b, float alpha) {
  constexpr float kSeluScale = 1.0507009873554805F;
  constexpr float kSeluAlpha = 1.6732632423543772F;
  // clang-format off
  switch (function) {
    case Function::kDiv: return a / b;
    case Function::kDivNoNan: return b == 0 ? 0 : a / b;
    case Function::kMulNoNan: return b == 0 ? 0 : a * b;
    case Function::kPow: return powf(a, b);
    case Function::kCeil: return ceilf(a);
    case Function::kFloor: return floorf(a);
    case Function::kRound: return rintf(a);
    case Function::kReciprocal: return 1 / a;
    case Function::kSqrt: return sqrtf(a);
    case Function::kRsqrt: return 1 / sqrtf(a);
    case Function::kExp: return expf(a);
    case Function::kExpm1: return expm1f(a);
    case Function::kLog: return logf(a);
    case Function::kLog1p: return log1pf(a);
    case Function::kSin: return sinf(a);
    case Function::kCos: return cosf(a);
    case Function::kTanh: return tanhf(a);
    case Function::kErf: return erff(a);
    case Function::kErfc: return erfcf(a);
    case Function::kSigmoid: return 1 / (1 + expf(-a));
    case Function::kElu: return a < 0 ? expm1f(a) : a;
    case Function::kSelu: return kSeluScale * (a < 0 ? kSeluAlpha * expm1f(a) : a);
    case Function::kLeakyRelu: return a > 0 ? a : a * alpha;
    case Function::kSoftplus: return (a > 0 ? a : 0) + log1pf(expf(-fabsf(a)));
    case Function::kSoftsign: return a / (1 + fabsf(a));
    case Function::kSwish: return a / (1 + expf(-a));
    case Function::kIsFinite: return fabsf(a) < INFINITY;
    case Function::kIsInf: return fabsf(a) == INFINITY;
    case Function::kIsNan: return a != a;
    case Function::kGain: return a / sqrtf(b + alpha);
    default: return a;
  }
  // clang-format on
}

// NaN wins.
template <typename T>
GRAPHKIT_EVERYWHERE T Larger(T a, T b) {
  return a < b || b != b ? b : a;
}
template <typename T>
GRAPHKIT_EVERYWHERE T Smaller(T a, T b) {
  return b < a || b != b ? b : a;
}

template <typename T>
GRAPHKIT_EVERYWHERE T Apply(Function function, T a, T b = 0, T c = 0, float alpha = 0) {
  // Integers wrap.
  using Ring = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  const auto x = static_cast<Ring>(a);
  const auto y = static_cast<Ring>(b);
  // clang-format off
  switch (function) {
    case Function::kIdentity: return a;
    case Function::kAbs: return static_cast<T>(a <= 0 ? Ring{0} - x : x);
    case Function::kNeg: return static_cast<T>(-x);
    case Function::kSign: return a > 0 ? 1 : a < 0 ? -1 : a;
    case Function::kSquare: return static_cast<T>(x * x);
    case Function::kRelu: return a < 0 ? 0 : a;
    case Function::kRelu6: return a < 0 ? 0 : a > 6 ? 6 : a;
    case Function::kNot: return a == 0;
    case Function::kAdd: return static_cast<T>(x + y);
    case Function::kSub: return static_cast<T>(x - y);
    case Function::kMul: return static_cast<T>(x * y);
    case Function::kMax: return Larger(a, b);
    case Function::kMin: return Smaller(a, b);
    case Function::kSquaredDifference: return static_cast<T>((x - y) * (x - y));
    case Function::kAnd: return a != 0 && b != 0;
    case Function::kOr: return a != 0 || b != 0;
    case Function::kEqual: return a == b;
    case Function::kNotEqual: return a != b;
    case Function::kLess: return a < b;
    case Function::kLessEqual: return a <= b;
    case Function::kGreater: return a > b;
    case Function::kGreaterEqual: return a >= b;
    case Function::kSelect: return a != 0 ? b : c;
    case Function::kClip: return Larger(Smaller(a, c), b);
    default: break;
  }
  // clang-format on
  if constexpr (std::is_same_v<T, float>) a = ApplyToFloats(function, a, b, alpha);
  return a;
}

}  // namespace graphkit::gpu
