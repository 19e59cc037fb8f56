#include "graphkit/graph/passes/place.h"

#include <ranges>

#include "absl/container/flat_hash_set.h"
#include "graphkit/graph/ops/nn/fused.h"
#include "graphkit/kernels/gpu/routines.h"

namespace graphkit {
namespace {

bool IsDiscrete(const Tensor& x) { return IsInteger(x.dtype()) || x.dtype() == DType::kBool; }

class Placement {
 public:
  Placement(Program& program, Placer& placer, WeightCache& weights)
      : program_(program), placer_(placer), weights_(weights) {}

  absl::Status Run(const StopCondition& stop) {
    FindNeedsOfDevice();
    for (const Program::Feed& feed : program_.feeds) {
      if (!program_.constant({.node = feed.node})) anywhere_.insert({.node = feed.node});
    }
    for (const NodeId id : std::exchange(program_.order, {})) {
      GRAPHKIT_RETURN_IF_ERROR(stop.Check());
      const Step::Kind kind = program_.steps[id].kind;
      if (kind == Step::Kind::kStatic || kind == Step::Kind::kDynamic) {
        GRAPHKIT_RETURN_IF_ERROR(kind == Step::Kind::kStatic ? VisitStatic(id) : VisitDynamic(id),
                                 Describe(program_.graph.node(id)));
      }
      program_.order.push_back(id);
    }
    return absl::OkStatus();
  }

 private:
  int InputCount(NodeId id) const {
    return static_cast<int>(program_.graph.node(id).inputs.size());
  }

  // Indices are checked on the host, so those that start there are best worked out there too.
  void FindNeedsOfDevice() {
    for (const Endpoint fetch : program_.fetches) is_needed_on_device_[fetch.node] = true;
    for (const NodeId id : std::views::reverse(program_.order)) {
      const Step& step = program_.steps[id];
      if (step.call.op == nullptr || !std::ranges::all_of(step.outputs, IsDiscrete))
        is_needed_on_device_[id] = true;
      for (int i = 0; i < InputCount(id) && is_needed_on_device_[id]; ++i) {
        if (step.call.op == nullptr || !IsHostInput(step.call, i, InputCount(id)))
          is_needed_on_device_[program_.graph.node(id).inputs[i].node] = true;
      }
    }
  }

  absl::Status VisitDynamic(NodeId id) {
    for (int32_t port = 0; port < std::ssize(program_.steps[id].outputs); ++port)
      anywhere_.insert({.node = id, .port = port});
    const Op& op = *program_.steps[id].call.op;
    if (!HasGpuKernel(op) && op.traits.expand == nullptr) return absl::OkStatus();
    for (int i = 0; i < InputCount(id); ++i) {
      const Tensor* constant = program_.constant(program_.graph.node(id).inputs[i]);
      // An op that is defined by others may read a small or an integer constant as a setting.
      const auto is_setting = [&] {
        return op.traits.expand != nullptr && (IsDiscrete(*constant) || constant->size() <= 16);
      };
      if (constant != nullptr && !IsShapeLike(*constant) && !is_setting() &&
          !IsHostInput(program_.steps[id].call, i, InputCount(id)))
        GRAPHKIT_RETURN_IF_ERROR(Bring(id, i, placer_.device()));
    }
    return absl::OkStatus();
  }

  absl::Status VisitStatic(NodeId id) {
    Step& step = program_.steps[id];
    const Call call = step.call;  // A copy, because steps are added on the way.
    const auto inputs = program_.graph.node(id).inputs;
    if (call.op->is_view()) {
      for (int32_t port = 0; Tensor & output : step.outputs) {
        output = Tensor::Abstract(output.spec(), program_.value(inputs[port])->device());
        if (anywhere_.contains(inputs[port])) anywhere_.insert({.node = id, .port = port});
        ++port;
      }
      return absl::OkStatus();
    }
    const auto values = program_.InputsOf(id);
    const bool suits_host =
        !is_needed_on_device_[id] && std::ranges::none_of(values, &Tensor::device);
    if (IsFused(call)) {
      GRAPHKIT_ASSIGN_OR_RETURN(step.kernel, PrepareFused(call, {weights_, placer_.target()}));
    } else if (!PassesOn(*call.op) && !suits_host) {
      GRAPHKIT_ASSIGN_OR_RETURN(
          step.kernel, placer_.Place(call, values, step.outputs, program_.graph.node(id).name));
    }
    if (step.kernel) step.device = placer_.device();
    Device* device = step.device;
    for (Tensor& output : step.outputs) output = Tensor::Abstract(output.spec(), device);
    if (call.op->ignores_values) return absl::OkStatus();
    for (int i = 0; i < InputCount(id); ++i) {
      const bool stays = IsHostInput(call, i, InputCount(id));
      GRAPHKIT_RETURN_IF_ERROR(Bring(id, i, stays ? nullptr : device));
    }
    return absl::OkStatus();
  }

  // Makes a step read one of its inputs at a fixed place on `device`.
  absl::Status Bring(NodeId id, int slot, Device* device) {
    const Endpoint source = program_.graph.node(id).inputs[slot];
    const Tensor value = *program_.value(source);
    if (!IsMovable(value.dtype()) || (value.device() == device && !anywhere_.contains(source)))
      return absl::OkStatus();
    const bool is_constant = program_.constant(source) != nullptr;
    const Endpoint guard = is_constant ? Endpoint() : program_.steps[id].guard;
    const auto [entry, is_new] = brought_.try_emplace(std::tuple(source, device, guard));
    if (is_new) {
      Node node = {.name = program_.graph.node(source.node).name,
                   .op = device != nullptr ? "upload" : "download"};
      Step step = {.kind = is_constant ? Step::Kind::kConstant : Step::Kind::kStatic,
                   .outputs = {Tensor::Abstract(value.spec(), device)},
                   .guard = guard};
      if (is_constant) {
        GRAPHKIT_ASSIGN_OR_RETURN(step.outputs[0], gpu::UploadOnce(value, device, weights_));
      } else {
        node.inputs = {source};
        step.device = placer_.device();
        step.kernel = {
            .run = [](const KernelContext& c) { return Transfer(c.input(0), c.output()); },
            .transfers = true};
      }
      entry->second = program_.Add(std::move(node), std::move(step));
      program_.order.push_back(entry->second);
    }
    program_.graph.node(id).inputs[slot] = {.node = entry->second};
    return absl::OkStatus();
  }

  Program& program_;
  Placer& placer_;
  WeightCache& weights_;
  std::vector<bool> is_needed_on_device_ = std::vector<bool>(program_.steps.size());
  absl::flat_hash_set<Endpoint> anywhere_;  // Its device and its address are known only in a run.
  absl::flat_hash_map<std::tuple<Endpoint, Device*, Endpoint>, NodeId> brought_;
};

}  // namespace

absl::Status Place(Program& program, Placer& placer, WeightCache& weights,
                   const StopCondition& stop) {
  return Placement(program, placer, weights).Run(stop);
}

}  // namespace graphkit
