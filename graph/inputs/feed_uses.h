#pragma once

#include <optional>
#include <vector>

#include "graphkit/graph/passes/program.h"

namespace graphkit::inputs {

struct FeedUse {
  bool is_needed = false;
  // The size of the smallest table that its elements index, if they reach one unchanged.
  std::optional<int64_t> table_size;
  bool is_index = false;  // They reach such a table, perhaps after some arithmetic.
  bool is_key = false;    // They reach a lookup table unchanged.
};

// One for each feed. `program` is pruned, and need not be inferred.
std::vector<FeedUse> FindUses(const Program& program);

}  // namespace graphkit::inputs
