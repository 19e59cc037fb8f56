#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "graphkit/graph/model/stored_tensor.h"

namespace graphkit {
namespace internal {
struct Storage;
}

// A TensorFlow checkpoint in the current format, a "tensor bundle": PREFIX.index, and shards named
// PREFIX.data-00000-of-00002. Immutable, thread-safe and cheap to copy.
class Checkpoint {
 public:
  // Holds the Python objects of a TensorFlow 2 checkpoint, as a TrackableObjectGraph.
  static constexpr absl::string_view kObjectGraphKey = "_CHECKPOINTABLE_OBJECT_GRAPH";

  // Reads the index and maps the shards. A missing shard is an error only for the tensors in it.
  // A training folder stands for its latest checkpoint.
  static absl::StatusOr<Checkpoint> Open(const std::filesystem::path& prefix);

  // Every tensor, by key. A partitioned one counts once.
  const std::map<std::string, Spec>& tensors() const;

  // Verifies the checksum. Numbers are a view of the mapped shard, unless the tensor is partitioned
  // and has to be put together. Errors name the key; that for a shard that is missing,
  // or that is a Git LFS pointer, is NotFound.
  absl::StatusOr<StoredTensor> Read(const std::string& key) const;

 private:
  friend struct internal::Storage;
  class Bundle;
  explicit Checkpoint(std::shared_ptr<const Bundle> bundle) : bundle_(std::move(bundle)) {}

  std::shared_ptr<const Bundle> bundle_;
};

}  // namespace graphkit
