// Models in a Git repository, named as REVISION:path.
#pragma once

#include <filesystem>
#include <string>

#include "graphkit/kernels/base/status.h"

namespace graphkit::cli {

// Whether it has that form, and names nothing on the disk.
bool IsGitPath(const std::string& name);

// Writes the file or the folder, with the files beside it that belong to the same model, as a
// checkout would; so Git LFS fetches the weights. The path is from the current folder, or else
// from the top of the repository. The copy lasts until the program ends. Thread-safe.
absl::StatusOr<std::filesystem::path> CopyFromGit(const std::string& name);

}  // namespace graphkit::cli
