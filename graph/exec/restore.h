// What TensorFlow's loader does before a model's first run, without running any op that reads
// files.
#pragma once

#include <filesystem>

#include "graphkit/graph/exec/subroutine.h"
#include "graphkit/graph/formats/tensorflow/saver.h"

namespace graphkit {

// Tells `resources` where the model's assets are, and where a checkpoint holds each variable and
// table. No value is read yet. `checkpoint` is a prefix, or empty for the model's own.
//
// The keys come from the model's saver. Without one, a variable's key is its node's name.
absl::Status ConnectStorage(const Model& model, const MetaGraph& meta,
                            const std::filesystem::path& checkpoint, Resources& resources);

// Whether `program` uses a variable or a table, and so must come after the init op.
bool HasState(const MetaGraph& meta, const Program& program);

// What fills a model's tables and gives its assets their paths. It has no targets if there is
// nothing to do.
struct InitOp {
  Program program;
  Tensors feeds;
};
absl::StatusOr<InitOp> FindInitOp(const Model& model, const MetaGraph& meta,
                                  const StopCondition& stop);

absl::Status RunInitOp(const Model& model, Executor& executor, const RunOptions& options);

}  // namespace graphkit
