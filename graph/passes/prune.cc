#include "graphkit/graph/passes/prune.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_join.h"
#include "graphkit/graph/model/topology.h"
#include "graphkit/graph/ops/registry.h"

namespace graphkit {
namespace {

using Replacements = absl::flat_hash_map<Endpoint, Endpoint>;

absl::Status CheckFeed(const MetaGraph& meta, const Node& node, int port, const Spec& fed) {
  if (!IsPlaceholder(node) && node.op != "PlaceholderWithDefault") return absl::OkStatus();
  GRAPHKIT_REQUIRE(port == 0, Describe(node), ": has no output ", port);
  const Spec wanted = meta.PlaceholderSpec(node);
  GRAPHKIT_REQUIRE(fed.dtype == wanted.dtype && wanted.shape.Admits(fed.shape), Describe(node),
                   ": is fed ", fed, ", but takes ", wanted);
  return absl::OkStatus();
}

// Gives each feed a node of its own, because the node that it replaces may have other outputs.
absl::StatusOr<Replacements> AddFeeds(const MetaGraph& meta, const Request& request,
                                      Program& program) {
  Graph& graph = program.graph;
  Replacements replacements;
  for (const NamedTensor& feed : request.feeds) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Endpoint fed, meta.graph().FindTensor(feed.name), "feed ",
                              Quote(feed.name));
    GRAPHKIT_RETURN_IF_ERROR(CheckFeed(meta, graph.node(fed.node), fed.port, feed.spec));
    const NodeId id = graph.Add({.name = graph.node(fed.node).name, .op = "feed"});
    GRAPHKIT_REQUIRE(replacements.try_emplace(fed, Endpoint{.node = id}).second,
                     Quote(graph.TensorName(fed)), " is fed twice");
    program.feeds.emplace_back(id, feed.spec);
  }
  program.steps.resize(graph.size());
  for (const auto& [id, spec] : program.feeds) program.steps[id].kind = Step::Kind::kFeed;
  return replacements;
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
    if (IsPlaceholder(graph.node(id))) redirect(endpoint);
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

absl::Status CheckNothingDangles(const Program& program, absl::Span<const NodeId> roots) {
  const auto exists = [&](NodeId id) {
    const Node& node = program.graph.node(id);
    return node.role != Node::Role::kMissing
               ? absl::OkStatus()
               : NotFound("needs ", Quote(node.name), ", which is not in the graph");
  };
  for (const NodeId id : program.order)
    GRAPHKIT_RETURN_IF_ERROR(ForEachSource(program.graph.node(id), exists));
  for (const NodeId id : roots) GRAPHKIT_RETURN_IF_ERROR(exists(id), "the run");
  return absl::OkStatus();
}

absl::Status CheckKernelsAndFeeds(const MetaGraph& meta, const Program& program) {
  std::map<absl::string_view, std::vector<absl::string_view>> without_kernel;
  std::vector<std::string> unfed;
  for (const NodeId id : program.order) {
    const Node& node = program.graph.node(id);
    if (IsPlaceholder(node)) {
      unfed.push_back(Cat(Quote(node.name), " (", meta.PlaceholderSpec(node), ")"));
    } else if (program.steps[id].kind != Step::Kind::kFeed && FindOp(node.op) == nullptr) {
      without_kernel[node.op].push_back(node.name);
    }
  }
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

}  // namespace

absl::StatusOr<Program> Prune(const MetaGraph& meta, const Request& request) {
  Program program{.graph = meta.graph()};
  GRAPHKIT_ASSIGN_OR_RETURN(const Replacements replacements, AddFeeds(meta, request, program));
  for (const std::string& name : request.fetches) {
    GRAPHKIT_ASSIGN_OR_RETURN(program.fetches.emplace_back(), meta.graph().FindTensor(name),
                              "fetch ", Quote(name));
  }
  for (const std::string& name : request.targets) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Endpoint target, meta.graph().FindTensor(name), "target ",
                              Quote(name));
    program.targets.push_back(target.node);
  }
  Redirect(replacements, program);

  std::vector<NodeId> roots;
  roots.reserve(program.fetches.size() + program.targets.size());
  for (const Endpoint fetch : program.fetches) roots.push_back(fetch.node);
  roots.insert(roots.end(), program.targets.begin(), program.targets.end());
  program.order = DependencyOrder(program.graph, roots);
  GRAPHKIT_RETURN_IF_ERROR(CheckNothingDangles(program, roots));
  GRAPHKIT_RETURN_IF_ERROR(CheckKernelsAndFeeds(meta, program));
  GRAPHKIT_RETURN_IF_ERROR(CheckNoCycle(program));

  // The order now honours the control edges. As targets, their sources outlive any rewrite.
  for (const NodeId id : program.order) {
    auto& controls = program.graph.node(id).controls;
    program.targets.insert(program.targets.end(), controls.begin(), controls.end());
    controls.clear();
  }
  program.Sweep();
  return program;
}

}  // namespace graphkit
