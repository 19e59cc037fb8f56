#pragma once

#include <filesystem>
#include <optional>

namespace graphkit {

// How many whole processors' time a control group of either version allows, and at least 1. More
// threads than that would spin until the kernel suspends them all.
std::optional<int> CpuQuota(const std::filesystem::path& cgroup);

}  // namespace graphkit
