#include "graphkit/graph/divergence/pairing.h"

#include "absl/container/flat_hash_set.h"
#include "graphkit/graph/formats/tensorflow/encode.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/graph/model/topology.h"

namespace graphkit::divergence {
namespace {

using Partners = std::map<NodeId, NodeId>;  // A's nodes, by B's.

// A function that is called twice has two pairs for each node.
Partners PairsOfDiff(const Diff& diff, const Both<const TracedRun*>& runs) {
  Both<absl::flat_hash_map<std::string, std::vector<NodeId>>> copies;
  for (const int side : {0, 1}) {
    for (const NodeId id : runs[side]->program().order) {
      if (!runs[side]->IsConstant(id) && runs[side]->program().steps[id].kind != Step::Kind::kFeed)
        copies[side][runs[side]->SourceName(id)].push_back(id);
    }
  }
  Partners partners;
  for (const auto& [a, b] : *diff.paired_nodes) {
    for (size_t i = 0; i < std::min(copies[0][a].size(), copies[1][b].size()); ++i)
      partners[copies[1][b][i]] = copies[0][a][i];
  }
  return partners;
}

// The nodes that depend on the inputs. Inputs and outputs are marked alike in both models.
class Skeleton {
 public:
  Skeleton(const Experiment& experiment, int side, const TracedRun& run) {
    std::vector<NodeId> copies(run.program().graph.size(), kNoNode);
    for (size_t i = 0; i < experiment.inputs.size(); ++i) {
      const std::string& tensor = experiment.inputs[i][side].tensor;
      if (!tensor.empty())
        copies[run.FeedNode(tensor)] =
            Add({.op = "Placeholder"}, Cat("input_", i), run.FeedNode(tensor));
    }
    for (const NodeId id : run.program().order) {
      if (run.IsConstant(id) || copies[id] != kNoNode) continue;
      Node copy = {.op = run.node(id).op, .attrs = run.node(id).attrs};
      for (const Endpoint input : run.node(id).inputs) {
        if (!run.IsConstant(input.node)) copy.inputs.push_back({copies[input.node], input.port});
      }
      copies[id] = Add(std::move(copy), run.node(id).name, id);
    }
    for (int i = 0; const Endpoint fetch : run.program().fetches) {
      const absl::string_view op = graph_.Retain(Cat("Output", i++));
      Add({.op = op, .inputs = {{copies[fetch.node], fetch.port}}}, op, kNoNode);
    }
  }

  absl::StatusOr<Model> ToModel() const {
    return Model::FromBinary(ModelKind::kGraphDef,
                             Bytes::Own(EncodeNodes(graph_, DataflowOrder(graph_))));
  }
  // In the program. kNoNode for a mark.
  NodeId Original(absl::string_view name) const {
    return graph_.Find(name) == kNoNode ? kNoNode : originals_[graph_.Find(name)];
  }

 private:
  NodeId Add(Node node, absl::string_view name, NodeId original) {
    node.name = graph_.Retain(FreeName(graph_, name.empty() ? node.op : name));
    originals_.push_back(original);
    return graph_.Add(std::move(node));
  }

  Graph graph_;
  std::vector<NodeId> originals_;
};

absl::Status PairTheRest(const Experiment& experiment, const TracedRun& a, const TracedRun& b,
                         Partners& partners) {
  absl::flat_hash_set<NodeId> taken;
  for (const auto& [to, from] : partners) taken.insert(from);
  const Skeleton skeleton_a(experiment, 0, a);
  const Skeleton skeleton_b(experiment, 1, b);
  GRAPHKIT_ASSIGN_OR_RETURN(const Model model_a, skeleton_a.ToModel());
  GRAPHKIT_ASSIGN_OR_RETURN(const Model model_b, skeleton_b.ToModel());
  GRAPHKIT_ASSIGN_OR_RETURN(const Diff diff, Compare(model_a, model_b, {.list_pairs = true}));
  for (const auto& [name_a, name_b] : *diff.paired_nodes) {
    const NodeId from = skeleton_a.Original(name_a);
    const NodeId to = skeleton_b.Original(name_b);
    if (from != kNoNode && to != kNoNode && !taken.contains(from)) partners.try_emplace(to, from);
  }
  return absl::OkStatus();
}

// With their defaults filled in. The names of functions do not count.
std::map<std::string, std::string> AttrsOf(const Step& step) {
  std::map<std::string, std::string> attrs;
  for (const auto& [name, value] : step.call.attrs.entries()) {
    if (!std::holds_alternative<FunctionName>(value)) attrs[std::string(name)] = EncodeAttr(value);
  }
  return attrs;
}

bool AreAlike(const TracedRun& a, NodeId from, const TracedRun& b, NodeId to,
              const Partners& partners) {
  const auto correspond = [&](Endpoint x, Endpoint y) {
    if (a.IsConstant(x.node) && b.IsConstant(y.node)) return AreIdentical(a.value(x), b.value(y));
    return partners.contains(y.node) && Endpoint{partners.at(y.node), y.port} == x;
  };
  return a.node(from).op == b.node(to).op &&
         AttrsOf(a.program().steps[from]) == AttrsOf(b.program().steps[to]) &&
         std::ranges::equal(a.node(from).inputs, b.node(to).inputs, correspond);
}

}  // namespace

absl::StatusOr<Pairing> Pairing::Make(const Experiment& experiment, const Diff& diff,
                                      const TracedRun& a, const TracedRun& b) {
  Partners nodes = PairsOfDiff(diff, {&a, &b});
  for (const Both<Terminal>& terminals : experiment.inputs) {
    if (!terminals[0].tensor.empty() && !terminals[1].tensor.empty())
      nodes[b.FeedNode(terminals[1].tensor)] = a.FeedNode(terminals[0].tensor);
  }
  GRAPHKIT_RETURN_IF_ERROR(PairTheRest(experiment, a, b, nodes));

  const Program& program = b.program();
  Pairing pairing = {.is_altered = std::vector(program.graph.size(), true),
                     .has_altered_user = std::vector(program.graph.size(), false)};
  absl::flat_hash_set<Endpoint> used;
  for (const NodeId id : program.order)
    used.insert(b.node(id).inputs.begin(), b.node(id).inputs.end());
  for (const auto& [to, from] : nodes) {
    pairing.is_altered[to] = !AreAlike(a, from, b, to, nodes);
    // Sizes come in another order in another layout, which is no fault.
    if (const Op* op = program.steps[to].call.op; op != nullptr && op->ignores_values) continue;
    for (int32_t port = 0; port < std::ssize(a.program().steps[from].outputs); ++port) {
      if (used.contains({to, port})) pairing.partners[{to, port}] = {from, port};
    }
  }
  for (size_t i = 0; i < program.fetches.size(); ++i)
    pairing.partners[program.fetches[i]] = a.program().fetches[i];
  for (const NodeId id : program.order) {
    for (const Endpoint input : b.node(id).inputs) {
      if (pairing.is_altered[id]) pairing.has_altered_user[input.node] = true;
    }
  }
  return pairing;
}

}  // namespace graphkit::divergence
