// Tables and lists of strings, compared entry by entry.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graphkit/graph/model/stored_tensor.h"

namespace graphkit::diff {

// Keys and what they stand for, both safe to print. In a list, the values are positions.
struct Entries {
  std::vector<std::string> keys;
  std::vector<std::string> values;
  bool has_ids = true;  // The values are integers.
};

// Nothing if the bytes are not text.
std::optional<Entries> LinesOf(absl::string_view text);
// Nothing unless they are vectors of one size. Without `values`, the keys are a list.
std::optional<Entries> EntriesOf(const StoredTensor& keys, const StoredTensor* values);

// `"new" inserted at 500; 500 ids shift`
std::string DescribeEdit(const Entries& a, const Entries& b);

}  // namespace graphkit::diff
