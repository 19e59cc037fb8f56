#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graphkit/graph/model/graph.h"
#include "graphkit/graph/model/stored_tensor.h"
#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {
namespace internal {
class Frontend;
}
namespace proto {
class FunctionDef;
class MetaGraphDef;
class OpDef;
}  // namespace proto

struct Function {
  std::string name;
  Graph body;
  std::shared_ptr<const proto::FunctionDef> header;  // All but the nodes.
};

// A tensor that a caller feeds or fetches.
struct NamedTensor {
  std::string name;  // "x:0"
  Spec spec;
  // For an input of a signature: what it is fed if the caller leaves it out. Its `stored` is null
  // if the value is damaged.
  std::optional<StoredTensor> default_value = std::nullopt;
};

// One way to call a model. A sparse or composite tensor has an entry for each part, under keys such
// as "ids.values" or "ragged.0".
struct Signature {
  std::string method;
  std::map<std::string, NamedTensor> inputs;
  std::map<std::string, NamedTensor> outputs;
};

// A graph with its functions and all that describes it. Immutable, and so thread-safe.
class MetaGraph {
 public:
  // From the binary form of a GraphDef, or of a MetaGraphDef.
  static absl::StatusOr<MetaGraph> FromGraphDef(const Bytes& bytes);
  static absl::StatusOr<MetaGraph> FromMetaGraphDef(const Bytes& bytes);

  const Graph& graph() const { return graph_; }
  // Sorted by name.
  const std::vector<Function>& functions() const { return functions_; }
  const Function* FindFunction(absl::string_view name) const;
  // Everything else: the MetaGraphDef without its nodes, its functions and its debug info.
  const proto::MetaGraphDef& header() const { return *header_; }

  // Sorted.
  std::vector<std::string> tags() const;
  int producer_version() const;
  std::map<std::string, Signature> signatures() const;
  // The error lists the keys that there are.
  absl::StatusOr<Signature> FindSignature(absl::string_view key) const;

  // The signature of a function in the library, of one of the format's ops, or of an op that this
  // MetaGraph declares, in that order. Null if there is none.
  const proto::OpDef* FindOpSignature(absl::string_view op) const;
  const proto::OpDef* FindDeclaredOp(absl::string_view op) const;

  // What a Placeholder or a PlaceholderWithDefault accepts.
  Spec PlaceholderSpec(const Node& placeholder) const;

 private:
  friend class internal::Frontend;
  static absl::StatusOr<MetaGraph> Index(absl::Span<const absl::string_view> graph_defs,
                                         absl::string_view other_fields,
                                         const std::shared_ptr<const void>& owner);

  const internal::Frontend* frontend_ = nullptr;
  Graph graph_;
  std::vector<Function> functions_;
  std::shared_ptr<const proto::MetaGraphDef> header_;
  absl::flat_hash_map<absl::string_view, const proto::OpDef*> declared_ops_;
};

}  // namespace graphkit
