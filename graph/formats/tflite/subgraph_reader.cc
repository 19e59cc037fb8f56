#include "graphkit/graph/formats/tflite/subgraph_reader.h"

#include <algorithm>

#include "graphkit/graph/formats/tflite/frontend.h"
#include "graphkit/graph/formats/tflite/tensors.h"

// NOLINTBEGIN(misc-no-recursion): a tensor that holds scales has none of its own.
namespace graphkit::tflite {

constexpr int32_t kNoTensor = -1;

SubgraphReader::SubgraphReader(const SharedTables& shared, FlatTable subgraph,
                               SubgraphNamer name_subgraph, native::Assembler& out,
                               std::string scope)
    : shared_(shared),
      subgraph_(subgraph),
      name_subgraph_(name_subgraph),
      out_(out),
      scope_(std::move(scope)),
      inputs_(subgraph_.Numbers<int32_t>(SubgraphSlots::kInputs)),
      outputs_(subgraph_.Numbers<int32_t>(SubgraphSlots::kOutputs)) {
  absl::flat_hash_set<absl::string_view> own;
  for (FlatTable& table : subgraph_.Children(SubgraphSlots::kTensors)) {
    absl::string_view name = table.Text(TensorSlots::kName);
    const bool is_repeat = !own.insert(name).second;
    if (is_repeat || name.empty() || native::WithoutRepeatMark(name) != name)
      name = out_.Retain(Cat(name, native::kRepeatMark, tensors_.size()));
    tensors_.push_back({.table = table, .name = FreeName(name)});
  }
}

absl::string_view SubgraphReader::FreeName(absl::string_view name) {
  if (out_.Reserve(name)) return name;
  const std::string scoped = Cat(scope_, name);
  name = out_.Retain(scoped);
  for (int64_t i = out_.graph().size(); !out_.Reserve(name); i = i * 10 + 1)
    name = out_.Retain(Cat(scoped, native::kRepeatMark, i, name.size()));
  return name;
}

SubgraphReader::Slot& SubgraphReader::At(int64_t index) {
  Ensure(index >= 0 && index < std::ssize(tensors_), "there is no tensor ", index, " among ",
         tensors_.size());
  return tensors_[index];
}

absl::string_view SubgraphReader::DataOf(Slot& tensor) {
  const auto index = tensor.table.Number<uint32_t>(TensorSlots::kBuffer);
  Ensure(index == 0 || index < shared_.buffers.size(), "there is no buffer ", index, " among ",
         shared_.buffers.size());
  return index < shared_.buffers.size() ? shared_.buffers[index] : "";
}

NamedTensor SubgraphReader::TensorAt(int64_t index) {
  Ensure(At(index).value.node != kNoNode, "the tensor ", Quote(At(index).name), " is not in use");
  return {std::string(At(index).name), SpecOf(At(index).table)};
}

void SubgraphReader::Define(int64_t index, Endpoint value) {
  Slot& tensor = At(index);
  Within([&] { return Cat("tensor ", Quote(tensor.name)); },
         [&] {
           Ensure(tensor.value.node == kNoNode, "is written twice");
           tensor.value = value;
           out_.NameTensor(value, tensor.name);
           const std::string prefix = PrefixOfTensor(out_.graph().node(value.node), value.port);
           const std::vector<int32_t> parameters =
               DescribeTensor(shared_.file, tensor.table, DataOf(tensor), prefix, out_, value.node);
           for (const int32_t other : parameters) {
             if (other < 0) continue;
             Ensure(prefix.empty() && other != index &&
                        !At(other)
                             .table.Child(TensorSlots::kQuantization)
                             .Has(QuantizationSlots::kDetails),
                    "its scales must be plain constants");
             const Endpoint source = Use(other);
             out_.graph().node(value.node).inputs.push_back(source);
           }
         });
}

// A tensor that no op writes becomes a node when it is first used.
Endpoint SubgraphReader::Use(int64_t index) {
  Slot& tensor = At(index);
  if (tensor.value.node != kNoNode) return tensor.value;
  // The runtime takes the ops in the file's order.
  Ensure(!is_computed_[index], "the tensor ", Quote(tensor.name),
         " is used before it is computed, so the ops are out of order or on a cycle");
  const std::vector<int32_t> dims = tensor.table.Numbers<int32_t>(TensorSlots::kShape);
  const bool is_variable = tensor.table.Number<uint8_t>(TensorSlots::kIsVariable) != 0;
  const bool is_stored = !DataOf(tensor).empty() || std::ranges::count(dims, 0) > 0;
  const NodeId id = out_.Add(tensor.name, is_variable ? kVariableOp
                                          : is_stored ? kConstantOp
                                                      : kUnwrittenOp);
  if (is_variable) state_of_[id] = Cat("tensor ", index);
  Define(index, {.node = id});
  return tensor.value;
}

void SubgraphReader::Read(bool is_function) {
  std::vector<FlatTable> operators = subgraph_.Children(SubgraphSlots::kOperators);
  is_computed_.assign(tensors_.size(), false);
  for (FlatTable& op : operators) {
    for (const int32_t index : op.Numbers<int32_t>(OperatorSlots::kOutputs)) {
      if (index >= 0 && index < std::ssize(tensors_)) is_computed_[index] = true;
    }
  }
  for (const int32_t index : inputs_) {
    Within([] { return "an input"; },
           [&] {
             const absl::string_view name = At(index).name;
             Define(index, {.node = is_function ? out_.AddArgument(name)
                                                : out_.Add(name, native::kInputOp)});
           });
  }
  for (FlatTable& op : operators) AddOperator(op);
  for (const int32_t index : outputs_) {
    const Endpoint value = Within([] { return "an output"; }, [&] { return Use(index); });
    if (is_function) out_.AddResult(At(index).name, value);
  }
  // A program can still read a constant that no op uses.
  for (int64_t index = 0; index < std::ssize(tensors_); ++index) {
    if (!DataOf(At(index)).empty()) Use(index);
  }
  subgraph_.Skip(SubgraphSlots::kName);
  subgraph_.Skip(SubgraphSlots::kDebugInfo);
  subgraph_.Finish("a subgraph");
}

void SubgraphReader::AddOperator(FlatTable& op) {
  using Slots = OperatorSlots;
  const auto code_index = op.Number<uint32_t>(Slots::kOpCode);
  const std::vector<int32_t> inputs = op.Numbers<int32_t>(Slots::kInputs);
  const std::vector<int32_t> outputs = op.Numbers<int32_t>(Slots::kOutputs);
  const bool is_named = !outputs.empty() && outputs[0] >= 0 && outputs[0] < std::ssize(tensors_);
  Ensure(code_index < shared_.op_codes.size(),
         is_named ? Cat("node ", Quote(At(outputs[0]).name)) : "a node", ": there is no op code ",
         code_index, " among ", shared_.op_codes.size());
  const OpCode& code = shared_.op_codes[code_index];
  shared_.file.Charge(code.name.size());
  const absl::string_view name =
      is_named ? At(outputs[0]).name
               : FreeName(out_.Retain(Cat(code.name, native::kRepeatMark, out_.graph().size())));

  Within([&] { return Describe({.name = name, .op = code.name}); },
         [&] {
           std::vector<Endpoint> sources;
           sources.reserve(inputs.size());
           for (const int32_t index : inputs)
             sources.push_back(index == kNoTensor ? Endpoint() : Use(index));
           const NodeId id = out_.Add(name, out_.Retain(code.name));
           out_.SetInputs(id, std::move(sources));
           Dims absent;
           for (int32_t port = 0; port < std::ssize(outputs); ++port) {
             if (outputs[port] == kNoTensor) {
               absent.push_back(port);
             } else {
               Define(outputs[port], {id, port});
             }
           }
           if (outputs.size() != 1) out_.Set(id, native::kOutputCount, std::ssize(outputs));
           if (!absent.empty()) out_.Set(id, native::kAbsentOutputs, absent);
           if (code.version != 1) out_.Set(id, "(version)", code.version);
           if (code.is_custom) out_.Set(id, kIsCustom, true);

           AddBuiltinOptions(shared_.file, op,
                             code.builtin != nullptr ? code.builtin->options : nullptr,
                             name_subgraph_, out_, id);
           absl::string_view custom = op.Text(Slots::kCustomOptions);
           const auto size = op.Number<uint64_t>(Slots::kLargeCustomSize);
           if (const auto offset = op.Number<uint64_t>(Slots::kLargeCustomOffset); offset > 1) {
             custom = shared_.file.Range(offset, size);
             shared_.file.Charge(size);
           }
           if (code.is_custom) {
             AddCustomOptions(custom, out_, id);
           } else if (!custom.empty()) {
             out_.Set(id, "custom_options", std::string(custom));
           }
           for (int i = 0; const int32_t index : op.Numbers<int32_t>(Slots::kIntermediates)) {
             Slot& tensor = At(index);
             DescribeTensor(shared_.file, tensor.table, DataOf(tensor), PrefixOfIntermediate(i++),
                            out_, id);
           }
           // The one format of custom options is FlexBuffers, and no runtime reads the other two.
           for (const int slot : {Slots::kCustomFormat, Slots::kMutatedInputs, Slots::kDebugInfo})
             op.Skip(slot);
           op.Finish(Describe(out_.graph().node(id)));
           OrderEffects(id, inputs);
         });
}

// An op that runs a subgraph, or that is given a handle of unknown origin, may touch anything.
void SubgraphReader::OrderEffects(NodeId id, const std::vector<int32_t>& inputs) {
  Node& node = out_.graph().node(id);
  if (node.op == "VAR_HANDLE" || node.op == "HASHTABLE") {
    state_of_[id] = Cat(node.op, " ", Quote(out_.Peek(id, "container")),
                        out_.Peek(id, "shared_name"), out_.Peek(id, "table_id"));
    return;
  }
  constexpr auto kCallers =
      std::to_array<absl::string_view>({"CALL", "CALL_ONCE", "IF", "WHILE", "STABLEHLO_CASE",
                                        "STABLEHLO_COMPOSITE", "STABLEHLO_WHILE"});
  bool is_barrier = shared_.has_state && std::ranges::count(kCallers, node.op) > 0;
  std::vector<std::string> touched;
  for (const int32_t index : inputs) {
    if (index == kNoTensor) continue;
    if (const auto state = state_of_.find(At(index).value.node); state != state_of_.end()) {
      touched.push_back(state->second);
    } else {
      is_barrier |= SpecOf(At(index).table).dtype == DType::kResource;
    }
  }
  if (!is_barrier && touched.empty()) return;

  std::vector<NodeId> earlier;
  if (is_barrier) {
    for (const auto& [state, last] : std::exchange(last_to_touch_, {})) earlier.push_back(last);
    earlier.push_back(std::exchange(last_barrier_, id));
  } else {
    for (const std::string& state : touched)
      earlier.push_back(
          std::exchange(last_to_touch_.try_emplace(state, last_barrier_).first->second, id));
  }
  for (const NodeId other : earlier) {
    if (other != kNoNode && other != id) node.controls.push_back(other);
  }
}

}  // namespace graphkit::tflite
// NOLINTEND(misc-no-recursion)
