// What TensorFlow's loader does before a model's first run, without running any op that reads
// files.
#pragma once

#include <filesystem>

#include "graphkit/graph/model/model.h"
#include "graphkit/graph/ops/resources.h"
#include "graphkit/graph/passes/prune.h"

namespace graphkit {

// Tells `resources` where the model's assets are, and where a checkpoint holds each variable and
// table. No value is read yet. `checkpoint` is a prefix, or empty for the model's own.
//
// The keys come from the model's saver. Without one, a variable's key is its node's name.
absl::Status ConnectStorage(const Model& model, const MetaGraph& meta,
                            const std::filesystem::path& checkpoint, Resources& resources);

// The run that fills a model's tables and gives its assets their paths.
struct Initialization {
  Request request;  // Has no targets if there is nothing to do.
  Tensors feeds;
};
Initialization FindInitialization(const Model& model, const MetaGraph& meta);

}  // namespace graphkit
