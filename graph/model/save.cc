#include "graphkit/graph/model/save.h"

#include "graphkit/graph/formats/frontend.h"
#include "graphkit/graph/model/storage.h"
#include "graphkit/kernels/base/file.h"

namespace graphkit {

namespace fs = std::filesystem;

absl::Status internal::ExpectTensorFlow(const Model& model, absl::string_view what) {
  GRAPHKIT_REQUIRE(IsTensorFlow(model.kind()) && model.meta_graphs()[0].graph().own_names().empty(),
                   model.name(), ": only TensorFlow's own models can be ", what);
  return absl::OkStatus();
}

absl::Status ExpectNothingSkipped(const Model& model) {
  GRAPHKIT_REQUIRE(model.skipped_field().empty(), model.name(), ": ", model.skipped_field(),
                   "; converting would lose that field");
  return absl::OkStatus();
}

absl::StatusOr<std::string> Serialize(const Model& model, Encoding encoding) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectNothingSkipped(model));
  return Frontend::Of(model).Write(model, encoding);
}

absl::Status SaveFile(const Model& model, const fs::path& path, Encoding encoding) {
  GRAPHKIT_ASSIGN_OR_RETURN(const std::string content, Serialize(model, encoding));
  GRAPHKIT_RETURN_IF_ERROR(Frontend::Of(model).ExpectNoDataAt(path, model));
  return WriteFile(path, content);
}

}  // namespace graphkit
