#include "graphkit/graph/inputs/feed_uses.h"

#include <ranges>

#include "graphkit/graph/formats/tensorflow/saver.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/graph/ops/core/node_traits.h"
#include "graphkit/kernels/device/scalar_functions.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit::inputs {
namespace {

// Whether ids may pass through it on their way to a table.
bool AdjustsIds(const Node& node) {
  using enum ScalarFunction;
  constexpr std::array kAdjustments = {kAbs, kAdd, kClip, kFloorDiv, kFloorMod,
                                       kMax, kMin, kMod,  kSub};
  return std::ranges::count(kAdjustments, TraitsOf(node).function) > 0;
}

// Whether the node's results hold elements of that input, or are picked by them. Sizes and axes
// are neither.
bool PassesOnInput(const Node& node, int slot) {
  const Op* op = FindOp(node.op);
  if (op == nullptr) return false;
  if (op->is_view()) return slot == 0 || internal::ForwardsInputs(*op);
  return op->traits.moves_elements &&
         (!op->gpu.IsHostInput(slot, static_cast<int>(node.inputs.size())) ||
          (op->traits.kind == OpKind::kGather && slot == 1));
}

// The node that holds what `endpoint` merely passes on.
const Node& Holder(const Graph& graph, Endpoint endpoint) {
  for (;;) {
    const Node& node = graph.node(endpoint.node);
    const Op* op = FindOp(node.op);
    const bool passes_on = KindOf(node) == OpKind::kReadVariable || KindOf(node) == OpKind::kCast ||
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
  if (KindOf(node) == OpKind::kOneHot && slot == 0 && node.inputs.size() > 1)
    return IntegerIn(graph, node.inputs[1]);
  if (slot != 1 || KindOf(node) != OpKind::kGather) return std::nullopt;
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

std::vector<FeedUse> FindUses(const Program& program) {
  std::vector<FeedUse> uses(program.graph.size());
  for (const NodeId id : std::views::reverse(program.order)) {
    const Node& node = program.graph.node(id);
    uses[id].is_needed = true;
    for (int slot = 0; slot < std::ssize(node.inputs); ++slot) {
      const FeedUse passed_on = PassesOnInput(node, slot) ? uses[id] : FeedUse();
      std::optional<int64_t> size = LimitAt(program.graph, node, slot);
      if (!(size > 0)) size = passed_on.table_size;
      FeedUse& source = uses[node.inputs[slot].node];
      if (size) source.table_size = std::min(*size, source.table_size.value_or(*size));
      source.is_index |= size || passed_on.is_index || (AdjustsIds(node) && uses[id].is_index);
      source.is_key |= passed_on.is_key || (KindOf(node) == OpKind::kTableLookup && slot == 1);
    }
  }
  std::vector<FeedUse> of_feeds;
  of_feeds.reserve(program.feeds.size());
  for (const Program::Feed& feed : program.feeds) of_feeds.push_back(uses[feed.node]);
  return of_feeds;
}

}  // namespace graphkit::inputs
