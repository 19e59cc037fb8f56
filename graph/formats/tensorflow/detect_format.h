// Which of TensorFlow's messages a file holds, told from its content alone.
#pragma once

#include <memory>

#include "graphkit/graph/model/file_format.h"
#include "graphkit/kernels/base/status.h"

namespace google::protobuf {
class Message;
}

namespace graphkit {

// Looks only at the start, so that a damaged model is still known for what it is and its reader can
// say what is wrong. Fails for content that cannot be a model.
absl::StatusOr<FileFormat> DetectFormat(absl::string_view content);

// An empty message of the type that `kind` stands for. Not for a checkpoint.
std::unique_ptr<google::protobuf::Message> NewMessage(ModelKind kind);

}  // namespace graphkit
