#pragma once

#include <string>

#include "graphkit/graph/diff/diff.h"

namespace graphkit {

// The report as a comment on a pull request: the verdict, a table of layers, and the nodes folded
// away. It stays under 60,000 bytes. Whatever a model's names and strings hold, they stay text.
std::string ToMarkdown(const Diff& diff);

}  // namespace graphkit
