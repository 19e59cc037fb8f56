#include "graphkit/kernels/base/stop_condition.h"

namespace graphkit {

absl::Status StopCondition::Check() const {
  if (cancel != nullptr && *cancel) return absl::CancelledError("the run was cancelled");
  if (deadline && std::chrono::steady_clock::now() > *deadline)
    return absl::DeadlineExceededError("the run timed out");
  return absl::OkStatus();
}

absl::Status StopCondition::Acquire(std::unique_lock<std::timed_mutex>& lock) const {
  if (lock.try_lock()) return absl::OkStatus();
  // ThreadSanitizer does not know the call that a wait on the steady clock makes.
  constexpr std::chrono::milliseconds kInterval{10};
  while (!lock.try_lock_until(std::chrono::system_clock::now() + kInterval))
    GRAPHKIT_RETURN_IF_ERROR(Check());
  return absl::OkStatus();
}

}  // namespace graphkit
