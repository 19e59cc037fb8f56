#include "graphkit/kernels/tensor/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

namespace graphkit {
namespace {

constexpr int64_t kHugePage = 2 << 20;

}  // namespace

absl::StatusOr<std::shared_ptr<std::byte>> AllocateBytes(int64_t size) {
  static const int64_t installed = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGE_SIZE);
  const int64_t alignment = size >= kHugePage    ? kHugePage
                            : size > kSmallBlock ? kAlignment
                                                 : alignof(std::max_align_t);
  void* memory = nullptr;
  if (size > installed || posix_memalign(&memory, alignment, std::max<int64_t>(size, 1)) != 0) {
    return absl::ResourceExhaustedError(Cat("not enough memory for ", FormatBytes(size)));
  }
  PreferHugePages(memory, size);
  return std::shared_ptr<std::byte>(static_cast<std::byte*>(memory), std::free);
}

void PreferHugePages([[maybe_unused]] void* start, [[maybe_unused]] size_t size) {
#ifdef MADV_HUGEPAGE
  if (std::align(kHugePage, kHugePage, start, size) != nullptr) madvise(start, size, MADV_HUGEPAGE);
#endif
}

}  // namespace graphkit
