// The seam between a Model and the format that it is stored in.
//
// A frontend turns a file into Graphs that have the file's own ops, attrs and names, and answers
// what the rest of graphkit cannot know about them. Whatever the format, an attr is encoded as an
// AttrValue, an op's signature is an OpDef, and a function's header is a FunctionDef.
#pragma once

#include <functional>

#include "graphkit/graph/formats/op_meaning.h"
#include "graphkit/graph/model/model.h"

namespace graphkit {

struct Summary;

using MetaGraphEdit =
    std::function<void(const MetaGraph& meta, Graph& graph, std::vector<Function>& functions,
                       proto::MetaGraphDef& header)>;

struct ServeOptions {
  std::string signature;  // By default all of them.
  // Otherwise the view is of one signature and has no keys, like that of a bare graph.
  bool by_key = true;
  // Without keys: the model that it is to be compared with. Each input and output is then marked
  // with the name that both have for it, or else with its place among those that are left.
  const Model* peer = nullptr;
};

namespace internal {

// All that a Model holds.
struct ModelParts {
  std::string name;
  std::filesystem::path path;
  FileFormat format;
  Bytes bytes;
  std::string skipped_field;
  std::vector<MetaGraph> meta_graphs;
  bool is_edited = false;
  bool is_snapshot = false;
  // Only for a snapshot, a model that has no path, or one whose one file holds them.
  std::optional<Checkpoint> checkpoint;
  std::map<std::string, Bytes> assets;
  std::vector<std::filesystem::path> data_files;  // Those that its nodes point into.
};

// Each format has one, which has no state and lives for ever. The defaults suit a format whose
// model is one file.
class Frontend {
 public:
  // The one that made it.
  static const Frontend& Of(const MetaGraph& meta);
  static const Frontend& Of(const Model& model) { return Of(model.meta_graphs()[0]); }

  virtual ~Frontend() = default;

  // Reading and writing. Errors begin with the model's name.

  // If `model.path` is a folder or another shorthand of this format's, replaces it with the file to
  // read, and may give the model a better name.
  virtual absl::Status Locate(ModelParts& /*model*/) const { return absl::OkStatus(); }
  // Whether the content has a sure sign of this format, such as a magic number.
  virtual bool Recognizes(absl::string_view content) const = 0;
  // From the name, the path and the bytes, fills in the format and at least one meta graph. Text
  // is replaced with its binary form.
  virtual absl::Status Read(ModelParts& model, const LoadOptions& options) const = 0;
  virtual absl::StatusOr<std::string> Write(const Model& model, Encoding encoding) const = 0;
  // The model after `edit` has changed a copy of the parts of each meta graph. It keeps its
  // variables and assets, but not its debug info.
  virtual absl::StatusOr<Model> Rewrite(const Model& model, const MetaGraphEdit& /*edit*/) const {
    return Unimplemented(model.name(), ": a model in this format cannot be edited");
  }

  // The files beside a model that has a path.

  virtual absl::StatusOr<std::optional<Checkpoint>> OpenCheckpoint(const Model& /*model*/) const {
    return std::nullopt;
  }
  virtual absl::StatusOr<std::map<std::string, Bytes>> ReadAssets(const Model& /*model*/) const {
    return std::map<std::string, Bytes>();
  }
  // Fails if a write to `path` would change one of them.
  virtual absl::Status ExpectNoDataAt(const std::filesystem::path& /*path*/,
                                      const Model& /*model*/) const {
    return absl::OkStatus();
  }

  // What the ops and nodes mean.

  // With the defaults of its attrs. Null if the format has no such op.
  virtual const proto::OpDef* FindSignature(absl::string_view op) const = 0;
  virtual OpMeaning MeaningOf(absl::string_view op) const = 0;
  // What a caller of the top-level graph must feed, sorted by name.
  virtual std::vector<NamedTensor> Inputs(const MetaGraph& meta) const = 0;
  // Whether a top-level node that nothing uses is a result, and not there for housekeeping.
  virtual bool CanBeOutput(const MetaGraph& /*meta*/, const Node& /*node*/) const { return true; }
  // The functions that compute the results of a node of `graph`: what it calls, its branches, or
  // its loop's body. Their arguments are the last of the node's inputs.
  virtual std::vector<const Function*> BodiesOf(const MetaGraph& /*meta*/, const Graph& /*graph*/,
                                                const Node& /*node*/) const {
    return {};
  }
  // A tensor's name without the calls that it is in, as reports print it.
  virtual std::string PlainName(absl::string_view name) const { return std::string(name); }
  // Only what the signatures compute, to be compared and counted but not run or saved.
  virtual absl::StatusOr<Model> Serve(const Model& model, const ServeOptions& /*options*/) const {
    return model;
  }
  // Fills in the fields that only this format has, after all the others.
  virtual void AddToSummary(const MetaGraph& /*meta*/, Summary& /*summary*/) const {}

 protected:
  // For Read(). `functions` are sorted by name. The header holds the tags and the signatures, and
  // may be null if there are none.
  MetaGraph MakeMetaGraph(Graph graph, std::vector<Function> functions = {},
                          std::shared_ptr<const proto::MetaGraphDef> header = nullptr) const;
};

// Every format. The last one also gets the content that none recognises.
absl::Span<const Frontend* const> Frontends();

// `"serve", "gpu,train"`, for messages.
std::string ListTags(const std::vector<MetaGraph>& meta_graphs);

}  // namespace internal

using internal::Frontend;
using internal::ModelParts;

}  // namespace graphkit
