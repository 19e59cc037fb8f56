// A merged graph cut down to what is worth drawing: the changes, their neighbours, and one box for
// each stretch between them.
#pragma once

#include "graphkit/graph/report/merged_graph.h"

namespace graphkit::report {

struct Box {
  int vertex = -1;  // Unless it stands for several.
  State state = State::kSame;
  bool is_cause = false;
  std::string title, subtitle;  // Short, and safe to print.
};

struct Arrow {
  friend auto operator<=>(const Arrow&, const Arrow&) = default;

  int from, to;
  State state;
};

struct Picture {
  std::vector<Box> boxes;
  std::vector<Arrow> arrows;
  std::vector<int> box_of;  // By vertex; -1 for one that is not drawn.
};

// With `is_diff`, only what changed stands out. Otherwise as much is drawn as there is room for.
Picture Collapse(const MergedGraph& graph, bool is_diff);

// A box for each node that computes, for each changed weight and for each output, if there are at
// most that many. A box's title is then its whole path.
std::optional<Picture> DrawWhole(const MergedGraph& graph, size_t most_boxes);

// Box i is the node "n<i>", and arrow i has the id "e<i>".
std::string ToDot(const Picture& picture);

}  // namespace graphkit::report
