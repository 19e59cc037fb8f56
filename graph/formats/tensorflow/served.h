// What a model's signatures compute, as one flat graph: the view that DiffOptions::Scope::kServed
// compares.
//
// Calls are inlined and identities are dropped. A variable that is only read becomes a Const, and
// each output is a node with the op "Output". Branches and the bodies of loops stay as they are.
// Nothing that can alter a result may be lost here, so whatever is in doubt is kept.
#pragma once

#include "graphkit/graph/formats/frontend.h"

namespace graphkit {

// A list of the checkpoint's keys that hold a node's value. A Const has it in the place of `value`.
inline constexpr absl::string_view kStoredAttr = "_stored_as";

struct ServedParts {
  Graph graph;
  std::vector<Function> functions;
  std::shared_ptr<proto::MetaGraphDef> header;
  bool reads_assets = false;
};

absl::StatusOr<ServedParts> FindServed(const Model& model, const ServeOptions& options);

}  // namespace graphkit
