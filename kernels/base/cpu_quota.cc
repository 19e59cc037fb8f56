#include "graphkit/kernels/base/cpu_quota.h"

#include <algorithm>
#include <fstream>

namespace graphkit {

std::optional<int> CpuQuota(const std::filesystem::path& cgroup) {
  int64_t quota = 0;
  int64_t period = 0;
  if (std::ifstream both(cgroup / "cpu.max"); !(both >> quota >> period)) {
    std::ifstream(cgroup / "cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream(cgroup / "cpu/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::clamp<int64_t>(quota / period, 1, INT32_MAX));
}

}  // namespace graphkit
