// Writing a Model in either encoding, in a form that TensorFlow reads.
#pragma once

#include <filesystem>
#include <string>

#include "graphkit/graph/model/model.h"

namespace graphkit {

// Fails if the model is text with a field that graphkit does not know, which any rewrite would
// lose.
absl::Status ExpectNothingSkipped(const Model& model);

// The model's message. Fails rather than lose a field that graphkit does not know, which cannot
// pass from or to text.
absl::StatusOr<std::string> Serialize(const Model& model, Encoding encoding);

// Writes that to a file, which may be the model's own, but not one of its variables or assets.
absl::Status SaveFile(const Model& model, const std::filesystem::path& path, Encoding encoding);

// Writes a SavedModel to a new or empty folder, with a copy of its variables and assets. In its
// own folder, only the graph is replaced.
absl::Status SaveFolder(const Model& model, const std::filesystem::path& folder, Encoding encoding);

}  // namespace graphkit
