#pragma once

#include <deque>
#include <memory>

#include "absl/container/flat_hash_set.h"
#include "graphkit/graph/formats/native/conventions.h"
#include "graphkit/graph/model/attr_data.h"
#include "graphkit/graph/model/meta_graph.h"

namespace graphkit::native {

// A tensor that a file holds.
struct FileTensor {
  Spec spec;
  // Row-major. Elements of less than a byte are packed, from the low bits up.
  Bytes elements;
  std::vector<std::string> strings;
};

// The bits that an element of `dtype` takes in a file. 0 for a string, and if it is not known.
int64_t BitsOf(DType dtype);
// For a dtype that only the format has, by its number there.
DType ForeignDType(int64_t number);

// Puts a Graph together, and keeps alive what its nodes point into. Errors are thrown.
class Assembler {
 public:
  explicit Assembler(std::shared_ptr<const void> owner) { graph_.Retain(std::move(owner)); }

  // It has its nodes, which lack their attrs until they are sealed.
  Graph& graph() { return graph_; }
  absl::string_view Retain(std::string text) { return store_->texts.emplace_back(std::move(text)); }

  // Here and below, a view must be of memory that the graph keeps alive.
  NodeId Add(absl::string_view name, absl::string_view op, Node::Role role = Node::Role::kOp);
  // Of a function. They come in order.
  NodeId AddArgument(absl::string_view name);
  NodeId AddResult(absl::string_view name, Endpoint value);
  void NameTensor(Endpoint tensor, absl::string_view name) { names_.emplace_back(tensor, name); }
  // Returns whether no earlier call has had this name.
  bool Reserve(absl::string_view name) { return reserved_.insert(name).second; }
  // An attr that has been set, encoded; or nothing.
  absl::string_view Peek(NodeId id, absl::string_view name) const;

  void Set(NodeId id, absl::string_view name, const AttrData& value);
  void Set(NodeId id, Attr attr);
  // Checks the size. Numbers are not copied.
  void SetTensor(NodeId id, absl::string_view name, const FileTensor& tensor);
  // Those with kNoNode are absent.
  void SetInputs(NodeId id, std::vector<Endpoint> inputs);
  // Gives the node the attrs that have been set. It must get no more after that.
  void Seal(NodeId id);

  // Seals all the nodes.
  Graph Finish() &&;

 private:
  struct Store {
    std::deque<std::string> texts;
    std::deque<std::vector<Attr>> attrs;  // By node.
  };

  Graph graph_;
  std::shared_ptr<Store> store_ = std::make_shared<Store>();
  Graph::TensorNames names_;
  absl::flat_hash_set<absl::string_view> reserved_;
  int64_t arguments_ = 0;
  int64_t results_ = 0;
};

// `name` without the number that a repeated name gets.
absl::string_view WithoutRepeatMark(absl::string_view name);

// With the header that a function needs.
Function MakeFunction(std::string name, Graph body);

// The inputs of a node by position, with kNoNode for those that are absent.
std::vector<Endpoint> InputsByPosition(const Graph& graph, const Node& node);
int64_t OutputCountOf(const Graph& graph, const Node& node);

}  // namespace graphkit::native
