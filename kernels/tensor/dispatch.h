// From a DType known at run time to a C++ type:
//
//   return Dispatch<RealTypes>(x.dtype(), [&]<typename T>() { Work(x.data<T>()); });
#pragma once

#include <type_traits>

#include "graphkit/kernels/base/status.h"
#include "graphkit/kernels/tensor/dtype.h"

namespace graphkit {

template <typename... Ts>
struct Types {
  template <typename... More>
  using And = Types<Ts..., More...>;
};

using FloatTypes = Types<float, double>;
using IntegerTypes =
    Types<int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t>;
using RealTypes = IntegerTypes::And<float, double>;
using ComplexTypes = Types<Complex64, Complex128>;
using InexactTypes = FloatTypes::And<Complex64, Complex128>;
using NumberTypes = RealTypes::And<Complex64, Complex128>;
using FixedWidthTypes = NumberTypes::And<bool, Float16, BFloat16>;
using AllTypes = FixedWidthTypes::And<std::string>;

template <typename T>
concept Complex = std::is_same_v<T, Complex64> || std::is_same_v<T, Complex128>;
template <typename T>
concept Half = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

// Calls body<T>() for the T in `List` that `dtype` stands for. Returns Unimplemented if there is
// none.
template <typename List, typename Body>
absl::Status Dispatch(DType dtype, const Body& body) {
  const bool found = [&]<typename... Ts>(Types<Ts...>) {
    return (... || (dtype == kDTypeOf<Ts> && (body.template operator()<Ts>(), true)));
  }(List{});
  return found ? absl::OkStatus() : Unimplemented("there is no kernel for ", dtype);
}

}  // namespace graphkit
