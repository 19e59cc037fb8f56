#pragma once

#include <utility>
#include <vector>

#include "graphkit/graph/model/attr_data.h"

namespace graphkit {

// The attrs of one call. By the time an op sees them they have been checked against its signature
// and completed with its defaults, so asking for one that the signature declares cannot fail.
class Attrs {
 public:
  using Entry = std::pair<absl::string_view, AttrData>;

  Attrs() = default;
  // Here and below, names must outlive this object.
  Attrs(std::initializer_list<Entry> entries) : entries_(entries) {}
  void Add(absl::string_view name, AttrData value) {
    entries_.emplace_back(name, std::move(value));
  }

  const std::vector<Entry>& entries() const { return entries_; }

  // Null if there is no such attr.
  const AttrData* Find(absl::string_view name) const {
    for (const auto& [key, value] : entries_) {
      if (key == name) return &value;
    }
    return nullptr;
  }
  // Null if it has another type, too.
  template <typename T>
  const T* Find(absl::string_view name) const {
    return std::get_if<T>(static_cast<const AttrVariant*>(Find(name)));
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
  std::vector<Entry> entries_;
};

}  // namespace graphkit
