// From a Graph back to wire bytes: the inverse of index.h.
#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "graphkit/graph/formats/frontend.h"

namespace graphkit {

using SignatureFinder = absl::FunctionRef<const proto::OpDef*(absl::string_view op)>;

// The part of a GraphDef that holds these nodes. Encoded parts of a message can be concatenated.
std::string EncodeNodes(const Graph& graph, absl::Span<const NodeId> nodes);

// The part of a GraphDef that holds a function. Its arguments and results are the nodes of `body`
// with those roles, in order, and each has its dtype in the attr T. Fails for an unknown op whose
// outputs are used, because a body refers to outputs by name.
absl::StatusOr<std::string> EncodeFunction(absl::string_view name, const Graph& body,
                                           SignatureFinder find_signature);

// The same for one that was loaded, with all that its header says. Its results and control
// results may have been rewired.
absl::StatusOr<std::string> EncodeFunction(const Function& function,
                                           SignatureFinder find_signature);

// A MetaGraphDef of `header`, which has no graph, and an encoded GraphDef.
std::string EncodeMetaGraph(proto::MetaGraphDef header, absl::string_view graph_def);

// As Frontend::Rewrite(). `other_ops` knows the ops that the model itself does not.
absl::StatusOr<Model> RewriteModel(const Model& model, const MetaGraphEdit& edit,
                                   SignatureFinder other_ops);

// The part of a GraphDef that holds its version.
std::string EncodeProducerVersion(int producer);

}  // namespace graphkit
