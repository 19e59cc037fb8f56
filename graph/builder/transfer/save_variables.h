// The saver and the checkpoint of a graph: of its own variables, and of the variables and mutable
// tables that it imported.
#pragma once

#include <optional>

#include "graphkit/graph/builder/draft/draft.h"
#include "graphkit/graph/builder/graph_builder.h"

namespace graphkit::internal {

// Adds to `graph`, a copy of the draft's, what TensorFlow's loaders run to restore the variables
// and its Saver runs to save them, and lists the variables in `header`. Does nothing if there are
// none.
void AddSaver(const Draft& draft, Graph& graph, proto::MetaGraphDef& header);

// The values that were imported, each read when it is needed. Nothing if there are none.
std::optional<Checkpoint> ImportedValues(const Draft& draft);

// All that the saver restores: as `session` has it, or if that is null, as a new session would.
absl::StatusOr<std::optional<Checkpoint>> CurrentValues(const GraphBuilder& builder,
                                                        const Draft& draft, const Session* session);

}  // namespace graphkit::internal
