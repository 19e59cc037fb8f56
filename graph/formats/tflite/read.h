#pragma once

#include "graphkit/graph/formats/native/frontend.h"

namespace graphkit::tflite {

// Errors are thrown.
native::NativeFrontend::Contents ReadModel(ModelParts& model);

}  // namespace graphkit::tflite
