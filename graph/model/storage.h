// What only the library may do with models and checkpoints, such as make them from parts.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "graphkit/graph/model/model.h"

namespace graphkit::internal {

class Frontend;

// A tensor that is read only when it is needed. Its spec may have unknown sizes, and
// its value is contiguous.
struct LazyTensor {
  Spec spec;
  std::function<absl::StatusOr<Tensor>()> read;
};

// Fails for ONNX and TensorFlow Lite, lowered or not. `what` is such as "frozen".
absl::Status ExpectTensorFlow(const Model& model, absl::string_view what);

struct Storage {
  static Model ModelOf(ModelParts parts);
  static const ModelParts& PartsOf(const Model& model);
  // Has one of `frontends` read the bytes of `parts`, which has only those, its name and its path.
  static absl::StatusOr<Model> Read(ModelParts parts, absl::Span<const Frontend* const> frontends,
                                    const LoadOptions& options);

  // Stands for a checkpoint, by key.
  static Checkpoint CheckpointOf(std::map<std::string, LazyTensor> tensors);
  // `model` with these in place of the files that OpenCheckpoint() and ReadAssets() would read.
  static Model Attach(const Model& model, std::optional<Checkpoint> checkpoint,
                      std::map<std::string, Bytes> assets);

  // A model whose nodes were edited, so that what else describes the old ones is stale.
  static Model MarkEdited(const Model& model);
  static bool IsEdited(const Model& model);

  // Of a numeric tensor, from the index alone. It tells values apart, but proves nothing.
  static uint32_t ChecksumOf(const Checkpoint& checkpoint, const std::string& key);
};

}  // namespace graphkit::internal
