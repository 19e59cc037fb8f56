#include "graphkit/graph/model/file_format.h"

#include <array>

namespace graphkit {

std::string ToString(ModelKind kind) {
  constexpr std::array kNames = {"GraphDef",   "MetaGraph", "SavedModel",
                                 "checkpoint", "ONNX",      "TensorFlow Lite"};
  return kNames[static_cast<size_t>(kind)];
}

std::string ToString(Encoding encoding) { return encoding == Encoding::kText ? "text" : "binary"; }

}  // namespace graphkit
