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

  // Says that these values do not change. Until the result is dropped, it keeps them alive, and
  // they are hashed only once.
  std::shared_ptr<const void> Pin(const Tensor& constant);

 private:
  struct Pinned {
    Tensor constant;
    std::string digest;  // Empty until it is needed.
  };

  std::string DigestOf(const Tensor& source);

  std::mutex mutex_;
  std::map<std::pair<const std::byte*, int64_t>, std::weak_ptr<Pinned>> pinned_;
  std::map<std::string, std::weak_ptr<const Tensor>> entries_;
};

}  // namespace graphkit
