#pragma once

#include <string>
#include <variant>
#include <vector>

#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {

// The decoded attrs of one call. They have been checked against the op's signature and completed
// with its defaults, so asking for one that the signature declares cannot fail.
class Attrs {
 public:
  // Kinds that no kernel reads yet are kept as monostate.
  using Value = std::variant<std::monostate, int64_t, float, bool, std::string, DType, Shape,
                             Tensor, Dims, std::vector<DType>>;

  // `name` must outlive this object.
  void Set(absl::string_view name, Value value) { values_.emplace_back(name, std::move(value)); }

  // Null if there is no such attr of that type.
  template <typename T>
  const T* Find(absl::string_view name) const {
    for (const auto& [key, value] : values_) {
      if (key == name) return std::get_if<T>(&value);
    }
    return nullptr;
  }

  template <typename T>
  const T& Get(absl::string_view name) const {
    const T* value = Find<T>(name);
    GRAPHKIT_CHECK(value != nullptr);
    return *value;
  }

  // For code that serves several ops, not all of which have the attr.
  template <typename T>
  T GetOr(absl::string_view name, const T& fallback) const {
    const T* value = Find<T>(name);
    return value != nullptr ? *value : fallback;
  }

 private:
  std::vector<std::pair<absl::string_view, Value>> values_;
};

}  // namespace graphkit
