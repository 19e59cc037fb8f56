// Looking up and replacing nodes, and what describes the graph.
#include "graphkit/graph/builder/graph_builder.h"

#include <algorithm>

#include "graphkit/graph/builder/draft/context.h"
#include "graphkit/graph/builder/draft/prune.h"
#include "graphkit/graph/model/names.h"
#include "graphkit/graph/model/topology.h"
#include "graphkit/graph/ops/core/bind.h"
#include "graphkit/graph/ops/registry.h"

namespace graphkit {
namespace {

using internal::Draft;

absl::StatusOr<Endpoint> Locate(const Draft& draft, const Expr& expr) {
  GRAPHKIT_RETURN_IF_ERROR(expr.status());
  GRAPHKIT_REQUIRE(
      expr.draft().get() == &draft && !IsMissing(draft.graph().node(expr.endpoint().node)),
      ToString(expr), " is not part of this graph");
  return expr.endpoint();
}

std::vector<bool> Upstream(const Graph& graph, absl::Span<const NodeId> roots) {
  std::vector<bool> found(graph.size(), false);
  for (const NodeId id : DependencyOrder(graph, roots)) found[id] = true;
  return found;
}

template <typename Visit>
void ForEachSignatureTensor(Draft& draft, Visit visit) {
  for (auto& [key, signature] : draft.signatures) {
    for (auto* tensors : {&signature.inputs, &signature.outputs}) {
      for (auto& [name, tensor] : *tensors) visit(tensor, tensors == &signature.outputs);
    }
  }
}

// A node without a rule, such as a call, keeps what was found when it was made.
absl::Status InferAgain(Draft& draft, std::vector<bool> changed) {
  const Graph& graph = draft.graph();
  for (const NodeId id : DataflowOrder(graph)) {
    const Node& node = graph.node(id);
    changed[id] = changed[id] || std::ranges::any_of(node.inputs, [&](Endpoint input) {
                    return changed[input.node];
                  });
    const Op* op = FindOp(node.op);
    const auto is_known = [&](Endpoint input) { return draft.Find(input) != nullptr; };
    if (!changed[id] || op == nullptr || op->shape == nullptr ||
        !std::ranges::all_of(node.inputs, is_known))
      continue;
    DTypes dtypes;
    for (const Endpoint input : node.inputs) dtypes.push_back(draft.Find(input)->spec().dtype);
    GRAPHKIT_ASSIGN_OR_RETURN(const Call call, Bind(*FindSignature(node.op), graph, node, dtypes),
                              Describe(node));
    GRAPHKIT_ASSIGN_OR_RETURN(draft.known()[id], draft.Infer(call, node.inputs), Describe(node));
  }
  return absl::OkStatus();
}

}  // namespace

GraphBuilder::GraphBuilder(const GraphOptions& options)
    : draft_(Draft::Make(options, /*is_function=*/false)) {}

const absl::Status& GraphBuilder::status() const { return draft_->first_error; }

Expr GraphBuilder::Find(absl::string_view name) const {
  const absl::StatusOr<Endpoint> found = FindTensorByEnd(draft_->graph(), name);
  if (!found.ok()) return Expr(found.status());
  const Node& node = draft_->graph().node(found->node);
  if (IsMissing(node)) return Expr(NotFound("there is no node ", Quote(node.name)));
  if (found->port > 0 && draft_->Find({.node = found->node}) != nullptr &&
      draft_->Find(*found) == nullptr)
    return Expr(NotFound(Describe(node), " has no output ", found->port));
  return draft_->ExprAt(*found);
}

std::vector<std::string> GraphBuilder::NodeNames() const {
  std::vector<std::string> names;
  for (const Node& node : draft_->graph().nodes()) {
    if (!IsMissing(node)) names.emplace_back(node.name);
  }
  return names;
}

absl::Status GraphBuilder::Replace(const Expr& old, const Expr& replacement) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Endpoint from, Locate(*draft_, old));
  GRAPHKIT_RETURN_IF_ERROR(replacement.status());
  GRAPHKIT_REQUIRE(old.dtype() == replacement.dtype(), "cannot replace ", ToString(old), " by ",
                   ToString(replacement));
  GRAPHKIT_ASSIGN_OR_RETURN(const Endpoint to, draft_->Adopt(replacement));
  Graph& graph = draft_->graph();
  const std::vector<bool> upstream = Upstream(graph, {to.node});
  std::vector<bool> changed(graph.size(), false);
  std::vector<Endpoint*> uses;
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (Endpoint& input : graph.node(id).inputs) {
      if (upstream[id] || input != from) continue;
      uses.push_back(&input);
      input = to;
      changed[id] = true;
    }
  }
  std::vector<Knowns> before = draft_->known();
  if (absl::Status status = InferAgain(*draft_, std::move(changed)); !status.ok()) {
    for (Endpoint* use : uses) *use = from;
    draft_->known() = std::move(before);
    return status;
  }
  ForEachSignatureTensor(*draft_, [&](Endpoint& tensor, bool is_output) {
    if (tensor == from && (is_output || !upstream[from.node])) tensor = to;
  });
  for (auto& [name, tensors] : draft_->collections) std::ranges::replace(tensors, from, to);
  return absl::OkStatus();
}

absl::Status GraphBuilder::Prune(const Exprs& keep) {
  std::vector<NodeId> roots;
  for (const Expr& expr : keep) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Endpoint root, Locate(*draft_, expr));
    roots.push_back(root.node);
  }
  // Imported signatures count only if the caller has asked for nothing else.
  for (const bool is_imported : {false, true}) {
    if (is_imported && !roots.empty()) break;
    for (const auto& [key, signature] : draft_->signatures) {
      if (signature.declared.has_value() != is_imported) continue;
      for (const auto* tensors : {&signature.inputs, &signature.outputs}) {
        for (const auto& [name, tensor] : *tensors) roots.push_back(tensor.node);
      }
    }
  }
  GRAPHKIT_REQUIRE(!roots.empty(),
                   "pruning would remove every node: there is no signature, and nothing to keep");
  internal::PruneTo(std::move(roots), *draft_);
  return absl::OkStatus();
}

void GraphBuilder::AddToCollection(const std::string& name, const Expr& node, Location location) {
  const GraphScope scope(*this);
  absl::StatusOr<Endpoint> found = Locate(*draft_, node);
  if (name == "variables" || name == "trainable_variables")
    found = Invalid("it is filled from the graph's variables");
  found.ok()
      ? draft_->collections[name].push_back(*found)
      : void(internal::Fail(WithContext(found.status(), "collection ", Quote(name)), location));
}

Exprs GraphBuilder::Collection(const std::string& name) const {
  Exprs members;
  if (const auto found = draft_->collections.find(name); found != draft_->collections.end()) {
    for (const Endpoint tensor : found->second) members.push_back(draft_->ExprAt(tensor));
  }
  return members;
}

void GraphBuilder::AddSignature(const std::string& key, const std::map<std::string, Expr>& inputs,
                                const std::map<std::string, Expr>& outputs, Location location) {
  const GraphScope scope(*this);
  const auto adopt = [&](const std::map<std::string, Expr>& exprs) {
    std::map<std::string, Endpoint> tensors;
    for (const auto& [name, expr] : exprs) {
      const absl::StatusOr<Endpoint> tensor = draft_->Adopt(expr);
      tensor.ok() ? void(tensors[name] = *tensor)
                  : void(internal::Fail(
                        WithContext(tensor.status(), "signature ", Quote(key), ": ", Quote(name)),
                        location));
    }
    return tensors;
  };
  draft_->signatures[key] = {.inputs = adopt(inputs), .outputs = adopt(outputs)};
}

}  // namespace graphkit
