#include "graphkit/graph/passes/guards.h"

#include <algorithm>

#include "graphkit/graph/ops/core/node_traits.h"

namespace graphkit {
namespace {

constexpr Endpoint kAlways;

bool IsSwitch(const Node& node) { return KindOf(node) == OpKind::kSwitch; }

class Guarder {
 public:
  explicit Guarder(Program& program)
      : program_(program), alive_(program.graph.size()), choice_(program.graph.size(), kNoNode) {}

  absl::Status Run() {
    for (const NodeId id : std::exchange(program_.order, {}))
      GRAPHKIT_RETURN_IF_ERROR(Visit(id), Describe(program_.graph.node(id)));
    for (Endpoint& fetch : program_.fetches) {
      GRAPHKIT_ASSIGN_OR_RETURN(const Guarded value, Resolve(fetch));
      fetch = DeadUnless(value);
    }
    return absl::OkStatus();
  }

 private:
  struct Guarded {
    Endpoint value;
    Endpoint guard;
  };

  absl::StatusOr<Guarded> Resolve(Endpoint tensor) const {
    const NodeId choice = choice_[tensor.node];
    if (choice == kNoNode) return Guarded{tensor, alive_[tensor.node]};
    GRAPHKIT_REQUIRE(tensor.port < 2, "there is no tensor ",
                     Quote(program_.graph.TensorName(tensor)));
    return Guarded{program_.graph.node(tensor.node).inputs[0],
                   {.node = choice, .port = tensor.port}};
  }

  absl::Status Visit(NodeId id) {
    Node node = program_.graph.node(id);  // A copy, because nodes are added on the way.
    const bool is_merge = KindOf(node) == OpKind::kMerge;
    bool is_sure = false;
    Endpoint guard = kAlways;
    for (Endpoint& input : node.inputs) {
      GRAPHKIT_ASSIGN_OR_RETURN(const Guarded source, Resolve(input));
      input = is_merge ? DeadUnless(source) : source.value;
      is_sure = is_sure || source.guard == kAlways;
      if (!is_merge) guard = Both(guard, source.guard);
    }
    for (const NodeId control : std::exchange(node.controls, {})) {
      program_.targets.push_back(control);
      if (!is_merge) guard = Both(guard, alive_[control]);
    }
    alive_[id] = is_merge && !is_sure ? Endpoint{.node = id, .port = 1} : guard;
    if (IsSwitch(node)) {
      GRAPHKIT_REQUIRE(node.inputs.size() == 2, "takes 2 inputs, but has ", node.inputs.size());
      choice_[id] = Append(node.name, "Switch", {node.inputs[1], node.inputs[1]}, guard);
    } else {
      program_.steps[id].guard = guard;
      program_.order.push_back(id);
    }
    program_.graph.node(id) = std::move(node);
    return absl::OkStatus();
  }

  // A Merge of one input passes it on, but only when its step runs.
  Endpoint DeadUnless(const Guarded& x) {
    if (x.guard == kAlways) return x.value;
    return {.node = Append(program_.graph.node(x.value.node).name, "Merge", {x.value}, x.guard)};
  }

  Endpoint Both(Endpoint a, Endpoint b) {
    if (a == b || a == kAlways || b == kAlways) return std::max(a, b);
    return DeadUnless({.value = std::max(a, b), .guard = std::min(a, b)});
  }

  // The Switches of one branch share a predicate, and so come to share one step.
  NodeId Append(absl::string_view name, absl::string_view op,
                absl::InlinedVector<Endpoint, 2> inputs, Endpoint guard) {
    const auto [entry, is_new] = appended_.try_emplace(std::tuple(op, inputs[0], guard));
    if (is_new) {
      entry->second =
          program_.Add({.name = name, .op = op, .inputs = std::move(inputs)}, {.guard = guard});
      program_.order.push_back(entry->second);
    }
    return entry->second;
  }

  Program& program_;
  std::vector<Endpoint> alive_;  // By NodeId: what is dead just when the node is.
  std::vector<NodeId> choice_;   // By the NodeId of a Switch: the step that decides for it.
  absl::flat_hash_map<std::tuple<absl::string_view, Endpoint, Endpoint>, NodeId> appended_;
};

}  // namespace

absl::Status AddGuards(Program& program) {
  GRAPHKIT_RETURN_IF_ERROR(Guarder(program).Run());
  program.Sweep();
  return absl::OkStatus();
}

}  // namespace graphkit
