// A tensor is "flipped" if it is in the new layout. One sweep flips each node that must or can be,
// and gives it flipped inputs; then every other use of a flipped tensor gets it transposed back.
#include "graphkit/graph/passes/flip_layout.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "absl/strings/match.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/graph/model/topology.h"
#include "graphkit/graph/ops/core/node_traits.h"
#include "graphkit/graph/ops/nn/data_format.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {
namespace {

// It has no kernel, and so no traits. Its window and strides are inputs.
constexpr absl::string_view kMaxPoolV2 = "MaxPoolV2";

LayoutRule LayoutRuleOf(const Node& node) {
  if (node.op == kMaxPoolV2) return LayoutRule::kImage;
  const Op* op = FindOp(node.op);
  if (op == nullptr) return LayoutRule::kNone;
  // A user's op has no traits, but can say that it is elementwise.
  const bool is_users_map = op->traits.layout == LayoutRule::kNone && op->elementwise &&
                            std::ranges::count(BuiltinOps(), op->name, &Op::name) == 0;
  return is_users_map ? LayoutRule::kBroadcast : op->traits.layout;
}

// Which input the node's data_format attr speaks of, if it has one.
std::optional<int> ImageInput(const Node& node) {
  if (LayoutRuleOf(node) == LayoutRule::kImageAfterSizes) return 2;
  return LayoutRuleOf(node) == LayoutRule::kImage ? std::optional(0) : std::nullopt;
}

// The inputs that say what to do with the others, such as an axis.
std::vector<size_t> SteeringInputs(const Node& node) {
  std::vector<size_t> slots;
  const int count = static_cast<int>(node.inputs.size());
  for (int slot = 0; slot < count; ++slot) {
    if (FindOp(node.op)->gpu.IsHostInput(slot, count)) slots.push_back(slot);
  }
  return slots;
}

class Flipper {
 public:
  Flipper(ShapeInference& inference, bool to_channels_first, Graph& graph)
      : graph_(graph),
        to_first_(to_channels_first),
        known_(inference.Run(graph)),
        has_loops_(HasKind(graph, OpKind::kEnter)) {}

  void Run(absl::Span<const NodeId> named) {
    const Fanout fanout(graph_);
    std::vector<NodeId> pinned(named.begin(), named.end());
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (fanout.of(id).empty()) pinned.push_back(id);
    }
    const std::vector<NodeId> order = DataflowOrder(graph_);
    for (const NodeId id : order) {
      if (graph_.node(id).role == Node::Role::kOp && Visit(id))
        RemoveAttr(graph_, id, "_output_shapes");
    }
    FlipBackOtherUses();
    for (NodeId& id : pinned) id = KeepResults(id);
    RemoveUnused(pinned);
  }

 private:
  // Of a tensor as the model had it.
  Spec SpecOf(Endpoint tensor) const {
    const bool is_known = tensor.node < std::ssize(known_) && tensor.port >= 0 &&
                          tensor.port < std::ssize(known_[tensor.node]);
    return is_known ? known_[tensor.node][tensor.port].spec()
                    : Spec{DType::kInvalid, Shape::UnknownRank()};
  }
  std::optional<Dims> IntsOf(Endpoint tensor) const {
    if (!IsInteger(SpecOf(tensor).dtype) || !known_[tensor.node][tensor.port].tensor.has_data())
      return std::nullopt;
    return ToInts(known_[tensor.node][tensor.port].tensor);
  }
  Endpoint InputOf(NodeId id, size_t slot) const { return graph_.node(id).inputs[slot]; }
  // 0 unless the tensor is flipped.
  int FlippedRank(Endpoint tensor) const {
    return flipped_.contains(tensor) ? flipped_.at(tensor).shape.rank() : 0;
  }

  // A constant inside a loop must be tied to something in it.
  Endpoint AddConstant(absl::string_view name, const Tensor& value, Endpoint near) {
    const NodeId id =
        AddNode(graph_, name, "Const", {}, {{"dtype", value.dtype()}, {"value", value}});
    if (has_loops_) graph_.node(id).controls = {near.node};
    return {.node = id};
  }
  Endpoint AddInts(absl::string_view name, const Dims& values, const Spec& spec, Endpoint near) {
    return AddConstant(
        name,
        Cast(Tensor::Of<int64_t>(spec.shape, {values.begin(), values.end()}), spec.dtype).value(),
        near);
  }
  // `op` on `x` and a constant list.
  Endpoint AddWithList(const std::string& name, absl::string_view op, Endpoint x, const Dims& list,
                       const AttrList& attrs) {
    const Endpoint operand = AddInts(Cat(name, "/", op == "Reshape" ? "shape" : "order"), list,
                                     {DType::kInt32, {std::ssize(list)}}, x);
    return {.node = AddNode(graph_, name, op, {x, operand}, attrs)};
  }
  std::string NameFor(Endpoint tensor, bool channels_first) const {
    return Cat(graph_.node(tensor.node).name, tensor.port > 0 ? Cat("_", tensor.port) : "",
               channels_first ? "/NCHW" : "/NHWC");
  }

  // `x`, as an operand of `rank` or less that broadcasts, in the new layout.
  Endpoint Flip(Endpoint x, DType dtype, int rank) {
    if (FlippedRank(x) == rank) return x;
    const auto [entry, is_new] = copies_.try_emplace({x, rank});
    if (!is_new) return entry->second;
    const Dims order = LayoutOrder(rank, to_first_);
    const Node node = graph_.node(x.node);
    const std::string name = NameFor(x, to_first_);
    const Shape shape = SpecOf(x).shape;
    Dims dims =
        shape.has_rank() && shape.rank() <= rank ? shape.dims() : Dims(rank, Shape::kUnknownDim);
    dims.insert(dims.begin(), rank - dims.size(), 1);
    if (KindOf(node) == OpKind::kTranspose && node.inputs.size() == 2 &&
        FlippedRank(node.inputs[0]) == 0 && node.controls.empty() &&
        IntsOf(node.inputs[1]) == LayoutOrder(rank, !to_first_)) {
      return entry->second = node.inputs[0];
    }
    if (const auto value = KindOf(node) == OpKind::kConstant ? AttrAs<Tensor>(graph_, node, "value")
                                                             : std::nullopt;
        value && value->rank() <= rank) {
      entry->second = AddConstant(name, value->Reshape(dims).Permute(order), x);
      graph_.node(entry->second.node).controls = node.controls;
      return entry->second;
    }
    if (std::ranges::count(dims, 1) >= rank - 1)
      return entry->second =
                 AddWithList(name, "Reshape", x, Reordered(dims, order), {{"T", dtype}});
    if (shape.has_rank() && shape.rank() < rank)
      x = AddWithList(name + "/expanded", "Reshape", x, dims, {{"T", dtype}});
    return entry->second = AddWithList(name, "Transpose", x, order, {{"T", dtype}});
  }

  void TakeFlipped(NodeId id, size_t slot, DType dtype, int rank) {
    const Endpoint flipped = Flip(InputOf(id, slot), dtype, rank);
    graph_.node(id).inputs[slot] = flipped;
    settled_.emplace(id, slot);
  }
  void ReplaceInts(NodeId id, size_t slot, const Dims& values) {
    const Endpoint old = InputOf(id, slot);
    const Endpoint replacement = AddInts(NameFor(old, to_first_), values, SpecOf(old), old);
    graph_.node(id).inputs[slot] = replacement;
  }
  bool GivesFlipped(NodeId id, DType dtype, int rank, int outputs = 1) {
    for (int32_t port = 0; port < outputs; ++port) {
      const DType own = SpecOf({id, port}).dtype;
      flipped_[{id, port}] = {own == DType::kInvalid ? dtype : own, Shape::UnknownDims(rank)};
    }
    return true;
  }

  // Returns whether it changed the node.
  bool Visit(NodeId id) {
    const Node& node = graph_.node(id);
    if (const std::optional<int> image = ImageInput(node))
      return *image < std::ssize(node.inputs) && VisitSensitive(id, *image);
    const auto* first =
        std::ranges::find_if(node.inputs, [&](Endpoint input) { return FlippedRank(input) > 0; });
    if (first == node.inputs.end() || known_[id].empty()) return false;
    const int rank = FlippedRank(*first);
    const DType dtype = flipped_.at(*first).dtype;
    const OpTraits traits = TraitsOf(node);
    if (traits.layout == LayoutRule::kBroadcast) return VisitBroadcast(id, rank);
    if (traits.layout == LayoutRule::kAlongAxis) return VisitAlongAxis(id, dtype, rank);
    if (first != node.inputs.begin()) return false;
    if (traits.layout == LayoutRule::kPerAxis) return VisitWithLists(id, dtype, rank);
    if (traits.layout == LayoutRule::kReduction) return VisitReduction(id, dtype, rank);
    if (traits.kind == OpKind::kShape) return VisitShape(id, rank);
    return traits.kind == OpKind::kTranspose && VisitTranspose(id, rank);
  }

  bool VisitSensitive(NodeId id, int image) {
    const Node node = graph_.node(id);
    const std::string format = StringAttr(node, "data_format").value_or("NHWC");
    const Endpoint input = node.inputs[image];
    int rank = absl::StrContains(node.op, "3D") || format.size() == 5 ? 5 : 4;
    // BiasAdd takes any rank, so it only follows its input.
    const bool is_bias = KindOf(node) == OpKind::kBiasAdd;
    if (is_bias)
      rank = FlippedRank(input) > 0 || to_first_ ? FlippedRank(input) : SpecOf(input).shape.rank();
    const std::optional<DType> dtype =
        TypeAttr(node, "T") ? TypeAttr(node, "T") : SpecOf(input).dtype;
    if (absl::StartsWith(format, "NC") == to_first_ || format == "NCHW_VECT_C" || rank < 4 ||
        rank > 5 || dtype == DType::kInvalid)
      return false;

    TakeFlipped(id, image, *dtype, rank);
    for (const char* name : {"strides", "dilations", "ksize", "explicit_paddings"}) {
      if (const auto list = AttrAs<Dims>(graph_, node, name))
        SetAttr(graph_, id, name, *AttrInLayout(name, *list, rank, to_first_));
    }
    SetAttr(graph_, id, "data_format",
            *AttrInLayout("data_format", {}, is_bias ? 4 : rank, to_first_));
    if (image == 2) ReorderInput(id, 0, rank);
    for (size_t slot = 1; node.op == kMaxPoolV2 && slot < node.inputs.size(); ++slot)
      ReorderInput(id, slot, rank);
    return GivesFlipped(id, *dtype, rank);
  }

  // An input that lists something for each axis, or else for the spatial ones.
  void ReorderInput(NodeId id, size_t slot, int rank) {
    const Endpoint list = InputOf(id, slot);
    const Dims order = LayoutOrder(rank, to_first_);
    if (const auto values = IntsOf(list)) return ReplaceInts(id, slot, Reordered(*values, order));
    if (SpecOf(list).shape == Shape{rank - 2}) return;
    const DType dtype = SpecOf(list).dtype == DType::kInt64 ? DType::kInt64 : DType::kInt32;
    const Endpoint gathered = AddWithList(NameFor(list, to_first_), "Gather", list, order,
                                          {{"Tparams", dtype}, {"Tindices", DType::kInt32}});
    graph_.node(id).inputs[slot] = gathered;
  }

  bool VisitBroadcast(NodeId id, int rank) {
    const auto inputs = graph_.node(id).inputs;
    const auto can_flip = [&](Endpoint input) {
      const Shape shape = SpecOf(input).shape;
      if (FlippedRank(input) > 0) return FlippedRank(input) == rank;
      return shape.has_rank() &&
             (shape.rank() == rank ||
              (shape.rank() < rank && std::ranges::count(shape.dims(), Shape::kUnknownDim) <= 1));
    };
    if (!std::ranges::all_of(inputs, can_flip)) return false;
    for (size_t slot = 0; slot < inputs.size(); ++slot) {
      if (FlippedRank(inputs[slot]) > 0 || SpecOf(inputs[slot]).shape.rank() > 0)
        TakeFlipped(id, slot, SpecOf(inputs[slot]).dtype, rank);
    }
    return GivesFlipped(id, DType::kInvalid, rank);
  }

  // Where the axes that input `slot` lists now are. Nothing if they are not known, or not axes.
  std::optional<Dims> MovedAxes(NodeId id, size_t slot, int rank) const {
    std::optional<Dims> axes = IntsOf(InputOf(id, slot));
    if (!axes ||
        std::ranges::any_of(*axes, [&](int64_t axis) { return axis < -rank || axis >= rank; }))
      return std::nullopt;
    for (int64_t& axis : *axes) axis = LayoutOrder(rank, !to_first_)[(axis + rank) % rank];
    return axes;
  }

  bool VisitAlongAxis(NodeId id, DType dtype, int rank) {
    const std::vector<size_t> steering = SteeringInputs(graph_.node(id));
    const std::optional<Dims> axis = MovedAxes(id, steering.back(), rank);
    if (!axis) return false;
    for (size_t slot = 0; slot < graph_.node(id).inputs.size(); ++slot) {
      if (std::ranges::count(steering, slot) == 0) TakeFlipped(id, slot, dtype, rank);
    }
    ReplaceInts(id, steering.back(), *axis);
    return GivesFlipped(id, dtype, rank, static_cast<int>(known_[id].size()));
  }

  bool VisitWithLists(NodeId id, DType dtype, int rank) {
    TakeFlipped(id, 0, dtype, rank);
    for (const size_t slot : SteeringInputs(graph_.node(id))) ReorderInput(id, slot, rank);
    return GivesFlipped(id, dtype, rank);
  }

  // Without keep_dims the result has no layout, so the axes that remain must be in their old order.
  bool VisitReduction(NodeId id, DType dtype, int rank) {
    const std::optional<Dims> axes = MovedAxes(id, 1, rank);
    if (!axes) return false;
    const bool keeps = AttrAs<bool>(graph_, graph_.node(id), "keep_dims").value_or(false);
    Dims remaining;
    for (int64_t axis = 0; axis < rank; ++axis) {
      if (std::ranges::count(*axes, axis) == 0)
        remaining.push_back(LayoutOrder(rank, to_first_)[axis]);
    }
    if (!keeps && !std::ranges::is_sorted(remaining)) return false;
    TakeFlipped(id, 0, dtype, rank);
    ReplaceInts(id, 1, *axes);
    return !keeps || GivesFlipped(id, dtype, rank);
  }

  // The sizes are put back in order, which is cheaper than doing that to the tensor.
  bool VisitShape(NodeId id, int rank) {
    Node flipped = graph_.node(id);
    flipped.name = graph_.Retain(FreeName(graph_, NameFor({id}, to_first_)));
    const Endpoint sizes = {.node = graph_.Add(std::move(flipped))};
    settled_.emplace(sizes.node, 0);
    const Endpoint order = AddInts(Cat(graph_.node(id).name, "/order"),
                                   LayoutOrder(rank, !to_first_), {DType::kInt32, {rank}}, sizes);
    ChangeOp(graph_, id, "Gather", {{"Tparams", SpecOf({id}).dtype}, {"Tindices", DType::kInt32}});
    graph_.node(id).inputs = {sizes, order};
    return true;
  }

  bool VisitTranspose(NodeId id, int rank) {
    const std::optional<Dims> order = MovedAxes(id, 1, rank);
    if (!order || std::ssize(*order) != rank) return false;
    settled_.emplace(id, 0);
    if (std::ranges::is_sorted(*order)) {
      ChangeOp(graph_, id, "Identity", {{"T", SpecOf({id}).dtype}});
      graph_.node(id).inputs.pop_back();
    } else {
      ReplaceInts(id, 1, *order);
    }
    return true;
  }

  Endpoint FlipBack(Endpoint x) {
    const Spec spec = flipped_.at(x);
    const auto [entry, is_new] = copies_.try_emplace({x, 0});
    if (!is_new) return entry->second;
    entry->second = AddWithList(NameFor(x, !to_first_), "Transpose", x,
                                LayoutOrder(spec.shape.rank(), !to_first_), {{"T", spec.dtype}});
    settled_.emplace(entry->second.node, 0);
    return entry->second;
  }

  void FlipBackOtherUses() {
    for (NodeId id = 0; id < graph_.size(); ++id) {
      for (size_t slot = 0; slot < graph_.node(id).inputs.size(); ++slot) {
        if (!flipped_.contains(InputOf(id, slot)) || settled_.contains({id, slot})) continue;
        const Endpoint back = FlipBack(InputOf(id, slot));
        graph_.node(id).inputs[slot] = back;
      }
    }
  }

  // Hands the name of a flipped node to one that gives what it used to. Returns that one.
  NodeId KeepResults(NodeId id) {
    if (!flipped_.contains({id})) return id;
    const auto [entry, is_new] = heirs_.try_emplace(id);
    if (!is_new) return entry->second;
    std::vector<Endpoint> results;
    std::vector<DType> dtypes;
    for (int32_t port = 0; port < std::max<int64_t>(1, std::ssize(known_[id])); ++port) {
      results.push_back(flipped_.contains({id, port}) ? FlipBack({id, port}) : Endpoint{id, port});
      dtypes.push_back(SpecOf({id, port}).dtype);
    }
    const std::string name(graph_.node(id).name);
    graph_.Rename(id, FreeName(graph_, NameFor({id}, to_first_)));
    if (results.size() > 1)
      return entry->second = AddNode(graph_, name, "IdentityN", results, {{"T", dtypes}});
    graph_.Rename(results[0].node, name);
    return entry->second = results[0].node;
  }

  // Only what this pass can have left behind: a placeholder stays even if nothing needs it.
  void RemoveUnused(absl::Span<const NodeId> pinned) {
    std::vector<int> uses(graph_.size(), 0);
    for (const NodeId id : pinned) ++uses[id];
    const Fanout fanout(graph_);
    const std::vector<NodeId> order = DataflowOrder(graph_);
    for (const NodeId id : std::views::reverse(order)) {
      Node& node = graph_.node(id);
      const auto is_there = [&](Use use) { return !IsMissing(graph_.node(use.consumer)); };
      if (uses[id] == 0 && std::ranges::none_of(fanout.of(id), is_there) &&
          (KindOf(node) == OpKind::kConstant || KindOf(node) == OpKind::kTranspose))
        node.role = Node::Role::kMissing;
    }
  }

  Graph& graph_;
  const bool to_first_;
  const std::vector<Knowns> known_;
  const bool has_loops_;
  std::map<Endpoint, Spec> flipped_;                     // With its dtype and its rank.
  std::set<std::pair<NodeId, size_t>> settled_;          // The inputs that are meant to be flipped.
  std::map<std::pair<Endpoint, int>, Endpoint> copies_;  // Flipped at a rank, or at 0 flipped back.
  std::map<NodeId, NodeId> heirs_;
};

}  // namespace

void FlipLayout(ShapeInference& inference, bool to_channels_first, absl::Span<const NodeId> named,
                Graph& graph) {
  const auto has_layout = [](const Node& node) { return ImageInput(node).has_value(); };
  if (std::ranges::any_of(graph.nodes(), has_layout))
    Flipper(inference, to_channels_first, graph).Run(named);
}

}  // namespace graphkit
