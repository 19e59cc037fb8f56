#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "absl/functional/function_ref.h"
#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {

// Lets routines for different input shapes share one packed copy of their weights, for as long as
// any of them lives. Thread-safe.
class WeightCache {
 public:
  using Packed = std::shared_ptr<const Tensor>;

  // Calls `pack` unless there is a result for the same `layout` of the same values. `sources` are
  // contiguous or null.
  absl::StatusOr<Packed> Get(const std::string& layout, absl::Span<const Tensor* const> sources,
                             absl::FunctionRef<absl::StatusOr<Tensor>()> pack);

 private:
  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<const Tensor>> entries_;
};

}  // namespace graphkit
