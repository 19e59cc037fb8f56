#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {

// Writes PREFIX.data-00000-of-00001 and PREFIX.index, which TensorFlow restores from. Keys must not
// be empty.
absl::Status WriteCheckpoint(const std::map<std::string, Tensor>& tensors,
                             const std::filesystem::path& prefix);

}  // namespace graphkit
