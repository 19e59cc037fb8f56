// Whole files in and out. Errors begin with the path.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "graphkit/kernels/base/status.h"

namespace graphkit {

// Read-only bytes, and a share in whatever keeps them alive.
struct Bytes {
  static Bytes Own(std::string content);

  absl::string_view view;
  std::shared_ptr<const void> owner;
};

// Maps a regular file, and reads anything else (a pipe; "-" for standard input) to its end.
absl::StatusOr<Bytes> ReadFile(const std::filesystem::path& path);

// Writes beside `path` and renames, so that a failure leaves the old file whole, and so that
// `content` may be a mapping of the old file. Devices, pipes and "-" are written directly.
absl::Status WriteFile(const std::filesystem::path& path, absl::string_view content);

// A path as messages show it.
std::string DisplayName(const std::filesystem::path& path);

// "path: cause"
absl::Status FileError(const std::filesystem::path& path, std::error_code cause);

}  // namespace graphkit
