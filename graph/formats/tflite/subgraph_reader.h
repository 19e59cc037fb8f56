// Reads one subgraph into a Graph. Errors are thrown.
#pragma once

#include <map>

#include "graphkit/graph/formats/tflite/options.h"

namespace graphkit::tflite {

struct OpCode {
  std::string name;
  const BuiltinOp* builtin = nullptr;  // Null if it is custom, or newer than our schema.
  bool is_custom = false;
  int64_t version = 1;
};

// What the subgraphs of one model share.
struct SharedTables {
  FlatFile& file;
  std::vector<OpCode> op_codes;
  std::vector<absl::string_view> buffers;
  bool has_state = false;  // Whether any of its ops touches a variable or a table.
};

class SubgraphReader {
 public:
  // Several readers may fill one graph. A tensor's name that an earlier one has taken then begins
  // with `scope`.
  SubgraphReader(const SharedTables& shared, FlatTable subgraph, SubgraphNamer name_subgraph,
                 native::Assembler& out, std::string scope = "");

  // Its inputs become nodes of kInputOp, or the arguments of a function, which gets its results
  // too.
  void Read(bool is_function);

  const std::vector<int32_t>& inputs() const { return inputs_; }
  const std::vector<int32_t>& outputs() const { return outputs_; }
  // After Read().
  NamedTensor TensorAt(int64_t index);

 private:
  struct Slot {
    FlatTable table;
    absl::string_view name;
    Endpoint value;
  };

  Slot& At(int64_t index);
  absl::string_view DataOf(Slot& tensor);
  absl::string_view FreeName(absl::string_view name);
  void Define(int64_t index, Endpoint value);
  Endpoint Use(int64_t index);
  void AddOperator(FlatTable& op);
  void OrderEffects(NodeId id, const std::vector<int32_t>& inputs);

  const SharedTables& shared_;
  FlatTable subgraph_;
  SubgraphNamer name_subgraph_;
  native::Assembler& out_;
  const std::string scope_;
  std::vector<Slot> tensors_;
  std::vector<int32_t> inputs_;
  std::vector<int32_t> outputs_;
  std::vector<bool> is_computed_;  // By tensor.
  // What each tensor that is a handle or a variable stands for, and the last op that touched that.
  std::map<NodeId, std::string> state_of_;
  std::map<std::string, NodeId> last_to_touch_;
  NodeId last_barrier_ = kNoNode;
};

}  // namespace graphkit::tflite
