#pragma once

#include <cstdint>
#include <string>

namespace graphkit {

enum class ModelKind : uint8_t { kGraphDef, kMetaGraph, kSavedModel, kCheckpoint, kOnnx, kTfLite };
enum class Encoding : uint8_t { kBinary, kText };

// "GraphDef", "MetaGraph", "SavedModel", "checkpoint", "ONNX", "TensorFlow Lite"; "binary", "text".
std::string ToString(ModelKind kind);
std::string ToString(Encoding encoding);

inline bool IsTensorFlow(ModelKind kind) { return kind <= ModelKind::kCheckpoint; }

struct FileFormat {
  ModelKind kind = ModelKind::kGraphDef;
  Encoding encoding = Encoding::kBinary;
};

}  // namespace graphkit
