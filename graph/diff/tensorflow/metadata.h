// The parts of a model that describe its graph. Each adds elements to the form of `graph`.
#pragma once

#include "graphkit/graph/diff/normalize/normalize_graph.h"

namespace graphkit::diff {

// What a GraphDef has besides nodes and functions: versions, gradients, unknown fields.
void AddGraphDefHeader(GraphElements& graph);

// Tags, the saver, the list of assets, and the signatures of custom ops.
void AddMetaGraphHeader(GraphElements& graph);

// Parsed where their type is known, so that neither encoding nor renaming makes them differ.
void AddCollections(GraphElements& graph);

// The fields of a SavedModel itself.
void AddSavedModelHeader(const DiffOptions& options, NormalForm& form);

}  // namespace graphkit::diff
