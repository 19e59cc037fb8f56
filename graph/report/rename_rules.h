#pragma once

#include <string>
#include <vector>

#include "graphkit/graph/diff/diff.h"

namespace graphkit {

// Renames that one pattern explains, such as "dense/*" -> "dense_3/*"; or a single rename.
struct RenameRule {
  std::string from;
  std::string to;
  Part part;
  int64_t count;
};

// Few rules that cover all the renames, the widest first. A rule replaces a leading run of scopes.
std::vector<RenameRule> FindRenameRules(const std::vector<Rename>& renames);

}  // namespace graphkit
