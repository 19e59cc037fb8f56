// Importing a model's variables, tables, assets and init op.
#pragma once

#include <string>
#include <vector>

#include "graphkit/graph/builder/draft/draft.h"

namespace graphkit::internal {

// With the ids and the names that the model has. No value is read yet. Fails if the model's state
// cannot be kept apart from that of `draft`.
absl::StatusOr<Imported> FindState(const Model& model, const MetaGraph& meta, const Draft& draft);

// Adds that to `draft`, once CopyNodes() has copied the graph to the nodes from `first` on, and has
// filled in `ids`.
void AddState(Imported state, const std::string& prefix, NodeId first,
              const std::vector<Endpoint>& ids, Draft& draft);

}  // namespace graphkit::internal
