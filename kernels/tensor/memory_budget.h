#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "graphkit/kernels/base/status.h"

namespace graphkit {

// A limit on the sum of the blocks that AllocateBytes() gives within its scopes, while they live.
// Small blocks do not count.
struct MemoryBudget {
  // 0 is all that the machine has.
  explicit MemoryBudget(int64_t bytes);

  const int64_t limit;
  std::atomic<int64_t> used = 0;
};

// Charges what this thread allocates to `budget`, which must outlive the scope.
class MemoryBudgetScope {
 public:
  explicit MemoryBudgetScope(const std::shared_ptr<MemoryBudget>& budget);
  MemoryBudgetScope(const MemoryBudgetScope&) = delete;
  MemoryBudgetScope& operator=(const MemoryBudgetScope&) = delete;
  ~MemoryBudgetScope();

 private:
  const std::shared_ptr<MemoryBudget>* previous_;
};

// For memory that does not come from AllocateBytes(). Outside any scope, the limit is all that the
// machine has.

int64_t MemoryLeft();
// Returns ResourceExhausted for more than that.
absl::Status ExpectRoomFor(int64_t bytes);
// The same, but the bytes then count until the result is released.
absl::StatusOr<std::shared_ptr<void>> ChargeMemory(int64_t bytes);

}  // namespace graphkit
