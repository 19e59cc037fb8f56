// A Program in the form that runs: a list of instructions over numbered slots, with kernels
// prepared and memory assigned. Immutable.
#pragma once

#include <string>
#include <vector>

#include "graphkit/graph/passes/program.h"
#include "graphkit/kernels/base/stop_condition.h"

namespace graphkit {

using SlotId = int32_t;
using SlotIds = absl::InlinedVector<SlotId, 4>;

inline constexpr SlotId kNoSlot = -1;

struct Slot {
  static constexpr int64_t kNotInArena = -1;

  Tensor value;  // A constant, or else abstract. Its device says which arena the offset is in.
  int64_t offset = kNotInArena;
};

struct Instruction {
  enum class Kind : uint8_t {
    kKernel,    // Runs `kernel` into the arena.
    kView,      // Points its outputs at its inputs.
    kEvaluate,  // Infers, prepares and allocates as it goes, as an eager call does.
  };

  Kind kind;
  std::string node;
  std::string op;
  Call call;
  Kernel kernel;
  Device* device = nullptr;  // Of the kernel.
  // It does the same in every run, at the same addresses, so a CUDA Graph can stand in for it.
  bool is_repeatable = false;
  std::shared_ptr<const Program> loop_body;
  SlotId guard = kNoSlot;  // The instruction is skipped when this holds null.
  SlotIds inputs;
  SlotIds outputs;
  SlotIds releases;  // Slots outside the arena whose last use this is.
};

struct Plan {
  // Errors name the node.
  static absl::StatusOr<Plan> Make(Program program, const StopCondition& stop);

  std::vector<Slot> slots;
  std::vector<Instruction> instructions;
  SlotIds feeds;  // kNoSlot for one that is built in.
  SlotIds fetches;
  int64_t arena_bytes = 0;
  int64_t device_arena_bytes = 0;
};

}  // namespace graphkit
