#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>

#include "graphkit/kernels/base/status.h"

namespace graphkit {

// When long work is to give up. By default it never does.
struct StopCondition {
  // Returns Cancelled or DeadlineExceeded once the work should stop.
  absl::Status Check() const;
  // Waits for a lock that another thread may hold for long, but only while Check() passes.
  absl::Status Acquire(std::unique_lock<std::timed_mutex>& lock) const;

  std::optional<std::chrono::steady_clock::time_point> deadline;
  const std::atomic<bool>* cancel = nullptr;
};

// Whether this is what StopCondition::Check() gives.
inline bool IsStop(const absl::Status& status) {
  return absl::IsCancelled(status) || absl::IsDeadlineExceeded(status);
}

}  // namespace graphkit
