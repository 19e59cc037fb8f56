// The list of the formats that have rules of their own for comparing.
#include "graphkit/graph/diff/dialects.h"

#include "graphkit/graph/diff/native/dialect.h"
#include "graphkit/graph/diff/tensorflow/dialect.h"
#include "graphkit/graph/formats/tensorflow/frontend.h"

namespace graphkit::diff {

std::unique_ptr<Dialect> NewDialect(const Model& model, const DiffOptions& options) {
  if (&Frontend::Of(model) == &TensorFlowFrontend()) return NewTensorFlowDialect(options);
  if (model.kind() == ModelKind::kOnnx) return NewOnnxDialect(options);
  if (model.kind() == ModelKind::kTfLite) return NewTfLiteDialect(options);
  return std::make_unique<Dialect>();
}

}  // namespace graphkit::diff
