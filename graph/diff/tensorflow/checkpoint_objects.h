#pragma once

#include "graphkit/graph/model/checkpoint.h"
#include "graphkit/graph/model/model.h"
#include "graphkit/proto/checkpoint.pb.h"

namespace graphkit::diff {

// Which Python object each tensor of a TensorFlow 2 checkpoint belongs to; empty for any other
// checkpoint. It is stored in a shard. If that is missing and `may_rebuild`, it is worked out from
// the keys, which are paths through the model's own objects.
absl::StatusOr<proto::TrackableObjectGraph> ReadObjects(const Model& model,
                                                        const Checkpoint& checkpoint,
                                                        bool may_rebuild);

}  // namespace graphkit::diff
