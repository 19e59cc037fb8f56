#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "graphkit/graph/model/checkpoint.h"

namespace graphkit {

// Writes PREFIX.data-00000-of-00001 and PREFIX.index, which TensorFlow restores from. Keys must not
// be empty.
absl::Status WriteCheckpoint(const std::map<std::string, Tensor>& tensors,
                             const std::filesystem::path& prefix);
// The same with the tensors of another checkpoint.
absl::Status WriteCheckpoint(const Checkpoint& checkpoint, const std::filesystem::path& prefix);

}  // namespace graphkit
