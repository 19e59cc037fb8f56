#include "graphkit/graph/passes/prune.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_join.h"
#include "graphkit/graph/formats/tensorflow/functions.h"
#include "graphkit/graph/formats/tensorflow/inline.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/graph/ops/core/node_traits.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/graph/passes/guards.h"
#include "graphkit/graph/passes/loops.h"

namespace graphkit {
namespace {

using Replacements = absl::flat_hash_map<Endpoint, Endpoint>;

// Gives each feed a node of its own, because the node that it replaces may have other outputs.
absl::Status AddFeed(Endpoint fed, std::optional<Spec> accepts, Program& program,
                     Replacements& replacements) {
  const Node& node = program.graph.node(fed.node);
  GRAPHKIT_REQUIRE(!accepts || fed.port == 0, Describe(node), ": has no output ", fed.port);
  GRAPHKIT_REQUIRE(!replacements.contains(fed), Quote(program.graph.TensorName(fed)),
                   " is fed twice");
  const NodeId id = program.Add({.name = node.name, .op = accepts ? node.op : "feed"},
                                {.kind = Step::Kind::kFeed});
  replacements[fed] = {.node = id};
  program.feeds.push_back({.node = id, .accepts = std::move(accepts)});
  return absl::OkStatus();
}

void Redirect(const Replacements& replacements, Program& program) {
  Graph& graph = program.graph;
  const auto redirect = [&](Endpoint& endpoint) {
    if (const auto found = replacements.find(endpoint); found != replacements.end())
      endpoint = found->second;
  };
  // To wait for a placeholder is to wait for its feed. Any other node still runs for its effect.
  const auto redirect_control = [&](NodeId& id) {
    Endpoint endpoint{.node = id};
    if (IsPlaceholder(graph.node(id)) || graph.node(id).role == Node::Role::kArgument)
      redirect(endpoint);
    id = endpoint.node;
  };
  for (NodeId id = 0; id < graph.size(); ++id) {
    std::ranges::for_each(graph.node(id).inputs, redirect);
    std::ranges::for_each(graph.node(id).controls, redirect_control);
  }
  std::ranges::for_each(program.fetches, redirect);
  std::ranges::for_each(program.targets, redirect_control);
}

// Calls visit(source) for each data and control input, and stops at an error.
absl::Status ForEachSource(const Node& node, absl::FunctionRef<absl::Status(NodeId)> visit) {
  for (const Endpoint input : node.inputs)
    GRAPHKIT_RETURN_IF_ERROR(visit(input.node), Describe(node));
  for (const NodeId control : node.controls)
    GRAPHKIT_RETURN_IF_ERROR(visit(control), Describe(node));
  return absl::OkStatus();
}

absl::Status CheckNothingDangles(const Program& program) {
  const auto exists = [&](NodeId id) {
    const Node& node = program.graph.node(id);
    return node.role != Node::Role::kMissing
               ? absl::OkStatus()
               : NotFound("needs ", Quote(node.name), ", which is not in the graph");
  };
  for (const NodeId id : program.order)
    GRAPHKIT_RETURN_IF_ERROR(ForEachSource(program.graph.node(id), exists));
  for (const NodeId id : program.order) GRAPHKIT_RETURN_IF_ERROR(exists(id), "the run");
  return absl::OkStatus();
}

absl::Status CheckKernelsAndFeeds(const MetaGraph& meta, const Program& program) {
  std::map<absl::string_view, std::vector<absl::string_view>> without_kernel;
  ForEachReachableOp(meta, program, [&](const Node& node, bool /*is_nested*/) {
    if (!IsPlaceholder(node) && FindOp(node.op) == nullptr)
      without_kernel[node.op].push_back(node.name);
  });
  if (!without_kernel.empty()) {
    std::string message =
        Cat("there is no kernel for ", Plural(std::ssize(without_kernel), "op"), ":");
    for (const auto& [op, nodes] : without_kernel) {
      message +=
          Cat("\n  ", Printable(op), ", at node ", Quote(nodes[0]),
              nodes.size() > 1 ? Cat(" and ", FormatCount(std::ssize(nodes) - 1), " more") : "");
    }
    return Unimplemented(message);
  }
  std::vector<std::string> unfed;
  for (const NodeId id : program.order) {
    const Node& node = program.graph.node(id);
    if (IsPlaceholder(node) && program.steps[id].kind != Step::Kind::kFeed)
      unfed.push_back(Cat(Quote(node.name), " (", meta.PlaceholderSpec(node), ")"));
  }
  GRAPHKIT_REQUIRE(unfed.empty(), "nothing is fed to the placeholder",
                   unfed.size() > 1 ? "s " : " ", absl::StrJoin(unfed, ", "));
  return absl::OkStatus();
}

absl::Status CheckNoCycle(const Program& program) {
  std::vector<bool> done(program.graph.size(), false);
  for (const NodeId id : program.order) {
    GRAPHKIT_RETURN_IF_ERROR(ForEachSource(program.graph.node(id), [&](NodeId source) {
      return done[source]
                 ? absl::OkStatus()
                 : Invalid("is on a cycle, through ", Quote(program.graph.node(source).name));
    }));
    done[id] = true;
  }
  return absl::OkStatus();
}

// NOLINTNEXTLINE(misc-no-recursion): ExtractLoops limits the depth.
absl::Status Linearize(Program& program) {
  GRAPHKIT_RETURN_IF_ERROR(ExtractLoops(program, Linearize));
  GRAPHKIT_RETURN_IF_ERROR(CheckNoCycle(program));
  return AddGuards(program);
}

// Feeds are redirected first, so that no call before one is inlined.
absl::Status Complete(const MetaGraph& meta, const Replacements& replacements, Inliner& inliner,
                      Program& program, const StopCondition& stop, bool is_under_xla = false) {
  Redirect(replacements, program);
  std::vector<NodeId> roots = program.targets;
  for (const Endpoint fetch : program.fetches) roots.push_back(fetch.node);
  GRAPHKIT_RETURN_IF_ERROR(inliner.InlineBefore(roots, stop));
  program.Order();
  for (const NodeId id : program.order) {
    if ((is_under_xla || inliner.IsUnderXla(id)) && TraitsOf(program.graph.node(id)).heeds_xla)
      SetAttr(program.graph, id, kUnderXla, true);
  }
  GRAPHKIT_RETURN_IF_ERROR(CheckNothingDangles(program));
  GRAPHKIT_RETURN_IF_ERROR(CheckKernelsAndFeeds(meta, program));
  return Linearize(program);
}

}  // namespace

absl::StatusOr<Program> Prune(const MetaGraph& meta, const Request& request,
                              const StopCondition& stop) {
  Program program{.graph = meta.graph()};
  Inliner inliner(meta, program.graph, FindSignature);
  for (const std::string& name : request.fetches) {
    GRAPHKIT_ASSIGN_OR_RETURN(program.fetches.emplace_back(), inliner.FindTensor(name), "fetch ",
                              Quote(name));
  }
  for (const std::string& name : request.targets) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Endpoint target, inliner.FindTensor(name), "target ",
                              Quote(name));
    program.targets.push_back(target.node);
  }
  Replacements replacements;
  for (const std::string& name : request.feeds) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Endpoint fed, inliner.FindTensor(name), "feed ", Quote(name));
    const Node& node = program.graph.node(fed.node);
    const bool declares = IsPlaceholder(node) || node.op == "PlaceholderWithDefault";
    GRAPHKIT_RETURN_IF_ERROR(
        AddFeed(fed, declares ? std::optional(meta.PlaceholderSpec(node)) : std::nullopt, program,
                replacements));
  }
  GRAPHKIT_RETURN_IF_ERROR(Complete(meta, replacements, inliner, program, stop));
  return program;
}

absl::StatusOr<Program> Prune(const MetaGraph& meta, const FunctionName& function,
                              const StopCondition& stop, bool is_under_xla) {
  Program program;
  GRAPHKIT_ASSIGN_OR_RETURN(program.graph, Instantiate(meta, function, FindSignature));
  const Graph& body = program.graph;
  for (const NodeId id : NodesWithRole(body, Node::Role::kResult))
    program.fetches.push_back(body.node(id).inputs[0]);
  program.targets = EffectsOf(body, FindSignature);
  Replacements replacements;
  for (const NodeId id : NodesWithRole(body, Node::Role::kArgument)) {
    const Spec accepts = {TypeAttr(body.node(id), "T").value_or(DType::kInvalid),
                          Shape::UnknownRank()};
    GRAPHKIT_RETURN_IF_ERROR(AddFeed({.node = id}, accepts, program, replacements));
  }
  Inliner inliner(meta, program.graph, FindSignature);
  GRAPHKIT_RETURN_IF_ERROR(Complete(meta, replacements, inliner, program, stop, is_under_xla),
                           "function ", Quote(function.name));
  return program;
}

}  // namespace graphkit
