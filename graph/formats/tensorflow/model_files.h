// Which files a model is made of.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>

#include "graphkit/graph/model/model.h"

namespace graphkit {

// The file that holds the graph, or a checkpoint's index, for any path that Model::Load takes.
absl::StatusOr<std::filesystem::path> FindGraphFile(const std::filesystem::path& path);

// `path` itself, or the prefix of the latest checkpoint if it is a training folder.
absl::StatusOr<std::filesystem::path> FindCheckpoint(const std::filesystem::path& path);

// The prefix of the model's own checkpoint, whether or not that exists. Empty if it can have none.
std::filesystem::path CheckpointPrefixOf(const Model& model);

// The files under a SavedModel's assets/ and assets.extra/. The model has a path.
absl::StatusOr<std::map<std::string, Bytes>> ReadAssetFiles(const Model& model);

// Says which file is missing, if the model's saver restores variables and there is no checkpoint.
std::optional<std::string> DescribeMissingVariables(const Model& model);

// Whether writing to `path` would change the checkpoint with this prefix.
bool IsPartOfCheckpoint(const std::filesystem::path& path, const std::filesystem::path& prefix);

// Whether it would change the model's variables, its assets, or another file beside its graph that
// belongs to it.
bool IsDataOf(const std::filesystem::path& path, const Model& model);

// What a SavedModel's folder can hold besides the graph.
inline constexpr std::array kSavedModelParts = {
    "variables", "assets", "assets.extra", "debug", "keras_metadata.pb", "fingerprint.pb"};

}  // namespace graphkit
