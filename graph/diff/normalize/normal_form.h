// A whole model as one labelled graph, with the noise taken out.
//
// Nodes, functions, variables, signatures, collections and Python objects are all elements, and
// every reference between them is an edge. Two models are equal exactly if their forms are
// isomorphic, so one matcher, one classifier and one printer serve for every part of a model.
#pragma once

#include <deque>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "graphkit/graph/diff/normalize/dialect.h"
#include "graphkit/graph/diff/normalize/label.h"
#include "graphkit/graph/model/model.h"
#include "graphkit/kernels/base/locality.h"

namespace graphkit::diff {

using LabelId = int32_t;
using RoleId = int32_t;

struct Element {
  LabelId label = 0;
  ElementId scope = kNoElement;  // The function, or the further meta graph, that it is in.
  NodeId position = kNoNode;     // Of a node, in the file.
  absl::string_view name;        // Without generated counters, so it may not be unique.
  absl::string_view source_name;
};

// What an edge is for: "input 0", "control", "f". Edges with one role have no order.
struct Role {
  std::string name;
  std::string port;  // Which output of the target, unless the first.
  uint64_t name_hash;
  uint64_t hash;  // Of the name and the port.
};

struct Edge {
  ElementId other;
  RoleId role;
};

class NormalForm {
 public:
  // From a scope to each element in it.
  static constexpr RoleId kMember = 0;

  NormalForm(Model model, std::unique_ptr<Dialect> dialect);

  ElementId size() const { return static_cast<ElementId>(elements_.size()); }
  const Element& element(ElementId id) const { return elements_[id]; }
  const Label& label(ElementId id) const { return labels_[elements_[id].label]; }
  Kind kind(ElementId id) const { return label(id).kind; }
  const Role& role(RoleId id) const { return roles_[id]; }
  RoleId role_count() const { return static_cast<RoleId>(roles_.size()); }
  // Our id for a role of another form; negative if there is none.
  RoleId FindRole(const Role& role) const;
  // To what an element refers to, such as its inputs; and from what refers to it.
  absl::Span<const Edge> sources(ElementId id) const { return sources_.of(id); }
  absl::Span<const Edge> users(ElementId id) const { return users_.of(id); }
  // A hash of the kind and the name, and of those of the scope.
  uint64_t name_hash(ElementId id) const { return name_hashes_[id]; }

  // "function/node", with the names that the file has.
  std::string FullName(ElementId id) const;
  // The names of a node's outputs, where a format has those. Else, the node's own name.
  absl::string_view TensorNames(ElementId id) const;
  bool has_tensor_names() const { return !tensor_names_.empty(); }
  // The tensor that a kTensor or kVariable property stands for. Of a weight whose shard is missing
  // it has only the dtype and the shape.
  absl::StatusOr<StoredTensor> ValueOf(const Property& property) const;

  const Model& model() const { return model_; }
  const Dialect& dialect() const { return *dialect_; }
  const std::optional<Checkpoint>& checkpoint() const { return checkpoint_; }
  // A digest of what was left out altogether for each reason, to tell whether it differed.
  const std::map<Noise, uint64_t>& omitted() const { return omitted_; }
  // Of the op nodes, how many there are, and how many DiffOptions::ignore_nodes left out.
  int64_t node_count() const { return node_count_; }
  int64_t left_out_count() const { return left_out_count_; }
  // What could not be read, and did not have to be. Safe to print.
  const std::vector<std::string>& notes() const { return notes_; }

  // For building. A scope comes before its members. Finish() makes the edges visible.
  Dialect& dialect() { return *dialect_; }
  void Reserve(size_t more_elements);
  LabelId AddLabel(Label label);
  ElementId Add(const Element& element);
  // Fills in an element that was added earlier, with the same scope.
  void Set(ElementId id, const Element& element);
  void Prefetch(ElementId id) const;
  void SetLabel(ElementId id, LabelId label) { elements_[id].label = label; }
  void SetTensorNames(ElementId id, std::string names) {
    tensor_names_[id] = Retain(std::move(names));
  }
  RoleId InternRole(absl::string_view name, absl::string_view port = "");
  void Connect(ElementId from, ElementId to, RoleId role) {
    connections_.push_back({from, {to, role}});
  }
  absl::string_view Retain(std::string text) { return texts_.emplace_back(std::move(text)); }
  void Retain(Bytes bytes) { files_.push_back(std::move(bytes)); }
  void SetCheckpoint(Checkpoint checkpoint) { checkpoint_ = std::move(checkpoint); }
  // Spares ValueOf() reading it again, which would go over all of it for its checksum.
  void KeepVariable(const std::string& key, const StoredTensor& value) { variables_[key] = value; }
  void Omit(Noise reason, uint64_t hash) { omitted_[reason] += hash; }
  void CountNodes(int64_t all, int64_t left_out) {
    node_count_ += all;
    left_out_count_ += left_out;
  }
  void AddNote(std::string note) { notes_.push_back(std::move(note)); }
  void Finish();

 private:
  using Connection = std::pair<ElementId, Edge>;

  class Adjacency {
   public:
    void Build(ElementId size, absl::Span<const Connection> connections);
    absl::Span<const Edge> of(ElementId id) const {
      return {edges_.data() + starts_[id], starts_[id + 1] - starts_[id]};
    }

   private:
    std::vector<uint32_t> starts_;
    std::vector<Edge> edges_;
  };

  Model model_;
  std::unique_ptr<Dialect> dialect_;
  std::optional<Checkpoint> checkpoint_;
  absl::flat_hash_map<std::string, StoredTensor> variables_;
  std::deque<std::string> texts_;
  std::vector<Bytes> files_;
  std::map<Noise, uint64_t> omitted_;
  int64_t node_count_ = 0;
  int64_t left_out_count_ = 0;
  std::vector<std::string> notes_;

  std::vector<Element> elements_;
  std::vector<uint64_t> name_hashes_;
  absl::flat_hash_map<ElementId, absl::string_view> tensor_names_;
  std::deque<Label> labels_;
  std::vector<Role> roles_;
  absl::flat_hash_map<std::pair<std::string, std::string>, RoleId> role_ids_;
  std::vector<Connection> connections_;
  Adjacency sources_;
  Adjacency users_;
};

}  // namespace graphkit::diff
