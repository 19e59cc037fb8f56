#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graphkit/kernels/base/status.h"

namespace re2 {
class RE2;
}

namespace graphkit::diff {

// The RE2 patterns of an option that leaves things out.
class Patterns {
 public:
  static absl::StatusOr<Patterns> Compile(const std::vector<std::string>& patterns);

  bool empty() const { return patterns_.empty(); }
  // Whether the name contains a match for any of them.
  bool Match(absl::string_view name) const;

  // `"a" or "b"`
  friend std::string ToString(const Patterns& patterns);

 private:
  std::vector<std::shared_ptr<re2::RE2>> patterns_;
};

}  // namespace graphkit::diff
