// The list of formats.
#include <array>

#include "graphkit/graph/formats/frontend.h"
#include "graphkit/graph/formats/onnx/frontend.h"
#include "graphkit/graph/formats/tensorflow/frontend.h"
#include "graphkit/graph/formats/tflite/frontend.h"

namespace graphkit {

absl::Span<const Frontend* const> internal::Frontends() {
  // TensorFlow is last because its graphs have no magic number.
  static const std::array kAll = {&TfLiteFrontend(), &OnnxFrontend(), &TensorFlowFrontend()};
  return kAll;
}

}  // namespace graphkit
