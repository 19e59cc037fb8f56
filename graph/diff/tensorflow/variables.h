#pragma once

#include <map>
#include <string>

#include "graphkit/graph/diff/normalize/normalize_graph.h"

namespace graphkit::diff {

// The child of the root under which Keras 3 lists every weight a second time, in no fixed order.
inline constexpr absl::string_view kKerasVariableList = "_all_variables";

// The elements that stand for a checkpoint's tensors.
struct Variables {
  std::map<std::string, ElementId> by_key;
  // What each Python object has stored: the name of the attribute, and its value.
  std::multimap<int, std::pair<std::string, ElementId>> by_object;
};

// Adds the model's checkpoint, if it has one. A weight that Keras stored twice is one element.
absl::StatusOr<Variables> AddCheckpoint(const DiffOptions& options, NormalForm& form);

// For each node of a served view that has values in the checkpoint, those as properties.
using ServedValues = absl::flat_hash_map<const Node*, std::vector<Property>>;
absl::StatusOr<ServedValues> ReadServedValues(const DiffOptions& options, NormalForm& form);

// Ties each variable node to the value that it is restored from, so that variables are paired by
// how the model uses them.
void ConnectVariables(const Variables& variables, GraphElements& graph);

}  // namespace graphkit::diff
