// The two halves of a Review. Each takes changes by their places in the diff.
#pragma once

#include "graphkit/graph/diff/context.h"
#include "graphkit/graph/report/review.h"

namespace graphkit::report {

using internal::ChangeContext;
using internal::Subject;

// Changes to nodes, and weights that came, went or changed their shape.
std::vector<Review::Entry> ReviewLayers(const Diff& diff, absl::Span<const size_t> changes);

// Weights that kept their shape.
std::vector<Review::Entry> ReviewWeights(const Diff& diff, absl::Span<const size_t> changes);

// "layer/name"
std::string PathOf(const ChangeContext& context);
// Safe to print, and without its first scopes if it is long.
std::string BriefName(absl::string_view name);
// "strides: [1, 1] -> [2, 2]", after the name of what has it.
std::string FactOf(absl::string_view name, const Difference& difference);

}  // namespace graphkit::report
