// Element types.
#pragma once

#include <complex>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace graphkit {

// The numbers are those of TensorFlow's DataType. A model may name others, such as the 8-bit
// floats; those have a name too, and can be shown and compared but not computed with.
enum class DType : int32_t {  // NOLINT(performance-enum-size): must hold any number in a file.
  kInvalid = 0,
  kFloat32 = 1,
  kFloat64 = 2,
  kInt32 = 3,
  kUInt8 = 4,
  kInt16 = 5,
  kInt8 = 6,
  kString = 7,
  kComplex64 = 8,
  kInt64 = 9,
  kBool = 10,
  kQInt8 = 11,
  kQUInt8 = 12,
  kQInt32 = 13,
  kBFloat16 = 14,
  kQInt16 = 15,
  kQUInt16 = 16,
  kUInt16 = 17,
  kComplex128 = 18,
  kFloat16 = 19,
  kResource = 20,
  kVariant = 21,
  kUInt32 = 22,
  kUInt64 = 23,
};

// NumPy's name where it has one: "float32", "uint8", "string", "float32_ref".
std::string ToString(DType dtype);
std::optional<DType> ParseDType(absl::string_view name);

// The bytes that one element takes in a Tensor, or 0 if `dtype` has no such elements.
int64_t SizeOf(DType dtype);

// The plain type with the same bits and the same meaning as a number: int8 for qint8, and so on.
DType StorageType(DType dtype);

bool IsFloat(DType dtype);
bool IsInteger(DType dtype);
bool IsComplex(DType dtype);

// A TensorFlow 1 variable yields a reference, whose dtype names that of its value.
bool IsReference(DType dtype);
DType ReferenceTo(DType dtype);
DType Dereferenced(DType dtype);

// Whether a value of `dtype` stands for an object, not for elements: a resource, a variant or a
// reference.
bool IsHandle(DType dtype);

// The two 16-bit floats are for storage; arithmetic goes through float. Both round to nearest even.
struct Float16 {
  Float16() = default;
  explicit Float16(float value);
  explicit operator float() const;

  uint16_t bits;
};

struct BFloat16 {
  BFloat16() = default;
  explicit BFloat16(float value);
  explicit operator float() const;

  uint16_t bits;
};

using Complex64 = std::complex<float>;
using Complex128 = std::complex<double>;

// clang-format off
template <typename T> inline constexpr DType kDTypeOf = DType::kInvalid;
template <> inline constexpr DType kDTypeOf<float> = DType::kFloat32;
template <> inline constexpr DType kDTypeOf<double> = DType::kFloat64;
template <> inline constexpr DType kDTypeOf<Float16> = DType::kFloat16;
template <> inline constexpr DType kDTypeOf<BFloat16> = DType::kBFloat16;
template <> inline constexpr DType kDTypeOf<int8_t> = DType::kInt8;
template <> inline constexpr DType kDTypeOf<int16_t> = DType::kInt16;
template <> inline constexpr DType kDTypeOf<int32_t> = DType::kInt32;
template <> inline constexpr DType kDTypeOf<int64_t> = DType::kInt64;
template <> inline constexpr DType kDTypeOf<uint8_t> = DType::kUInt8;
template <> inline constexpr DType kDTypeOf<uint16_t> = DType::kUInt16;
template <> inline constexpr DType kDTypeOf<uint32_t> = DType::kUInt32;
template <> inline constexpr DType kDTypeOf<uint64_t> = DType::kUInt64;
template <> inline constexpr DType kDTypeOf<bool> = DType::kBool;
template <> inline constexpr DType kDTypeOf<Complex64> = DType::kComplex64;
template <> inline constexpr DType kDTypeOf<Complex128> = DType::kComplex128;
template <> inline constexpr DType kDTypeOf<std::string> = DType::kString;
// clang-format on

}  // namespace graphkit
