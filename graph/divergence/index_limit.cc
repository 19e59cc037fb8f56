#include "graphkit/graph/divergence/index_limit.h"

#include <set>

#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/graph/model/saver.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit::divergence {
namespace {

// Whether its results hold only elements of its inputs.
bool MovesElements(const Node& node) {
  static const auto& others = *new std::set<absl::string_view>{
      "Cast",  "ConcatV2", "GatherV2", "Pack",         "Pad",  "ReverseV2", "Select", "SelectV2",
      "Slice", "Split",    "SplitV",   "StridedSlice", "Tile", "Transpose", "Unique", "Unpack"};
  const Op* op = FindOp(node.op);
  return others.contains(node.op) || (op != nullptr && op->is_view());
}

// The node that holds what `endpoint` merely passes on.
const Node& Holder(const Graph& graph, Endpoint endpoint) {
  for (;;) {
    const Node& node = graph.node(endpoint.node);
    const Op* op = FindOp(node.op);
    const bool passes_on = node.op == "ReadVariableOp" || node.op == "Cast" ||
                           (op != nullptr && internal::ForwardsInputs(*op));
    if (!passes_on || endpoint.port >= std::ssize(node.inputs)) return node;
    endpoint = node.inputs[endpoint.port];
  }
}

std::optional<int64_t> IntegerIn(const Graph& graph, Endpoint endpoint) {
  const std::optional<Tensor> value = AttrAs<Tensor>(graph, Holder(graph, endpoint), "value");
  return value && IsInteger(value->dtype()) && value->size() == 1 ? std::optional(ToInts(*value)[0])
                                                                  : std::nullopt;
}

std::optional<int64_t> LimitAt(const Graph& graph, const Node& node, int slot) {
  if (node.op == "OneHot" && slot == 0 && node.inputs.size() > 1)
    return IntegerIn(graph, node.inputs[1]);
  if (slot != 1 || (node.op != "Gather" && node.op != "GatherV2" && node.op != "ResourceGather"))
    return std::nullopt;
  const Node& table = Holder(graph, node.inputs[0]);
  const std::optional<Tensor> value = AttrAs<Tensor>(graph, table, "value");
  const std::optional<Shape> shape = value               ? value->shape()
                                     : IsVariable(table) ? ShapeAttr(table, "shape")
                                                         : std::nullopt;
  const std::optional<int64_t> axis = node.inputs.size() > 2 ? IntegerIn(graph, node.inputs[2]) : 0;
  return shape && axis && ResolveAxis(*axis, shape->rank()).ok() ? std::optional((*shape)[*axis])
                                                                 : std::nullopt;
}

}  // namespace

std::optional<int64_t> IndexLimit(const Program& program, NodeId feed) {
  std::vector<bool> holds(program.graph.size());
  holds[feed] = true;
  std::optional<int64_t> least;
  for (const NodeId id : program.order) {
    const Node& node = program.graph.node(id);
    for (int slot = 0; slot < std::ssize(node.inputs); ++slot) {
      if (!holds[node.inputs[slot].node]) continue;
      if (const std::optional<int64_t> limit = LimitAt(program.graph, node, slot); limit > 0) {
        least = std::min(*limit, least.value_or(*limit));
      } else if (MovesElements(node)) {
        holds[id] = true;
      }
    }
  }
  return least;
}

}  // namespace graphkit::divergence
