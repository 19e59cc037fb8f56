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

using scalar::Larger;
using scalar::Smaller;

// The functions of floats alone are compiled for float32, and EnqueueMap refuses other dtypes.
template <typename T>
GRAPHKIT_EVERYWHERE T Apply(ScalarFunction function, T a, T b = 0, T c = 0) {
#define GRAPHKIT_CASE(name, operands, domain, formula)                                  \
  case ScalarFunction::k##name:                                                         \
    if constexpr (std::is_same_v<T, float> || GpuDomain::domain == GpuDomain::kNumbers) \
      a = static_cast<T>(scalar::Formula<ScalarFunction::k##name>{}(a, b, c));          \
    break;
  using scalar::GpuDomain;
  switch (function) { GRAPHKIT_SCALAR_FUNCTIONS(GRAPHKIT_CASE) }
#undef GRAPHKIT_CASE
  return a;
}

}  // namespace graphkit::gpu
