// Reports for people. Whatever a model's names and strings hold, the result is plain text.
#pragma once

#include <string>

#include "graphkit/graph/diff/diff.h"
#include "graphkit/graph/model/summary.h"

namespace graphkit {

struct TextOptions {
  // List every change on its own. Otherwise repeats are grouped and long lists are cut short.
  bool all = false;
  bool color = false;  // ANSI escape codes.
};

// A one-line summary; what breaks callers; then the other changes in dataflow order, as old -> new.
std::string ToText(const Diff& diff, const TextOptions& options = {});

std::string ToText(const Summary& summary);
std::string ToText(const NodeSummary& node);

}  // namespace graphkit
