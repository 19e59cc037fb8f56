#include "graphkit/graph/exec/frame.h"

#include <algorithm>

#include "graphkit/graph/exec/subroutine.h"
#include "graphkit/kernels/tensor/memory.h"

namespace graphkit {
namespace {

using Clock = std::chrono::steady_clock;

// Another library can spoil a recording by what it does at that moment, so a later run tries again.
constexpr int kMostRecordingAttempts = 3;

// An error from deep in a recursion names only the innermost of the nodes that it came through.
absl::Status Blame(const Instruction& instruction, const absl::Status& error) {
  constexpr size_t kLongestTrail = 500;
  if (instruction.call.op != nullptr && instruction.call.op->effect == Effect::kOther &&
      error.message().size() > kLongestTrail)
    return error;
  return WithContext(error, Describe({.name = instruction.node, .op = instruction.op}));
}

}  // namespace

Frame::Frame(const Plan& plan, Subroutine& owner)
    : plan_(plan),
      owner_(owner),
      device_(owner.executor().placer ? owner.executor().placer->device() : nullptr),
      memos_(plan.instructions.size()) {}

Frame::~Frame() = default;

absl::StatusOr<std::unique_ptr<Frame>> Frame::Make(const Plan& plan, Subroutine& owner) {
  std::unique_ptr<Frame> frame(new Frame(plan, owner));
  GRAPHKIT_ASSIGN_OR_RETURN(frame->arena_, AllocateBytes(plan.arena_bytes),
                            "the intermediate values");
  if (frame->device_ != nullptr) {
    GRAPHKIT_ASSIGN_OR_RETURN(frame->device_arena_,
                              frame->device_->Allocate(plan.device_arena_bytes),
                              "the intermediate values");
  }
  frame->values_.reserve(plan.slots.size());
  for (const auto& [value, offset] : plan.slots) {
    std::byte* arena = (value.device() != nullptr ? frame->device_arena_ : frame->arena_).get();
    frame->values_.push_back(
        offset != Slot::kNotInArena
            ? Tensor::Borrow(value.dtype(), value.shape(), arena + offset, {}, value.device())
        : value.has_data() ? value
                           : Tensor());
  }
  return frame;
}

absl::StatusOr<Tensors> Frame::Run(Tensors feeds, const RunState& state) {
  const RunOptions& options = state.options;
  const StopCondition stop = StopConditionOf(options);
  state_ = &state;
  for (size_t i = 0; i < feeds.size(); ++i) {
    if (plan_.feeds[i] != kNoSlot) values_[plan_.feeds[i]] = std::move(feeds[i]);
  }
  GRAPHKIT_RETURN_IF_ERROR(stop.Check());
  const bool profiles = options.profile != nullptr && state.depth == 0;
  stretch_end_ = plan_.instructions.data();
  for (const Instruction& instruction : plan_.instructions) {
    if (instruction.guard == kNoSlot || !values_[instruction.guard].is_null()) {
      const Clock::time_point start = profiles ? Clock::now() : Clock::time_point();
      absl::Status status =
          device_ != nullptr ? Advance(instruction, profiles) : Execute(instruction);
      if (status.ok()) status = stop.Check();
      if (!status.ok()) return Blame(instruction, status);
      if (profiles) {
        const Clock::duration time = Clock::now() - start;
        options.profile->emplace_back(ProfileOf(instruction)).time = time;
      }
    }
    for (const SlotId slot : instruction.releases) values_[slot] = {};
  }
  has_run_ = true;
  return TakeResults(std::move(feeds));
}

StepProfile Frame::ProfileOf(const Instruction& instruction) const {
  return {.node = instruction.node,
          .op = instruction.op,
          .kernel = instruction.kernel.implementation,
          .device = DeviceName(
              instruction.outputs.empty() ? nullptr : values_[instruction.outputs[0]].device()),
          .flops = instruction.kernel.flops};
}

// Execute(), with a GPU. From the second run on, each stretch of repeatable instructions is one
// launch. A profile needs them apart.
absl::Status Frame::Advance(const Instruction& instruction, bool profiles) {
  if (instruction.is_repeatable && has_run_ && !profiles && &instruction >= stretch_end_) {
    Recording& recording = recordings_[&instruction];
    if (!recording.graph.replay && recording.attempts < kMostRecordingAttempts)
      Record(instruction, recording);
    stretch_end_ = recording.end;
    is_replayed_ = recording.graph.replay != nullptr;
    if (is_replayed_) device_->Replay(recording.graph.replay, recording.graph.launches);
  }
  const bool is_done = instruction.is_repeatable && &instruction < stretch_end_ && is_replayed_;
  absl::Status status = is_done ? absl::OkStatus() : Execute(instruction);
  status.Update(profiles ? device_->Synchronize() : device_->TakeError());
  return status;
}

void Frame::Record(const Instruction& first, Recording& recording) {
  ++recording.attempts;
  recording.end = std::find_if(&first, &plan_.instructions.back() + 1, [](const Instruction& each) {
    return !each.is_repeatable && (each.kind != Instruction::Kind::kView || each.guard != kNoSlot);
  });
  absl::Status status;
  device_->Do([&](gpu::Backend& backend) {
    recording.graph = backend.Record([&] {
      for (const Instruction* each = &first; each != recording.end && status.ok(); ++each) {
        status = Execute(*each);
        status.Update(device_->TakeError());
        if (!status.ok()) status = Blame(*each, status);
      }
    });
  });
  // A real fault shows again when they are run one by one.
  status.Update(device_->TakeError());
  if (status.ok()) return;
  recording.graph = {};
  device_->NoteFailedRecording(status);
}

// A loop's state goes round in the memory of one list, `room`.
absl::StatusOr<Tensors> Frame::TakeResults(Tensors room) {
  Tensors results = std::move(room);
  results.resize(plan_.fetches.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const Tensor& value = values_[plan_.fetches[i]];
    GRAPHKIT_ASSIGN_OR_RETURN(results[i], value.is_null() ? value : value.Owned());
  }
  // An idle frame holds on to nothing of the caller's.
  for (const SlotIds* slots : {&plan_.feeds, &plan_.fetches}) {
    for (const SlotId id : *slots) {
      if (id != kNoSlot && plan_.slots[id].offset == Slot::kNotInArena &&
          !plan_.slots[id].value.has_data())
        values_[id] = {};
    }
  }
  return results;
}

absl::Status Frame::Execute(const Instruction& instruction) {
  inputs_.clear();
  for (const SlotId slot : instruction.inputs) inputs_.push_back(&values_[slot]);
  if (instruction.kind == Instruction::Kind::kEvaluate) return Evaluate(instruction);

  if (instruction.kind == Instruction::Kind::kKernel) {
    outputs_.clear();
    for (const SlotId slot : instruction.outputs) outputs_.push_back(&values_[slot]);
    Scratch passing(instruction.device);
    Scratch& scratch = instruction.device == nullptr ? scratch_
                       : instruction.is_repeatable   ? device_scratch_
                                                     : passing;
    scratch.Reset();
    return instruction.kernel.run({instruction.call.attrs, inputs_, outputs_, scratch});
  }
  for (size_t i = 0; const SlotId slot : instruction.outputs) {
    // A Bitcast to a wider type can leave a view unaligned.
    GRAPHKIT_ASSIGN_OR_RETURN(values_[slot],
                              ViewAs(*inputs_[i++], plan_.slots[slot].value.spec()).Contiguous());
  }
  return absl::OkStatus();
}

absl::Status Frame::Evaluate(const Instruction& instruction) {
  current_ = &instruction;
  std::unique_ptr<Memo>& memo = memos_[&instruction - plan_.instructions.data()];
  if (memo == nullptr)
    memo = std::make_unique<Memo>(Memo{.name = owner_.scope() + instruction.node});
  GRAPHKIT_ASSIGN_OR_RETURN(Tensors results,
                            instruction.call.Evaluate(inputs_, {scratch_, *this, &memo->prepared,
                                                                owner_.executor().placer.get()}));
  for (size_t i = 0; const SlotId slot : instruction.outputs) {
    Tensor& result = values_[slot] = std::move(results[i++]);
    if (result.is_null()) continue;
    const Spec& planned = plan_.slots[slot].value.spec();
    GRAPHKIT_REQUIRE(planned.shape.Admits(result.shape()), "gave ", result.spec(), " in place of ",
                     planned);
    // Only a view is known to keep its input's place in the arena taken.
    if (instruction.call.op->evaluate != nullptr) {
      GRAPHKIT_ASSIGN_OR_RETURN(result, result.Owned());
    }
    if (!result.IsContiguous() || !result.IsAligned()) {
      GRAPHKIT_ASSIGN_OR_RETURN(result, result.Clone());
    }
  }
  return absl::OkStatus();
}

Resources& Frame::resources() const { return owner_.executor().resources; }

absl::string_view Frame::node_name() const { return CurrentMemo().name; }

bool Frame::IsLastUse(int input) const {
  const SlotId slot = current_->inputs[input];
  return std::ranges::count(current_->releases, slot) == 1;
}

absl::StatusOr<Tensors> Frame::RunFunction(const FunctionName& function, Tensors arguments) {
  if (state_->depth == kMaxCallDepth)
    return absl::ResourceExhaustedError(Cat("calls nest deeper than ", kMaxCallDepth));
  std::shared_ptr<Subroutine>& callee = CurrentMemo().callees[function];
  if (callee == nullptr) {
    Tensors constants;
    for (const SlotId slot : absl::MakeConstSpan(current_->inputs).last(arguments.size()))
      constants.push_back(plan_.slots[slot].value);
    const CallSite site = {current_->node, current_->call.attrs, current_->loop_body.get()};
    GRAPHKIT_ASSIGN_OR_RETURN(callee, owner_.Callee(site, function, std::move(constants),
                                                    StopConditionOf(state_->options)));
  }
  return callee->Run(std::move(arguments),
                     {.options = state_->options, .depth = state_->depth + 1});
}

}  // namespace graphkit
