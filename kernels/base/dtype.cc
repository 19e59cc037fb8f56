#include "graphkit/kernels/base/dtype.h"

#include <array>
#include <bit>
#include <cmath>

#include "graphkit/kernels/base/text.h"

namespace graphkit {
namespace {

struct Traits {
  const char* name;
  int64_t size;
  DType storage = DType::kInvalid;  // If another than itself.
};

// Indexed by the DType's number.
constexpr auto kTraits = std::to_array<Traits>({
    {"invalid", 0},
    {"float32", 4},
    {"float64", 8},
    {"int32", 4},
    {"uint8", 1},
    {"int16", 2},
    {"int8", 1},
    {"string", sizeof(std::string)},
    {"complex64", 8},
    {"int64", 8},
    {"bool", 1},
    {"qint8", 1, DType::kInt8},
    {"quint8", 1, DType::kUInt8},
    {"qint32", 4, DType::kInt32},
    {"bfloat16", 2},
    {"qint16", 2, DType::kInt16},
    {"quint16", 2, DType::kUInt16},
    {"uint16", 2},
    {"complex128", 16},
    {"float16", 2},
    {"resource", 0},
    {"variant", 0},
    {"uint32", 4},
    {"uint64", 8},
    {"float8_e5m2", 0},
    {"float8_e4m3fn", 0},
    {"float8_e4m3fnuz", 0},
    {"float8_e4m3b11fnuz", 0},
    {"float8_e5m2fnuz", 0},
    {"int4", 0},
    {"uint4", 0},
    {"int2", 0},
    {"uint2", 0},
});
constexpr uint32_t kRefOffset = 100;

const Traits& TraitsOf(DType dtype) {
  const auto number = static_cast<uint32_t>(dtype);
  return kTraits[number < kTraits.size() ? number : 0];
}

}  // namespace

std::string ToString(DType dtype) {
  const auto number = static_cast<uint32_t>(dtype);
  if (number < kTraits.size()) return kTraits[number].name;
  if (number - kRefOffset < kTraits.size()) return Cat(kTraits[number - kRefOffset].name, "_ref");
  return Cat("dtype ", static_cast<int32_t>(dtype));
}

std::optional<DType> ParseDType(absl::string_view name) {
  for (size_t number = 1; number < kTraits.size(); ++number) {
    if (name == kTraits[number].name) return static_cast<DType>(number);
  }
  return std::nullopt;
}

int64_t SizeOf(DType dtype) { return TraitsOf(dtype).size; }

DType StorageType(DType dtype) {
  const DType storage = TraitsOf(dtype).storage;
  return storage == DType::kInvalid ? dtype : storage;
}

bool IsFloat(DType dtype) {
  using enum DType;
  return dtype == kFloat32 || dtype == kFloat64 || dtype == kFloat16 || dtype == kBFloat16;
}

bool IsInteger(DType dtype) {
  using enum DType;
  return dtype == kInt8 || dtype == kInt16 || dtype == kInt32 || dtype == kInt64 ||
         dtype == kUInt8 || dtype == kUInt16 || dtype == kUInt32 || dtype == kUInt64;
}

bool IsComplex(DType dtype) { return dtype == DType::kComplex64 || dtype == DType::kComplex128; }

bool IsReference(DType dtype) { return static_cast<uint32_t>(dtype) - kRefOffset < kTraits.size(); }

DType ReferenceTo(DType dtype) {
  return static_cast<DType>(static_cast<uint32_t>(Dereferenced(dtype)) + kRefOffset);
}

DType Dereferenced(DType dtype) {
  return IsReference(dtype) ? static_cast<DType>(static_cast<uint32_t>(dtype) - kRefOffset) : dtype;
}

bool IsHandle(DType dtype) {
  return dtype == DType::kResource || dtype == DType::kVariant || IsReference(dtype);
}

Float16::Float16(float value) : bits(std::bit_cast<uint16_t>(static_cast<_Float16>(value))) {}

Float16::operator float() const { return static_cast<float>(std::bit_cast<_Float16>(bits)); }

BFloat16::BFloat16(float value) {
  const auto wide = std::bit_cast<uint32_t>(value);
  constexpr uint32_t kQuiet = 0x40;  // Keeps a NaN from losing its whole payload.
  bits = std::isnan(value) ? wide >> 16 | kQuiet : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
}

BFloat16::operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

}  // namespace graphkit
