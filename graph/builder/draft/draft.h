#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "graphkit/graph/builder/draft/imported.h"
#include "graphkit/graph/builder/expr.h"
#include "graphkit/graph/builder/graph_options.h"
#include "graphkit/graph/model/model.h"
#include "graphkit/graph/passes/shapes.h"

namespace graphkit::internal {

// What the nodes of a graph refer to.
struct Definitions {
  absl::Status Merge(const Definitions& other);

  std::map<std::string, std::string> functions;  // By name; each an encoded part of a GraphDef.
  std::vector<std::shared_ptr<const void>> host_calls;
};

// A variable, by its nodes.
struct VariableNodes {
  NodeId handle;
  NodeId initializer;
  NodeId read;
  bool trainable;
};

struct SignatureNodes {
  std::map<std::string, Endpoint> inputs;
  std::map<std::string, Endpoint> outputs;
  std::optional<std::string> declared;  // If it was imported: its encoded SignatureDef.
};

// A graph or a function body while it is being built.
class Draft : public std::enable_shared_from_this<Draft> {
 public:
  Draft(const GraphOptions& options, bool is_function)
      : options(options), is_function(is_function) {}

  static std::shared_ptr<Draft> Make(const GraphOptions& options, bool is_function);

  Graph& graph() { return graph_; }
  const Graph& graph() const { return graph_; }
  std::vector<Knowns>& known() { return known_; }
  // Null if the node has no such output, or its dtype cannot be told.
  const Known* Find(Endpoint endpoint) const;
  // Fails unless the tensor is a constant, or is computed from small ones.
  absl::StatusOr<Tensor> ConstantValue(Endpoint endpoint) const;
  // The outputs of a call on tensors that Find() knows.
  absl::StatusOr<Knowns> Infer(const Call& call, absl::Span<const Endpoint> inputs) const;
  Expr ExprAt(Endpoint endpoint) { return {shared_from_this(), endpoint}; }

  // As in TensorFlow: `wanted`, or else wanted_1, wanted_2 and so on, whatever their case.
  std::string UniqueName(absl::string_view wanted);
  absl::Status Rename(NodeId id, const std::string& wanted);

  // `name` comes from UniqueName(), and `op` and the names of `attrs` live for ever.
  NodeId Add(std::string name, absl::string_view op, absl::Span<const Endpoint> inputs,
             const Attrs& attrs, Knowns outputs);
  NodeId AddConstant(std::string name, const Tensor& value);
  void Remove(NodeId id);
  // Of a function.
  NodeId AddArgument(absl::string_view name, Known known);

  // The tensor in this draft that stands for `expr`. A value becomes a constant called `name`. In a
  // function, anything else from outside becomes one more argument.
  absl::StatusOr<Endpoint> Adopt(const Expr& expr, absl::string_view name = "Const");

  const GraphOptions options;
  const bool is_function;
  absl::Status first_error;
  Definitions definitions;
  // Only in a graph.
  std::vector<VariableNodes> variables;
  std::map<std::string, SignatureNodes> signatures;
  std::map<std::string, std::vector<Endpoint>> collections;
  Imported imported;
  // Only in a function.
  std::vector<Expr> captures;
  std::vector<NodeId> capture_arguments;
  NodeId last_effect = kNoNode;  // Each stateful node waits for the one before.

 private:
  Graph graph_;
  std::vector<Knowns> known_;  // By NodeId.
  // Both in lower case.
  absl::flat_hash_set<std::string> taken_;
  absl::flat_hash_map<std::string, int64_t> last_number_;
};

// A graph as it is so far, whatever errors it has met.
absl::StatusOr<Model> ModelOf(const Draft& draft, ModelKind kind);

absl::Status CheckNodeName(absl::string_view name);

}  // namespace graphkit::internal
