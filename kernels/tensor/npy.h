// NumPy's .npy format. Strings are its fixed-width byte strings (dtype "S"), which cannot hold a
// trailing zero byte.
#pragma once

#include <filesystem>
#include <iosfwd>
#include <string>

#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {

// Reads format versions 1 to 3, in either byte order, in C or Fortran order. The result is
// contiguous and aligned. Where it can be, it is a read-only view of the bytes.
absl::StatusOr<Tensor> DecodeNpy(const Bytes& bytes);
absl::StatusOr<Tensor> LoadNpy(const std::filesystem::path& path);
// Reads just one array, so that another may follow.
absl::StatusOr<Tensor> ReadNpy(std::istream& stream);

// Fails for a dtype that NumPy lacks, such as bfloat16.
absl::StatusOr<std::string> EncodeNpy(const Tensor& tensor);
absl::Status SaveNpy(const Tensor& tensor, const std::filesystem::path& path);
absl::Status WriteNpy(const Tensor& tensor, std::ostream& stream);

}  // namespace graphkit
