#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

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

}  // namespace graphkit
