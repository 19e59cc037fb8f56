#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graphkit/graph/model/checkpoint.h"
#include "graphkit/graph/model/file_format.h"
#include "graphkit/graph/model/meta_graph.h"

namespace google::protobuf {
class Message;
}

namespace graphkit {
namespace internal {
struct ModelParts;
}

struct LoadOptions {
  // Keeps only the meta graph of a SavedModel that has exactly these tags.
  std::vector<std::string> tags;
  // What messages and reports call a model that is loaded from a path. By default, that path.
  std::string name;
  // Copies all the model's files into memory now, so that nothing that later happens to them can
  // change it. By default they are mapped, and variables and assets are opened when they are
  // needed.
  bool snapshot = false;
};

// A GraphDef, a MetaGraphDef or a SavedModel, in binary or text; a checkpoint on its own, which has
// variables and an empty graph; or an ONNX or TensorFlow Lite file, with its own ops and names.
//
//   GRAPHKIT_ASSIGN_OR_RETURN(const Model model, Model::Load("resnet/"));
//   GRAPHKIT_ASSIGN_OR_RETURN(const MetaGraph* meta, model.MainGraph());
//   for (const Node& node : meta->graph().nodes()) ...
//
// Any well-formed model loads, whatever its ops. A binary file is mapped, not copied, and must not
// be rewritten in place while in use. A Model is immutable, thread-safe and cheap to copy. Errors
// begin with its name.
class Model {
 public:
  // `path` is a file, a SavedModel's folder, a checkpoint's prefix, a training folder (which stands
  // for its latest checkpoint, with the .meta file if there is one), or "-" for standard input. The
  // kind and the encoding are found from the content, which may be gzipped. An empty file is an
  // error, but /dev/null is the empty model.
  static absl::StatusOr<Model> Load(const std::filesystem::path& path,
                                    const LoadOptions& options = {});

  // The same for the content of a file.
  static absl::StatusOr<Model> Parse(std::string content, absl::string_view name = "model",
                                     const LoadOptions& options = {});

  // From a message of that kind in binary form, without a copy. It keeps the bytes' owner alive.
  static absl::StatusOr<Model> FromBinary(ModelKind kind, Bytes content,
                                          absl::string_view name = "model");

  // Copies a GraphDef, a MetaGraphDef or a SavedModel: ours or TensorFlow's own.
  static absl::StatusOr<Model> FromProto(const google::protobuf::Message& message,
                                         absl::string_view name = "model",
                                         const LoadOptions& options = {});

  // Another message of the same kind, with this model's name, variables and assets.
  absl::StatusOr<Model> WithBinary(Bytes content) const;

  // Safe to print.
  const std::string& name() const;
  // The file that holds the graph, or a checkpoint's index; empty if there is none.
  const std::filesystem::path& path() const;
  ModelKind kind() const;
  // How it was stored.
  Encoding encoding() const;
  // The whole message in binary form.
  absl::string_view binary() const;
  // Where a text or TensorFlow Lite file has its first field that graphkit does not know; else
  // empty. Such fields are lost, so the model can be shown and run, but is never called equal to
  // another.
  const std::string& skipped_field() const;

  // Never empty. A GraphDef has one, with nothing around its graph.
  const std::vector<MetaGraph>& meta_graphs() const;
  // The only meta graph, or else the one tagged "serve". It lives as long as any copy of the model.
  absl::StatusOr<const MetaGraph*> MainGraph() const;

  // The variables: those in a SavedModel's folder, or beside a .meta file. Nothing if there are
  // none.
  absl::StatusOr<std::optional<Checkpoint>> OpenCheckpoint() const;
  // The files under a SavedModel's assets/ and assets.extra/, by their path within the model.
  absl::StatusOr<std::map<std::string, Bytes>> ReadAssets() const;

 private:
  friend struct internal::Storage;
  explicit Model(internal::ModelParts parts);

  std::shared_ptr<const internal::ModelParts> data_;
};

}  // namespace graphkit
