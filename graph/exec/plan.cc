#include "graphkit/graph/exec/plan.h"

#include <algorithm>
#include <numeric>

#include "graphkit/graph/exec/arena.h"
#include "graphkit/graph/ops/nn/fused.h"

namespace graphkit {
namespace {

bool IsView(const Instruction& instruction) {
  return instruction.call.op != nullptr && instruction.call.op->is_view();
}

// Turns steps into instructions. A constant gets a slot, and is aligned, only once it is used.
class Lowering {
 public:
  explicit Lowering(Program& program) : program_(program) {}

  absl::StatusOr<Plan> Run(const StopCondition& stop) && {
    for (const Program::Feed& feed : program_.feeds)
      plan_.feeds.push_back(program_.constant({.node = feed.node}) ? kNoSlot
                                                                   : NewSlots(feed.node)[0]);
    for (const NodeId id : program_.order) {
      const Step::Kind kind = program_.steps[id].kind;
      if (kind == Step::Kind::kFeed || kind == Step::Kind::kConstant) continue;
      GRAPHKIT_RETURN_IF_ERROR(stop.Check());
      GRAPHKIT_RETURN_IF_ERROR(Lower(id), Describe(program_.graph.node(id)));
    }
    for (const Endpoint fetch : program_.fetches) {
      GRAPHKIT_ASSIGN_OR_RETURN(plan_.fetches.emplace_back(), SlotOf(fetch));
    }
    return std::move(plan_);
  }

 private:
  SlotId NewSlot(Endpoint endpoint, Tensor value) {
    plan_.slots.push_back({.value = std::move(value)});
    return slots_[endpoint] = static_cast<SlotId>(plan_.slots.size() - 1);
  }

  SlotIds NewSlots(NodeId id) {
    SlotIds slots;
    for (const Tensor& output : program_.steps[id].outputs)
      slots.push_back(NewSlot({.node = id, .port = static_cast<int32_t>(slots.size())}, output));
    return slots;
  }

  absl::StatusOr<SlotId> SlotOf(Endpoint endpoint) {
    if (const auto found = slots_.find(endpoint); found != slots_.end()) return found->second;
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor aligned, program_.constant(endpoint)->Contiguous());
    return NewSlot(endpoint, IsHandle(aligned.dtype()) ? aligned : aligned.ReadOnly());
  }

  absl::Status Lower(NodeId id) {
    const Node& node = program_.graph.node(id);
    Step& step = program_.steps[id];
    Instruction instruction{.kind = Instruction::Kind::kKernel,
                            .node = std::string(node.name),
                            .op = LabelOf(node.op, step.call),
                            .loop_body = step.loop_body};
    if (step.guard.node != kNoNode) instruction.guard = slots_.at(step.guard);
    absl::InlinedVector<const Tensor*, 4> inputs;
    for (const Endpoint input : node.inputs) {
      GRAPHKIT_ASSIGN_OR_RETURN(instruction.inputs.emplace_back(), SlotOf(input));
      inputs.push_back(program_.value(input));
    }
    instruction.outputs = NewSlots(id);

    if (step.kernel) {
      instruction.kernel = *std::move(step.kernel);
      instruction.device = step.device;
      instruction.is_repeatable =
          step.device != nullptr && !instruction.kernel.transfers && instruction.guard == kNoSlot &&
          std::ranges::all_of(inputs, [](auto* x) { return x->device() || x->has_data(); });
    } else {
      const bool is_view = step.kind == Step::Kind::kStatic && !step.gives_owners();
      instruction.kind = is_view ? Instruction::Kind::kView : Instruction::Kind::kEvaluate;
    }
    // A fused kernel has its own, packed copy of the weights.
    if (IsFused(step.call)) step.call.attrs = {};
    instruction.call = std::move(step.call);
    plan_.instructions.push_back(std::move(instruction));
    return absl::OkStatus();
  }

  Program& program_;
  Plan plan_;
  absl::flat_hash_map<Endpoint, SlotId> slots_;
};

// Gives each kernel output a place in the arena that is free for as long as it, or any view of it,
// is needed. Other slots are released after their last use.
class MemoryAssignment {
 public:
  explicit MemoryAssignment(Plan& plan)
      : plan_(plan),
        buffer_(plan.slots.size()),
        last_use_(plan.slots.size(), 0),
        buffer_last_use_(plan.slots.size(), 0),
        holds_memory_(plan.slots.size(), false) {
    std::iota(buffer_.begin(), buffer_.end(), 0);
    const auto use = [&](SlotId slot, size_t time) {
      last_use_[slot] = buffer_last_use_[buffer_[slot]] = time;
    };
    for (size_t time = 0; time < plan.instructions.size(); ++time) {
      const Instruction& instruction = plan.instructions[time];
      for (size_t i = 0; i < instruction.outputs.size(); ++i) {
        if (IsView(instruction)) buffer_[instruction.outputs[i]] = buffer_[instruction.inputs[i]];
        use(instruction.outputs[i], time);
      }
      for (const SlotId slot : instruction.inputs) use(slot, time);
      if (instruction.guard != kNoSlot) use(instruction.guard, time);
    }
    for (const SlotId slot : plan.fetches) use(slot, plan.instructions.size());
  }

  void Run() {
    for (size_t time = 0; time < plan_.instructions.size(); ++time) {
      Instruction& instruction = plan_.instructions[time];
      if (instruction.kind == Instruction::Kind::kKernel) PlaceOutputs(instruction, time);
      for (const SlotIds* slots : {&instruction.inputs, &instruction.outputs}) {
        for (const SlotId slot : *slots) ReleaseIfDone(slot, instruction, time);
      }
      if (instruction.guard != kNoSlot) ReleaseIfDone(instruction.guard, instruction, time);
    }
    plan_.arena_bytes = arenas_[0].size();
    plan_.device_arena_bytes = arenas_[1].size();
  }

 private:
  ArenaLayout& ArenaOf(const Slot& slot) { return arenas_[slot.value.device() != nullptr]; }

  void PlaceOutputs(const Instruction& instruction, size_t time) {
    for (const SlotId output : instruction.outputs) {
      Slot& slot = plan_.slots[output];
      const std::optional<SlotId> donor =
          output == instruction.outputs[0] ? FindDonor(instruction, time) : std::nullopt;
      slot.offset =
          donor ? plan_.slots[*donor].offset : ArenaOf(slot).Place(slot.value.byte_size());
      if (donor) holds_memory_[*donor] = false;
      holds_memory_[output] = true;
    }
  }

  // A buffer that dies here, that the kernel may overwrite, and that it sees through no other
  // input.
  std::optional<SlotId> FindDonor(const Instruction& instruction, size_t time) const {
    const SlotIds& inputs = instruction.inputs;
    for (size_t i = 0; i < std::min<size_t>(inputs.size(), 32); ++i) {
      const SlotId buffer = buffer_[inputs[i]];
      if ((instruction.kernel.reusable_inputs >> i & 1) != 0 && holds_memory_[buffer] &&
          buffer_last_use_[buffer] == time &&
          plan_.slots[inputs[i]].value.spec() == plan_.slots[instruction.outputs[0]].value.spec() &&
          std::ranges::count(inputs, buffer, [&](SlotId slot) { return buffer_[slot]; }) == 1) {
        return buffer;
      }
    }
    return std::nullopt;
  }

  void ReleaseIfDone(SlotId id, Instruction& instruction, size_t time) {
    const Slot& slot = plan_.slots[id];
    if (last_use_[id] == time && slot.offset == Slot::kNotInArena && !slot.value.has_data()) {
      instruction.releases.push_back(id);
    }
    if (const SlotId buffer = buffer_[id];
        holds_memory_[buffer] && buffer_last_use_[buffer] == time) {
      ArenaOf(plan_.slots[buffer]).Release(plan_.slots[buffer].offset);
      holds_memory_[buffer] = false;
    }
  }

  Plan& plan_;
  std::array<ArenaLayout, 2> arenas_;  // The host's and the device's.
  // All by SlotId. A buffer goes by the slot that first holds it.
  std::vector<SlotId> buffer_;
  std::vector<size_t> last_use_;
  std::vector<size_t> buffer_last_use_;
  std::vector<bool> holds_memory_;
};

}  // namespace

absl::StatusOr<Plan> Plan::Make(Program program, const StopCondition& stop) {
  GRAPHKIT_ASSIGN_OR_RETURN(Plan plan, Lowering(program).Run(stop));
  MemoryAssignment(plan).Run();
  return plan;
}

}  // namespace graphkit
