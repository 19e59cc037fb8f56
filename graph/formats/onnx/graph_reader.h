// Reads one ONNX graph, subgraph or function. Errors are thrown.
#pragma once

#include <map>
#include <set>
#include <tuple>

#include "graphkit/graph/formats/onnx/tensors.h"

namespace graphkit::onnx {

// A domain, a name and an overload.
using OpId = std::tuple<absl::string_view, absl::string_view, absl::string_view>;

// "" is the standard domain too.
absl::string_view FullDomain(absl::string_view domain);

// What the graphs of one model share.
struct Library {
  // The name that nodes have for the op: its own, unless that stands for something else.
  std::string NameOf(const OpId& op);
  // `wanted`, or that with a number.
  std::string FreeFunctionName(const std::string& wanted);

  std::shared_ptr<const void> owner;
  int64_t ir_version = 0;
  TensorReader tensors;
  std::map<OpId, std::string> op_names;  // Of the local functions, and of the ops in use.
  std::set<std::string, std::less<>> function_names;
  std::vector<Function> functions;
};

class GraphReader {
 public:
  struct Declared {
    absl::string_view name;
    ValueType type;
  };

  // `scope` begins the names of its subgraphs. Only a subgraph has a depth.
  GraphReader(Library& library, std::string scope, int depth)
      : library_(library), scope_(std::move(scope)), depth_(depth), out_(library.owner) {}

  // Call one of these. The first two take a GraphProto, and the last a FunctionProto.
  Graph ReadMain(Fields graph);
  Graph ReadSubgraph(Fields graph);
  Graph ReadFunction(Fields& function);

  // Of the main graph, without the inputs that an initialiser gives a value.
  const std::vector<Declared>& inputs() const { return inputs_; }
  const std::vector<Declared>& outputs() const { return outputs_; }
  // The names of the values that a subgraph uses from outside.
  const std::vector<absl::string_view>& captures() const { return captures_; }
  // What is not understood, and belongs to no node.
  const std::string& other_fields() const { return other_fields_; }

 private:
  // A node whose inputs are still names.
  struct Pending {
    NodeId id = kNoNode;
    std::vector<absl::string_view> inputs;
    std::string other_fields;
    std::map<absl::string_view, std::vector<absl::string_view>> captures;  // By attr.
  };

  std::vector<Declared> ReadDeclared(Fields& graph, int number);
  void AddInitializers(Fields& graph);
  void AddNodes(const std::vector<absl::string_view>& encoded);
  void AddNode(Fields& node, absl::string_view name);
  void AddAttr(Fields attr, Pending& node);
  void AddListAttr(absl::string_view name, int field, const std::vector<absl::string_view>& entries,
                   Pending& node);
  void AddTensorAttr(absl::string_view name, const NamedFileTensor& tensor, Pending& node);
  FunctionName AddSubgraph(Fields graph, absl::string_view attr, Pending& node);
  void Define(absl::string_view name, Endpoint value);
  void Capture(const std::vector<absl::string_view>& results);
  Endpoint Resolve(absl::string_view name) const;
  void Connect();
  void Close(Fields& graph);

  Library& library_;
  const std::string scope_;
  const int depth_;
  native::Assembler out_;
  absl::flat_hash_map<absl::string_view, Endpoint> values_;
  std::vector<Pending> pending_;
  std::vector<Declared> inputs_;
  std::vector<Declared> outputs_;
  std::vector<absl::string_view> captures_;
  std::string other_fields_;
};

}  // namespace graphkit::onnx
