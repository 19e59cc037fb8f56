#include "graphkit/kernels/tensor/memory.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "graphkit/kernels/base/locality.h"
#include "graphkit/kernels/tensor/memory_budget.h"

namespace graphkit {
namespace {

thread_local const std::shared_ptr<MemoryBudget>* current_budget = nullptr;

int64_t InstalledMemory() {
  static const int64_t installed = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGE_SIZE);
  return installed;
}

}  // namespace

MemoryBudget::MemoryBudget(int64_t bytes) : limit(bytes > 0 ? bytes : InstalledMemory()) {}

MemoryBudgetScope::MemoryBudgetScope(const std::shared_ptr<MemoryBudget>& budget)
    : previous_(std::exchange(current_budget, &budget)) {}

MemoryBudgetScope::~MemoryBudgetScope() { current_budget = previous_; }

int64_t MemoryLeft() {
  if (current_budget == nullptr) return InstalledMemory();
  return (*current_budget)->limit - (*current_budget)->used;
}

absl::Status ExpectRoomFor(int64_t bytes) {
  if (bytes <= MemoryLeft()) return absl::OkStatus();
  const std::string limit =
      current_budget == nullptr
          ? ""
          : Cat(": the limit is ", FormatBytes((*current_budget)->limit), ", and ",
                FormatBytes((*current_budget)->used), " are in use");
  return absl::ResourceExhaustedError(Cat("not enough memory for ", FormatBytes(bytes), limit));
}

absl::StatusOr<std::shared_ptr<void>> ChargeMemory(int64_t bytes) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectRoomFor(bytes));
  if (current_budget == nullptr) return nullptr;
  (*current_budget)->used += bytes;
  return std::shared_ptr<void>(
      nullptr, [budget = *current_budget, bytes](void* /*nothing*/) { budget->used -= bytes; });
}

absl::StatusOr<std::shared_ptr<std::byte>> AllocateBytes(int64_t size) {
  const int64_t alignment = size >= kHugePage    ? kHugePage
                            : size > kSmallBlock ? kAlignment
                                                 : alignof(std::max_align_t);
  const bool counts = current_budget != nullptr && size > kSmallBlock;
  if (counts) GRAPHKIT_RETURN_IF_ERROR(ExpectRoomFor(size));
  void* memory = nullptr;
  if (size > InstalledMemory() ||
      posix_memalign(&memory, alignment, std::max<int64_t>(size, 1)) != 0) {
    return absl::ResourceExhaustedError(Cat("not enough memory for ", FormatBytes(size)));
  }
  PreferHugePages(memory, size);
  auto* bytes = static_cast<std::byte*>(memory);
  if (!counts) return std::shared_ptr<std::byte>(bytes, std::free);
  (*current_budget)->used += size;
  return std::shared_ptr<std::byte>(bytes, [budget = *current_budget, size](void* block) {
    budget->used -= size;
    std::free(block);
  });
}

}  // namespace graphkit
