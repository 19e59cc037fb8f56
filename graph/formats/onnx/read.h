#pragma once

#include "graphkit/graph/formats/native/frontend.h"

namespace graphkit::onnx {

// Errors are thrown.
native::NativeFrontend::Contents ReadModel(ModelParts& model);

}  // namespace graphkit::onnx
