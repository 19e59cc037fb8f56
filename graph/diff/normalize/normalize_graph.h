#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "graphkit/graph/diff/normalize/bypass.h"
#include "graphkit/graph/diff/normalize/node_labels.h"
#include "graphkit/graph/diff/normalize/patterns.h"
#include "graphkit/kernels/base/locality.h"

namespace graphkit::diff {

// Adds the nodes and functions of one meta graph to a form, and lets its other parts refer to them.
class GraphElements {
 public:
  GraphElements(const MetaGraph& meta, const DiffOptions& options, ElementId scope,
                NormalForm& form);

  // In dataflow order, so that the order in the file leaves no trace. If `is_whole`, the rest of
  // the model will be added too.
  absl::Status AddAll(bool is_whole);

  // These add an edge and return true, if the graph has such a tensor or function. One that was
  // left out counts as found, and is bypassed as a node's input would be.
  bool ConnectToTensor(ElementId from, absl::string_view role, absl::string_view tensor);
  bool ConnectToFunction(ElementId from, absl::string_view role, absl::string_view name);
  bool IsLeftOut(absl::string_view tensor) const;
  // Whether DiffOptions::ignore_nodes matches the node. `function` is null for the graph.
  bool IsIgnored(const Node& node, const Function* function) const;
  // kNoElement if the node was left out.
  ElementId element_of(NodeId node) const {
    return top_.IsLeftOut(node) ? kNoElement : top_.elements[node];
  }

  const MetaGraph& meta() const { return meta_; }
  const DiffOptions& options() const { return options_; }
  ElementId scope() const { return scope_; }
  NormalForm& form() const { return form_; }

 private:
  // The graph or one function.
  struct Body {
    void Prefetch(NodeId id, const NormalForm& form) const;
    bool IsLeftOut(NodeId id) const { return bypass && bypass->IsLeftOut(id); }

    const Graph* graph = nullptr;
    const Function* function = nullptr;
    ElementId scope = kNoElement;
    std::vector<ElementId> elements;  // By NodeId.
    std::optional<Bypass> bypass;     // Only if the options leave some node out.
    std::vector<NodeId> unconnected_stand_ins;
  };

  absl::Status AddBody(const std::vector<bool>& plumbing, Body& body);
  std::vector<bool> ChooseNodes(const std::vector<bool>& plumbing, absl::Span<const NodeId> order,
                                Body& body);
  absl::Status DescribeNode(NodeId id, Body& body);
  void ConnectNode(NodeId id, Body& body);
  void ConnectStandIns(Body& body);
  void AddInheritedControlResults(Body& body);
  void ConnectParameters(const Body& body);
  void ConnectInput(ElementId from, RoleId role, Endpoint source, Body& body);
  void ConnectTo(ElementId from, RoleId role, Endpoint source, Body& body);
  void ConnectToResource(ElementId from, absl::string_view kind, const std::string& name);
  void ConnectReferences(ElementId from, const Labelled& labelled);
  absl::string_view NameOf(const Node& node, const Body& body);
  RoleId InputRole(size_t slot);

  const MetaGraph& meta_;
  const DiffOptions& options_;
  const ElementId scope_;
  NormalForm& form_;
  NodeLabeler labeler_;
  Patterns ignored_;
  Body top_;
  absl::flat_hash_map<const Function*, ElementId> functions_;
  std::map<std::pair<absl::string_view, std::string>, ElementId> resources_;
  std::vector<RoleId> input_roles_;
  RoleId control_role_;
};

}  // namespace graphkit::diff
