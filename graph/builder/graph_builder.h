#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "graphkit/graph/builder/expr.h"
#include "graphkit/graph/builder/graph_options.h"
#include "graphkit/graph/exec/session.h"

namespace graphkit {
namespace proto {
class GraphDef;
class MetaGraphDef;
}  // namespace proto

struct ImportOptions {
  // The nodes are named "prefix/...". Without a prefix, a name that is taken gets a number.
  std::string prefix;
  // By tensor name in the model: what its users are to read in its place.
  std::map<std::string, Expr> inputs;
  // Whether the graph gets the model's signatures.
  bool signatures = true;
};

struct SaveOptions {
  ModelKind kind = ModelKind::kSavedModel;
  Encoding encoding = Encoding::kBinary;
  // A session of this graph, whose variables are saved. If null, they have their initial or
  // imported values.
  const Session* session = nullptr;
};

// A graph under construction. Ops add nodes to it while a GraphScope for it is open:
//
//   GraphBuilder graph;
//   const GraphScope scope(graph);
//   const Expr x = Placeholder("x", DType::kFloat32, {-1, 4});
//   graph.AddSignature("serving_default", {{"x", x}}, {{"y", Relu(x * 2 - 1)}});
//   GRAPHKIT_RETURN_IF_ERROR(graph.Save("model/"));
//
// It remembers its first error, and then fails to export. Not thread-safe.
class GraphBuilder {
 public:
  explicit GraphBuilder(const GraphOptions& options = {});
  GraphBuilder(GraphBuilder&&) = default;
  GraphBuilder& operator=(GraphBuilder&&) = default;

  const absl::Status& status() const;

  // "x", "x:1", or an end of a name that only one node has, such as "c2/Relu". If there is none the
  // Expr has the error, but the graph does not.
  Expr Find(absl::string_view name) const;
  // In the order of their making.
  std::vector<std::string> NodeNames() const;

  // Copies in a model's main graph, with its functions, its signatures, the values of its variables
  // and tables, its assets and its init op. Returns the prefix that it used, with its slash.
  absl::StatusOr<std::string> Import(const Model& model, const ImportOptions& options = {});

  // Makes all that uses `old` use `replacement`, except what the replacement itself is computed
  // from; so Replace(x, Relu(x)) inserts a Relu. Shapes are inferred again. A failure changes
  // nothing.
  absl::Status Replace(const Expr& old, const Expr& replacement);
  // Removes the nodes that neither `keep` nor a signature needs. A variable stays whole or goes.
  // Imported signatures count only if there is nothing else to keep, and go if an output does. It
  // is an error if that would leave nothing.
  absl::Status Prune(const Exprs& keep = {});

  void AddToCollection(const std::string& name, const Expr& node,
                       Location location = Location::current());
  Exprs Collection(const std::string& name) const;
  void AddSignature(const std::string& key, const std::map<std::string, Expr>& inputs,
                    const std::map<std::string, Expr>& outputs,
                    Location location = Location::current());

  // The graph as it is now. A MetaGraph and a SavedModel have the signatures, the collections, the
  // tag "serve" or those that were imported, the imported values and assets, and a saver if there
  // are variables. If it has variables of its own, every kind has a node that initialises them,
  // called "init" unless that is taken.
  absl::StatusOr<Model> ToModel(ModelKind kind = ModelKind::kMetaGraph) const;
  absl::StatusOr<proto::GraphDef> ToGraphDef() const;
  absl::StatusOr<proto::MetaGraphDef> ToMetaGraphDef() const;

  // A session of ToModel(), with the variables initialised.
  absl::StatusOr<Session> CreateSession(const SessionOptions& options = {}) const;

  // A SavedModel goes to a new or empty folder, and a GraphDef to a file. A MetaGraph goes to a
  // file such as "model.meta", with the checkpoint "model" beside it. Only a SavedModel holds
  // assets, and a GraphDef holds no imported values.
  absl::Status Save(const std::filesystem::path& path, const SaveOptions& options = {}) const;

 private:
  friend class GraphScope;
  std::shared_ptr<internal::Draft> draft_;
};

}  // namespace graphkit
