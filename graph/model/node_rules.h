// What the signature of an op requires of a node. Errors leave it to the caller to name the node.
#pragma once

#include "graphkit/graph/model/edit.h"
#include "graphkit/graph/model/meta_graph.h"
#include "graphkit/proto/op.pb.h"

namespace graphkit {

// The node's own value, or else the default from its op's signature.
absl::StatusOr<AttrData> AttrOrDefault(const MetaGraph& meta, const Graph& graph, const Node& node,
                                       absl::string_view name);

// Fails unless a single value is among those that the attr allows, and not below its minimum.
absl::Status CheckConstraints(const proto::OpDef::AttrDef& def, const AttrData& value);

// Fails unless the op has this attr and allows this value. Any op has those that begin with "_".
absl::Status CheckAttr(const MetaGraph& meta, absl::string_view op, absl::string_view name,
                       AttrData value);

// The attrs that a node takes along to the op `to`. Fails if it would lose one that matters.
absl::StatusOr<std::vector<Attr>> CarryAttrs(const MetaGraph& meta, Graph& graph, const Node& node,
                                             const proto::OpDef& to);

// Sets the attrs in `given`, and those others that follow from the inputs, as far as they tell.
void SetAndInferAttrs(const MetaGraph& meta, Graph& graph, NodeId id, const AttrList& given);

// kInvalid if the op or the attrs do not tell. Fails if there is no such output.
absl::StatusOr<DType> OutputDType(const MetaGraph& meta, const Graph& graph, Endpoint tensor);

// Fails unless the node's attrs are complete and allowed, and it has as many inputs as they say.
absl::Status CheckNode(const MetaGraph& meta, const Graph& graph, const Node& node);
// Fails if an input does not exist, or is known to have the wrong dtype.
absl::Status CheckEdges(const MetaGraph& meta, const Graph& graph, const Node& node);

}  // namespace graphkit
