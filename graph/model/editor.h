// Reading and changing the nodes of a loaded model, in its main graph and in its functions.
//
//   GRAPHKIT_ASSIGN_OR_RETURN(ModelEditor editor, ModelEditor::Create(model));
//   for (const NodeRef& node : editor.Nodes()) {
//     if (node.op() == "Relu") GRAPHKIT_RETURN_IF_ERROR(editor.ChangeOp(node, "Elu"));
//   }
//   GRAPHKIT_ASSIGN_OR_RETURN(const Model edited, editor.Finish());
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "graphkit/graph/model/attr_data.h"
#include "graphkit/graph/model/model.h"

namespace graphkit {
namespace internal {
struct EditedGraph;
}

struct TensorRef;

// A node in a ModelEditor. It shows the node as it is now, and stays valid through all edits, even
// once the editor is gone. So do the views that it returns, for as long as it lives.
class NodeRef {
 public:
  // The name of the function that the node is in, or "" for the main graph.
  absl::string_view function() const;
  absl::string_view name() const;
  absl::string_view op() const;
  absl::string_view device() const;
  // A function's arguments and results are nodes too. A removed node is kMissing.
  Node::Role role() const;

  std::vector<TensorRef> inputs() const;
  std::vector<NodeRef> control_inputs() const;
  // The nodes that read this one or wait for it, each once. Searches the whole graph or function.
  std::vector<NodeRef> users() const;
  TensorRef output(int32_t port) const;

  // The attrs that the node spells out, sorted.
  std::vector<std::string> attr_names() const;
  // An attr that is left out has the default from its op's signature.
  absl::StatusOr<AttrData> attr(absl::string_view name) const { return ReadAttr(name, ""); }
  // The same as one of the types in AttrVariant, such as attr<Dims>("strides").
  template <typename T>
  absl::StatusOr<T> attr(absl::string_view name) const {
    GRAPHKIT_ASSIGN_OR_RETURN(AttrData value, ReadAttr(name, AttrData(T{}).kind()));
    return std::get<T>(std::move(value));
  }

  friend bool operator==(const NodeRef&, const NodeRef&) = default;

 private:
  friend class ModelEditor;
  NodeRef(std::shared_ptr<internal::EditedGraph> graph, NodeId id)
      : graph_(std::move(graph)), id_(id) {}
  const Node& node() const;
  absl::StatusOr<AttrData> ReadAttr(absl::string_view name, absl::string_view kind) const;

  std::shared_ptr<internal::EditedGraph> graph_;
  NodeId id_;
};

// One output of a node. Ports count all of a node's outputs from 0, in a function too.
struct TensorRef {
  // NOLINTNEXTLINE(google-explicit-constructor): a node stands for its first output.
  TensorRef(NodeRef source, int32_t output = 0) : node(std::move(source)), port(output) {}

  friend bool operator==(const TensorRef&, const TensorRef&) = default;

  NodeRef node;
  int32_t port;  // Negative in a function, if the node's op is unknown.
};

// Edits a copy of a model's MainGraph() and of its functions. Weights are not copied until
// Finish(). Not thread-safe.
//
// An edit that is wrong in itself fails at once, and changes nothing. The number and the dtypes of
// inputs, and whether a node has all its attrs, are checked by Finish(), so that a change can take
// several steps. Errors name the model, the function and the node. Shapes are not checked.
class ModelEditor {
 public:
  // Written as {{"alpha", 0.1}}.
  using AttrValues = std::vector<std::pair<std::string, AttrData>>;

  static absl::StatusOr<ModelEditor> Create(const Model& model);

  ModelEditor(ModelEditor&& other) noexcept;
  ModelEditor& operator=(ModelEditor&& other) noexcept;
  ~ModelEditor();

  // Those of the main graph, and then of each function by name; without arguments and results.
  std::vector<NodeRef> Nodes() const;
  // A node or an argument. Here and below, the function "" is the main graph.
  absl::StatusOr<NodeRef> Find(absl::string_view function, absl::string_view name) const;
  // A node of the loaded model, by a name that a report prints or by a unique end of that. Of a
  // layer's traced copies, this is the one that the default signature calls.
  absl::StatusOr<NodeRef> Find(absl::string_view name) const;

  // Attrs that have a default or follow from the inputs, such as T and N, can be left out. A
  // function runs the node only if a result depends on it.
  absl::StatusOr<NodeRef> AddNode(absl::string_view function, absl::string_view name,
                                  absl::string_view op, const std::vector<TensorRef>& inputs,
                                  const AttrValues& attrs = {});
  // Fails if another node, a signature, a collection or any other part of the model refers to it.
  // Its name is then free, and its NodeRef is of no further use.
  absl::Status RemoveNode(const NodeRef& node);

  // The node keeps its name, its edges, and the attrs that both ops have. Fails if the new op lacks
  // an attr that is not at its default: call RemoveAttr() to give that up.
  absl::Status ChangeOp(const NodeRef& node, absl::string_view op, const AttrValues& attrs = {});
  // The op must declare the attr, unless its name begins with "_".
  absl::Status SetAttr(const NodeRef& node, absl::string_view name, const AttrData& value);
  // Returns an attr to its default, if it has one.
  absl::Status RemoveAttr(const NodeRef& node, absl::string_view name);

  // Edges stay within one graph or function, and may close a cycle only through a NextIteration.
  // Attrs that follow from the inputs are updated, but a function's result must keep its dtype.
  absl::Status SetInputs(const NodeRef& node, const std::vector<TensorRef>& inputs);
  absl::Status SetControlInputs(const NodeRef& node, const std::vector<NodeRef>& controls);
  // All that reads `from` reads `to` instead, the results of functions and the outputs of
  // signatures too. `to` and the nodes that it depends on are left alone, so this can insert nodes
  // after `from`. Control edges stay.
  absl::Status ReplaceUses(const TensorRef& from, const TensorRef& to);

  // The edited model, with the variables, signatures and assets of the original; save.h writes it.
  // The editor can still be used afterwards.
  absl::StatusOr<Model> Finish() const;

 private:
  struct State;
  explicit ModelEditor(std::unique_ptr<State> state);
  absl::Status ExpectEditable(const NodeRef& node, bool sets_attr = false) const;
  static absl::StatusOr<std::vector<Endpoint>> Resolve(const internal::EditedGraph& graph,
                                                       const std::vector<TensorRef>& tensors);

  std::unique_ptr<State> state_;
};

}  // namespace graphkit
