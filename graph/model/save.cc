#include "graphkit/graph/model/save.h"

#include "google/protobuf/message.h"
#include "graphkit/graph/model/detect_format.h"
#include "graphkit/graph/model/serialize.h"
#include "graphkit/kernels/base/file.h"

namespace graphkit {

namespace fs = std::filesystem;

absl::Status ExpectNothingSkipped(const Model& model) {
  GRAPHKIT_REQUIRE(model.skipped_field().empty(), model.name(), ": ", model.skipped_field(),
                   "; converting would lose that field");
  return absl::OkStatus();
}

absl::StatusOr<std::string> Serialize(const Model& model, Encoding encoding) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectNothingSkipped(model));
  GRAPHKIT_REQUIRE(model.kind() != ModelKind::kCheckpoint, model.name(),
                   ": a checkpoint has no other encoding");
  // An empty file would not load again.
  GRAPHKIT_REQUIRE(!model.binary().empty(), model.name(), ": there is nothing to write");
  const auto message = NewMessage(model.kind());
  GRAPHKIT_REQUIRE(ParseBinary(model.binary(), *message), model.name(),
                   ": a value is damaged, nested too deeply, or a name is not UTF-8");
  if (encoding == Encoding::kBinary) return std::string(model.binary());
  GRAPHKIT_ASSIGN_OR_RETURN(std::string text, SerializeText(*message), model.name());
  return text;
}

absl::Status SaveFile(const Model& model, const fs::path& path, Encoding encoding) {
  GRAPHKIT_ASSIGN_OR_RETURN(const std::string content, Serialize(model, encoding));
  return WriteFile(path, content);
}

absl::Status SaveFolder(const Model& model, const fs::path& folder, Encoding encoding) {
  GRAPHKIT_REQUIRE(model.kind() == ModelKind::kSavedModel, model.name(), ": a ", model.kind(),
                   " is saved as a file, and ", DisplayName(folder), " is a folder");
  return WriteFolder(folder, [&](const fs::path& draft) {
    const char* name = encoding == Encoding::kText ? "saved_model.pbtxt" : "saved_model.pb";
    GRAPHKIT_RETURN_IF_ERROR(SaveFile(model, draft / name, encoding));
    for (const char* part :
         {"variables", "assets", "assets.extra", "debug", "keras_metadata.pb", "fingerprint.pb"}) {
      const fs::path source = model.path().parent_path() / part;
      std::error_code error;
      if (model.path().empty() || !fs::exists(source, error)) continue;
      fs::copy(source, draft / part, fs::copy_options::recursive, error);
      if (error) return FileError(source, error);
    }
    return absl::OkStatus();
  });
}

}  // namespace graphkit
