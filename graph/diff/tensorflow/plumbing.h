// Finding the nodes of a model that have a special part to play.
#pragma once

#include <set>

#include "graphkit/graph/diff/normalize/dialect.h"

namespace graphkit::diff {

// A TensorFlow 2 SavedModel's traced save and restore functions, their calls and what only they
// use; and the reads, checks and copies of variables that lead nowhere. Their order, and with it
// their names, change from one export to the next.
Plumbing FindPlumbing(const MetaGraph& meta);

// The constants, in the graph or in a function, that a lookup table is filled from.
std::set<const Node*> FindTableConstants(const MetaGraph& meta);

// The constants that hold a saver's "_temp_<hash>/part": those that go only into the names of the
// files that it writes, or that are left over from one and unused.
std::set<const Node*> FindSaverTempNames(const MetaGraph& meta);

}  // namespace graphkit::diff
