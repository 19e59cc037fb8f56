#pragma once

#include <map>
#include <string>

#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit::cli {

using NamedArrays = std::map<std::string, Tensor>;

// Reads what NumPy's savez or savez_compressed wrote. A plain .npy file gives one array, named "".
absl::StatusOr<NamedArrays> DecodeArrays(const Bytes& bytes);

}  // namespace graphkit::cli
