// A rewrite of a loaded model. swap_activation.cc runs it, and swap_activation_test.cc tests it.
#pragma once

#include "graphkit/graph/model/editor.h"

namespace example {

using namespace graphkit;

// In a Keras export, the layers are inside functions. Nodes() walks those too.
inline absl::StatusOr<Model> SwapActivation(const Model& model, const std::string& from,
                                            const std::string& to) {
  GRAPHKIT_ASSIGN_OR_RETURN(ModelEditor editor, ModelEditor::Create(model));
  for (const NodeRef& node : editor.Nodes()) {
    if (node.op() == from) GRAPHKIT_RETURN_IF_ERROR(editor.ChangeOp(node, to));
  }
  return editor.Finish();
}

}  // namespace example
