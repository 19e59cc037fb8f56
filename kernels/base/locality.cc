#include "graphkit/kernels/base/locality.h"

#include <sys/mman.h>

#include <memory>

namespace graphkit {

void PreferHugePages([[maybe_unused]] void* start, [[maybe_unused]] size_t size) {
#ifdef MADV_HUGEPAGE
  if (std::align(kHugePage, kHugePage, start, size) != nullptr) madvise(start, size, MADV_HUGEPAGE);
#endif
}

}  // namespace graphkit
