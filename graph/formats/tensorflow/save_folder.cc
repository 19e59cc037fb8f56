// Writing a SavedModel's folder.
#include "graphkit/graph/formats/frontend.h"
#include "graphkit/graph/formats/tensorflow/checkpoint_writer.h"
#include "graphkit/graph/formats/tensorflow/model_files.h"
#include "graphkit/graph/model/save.h"
#include "graphkit/graph/model/storage.h"
#include "graphkit/kernels/base/file.h"

namespace graphkit {

namespace fs = std::filesystem;

namespace {

// The old file goes only once the new one is whole.
absl::Status ReplaceGraph(const Model& model, const fs::path& file, Encoding encoding) {
  if (file.filename() == model.path().filename()) return SaveFile(model, file, encoding);
  std::error_code error;
  GRAPHKIT_REQUIRE(!fs::exists(file, error), DisplayName(file), ": exists beside ",
                   DisplayName(model.path().filename()), ", and would be lost; remove one of them");
  GRAPHKIT_RETURN_IF_ERROR(SaveFile(model, file, encoding));
  fs::remove(model.path(), error);
  return error ? FileError(model.path(), error) : absl::OkStatus();
}

absl::Status CopyParts(const fs::path& from, const fs::path& to) {
  for (const char* part : kSavedModelParts) {
    std::error_code error;
    if (!fs::exists(from / part, error)) continue;
    fs::copy(from / part, to / part, fs::copy_options::recursive, error);
    if (error) return FileError(from / part, error);
  }
  return absl::OkStatus();
}

// Keras would rebuild the old layers from the one, and the other would vouch for the old graph.
absl::Status RemoveStaleFiles(const Model& model, const fs::path& folder) {
  if (!internal::Storage::IsEdited(model)) return absl::OkStatus();
  for (const char* part : {"keras_metadata.pb", "fingerprint.pb"}) {
    std::error_code error;
    fs::remove(folder / part, error);
    if (error) return FileError(folder / part, error);
  }
  return absl::OkStatus();
}

absl::Status MakeFolder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  return error ? FileError(folder, error) : absl::OkStatus();
}

// For a model that is in no folder.
absl::Status WriteParts(const Model& model, const fs::path& folder) {
  GRAPHKIT_RETURN_IF_ERROR(MakeFolder(folder / "variables"));
  GRAPHKIT_ASSIGN_OR_RETURN(const std::optional<Checkpoint> checkpoint, model.OpenCheckpoint());
  if (checkpoint)
    GRAPHKIT_RETURN_IF_ERROR(WriteCheckpoint(*checkpoint, folder / "variables" / "variables"));
  GRAPHKIT_ASSIGN_OR_RETURN(const auto assets, model.ReadAssets());
  for (const auto& [path, content] : assets) {
    GRAPHKIT_RETURN_IF_ERROR(MakeFolder((folder / path).parent_path()));
    GRAPHKIT_RETURN_IF_ERROR(WriteFile(folder / path, content.view));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status SaveFolder(const Model& model, const fs::path& folder, Encoding encoding) {
  GRAPHKIT_REQUIRE(model.kind() == ModelKind::kSavedModel, model.name(), ": a ", model.kind(),
                   " is saved as a file, and ", DisplayName(folder), " is a folder");
  const char* name = encoding == Encoding::kText ? "saved_model.pbtxt" : "saved_model.pb";
  // A snapshot's folder may hold another model by now.
  const bool has_files = !model.path().empty() && !internal::Storage::PartsOf(model).is_snapshot;
  if (std::error_code ignored; has_files && model.path().stem() == "saved_model" &&
                               fs::equivalent(folder, model.path().parent_path() / ".", ignored)) {
    GRAPHKIT_RETURN_IF_ERROR(ReplaceGraph(model, folder / name, encoding));
    return RemoveStaleFiles(model, folder);
  }
  GRAPHKIT_RETURN_IF_ERROR(Frontend::Of(model).ExpectNoDataAt(folder, model));
  return WriteFolder(folder, [&](const fs::path& draft) {
    GRAPHKIT_RETURN_IF_ERROR(SaveFile(model, draft / name, encoding));
    if (!has_files) return WriteParts(model, draft);
    GRAPHKIT_RETURN_IF_ERROR(CopyParts(model.path().parent_path(), draft));
    return RemoveStaleFiles(model, draft);
  });
}

}  // namespace graphkit
