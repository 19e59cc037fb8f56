// Files that hold strings for a model.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit::cli {

// Whether NumPy is to read it, by its name or its first bytes.
bool IsArrayFile(const std::string& path, absl::string_view content);

// A TFRecord file gives a vector of its records, and a text file one of its lines. An image or a
// sound gives a scalar.
absl::StatusOr<Tensor> DecodeStrings(const Bytes& content);

// The files in a folder, or those that a pattern such as photos/*.jpg matches, in the order of
// their names. Nothing if `source` is neither. What does not belong with the rest goes to
// `skipped`.
absl::StatusOr<std::optional<std::vector<std::string>>> ExpandSource(
    const std::string& source, std::vector<std::string>& skipped);

// Joins scalars and vectors of strings into one vector. Nothing if any is something else.
std::optional<Tensor> JoinStrings(absl::Span<const Tensor> parts);

}  // namespace graphkit::cli
