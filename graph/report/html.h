// Pictures of a diff or of a model. Whatever a model's names and strings hold, they stay text.
#pragma once

#include <string>

#include "graphkit/graph/diff/diff.h"

namespace graphkit {

struct HtmlOptions {
  // These have no effect, since the page lays the graph out by itself.
  std::string dot = "dot";
  std::string* warning = nullptr;
};

// One file that needs no other, and no network. `diff` is that of these two models, made with
// DiffOptions::list_pairs or by CompareRuns().
absl::StatusOr<std::string> ToHtml(const Diff& diff, const Model& a, const Model& b,
                                   const HtmlOptions& options = {});
absl::StatusOr<std::string> ToHtml(const Model& model, const HtmlOptions& options = {});

// The same drawing, as source for Graphviz.
absl::StatusOr<std::string> ToDot(const Diff& diff, const Model& a, const Model& b);
absl::StatusOr<std::string> ToDot(const Model& model);

}  // namespace graphkit
