// Attr values as plain C++ data, to and from their wire format.
#pragma once

#include <initializer_list>
#include <string>
#include <variant>
#include <vector>

#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {

// Names a function in a graph's library.
struct FunctionName {
  std::string name;
  std::string attrs;  // What it is instantiated with, as an encoded NameAttrList. Usually empty.

  friend auto operator<=>(const FunctionName&, const FunctionName&) = default;
};

using AttrVariant =
    std::variant<Dims, int64_t, float, bool, std::string, DType, Shape, Tensor, FunctionName,
                 std::vector<float>, std::vector<bool>, std::vector<std::string>,
                 std::vector<DType>, std::vector<Shape>, std::vector<FunctionName>>;

// Written as 3, 0.5, true, "SAME", DType::kInt32, {1, 2, 2, 1} or any alternative above. An empty
// list starts as empty Dims, whatever it is a list of.
struct AttrData : AttrVariant {
  using AttrVariant::AttrVariant;
  template <std::same_as<double> T>
  // NOLINTNEXTLINE(google-explicit-constructor)
  AttrData(T number) : AttrVariant(static_cast<float>(number)) {}
  AttrData(std::initializer_list<int64_t> list) : AttrVariant(Dims(list)) {}

  // As a signature spells it: "int", "list(shape)".
  absl::string_view kind() const;
  // Gives an empty list the kind `wanted`. Returns whether the value now has that kind.
  bool Settle(absl::string_view wanted);
};

// From an AttrValue. A tensor stays a view of the bytes where it can.
absl::StatusOr<AttrData> DecodeAttr(const Bytes& encoded);
// A tensor must have data, and must not be a handle.
std::string EncodeAttr(const AttrData& data);

}  // namespace graphkit
