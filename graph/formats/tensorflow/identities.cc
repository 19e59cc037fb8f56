#include "graphkit/graph/formats/tensorflow/identities.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "graphkit/graph/formats/tensorflow/saver.h"
#include "graphkit/proto/op.pb.h"

namespace graphkit {
namespace {

// A node with more waits stays, or each of its users would have to list them all.
constexpr size_t kMostWaits = 64;

bool IsSwitch(const Node& node) { return absl::StrContains(node.op, "Switch"); }

bool HasEffect(const MetaGraph& meta, const Node& node) {
  const proto::OpDef* signature = meta.FindOpSignature(node.op);
  return signature == nullptr || signature->is_stateful() || IsSwitch(node) ||
         absl::EndsWith(node.op, "Enter") ||
         std::ranges::any_of(signature->input_arg(), &proto::OpDef::ArgDef::is_ref);
}

class Bypasser {
 public:
  Bypasser(const MetaGraph& meta, Graph& graph)
      : meta_(meta),
        graph_(graph),
        is_done_(graph.size(), false),
        // Until it is looked at, a node may be on the far side of a loop.
        follows_effect_(graph.size(), true) {}

  void Visit(NodeId id, bool is_kept) {
    const Node& node = graph_.node(id);
    bool follows = HasEffect(meta_, node);
    for (const Endpoint input : node.inputs) follows = follows || follows_effect_[input.node];
    for (const NodeId control : node.controls) follows = follows || follows_effect_[control];
    follows_effect_[id] = follows;
    if (!is_kept && CanBypass(node)) {
      Shortcut shortcut = {.sources = node.inputs, .waits = WaitsOf(node)};
      for (Endpoint& source : shortcut.sources) source = SourceOf(node, source);
      if (shortcut.waits.size() + (follows ? shortcut.sources.size() : 0) <= kMostWaits)
        shortcuts_[id] = std::move(shortcut);
    }
    is_done_[id] = true;
  }

  void Rewire(NodeId id) {
    Node& node = graph_.node(id);
    const std::vector<NodeId> waits = WaitsOf(node);
    for (Endpoint& input : node.inputs) input = SourceOf(node, input);
    node.controls.clear();
    for (const NodeId wait : waits) {
      if (std::ranges::count(node.inputs, wait, &Endpoint::node) == 0)
        node.controls.push_back(wait);
    }
  }

 private:
  struct Shortcut {
    absl::InlinedVector<Endpoint, 2> sources;
    std::vector<NodeId> waits;
  };

  bool CanBypass(const Node& node) const {
    if (node.op != "Identity" && node.op != "IdentityN" && node.op != "NoOp") return false;
    // It picks one side of a Switch for those that wait for it, or reads a variable at that moment.
    const auto needs_node = [&](Endpoint input) {
      const Node& source = graph_.node(input.node);
      return !is_done_[input.node] || IsSwitch(source) || absl::StartsWith(source.op, "Ref") ||
             (IsVariable(source) && source.op != "VarHandleOp");
    };
    return std::ranges::none_of(node.inputs, needs_node) &&
           std::ranges::all_of(node.controls, [&](NodeId id) { return is_done_[id]; });
  }

  // Null if the tensor has to stay.
  const Shortcut* ShortcutOf(const Node& user, Endpoint tensor) const {
    const auto found = shortcuts_.find(tensor.node);
    if (found == shortcuts_.end()) return nullptr;
    const auto& [sources, waits] = found->second;
    // A Merge needs only one input, so what that one waits for is not the Merge's to wait for.
    if (absl::EndsWith(user.op, "Merge") && (!waits.empty() || sources.size() > 1)) return nullptr;
    return tensor.port >= 0 && tensor.port < std::ssize(sources) ? &found->second : nullptr;
  }

  Endpoint SourceOf(const Node& user, Endpoint tensor) const {
    const Shortcut* shortcut = ShortcutOf(user, tensor);
    return shortcut != nullptr ? shortcut->sources[tensor.port] : tensor;
  }

  // What the node waits for besides its inputs, in the order of their ids.
  std::vector<NodeId> WaitsOf(const Node& node) const {
    std::vector<NodeId> waits;
    const auto inherit = [&](const Shortcut& shortcut, int32_t port) {
      waits.insert(waits.end(), shortcut.waits.begin(), shortcut.waits.end());
      for (int32_t other = 0; const Endpoint source : shortcut.sources) {
        if (other++ != port && follows_effect_[source.node]) waits.push_back(source.node);
      }
    };
    for (const Endpoint input : node.inputs) {
      const Shortcut* shortcut = ShortcutOf(node, input);
      if (shortcut == nullptr) continue;
      if (follows_effect_[input.node]) {
        inherit(*shortcut, input.port);
      } else {
        waits.insert(waits.end(), shortcut->waits.begin(), shortcut->waits.end());
      }
    }
    for (const NodeId control : node.controls) {
      if (const auto found = shortcuts_.find(control); found != shortcuts_.end()) {
        inherit(found->second, -1);
      } else if (follows_effect_[control] || !graph_.node(control).inputs.empty()) {
        waits.push_back(control);  // Even a pure node may fail, and so be a check.
      }
    }
    std::ranges::sort(waits);
    waits.erase(std::ranges::unique(waits).begin(), waits.end());
    return waits;
  }

  const MetaGraph& meta_;
  Graph& graph_;
  std::vector<bool> is_done_;
  std::vector<bool> follows_effect_;
  absl::flat_hash_map<NodeId, Shortcut> shortcuts_;
};

}  // namespace

void BypassIdentities(const MetaGraph& meta, absl::Span<const NodeId> order,
                      const std::set<NodeId>& kept, Graph& graph) {
  Bypasser bypasser(meta, graph);
  // Constants that were added after the order was made depend on nothing.
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph.node(id).op == "Const" && graph.node(id).controls.empty()) bypasser.Visit(id, true);
  }
  for (const NodeId id : order) bypasser.Visit(id, kept.contains(id));
  for (const NodeId id : order) bypasser.Rewire(id);
}

}  // namespace graphkit
