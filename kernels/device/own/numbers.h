// Scalars and short vectors, for code that both a GPU and the host run. A dtype is looked at as
// each element is read: that costs little beside the memory access, and keeps the number of kernels
// small.
#pragma once

#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "graphkit/kernels/device/everywhere.h"
#include "graphkit/kernels/device/tasks.h"

#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif

// An array stays in a GPU's registers only if every index is known to the compiler.
#ifdef __CUDA_ARCH__
#define GRAPHKIT_UNROLL _Pragma("unroll")
#define GRAPHKIT_UNROLL_BY_FOUR _Pragma("unroll 4")
#define GRAPHKIT_DO_NOT_UNROLL _Pragma("unroll 1")
#else
#define GRAPHKIT_UNROLL
#define GRAPHKIT_UNROLL_BY_FOUR
#define GRAPHKIT_DO_NOT_UNROLL
#endif

namespace graphkit::gpu {

#ifdef __CUDACC__
using Binary16 = __half;
#else
using Binary16 = _Float16;
#endif

template <typename To, typename From>
GRAPHKIT_EVERYWHERE To BitCast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(to));
  return to;
}

// As BFloat16 in dtype.h, whose code a GPU cannot call.
class BrainFloat {
 public:
  BrainFloat() = default;
  GRAPHKIT_EVERYWHERE explicit BrainFloat(float x) {
    const auto bits = BitCast<uint32_t>(x);
    bits_ = x != x ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
  GRAPHKIT_EVERYWHERE explicit operator float() const {
    return BitCast<float>(uint32_t{bits_} << 16);
  }

 private:
  uint16_t bits_;
};

GRAPHKIT_EVERYWHERE bool IsFloating(DType dtype) {
  return dtype == DType::kFloat32 || dtype == DType::kFloat16 || dtype == DType::kBFloat16 ||
         dtype == DType::kFloat64;
}

// Neighbouring elements, which one instruction loads or stores.
template <typename T, int kLanes>
struct alignas(sizeof(T) * kLanes) Pack {
  GRAPHKIT_EVERYWHERE T& operator[](int i) { return lanes[i]; }
  GRAPHKIT_EVERYWHERE const T& operator[](int i) const { return lanes[i]; }

  T lanes[kLanes];  // NOLINT(modernize-avoid-c-arrays)
};
template <int kLanes>
using Floats = Pack<float, kLanes>;

// The floats make(0), make(1) and so on.
template <int kLanes, typename Make>
GRAPHKIT_EVERYWHERE Floats<kLanes> MakeFloats(Make make) {
  Floats<kLanes> floats;
  GRAPHKIT_UNROLL
  for (int i = 0; i < kLanes; ++i) floats[i] = make(i);
  return floats;
}
template <int kLanes>
GRAPHKIT_EVERYWHERE Floats<kLanes> Repeated(float x) {
  return MakeFloats<kLanes>([&](int /*lane*/) { return x; });
}

// The pack that starts at element `i`, which is a multiple of kLanes.
template <int kLanes, typename T>
GRAPHKIT_EVERYWHERE Pack<T, kLanes>& PackAt(T* data, int64_t i) {
  return *reinterpret_cast<Pack<T, kLanes>*>(data + i);
}

// Calls visit(Word{}) with an unsigned type of that many bytes.
using Word16 = Pack<uint64_t, 2>;
template <typename Visit>
void WithWord(int width, Visit visit) {
  if (width == 4) return visit(uint32_t{});
  if (width == 2) return visit(uint16_t{});
  if (width == 1) return visit(uint8_t{});
  if (width == 8) return visit(uint64_t{});
  visit(Word16{});
}

// Calls visit() with `data` as a pointer to float32, float16 or bfloat16.
template <typename Visit>
GRAPHKIT_EVERYWHERE auto WithFloats(DType dtype, void* data, Visit visit) {
  if (dtype == DType::kFloat32) return visit(static_cast<float*>(data));
  if (dtype == DType::kFloat16) return visit(static_cast<Binary16*>(data));
  return visit(static_cast<BrainFloat*>(data));
}

template <int kLanes>
GRAPHKIT_EVERYWHERE Floats<kLanes> LoadFloats(DType dtype, void* data, int64_t i) {
  return WithFloats(dtype, data, [&](auto* elements) {
    const auto pack = PackAt<kLanes>(elements, i);
    return MakeFloats<kLanes>([&](int lane) { return static_cast<float>(pack[lane]); });
  });
}

template <int kLanes>
GRAPHKIT_EVERYWHERE void StoreFloats(DType dtype, void* data, int64_t i, Floats<kLanes> x) {
  WithFloats(dtype, data, [&](auto* elements) {
    using T = std::remove_pointer_t<decltype(elements)>;
    Pack<T, kLanes> pack;
    GRAPHKIT_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) pack[lane] = static_cast<T>(x[lane]);
    PackAt<kLanes>(elements, i) = pack;
  });
}

template <typename T>
GRAPHKIT_EVERYWHERE T Load(DType dtype, const void* data, int64_t i) {
  switch (dtype) {
    case DType::kFloat32:
      return static_cast<T>(static_cast<const float*>(data)[i]);
    case DType::kFloat16:
      return static_cast<T>(static_cast<float>(static_cast<const Binary16*>(data)[i]));
    case DType::kBFloat16:
      return static_cast<T>(static_cast<float>(static_cast<const BrainFloat*>(data)[i]));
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
    case DType::kBFloat16:
      static_cast<BrainFloat*>(data)[i] = BrainFloat(static_cast<float>(x));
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

GRAPHKIT_EVERYWHERE int64_t CeilDiv(int64_t count, int64_t size) {
  return (count + size - 1) / size;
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

template <ScalarFunction kFunction, int kLanes>
GRAPHKIT_EVERYWHERE Floats<kLanes> ApplyToLanes(Floats<kLanes> a, Floats<kLanes> b) {
  return MakeFloats<kLanes>([&](int i) { return scalar::Formula<kFunction>{}(a[i], b[i]); });
}

// The commonest functions have code for each lane. For the others the lanes take turns at the front
// of the pack, so that the whole table is compiled only once.
template <int kLanes>
GRAPHKIT_EVERYWHERE Floats<kLanes> ApplyToLanes(ScalarFunction function, Floats<kLanes> a,
                                                Floats<kLanes> b) {
  using F = ScalarFunction;
  if (function == F::kIdentity) return a;
  if (function == F::kAdd) return ApplyToLanes<F::kAdd>(a, b);
  if (function == F::kMul) return ApplyToLanes<F::kMul>(a, b);
  if (function == F::kSub) return ApplyToLanes<F::kSub>(a, b);
  if (function == F::kRelu) return ApplyToLanes<F::kRelu>(a, b);
  if (function == F::kRelu6) return ApplyToLanes<F::kRelu6>(a, b);
  if (function == F::kSquare) return ApplyToLanes<F::kSquare>(a, b);
  if (function == F::kErf) return ApplyToLanes<F::kErf>(a, b);
  GRAPHKIT_DO_NOT_UNROLL
  for (int turn = 0; turn < kLanes; ++turn) {
    a[0] = Apply(function, a[0], b[0]);
    a = MakeFloats<kLanes>([&](int i) { return a[(i + 1) % kLanes]; });
    b = MakeFloats<kLanes>([&](int i) { return b[(i + 1) % kLanes]; });
  }
  return a;
}

}  // namespace graphkit::gpu
