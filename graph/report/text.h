// Reports for people. Whatever a model's names and strings hold, the result is plain text.
#pragma once

#include <string>

#include "graphkit/graph/diff/diff.h"
#include "graphkit/graph/model/summary.h"

namespace graphkit {

struct TextOptions {
  // List every change on its own, by node.
  bool all = false;
  bool color = false;  // ANSI escape codes.
  // List changes by node too, but group repeats and cut long lists short.
  bool by_node = false;
};

// The verdict of a run, if there was one, and its causes. Then a one-line summary, what breaks
// callers, and the layers, tables and weights that changed, as old -> new.
std::string ToText(const Diff& diff, const TextOptions& options = {});

std::string ToText(const Summary& summary);
std::string ToText(const NodeSummary& node);

}  // namespace graphkit
