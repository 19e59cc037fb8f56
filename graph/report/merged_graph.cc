#include "graphkit/graph/report/merged_graph.h"

#include <set>

#include "absl/strings/match.h"
#include "graphkit/graph/diff/context.h"
#include "graphkit/graph/formats/frontend.h"
#include "graphkit/graph/model/summary.h"
#include "graphkit/graph/model/topology.h"

namespace graphkit::report {
namespace {

std::string NodeOfTensor(const MetaGraph& meta, absl::string_view tensor) {
  const NodeId id = meta.graph().LocateTensor(tensor).node;
  return id != kNoNode ? std::string(meta.graph().node(id).name) : "";
}

constexpr size_t kLongestPrefix = 1000;

std::string FullName(const Function* function, const Node& node) {
  return function != nullptr ? Cat(function->name, "/", node.name) : std::string(node.name);
}

class Merger {
 public:
  // Without `a`, B is drawn alone.
  Merger(const Diff& diff, const MetaGraph* a, const MetaGraph& b) : diff_(diff), metas_{a, &b} {}

  MergedGraph Run() && {
    AddVertices(1);
    if (metas_[0] != nullptr) {
      for (const auto& [a, b] : *diff_.paired_nodes) {
        if (merged_.Find(1, b) >= 0) merged_.by_name[0][a] = merged_.Find(1, b);
      }
      AddVertices(0);
      MarkChanges();
    }
    MarkCauses();
    std::vector<int> roots;
    for (const int side : {1, 0}) {
      if (metas_[side] != nullptr) AddOutputs(side, roots);
    }
    Visit(roots);
    // A SavedModel has each layer in several functions, and each weight twice. One of them is
    // enough.
    const bool shows_change = std::ranges::any_of(
        merged_.order, [&](int id) { return merged_.vertices[id].change != nullptr; });
    for (int id = 0; id < std::ssize(merged_.vertices); ++id) {
      const Vertex& vertex = merged_.vertices[id];
      const bool is_top = vertex.place().function == nullptr;
      if (vertex.change != nullptr ? (is_top && vertex.change->part == Part::kNode) || !shows_change
                                   : is_top && roots.empty())
        Visit({id});
    }
    return std::move(merged_);
  }

 private:
  void AddVertices(int side) {
    const auto add = [&](const Graph& graph, const Function* function) {
      for (NodeId id = 0; id < graph.size(); ++id) {
        if (graph.node(id).role != Node::Role::kOp) continue;
        std::string name = FullName(function, graph.node(id));
        const auto [entry, is_new] =
            merged_.by_name[side].try_emplace(name, merged_.vertices.size());
        if (is_new) merged_.vertices.emplace_back();
        merged_.vertices[entry->second].places[side] = {&graph, id, function, std::move(name)};
      }
    };
    add(metas_[side]->graph(), nullptr);
    for (const Function& function : metas_[side]->functions()) add(function.body, &function);
  }

  void MarkChanges() {
    const auto vertex = [&](const std::string& a, const std::string& b) {
      const int id = b.empty() ? merged_.Find(0, a) : merged_.Find(1, b);
      return id < 0 ? nullptr : &merged_.vertices[id];
    };
    for (const Rename& rename : diff_.renames) {
      if (Vertex* found = rename.part == Part::kNode ? vertex(rename.a, rename.b) : nullptr)
        found->state = State::kRenamed;
    }
    for (const Change& change : diff_.changes) {
      const auto mark = [&](Vertex* found) {
        if (found == nullptr || found->change != nullptr) return;
        found->change = &change;
        // A node that merely reads a new one is no news, though its arrow is.
        const bool is_implied = change.type == Change::Type::kChanged &&
                                change.context != nullptr && change.context->is_implied;
        if (!is_implied) found->state = StateOf(change);
      };
      if (change.part == Part::kNode) mark(vertex(change.a, change.b));
      for (const std::string& holder : change.holders_a) mark(vertex(holder, ""));
      for (const std::string& holder : change.holders_b) mark(vertex("", holder));
    }
  }

  // Against a recording, B is drawn from A.
  void MarkCauses() {
    for (const RunDiff::Cause& cause :
         diff_.run ? absl::MakeConstSpan(diff_.run->causes) : absl::Span<const RunDiff::Cause>()) {
      const int id = merged_.Find(1, cause.b) >= 0
                         ? merged_.Find(1, cause.b)
                         : merged_.Find(metas_[0] != nullptr ? 0 : 1, cause.a);
      if (id >= 0) merged_.vertices[id].is_cause = true;
    }
  }

  void AddOutputs(int side, std::vector<int>& roots) {
    const Signature interface = FindInterface(*metas_[side], "").value_or(Signature());
    for (const auto& [key, output] : interface.outputs) {
      const int id = merged_.Find(side, NodeOfTensor(*metas_[side], output.name));
      if (id < 0) continue;
      merged_.vertices[id].is_output = true;
      roots.push_back(id);
    }
  }

  // The vertex of a node, or for an argument, of what its caller passes. -1 if there is none.
  int Resolve(int side, const Function* function, NodeId id) const {
    const Graph& graph = function != nullptr ? function->body : metas_[side]->graph();
    if (graph.node(id).role != Node::Role::kArgument)
      return merged_.Find(side, FullName(function, graph.node(id)));
    const auto bound = arguments_[side].find({function, id});
    return bound == arguments_[side].end() ? -1 : bound->second;
  }

  std::string PathOf(int side, const Place& place) const {
    const auto found = prefixes_.find(place.function);
    const Frontend& frontend = Frontend::Of(*metas_[side]);
    std::string own = frontend.PlainName(place.node().name);
    if (found == prefixes_.end()) return own;
    // The nodes of a loop's body have its scopes in their own names.
    const std::string prefix = frontend.PlainName(found->second);
    return absl::StartsWith(own, prefix) || prefix.size() > kLongestPrefix ? own : prefix + own;
  }

  std::vector<int> SourcesOf(int side, const Place& place) {
    if (place.graph == nullptr) return {};
    std::vector<int> inputs;
    for (const Endpoint input : place.node().inputs)
      inputs.push_back(Resolve(side, place.function, input.node));
    std::vector<int> results;
    const MetaGraph& meta = *metas_[side];
    for (const Function* function : Frontend::Of(meta).BodiesOf(meta, *place.graph, place.node())) {
      const std::vector<NodeId> arguments = ArgumentsOf(*function);
      if (arguments.size() > inputs.size() || !drawn_[side].insert(function).second) continue;
      prefixes_[function] = PathOf(side, place) + "/";
      const size_t first = inputs.size() - arguments.size();  // After a branch's condition.
      for (size_t i = 0; i < arguments.size(); ++i)
        arguments_[side][{function, arguments[i]}] = inputs[first + i];
      results.insert(results.end(), inputs.begin(), inputs.begin() + static_cast<int>(first));
      for (const Node& node : function->body.nodes()) {
        if (node.role == Node::Role::kResult && !node.inputs.empty())
          results.push_back(Resolve(side, function, node.inputs[0].node));
      }
    }
    return results.empty() ? inputs : results;
  }

  void Connect(Vertex& vertex) {
    const int side = vertex.places[1].graph != nullptr ? 1 : 0;
    const OpMeaning meaning = Frontend::Of(*metas_[side]).MeaningOf(vertex.place().node().op);
    vertex.path = PathOf(side, vertex.place());
    vertex.is_plumbing =
        meaning.is_call || meaning.is_identity || meaning.is_identity_of_list || meaning.only_reads;
    const std::vector<int> in_a = SourcesOf(0, vertex.places[0]);
    const std::vector<int> in_b = SourcesOf(1, vertex.places[1]);
    std::map<int, int> sides;
    for (const int source : in_a) sides[source] |= 1;
    for (const int source : in_b) sides[source] |= 2;
    for (const std::vector<int>* sources : {&in_b, &in_a}) {
      for (const int source : *sources) {
        const int found = std::exchange(sides[source], 0);
        if (source < 0 || found == 0) continue;
        const bool is_news = found != 3 && vertex.change != nullptr;
        vertex.sources.push_back({source, !is_news     ? State::kSame
                                          : found == 1 ? State::kRemoved
                                                       : State::kAdded});
      }
    }
  }

  bool CanBeFed(const Vertex& vertex) const {
    const MetaGraph& meta = *metas_[vertex.places[1].graph != nullptr ? 1 : 0];
    return Frontend::Of(meta).MeaningOf(vertex.place().node().op).can_be_fed;
  }

  void Visit(const std::vector<int>& roots) {
    seen_.resize(merged_.vertices.size());
    std::vector<std::pair<int, size_t>> stack;
    const auto enter = [&](int id) {
      if (seen_[id]) return;
      seen_[id] = true;
      Connect(merged_.vertices[id]);
      stack.emplace_back(id, 0);
    };
    for (const int root : roots) {
      for (enter(root); !stack.empty();) {
        const int id = stack.back().first;
        Vertex& vertex = merged_.vertices[id];
        if (const size_t next = stack.back().second++; next < vertex.sources.size()) {
          enter(vertex.sources[next].vertex);
          continue;
        }
        vertex.is_weight = !CanBeFed(vertex) && !vertex.is_output &&
                           std::ranges::all_of(vertex.sources, [&](Link link) {
                             return merged_.vertices[link.vertex].is_weight;
                           });
        merged_.order.push_back(id);
        stack.pop_back();
      }
    }
  }

  const Diff& diff_;
  const std::array<const MetaGraph*, 2> metas_;
  MergedGraph merged_;
  std::vector<bool> seen_;
  std::map<const Function*, std::string> prefixes_;
  std::array<std::set<const Function*>, 2> drawn_;
  std::array<std::map<std::pair<const Function*, NodeId>, int>, 2> arguments_;
};

}  // namespace

const char* NameOf(State state) {
  return std::array{"same", "changed", "added", "removed", "renamed"}[static_cast<size_t>(state)];
}

State StateOf(const Change& change) {
  return std::array{State::kChanged, State::kAdded,
                    State::kRemoved}[static_cast<size_t>(change.type)];
}

absl::StatusOr<MergedGraph> MergedGraph::Of(const Diff& diff, const Model& a, const Model& b) {
  GRAPHKIT_REQUIRE(diff.paired_nodes, "a picture needs a diff that was made with list_pairs");
  GRAPHKIT_ASSIGN_OR_RETURN(const MetaGraph* meta_a, a.MainGraph());
  GRAPHKIT_ASSIGN_OR_RETURN(const MetaGraph* meta_b, b.MainGraph());
  const bool has_partners = diff.context == nullptr || !diff.context->overview;
  return Merger(diff, has_partners ? meta_a : nullptr, *meta_b).Run();
}

absl::StatusOr<MergedGraph> MergedGraph::Of(const Model& model) {
  GRAPHKIT_ASSIGN_OR_RETURN(const MetaGraph* meta, model.MainGraph());
  return Merger({}, nullptr, *meta).Run();
}

int MergedGraph::Find(int side, const std::string& name) const {
  const auto found = by_name[side].find(name);
  return found == by_name[side].end() ? -1 : found->second;
}

}  // namespace graphkit::report
