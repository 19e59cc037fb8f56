// Whole files in and out. Errors begin with the path.
#pragma once

#include <filesystem>
#include <string>

#include "absl/functional/function_ref.h"
#include "graphkit/kernels/base/bytes.h"
#include "graphkit/kernels/base/status.h"

namespace graphkit {

// Maps a regular file, and reads anything else (a pipe; "-" for standard input) to its end.
absl::StatusOr<Bytes> ReadFile(const std::filesystem::path& path);

// While one lives, ReadFile() on this thread copies a file instead of mapping it.
class CopyFilesScope {
 public:
  explicit CopyFilesScope(bool copies);
  CopyFilesScope(const CopyFilesScope&) = delete;
  CopyFilesScope& operator=(const CopyFilesScope&) = delete;
  ~CopyFilesScope();

 private:
  bool previous_;
};

// Writes beside `path` and renames, so that a failure leaves the old file whole, and so that
// `content` may be a mapping of the old file. Devices, pipes and "-" are written directly.
absl::Status WriteFile(const std::filesystem::path& path, absl::string_view content);

// Makes a new or empty folder appear with all that `fill` puts in the one it is given, or not at
// all.
absl::Status WriteFolder(const std::filesystem::path& folder,
                         absl::FunctionRef<absl::Status(const std::filesystem::path&)> fill);

// A path as messages show it.
std::string DisplayName(const std::filesystem::path& path);

// "path: cause"
absl::Status FileError(const std::filesystem::path& path, std::error_code cause);

}  // namespace graphkit
