#include "graphkit/kernels/base/float_mode.h"

#include <optional>
#include <utility>

#include "graphkit/kernels/base/fixed_team.h"
#include "graphkit/kernels/base/parallel.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace graphkit {
namespace {

#if defined(__x86_64__)
// In MXCSR: flush to zero, every exception masked, and denormals are zero.
constexpr FloatMode kFlushing = 0x8000 | 0x1f80 | 0x40;
FloatMode Read() { return _mm_getcsr(); }
void Write(FloatMode mode) { _mm_setcsr(static_cast<uint32_t>(mode)); }
#elif defined(__aarch64__)
// In FPCR: flush to zero, which covers operands too.
constexpr FloatMode kFlushing = 1 << 24;
FloatMode Read() {
  FloatMode mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void Write(FloatMode mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
constexpr FloatMode kFlushing = 0;
FloatMode Read() { return 0; }
void Write(FloatMode /*mode*/) {}
#endif

thread_local FlushDenormalsScope* open_scope = nullptr;  // The outermost one.
// The mode that a thread of the pool had before a scope was extended to it.
thread_local std::optional<FloatMode> mode_before_extension;

}  // namespace

FloatMode CurrentFloatMode() { return Read(); }

FloatModeScope::FloatModeScope(FloatMode mode) : previous_(Read()) { Write(mode); }

FloatModeScope::~FloatModeScope() { Write(previous_); }

FlushDenormalsScope::FlushDenormalsScope()
    : outermost_(open_scope != nullptr ? *open_scope : *this) {
  if (open_scope != nullptr) return;
  open_scope = this;
  previous_ = Read();
  Write(kFlushing);
}

FlushDenormalsScope::~FlushDenormalsScope() {
  if (open_scope != this) return;
  open_scope = nullptr;
  Write(previous_);
  if (pool_size_ == 0) return;
  const FixedTeamScope team(pool_size_);
  // A thread that was made meanwhile gets the mode that it would otherwise have inherited.
#pragma omp parallel
  Write(std::exchange(mode_before_extension, std::nullopt).value_or(previous_));
}

void FlushDenormalsScope::ExtendToPool() {
  if (outermost_.pool_size_ > 0 || ThreadCount() == 1) return;
  outermost_.pool_size_ = ThreadCount();
  const FixedTeamScope team(outermost_.pool_size_);
  Write(outermost_.previous_);
#pragma omp parallel
  {
    mode_before_extension = Read();
    Write(kFlushing);
  }
}

FloatMode FlushDenormalsScope::ModeForNewThreads() {
  return open_scope != nullptr && open_scope->pool_size_ == 0 ? open_scope->previous_ : Read();
}

}  // namespace graphkit
