#include "graphkit/graph/divergence/explain.h"

#include <set>

#include "graphkit/graph/formats/tensorflow/functions.h"
#include "graphkit/graph/lower/lower.h"

namespace graphkit::divergence {
namespace {

// The changes of a Diff, by the nodes that they touch in one model.
class ChangeIndex {
 public:
  ChangeIndex(const Diff& diff, int side, const TracedRun& run)
      : run_(run), meta_(run.stepper().meta()) {
    for (size_t i = 0; i < diff.changes.size(); ++i) {
      const Change& change = diff.changes[i];
      if (change.part == Part::kNode) changes_.emplace(side == 0 ? change.a : change.b, i);
      for (const std::string& holder : side == 0 ? change.holders_a : change.holders_b)
        changes_.emplace(holder, i);
    }
  }

  void Collect(NodeId id, std::set<size_t>& found) const {
    Collect(run_.SourceName(id), found);
    // A loop or a branch answers for all that is in it.
    if (const Program* body = run_.program().steps[id].loop_body.get()) {
      ForEachReachableOp(meta_, *body, [&](const Node& node, bool /*is_nested*/) {
        Collect(std::string(node.name), found);
      });
    }
    std::vector<FunctionName> functions = FunctionsOf(meta_, run_.program().graph, run_.node(id));
    for (size_t i = 0; i < functions.size(); ++i) {
      const Function* function = meta_.FindFunction(functions[i].name);
      for (const Node& node :
           function != nullptr ? function->body.nodes() : absl::Span<const Node>()) {
        Collect(Cat(function->name, "/", node.name), found);
        for (const FunctionName& inner : FunctionsOf(meta_, function->body, node)) {
          if (std::ranges::count(functions, inner) == 0) functions.push_back(inner);
        }
      }
    }
  }

 private:
  void Collect(const std::string& node, std::set<size_t>& found) const {
    for (auto [change, end] = changes_.equal_range(node); change != end; ++change)
      found.insert(change->second);
  }

  const TracedRun& run_;
  const MetaGraph& meta_;
  std::multimap<std::string, size_t> changes_;
};

std::vector<size_t> Collect(const Both<ChangeIndex>& indexes,
                            const Both<std::vector<NodeId>>& nodes) {
  std::set<size_t> changes;
  for (const int side : {0, 1}) {
    for (const NodeId id : nodes[side]) indexes[side].Collect(id, changes);
  }
  return {changes.begin(), changes.end()};
}

}  // namespace

std::vector<size_t> ChangesIn(const Both<std::vector<NodeId>>& nodes,
                              const Both<const TracedRun*>& runs, const Diff& diff) {
  return Collect({ChangeIndex(diff, 0, *runs[0]), ChangeIndex(diff, 1, *runs[1])}, nodes);
}

std::vector<RunDiff::Cause> Explain(const std::vector<Fault>& faults,
                                    const Both<const TracedRun*>& runs, const Diff& diff) {
  const auto& [a, b] = runs;
  const Both<ChangeIndex> indexes = {ChangeIndex(diff, 0, *a), ChangeIndex(diff, 1, *b)};
  std::vector<RunDiff::Cause> causes;
  causes.reserve(faults.size());
  for (const Fault& fault : faults) {
    causes.push_back({.a = a->SourceName(fault.start[0].node),
                      .b = b->SourceName(fault.start[1].node),
                      .tensor_a = a->program().graph.TensorName(fault.start[0]),
                      .tensor_b = b->program().graph.TensorName(fault.start[1]),
                      .op = std::string(OpInFile(a->node(fault.start[0].node).op)),
                      .discrepancy = fault.discrepancy,
                      .changes = Collect(indexes, fault.nodes)});
  }
  return causes;
}

}  // namespace graphkit::divergence
