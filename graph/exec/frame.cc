#include "graphkit/graph/exec/frame.h"

#include "graphkit/kernels/tensor/memory.h"

namespace graphkit {
namespace {

using Clock = std::chrono::steady_clock;

absl::Status CheckStillWanted(const RunOptions& options) {
  if (options.cancel != nullptr && *options.cancel)
    return absl::CancelledError("the run was cancelled");
  if (options.deadline && Clock::now() > *options.deadline)
    return absl::DeadlineExceededError("the run timed out");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Frame> Frame::Make(const Plan& plan) {
  Frame frame(plan);
  GRAPHKIT_ASSIGN_OR_RETURN(frame.arena_, AllocateBytes(plan.arena_bytes),
                            "the intermediate values");
  for (const auto& [value, offset] : plan.slots) {
    frame.values_.push_back(
        offset == Slot::kNotInArena
            ? value
            : Tensor::Borrow(value.dtype(), value.shape(), frame.arena_.get() + offset));
  }
  return frame;
}

absl::StatusOr<std::vector<Tensor>> Frame::Run(absl::Span<const Tensor> feeds,
                                               const RunOptions& options) {
  for (size_t i = 0; i < feeds.size(); ++i) values_[plan_->feeds[i]] = feeds[i];
  for (const Instruction& instruction : plan_->instructions) {
    const auto describe = [&] {
      return Describe({.name = instruction.node, .op = instruction.op});
    };
    GRAPHKIT_RETURN_IF_ERROR(CheckStillWanted(options), "before ", describe());
    const Clock::time_point start = options.profile != nullptr ? Clock::now() : Clock::time_point();
    GRAPHKIT_RETURN_IF_ERROR(Execute(instruction), describe());
    for (const SlotId slot : instruction.releases) values_[slot] = {};
    if (options.profile != nullptr) {
      options.profile->push_back({.node = instruction.node,
                                  .op = instruction.op,
                                  .kernel = instruction.kernel.implementation,
                                  .time = Clock::now() - start});
    }
  }

  std::vector<Tensor> results;
  for (const SlotId slot : plan_->fetches) {
    GRAPHKIT_ASSIGN_OR_RETURN(results.emplace_back(), values_[slot].Clone());
  }
  // An idle frame holds on to nothing of the caller's.
  for (const SlotIds* slots : {&plan_->feeds, &plan_->fetches}) {
    for (const SlotId id : *slots) {
      if (plan_->slots[id].offset == Slot::kNotInArena) values_[id] = plan_->slots[id].value;
    }
  }
  return results;
}

absl::Status Frame::Execute(const Instruction& instruction) {
  inputs_.clear();
  for (const SlotId slot : instruction.inputs) inputs_.push_back(&values_[slot]);

  if (instruction.kind == Instruction::Kind::kKernel) {
    outputs_.clear();
    for (const SlotId slot : instruction.outputs) outputs_.push_back(&values_[slot]);
    scratch_.Reset();
    return instruction.kernel.run({instruction.call.attrs, inputs_, outputs_, scratch_});
  }

  Tensors results;
  if (instruction.kind == Instruction::Kind::kEvaluate) {
    GRAPHKIT_ASSIGN_OR_RETURN(results, instruction.call.Evaluate(inputs_, scratch_));
  } else {
    for (const SlotId slot : instruction.outputs) {
      const Tensor& wanted = plan_->slots[slot].value;
      results.push_back(inputs_[results.size()]->Bitcast(wanted.dtype(), wanted.shape()));
    }
  }
  for (size_t i = 0; i < results.size(); ++i) {
    // A Bitcast to a wider type can leave a view unaligned.
    GRAPHKIT_ASSIGN_OR_RETURN(values_[instruction.outputs[i]], results[i].Contiguous());
  }
  return absl::OkStatus();
}

}  // namespace graphkit
