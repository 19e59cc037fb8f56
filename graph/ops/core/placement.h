// Which calls run on a GPU, and where their inputs must be. Plans and eager calls both go by this.
#pragma once

#include <mutex>
#include <optional>
#include <set>

#include "graphkit/graph/ops/core/call.h"

namespace graphkit {

// For a target that is a GPU. Thread-safe.
class Placer {
 public:
  Placer(const Target& target, bool cpu_fallback) : target_(target), cpu_fallback_(cpu_fallback) {}

  const Target& target() const { return target_; }
  Device* device() const { return target_.device; }

  // The GPU's kernel, or nothing if the call is to run on the CPU. The arguments are as for
  // Call::Prepare, and `node` is empty for an eager call. Fails if a fallback is not allowed.
  absl::StatusOr<std::optional<Kernel>> Place(const Call& call, TensorRefs inputs,
                                              const Tensors& outputs, absl::string_view node);

  // "node (Op)" for each that has fallen back so far.
  std::vector<std::string> fallbacks() const;

 private:
  const Target target_;
  const bool cpu_fallback_;
  mutable std::mutex mutex_;
  std::set<std::string> fallbacks_;
};

inline bool HasGpuKernel(const Op& op) { return op.gpu.prepare != nullptr || op.gpu.only_copies; }
// Whether it needs no placing, since it computes nothing from its inputs' elements.
bool PassesOn(const Op& op);
// Whether an input of a call that is on the GPU, or that passes on, must be on the host.
bool IsHostInput(const Call& call, int input, int count);

// Whether a GPU can hold it.
bool IsMovable(DType dtype);
// A few integers or bools: most likely sizes, which would have to come back for a shape rule.
bool IsShapeLike(const Tensor& tensor);

}  // namespace graphkit
