// What a file holds, told from its content alone.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "graphkit/kernels/base/status.h"

namespace google::protobuf {
class Message;
}

namespace graphkit {

enum class ModelKind : uint8_t { kGraphDef, kMetaGraph, kSavedModel, kCheckpoint };
enum class Encoding : uint8_t { kBinary, kText };

// "GraphDef", "MetaGraph", "SavedModel", "checkpoint"; "binary", "text".
std::string ToString(ModelKind kind);
std::string ToString(Encoding encoding);

struct FileFormat {
  ModelKind kind = ModelKind::kGraphDef;
  Encoding encoding = Encoding::kBinary;
};

// Looks only at the start, so that a damaged model is still known for what it is and its reader can
// say what is wrong. Fails for content that cannot be a model.
absl::StatusOr<FileFormat> DetectFormat(absl::string_view content);

// An empty message of the type that `kind` stands for. Not for a checkpoint.
std::unique_ptr<google::protobuf::Message> NewMessage(ModelKind kind);

}  // namespace graphkit
