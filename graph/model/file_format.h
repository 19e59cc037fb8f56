#pragma once

#include <cstdint>
#include <string>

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

}  // namespace graphkit
