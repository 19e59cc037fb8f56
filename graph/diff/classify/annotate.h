// Gives each change its ChangeContext, and the diff its DiffContext.
#pragma once

#include "graphkit/graph/diff/context.h"
#include "graphkit/graph/diff/match/comparison.h"

namespace graphkit::diff {

// The elements of A and of B that a change is about. A side that lacks it has kNoElement.
using ChangedElements = std::array<ElementId, 2>;

// `elements` has an entry for each of the diff's changes.
internal::DiffContext Annotate(Comparison& comparison, const Matching& matching,
                               absl::Span<const ChangedElements> elements, Diff& diff);

}  // namespace graphkit::diff
