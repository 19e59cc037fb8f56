#include "graphkit/graph/passes/sink_transposes.h"

#include <algorithm>

#include "graphkit/graph/ops/core/bind.h"
#include "graphkit/graph/ops/core/composite.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {
namespace {

// A value that is Transpose(source, order).
struct Transposed {
  Endpoint source;
  Dims order;
};

Dims InverseOf(const Dims& order) {
  Dims inverse(order.size());
  for (int64_t i = 0; i < std::ssize(order); ++i) inverse[order[i]] = i;
  return inverse;
}

// `width` entries go with each axis.
Dims InOrder(const Dims& entries, const Dims& order, int64_t width = 1) {
  Dims result;
  for (const int64_t axis : order)
    result.insert(result.end(), entries.begin() + axis * width,
                  entries.begin() + (axis + 1) * width);
  return result;
}

class TransposeSinker {
 public:
  explicit TransposeSinker(Program& program) : program_(program) {}

  void Run() {
    const auto redirect = [&](Endpoint& value) {
      if (const auto found = replaced_.find(value); found != replaced_.end()) value = found->second;
    };
    for (const NodeId id : std::exchange(program_.order, {})) {
      std::ranges::for_each(program_.graph.node(id).inputs, redirect);
      if (program_.steps[id].kind == Step::Kind::kStatic &&
          program_.steps[id].guard.node == kNoNode)
        Visit(id);
      program_.order.push_back(id);
    }
    std::ranges::for_each(program_.fetches, redirect);
    program_.Sweep();
  }

 private:
  using Inputs = decltype(Node::inputs);

  void Visit(NodeId id) {
    node_ = program_.graph.node(id);
    const Step step = program_.steps[id];
    const auto* first = std::ranges::find_if(
        node_.inputs, [&](Endpoint input) { return transposed_.contains(input); });
    if (step.traits().kind == OpKind::kTranspose) return VisitTranspose(id, step.call);
    if (first == node_.inputs.end()) return;

    const Dims order = transposed_.at(*first).order;
    const auto has_rank = [&](const Tensor& output) { return output.rank() == std::ssize(order); };
    Inputs inputs = node_.inputs;
    if (!std::ranges::all_of(step.outputs, has_rank) || !Follow(step.call, order, inputs)) return;
    const NodeId moved = AddStep(step.call, std::move(inputs));
    for (int32_t port = 0; port < std::ssize(step.outputs); ++port)
      replaced_[{id, port}] = AddTranspose({{moved, port}, order});
  }

  void VisitTranspose(NodeId id, const Call& call) {
    const Dims order = IntsAt(node_.inputs[1]);
    const bool is_plain = std::ranges::none_of(order, [](int64_t axis) { return axis < 0; });
    if (const auto inner = transposed_.find(node_.inputs[0]);
        inner != transposed_.end() && is_plain) {
      const Transposed both = {inner->second.source, InOrder(inner->second.order, order)};
      // What is left of two transposes belongs where it is, unless it restores a layout too.
      const Endpoint result = std::ranges::is_sorted(both.order) ? both.source : AddTranspose(both);
      if (result != both.source && call.attrs.Find(kRestoresLayout) == nullptr)
        transposed_.erase(result);
      replaced_[{.node = id}] = result;
    } else if (call.attrs.Find(kRestoresLayout) != nullptr) {
      transposed_[{.node = id}] = {node_.inputs[0], order};
    }
  }

  // Changes the inputs into those of the same step before the transpose, if there is such a step.
  bool Follow(const Call& call, const Dims& order, Inputs& inputs) {
    const OpTraits& traits = call.op->traits;
    const int count = static_cast<int>(inputs.size());
    const auto steers = [&](int i) {
      return traits.layout != LayoutRule::kBroadcast && call.op->gpu.IsHostInput(i, count);
    };
    if (traits.kind == OpKind::kGather) {
      return count == 3 && call.attrs.GetOr<int64_t>("batch_dims", 0) == 0 &&
             FollowData(order, inputs[0]) && FollowAxes(order, inputs[2]);
    }
    if (traits.layout == LayoutRule::kReduction)
      return FollowData(order, inputs[0]) && FollowAxes(order, inputs[1]);
    if (traits.layout == LayoutRule::kPerAxis) {
      for (int i = 1; i < count; ++i) {
        if (steers(i) && !FollowList(order, inputs[i])) return false;
      }
      return FollowData(order, inputs[0]);
    }
    if (traits.layout != LayoutRule::kBroadcast && traits.layout != LayoutRule::kAlongAxis)
      return false;
    bool has_axis = false;
    for (int i = count - 1; i >= 0; --i) {
      const bool follows = !steers(i)
                               ? FollowData(order, inputs[i])
                               : std::exchange(has_axis, true) || FollowAxes(order, inputs[i]);
      if (!follows) return false;
    }
    return true;
  }

  // Only where that moves no elements at run time.
  bool FollowData(const Dims& order, Endpoint& input) {
    if (const auto found = transposed_.find(input);
        found != transposed_.end() && found->second.order == order) {
      input = found->second.source;
      return true;
    }
    const Tensor value = *program_.value(input);
    if (value.rank() == 0) return true;
    Dims dims = value.shape().dims();
    dims.insert(dims.begin(), order.size() - dims.size(), 1);
    const Dims back = InverseOf(order);
    if (program_.constant(input) != nullptr) {
      const absl::StatusOr<Tensor> moved = value.BroadcastTo(dims).Permute(back).Contiguous();
      if (moved.ok()) input = AddConstant(*moved);
      return moved.ok();
    }
    Dims long_axes;
    std::ranges::copy_if(back, std::back_inserter(long_axes),
                         [&](int64_t axis) { return dims[axis] != 1; });
    if (!std::ranges::is_sorted(long_axes)) return false;
    input = AddWithList("Reshape", input, InOrder(dims, back));
    return true;
  }

  bool FollowAxes(const Dims& order, Endpoint& input) {
    Dims axes = IntsAt(input);
    for (int64_t& axis : axes) axis = order[axis < 0 ? axis + std::ssize(order) : axis];
    return ReplaceInts(axes, input);
  }

  bool FollowList(const Dims& order, Endpoint& input) {
    const Dims entries = IntsAt(input);
    return !entries.empty() && entries.size() % order.size() == 0 &&
           ReplaceInts(InOrder(entries, InverseOf(order), std::ssize(entries) / std::ssize(order)),
                       input);
  }

  bool ReplaceInts(const Dims& numbers, Endpoint& input) {
    const Tensor* old = program_.constant(input);
    if (old == nullptr) return false;
    input = AddConstant(
        Cast(Tensor::Of<int64_t>(old->shape(), {numbers.begin(), numbers.end()}), old->dtype())
            .value());
    return true;
  }

  // Empty unless it is a constant.
  Dims IntsAt(Endpoint input) const {
    const Tensor* value = program_.constant(input);
    return value != nullptr ? ToInts(*value) : Dims();
  }

  Endpoint AddConstant(const Tensor& value) {
    program_.order.push_back(program_.Add({.name = node_.name, .op = "Const"},
                                          {.kind = Step::Kind::kConstant, .outputs = {value}}));
    return {.node = program_.order.back()};
  }

  NodeId AddStep(const Call& call, Inputs inputs) {
    const NodeId id =
        program_.Add({.name = node_.name, .op = call.name, .inputs = std::move(inputs)},
                     {.kind = Step::Kind::kStatic, .call = call});
    program_.steps[id].outputs = call.Infer({call.attrs, program_.InputsOf(id)}).value();
    program_.order.push_back(id);
    return id;
  }

  Endpoint AddWithList(absl::string_view op, Endpoint x, const Dims& list) {
    const Endpoint operand =
        AddConstant(Tensor::Of<int64_t>({std::ssize(list)}, {list.begin(), list.end()}));
    const Call call =
        Bind(*FindSignature(op), {}, {program_.value(x)->dtype(), DType::kInt64}).value();
    return {.node = AddStep(call, {x, operand})};
  }

  Endpoint AddTranspose(const Transposed& value) {
    const Endpoint result = AddWithList("Transpose", value.source, value.order);
    transposed_[result] = value;
    return result;
  }

  Program& program_;
  Node node_;  // The one that is being visited. New steps have its name.
  absl::flat_hash_map<Endpoint, Transposed> transposed_;
  absl::flat_hash_map<Endpoint, Endpoint> replaced_;
};

}  // namespace

void SinkTransposes(Program& program) {
  const auto restores_layout = [&](NodeId id) {
    return program.steps[id].call.attrs.Find(kRestoresLayout) != nullptr;
  };
  if (std::ranges::any_of(program.order, restores_layout)) TransposeSinker(program).Run();
}

}  // namespace graphkit
