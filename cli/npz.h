#pragma once

#include <map>
#include <string>

#include "graphkit/kernels/tensor/npy_rows.h"
#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit::cli {

using NamedArrays = std::map<std::string, Tensor>;

// Reads what NumPy's savez or savez_compressed wrote. A plain .npy file gives one array, named "".
absl::StatusOr<NamedArrays> DecodeArrays(const Bytes& bytes);

// As NumPy's savez writes them. bfloat16 becomes float32.
absl::StatusOr<std::string> EncodeNpz(const NamedArrays& arrays);

// The arrays of a .npz file, or the one of a .npy file, to be read row by row. A scalar has none.
absl::StatusOr<std::map<std::string, absl::StatusOr<NpyRows>>> OpenRows(const Bytes& bytes);

}  // namespace graphkit::cli
