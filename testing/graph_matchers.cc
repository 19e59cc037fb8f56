#include "graphkit/testing/graph_matchers.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "graphkit/graph/diff/diff.h"
#include "graphkit/graph/formats/onnx/frontend.h"
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/model/storage.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/graph/report/text.h"
#include "graphkit/kernels/base/suggest.h"
#include "graphkit/testing/node_patterns.h"

namespace graphkit::test {
namespace {

using internal::Verdict;

// With `run`, only the outputs count.
absl::StatusOr<Verdict> Equality(const absl::StatusOr<Model>& expected,
                                 const absl::StatusOr<Model>& actual, const DiffOptions& options,
                                 const RunDiffOptions* run = nullptr) {
  GRAPHKIT_RETURN_IF_ERROR(expected.status(), "the expected graph");
  GRAPHKIT_RETURN_IF_ERROR(actual.status(), "the actual graph");
  GRAPHKIT_ASSIGN_OR_RETURN(Diff diff, run != nullptr ? CompareRuns(*expected, *actual, *run)
                                                      : Compare(*expected, *actual, options));
  if (diff.run ? diff.run->outputs_agree : diff.equal())
    return Verdict{.matches = true, .why = diff.run ? absl::StrJoin(diff.run->warnings, "; ") : ""};
  if (expected->path().empty()) diff.a = "expected";
  if (actual->path().empty()) diff.b = "actual";
  return Verdict{.why = Cat("which differs:\n", absl::StripTrailingAsciiWhitespace(
                                                    ToText(diff, {.by_node = !diff.run})))};
}

// A line for each node that is absent or has another op.
absl::StatusOr<std::vector<std::string>> Faults(const AnyGraph& graph, const OpsByName& ops) {
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<GraphNode> nodes, internal::NodesOf(graph));
  std::map<std::string, absl::string_view> present;
  std::vector<absl::string_view> names;
  names.reserve(nodes.size());
  for (const GraphNode& node : nodes)
    names.emplace_back(present.emplace(node.full_name(), node.node().op).first->first);
  std::vector<std::string> faults;
  for (const auto& [name, op] : ops) {
    if (const auto found = present.find(name); found == present.end()) {
      faults.push_back(Cat("there is no node ", Quote(name), DidYouMean(name, names)));
    } else if (!op.empty() && found->second != op) {
      faults.push_back(Cat(Quote(name), " has the op ", Printable(found->second), ", not ", op));
    }
  }
  return faults;
}

absl::StatusOr<proto::GraphDef> MainGraphDef(const Model& model) {
  GRAPHKIT_RETURN_IF_ERROR(graphkit::internal::ExpectTensorFlow(model, "searched for a NodeDef"));
  proto::SavedModel saved;
  google::protobuf::Message* message = &saved;
  if (model.kind() == ModelKind::kMetaGraph) message = saved.add_meta_graphs();
  if (model.kind() == ModelKind::kGraphDef) message = saved.add_meta_graphs()->mutable_graph_def();
  GRAPHKIT_REQUIRE(ParseBinary(model.binary(), *message), "the graph does not parse");
  GRAPHKIT_ASSIGN_OR_RETURN(const MetaGraph* main, model.MainGraph());
  for (const proto::MetaGraphDef& meta : saved.meta_graphs()) {
    if (std::ranges::is_permutation(meta.meta_info_def().tags(), main->tags()))
      return meta.graph_def();
  }
  return NotFound("there is no graph");
}

GraphMatcher Counting(const std::string& op, const ::testing::Matcher<int64_t>& count,
                      const internal::Description& description, Location location) {
  const auto check = [=](const AnyGraph& graph) -> absl::StatusOr<Verdict> {
    GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<GraphNode> nodes, internal::NodesOf(graph));
    std::vector<std::string> names;
    std::vector<absl::string_view> ops;
    for (const GraphNode& node : nodes) {
      if (node.node().op == op) names.push_back(Quote(node.full_name()));
      if (std::ranges::count(ops, node.node().op) == 0) ops.push_back(node.node().op);
    }
    const Model& model = *graph.model();
    const proto::OpDef* signature =
        IsTensorFlow(model.kind()) ? FindSignature(op)
        : model.kind() == ModelKind::kOnnx
            ? onnx::FindSignature(onnx::kStandardDomain, op, onnx::kNewestOpset)
            : Frontend::Of(model).FindSignature(op);
    GRAPHKIT_REQUIRE(!names.empty() || signature != nullptr, "there is no such op as ", Quote(op),
                     DidYouMean(op, ops));
    constexpr size_t kListed = 5;
    std::ranges::sort(ops);
    return Verdict{.matches = count.Matches(std::ssize(names)),
                   .why = names.empty()
                              ? "which has none; its ops are " + Printable(absl::StrJoin(ops, ", "))
                              : Cat("which has ", names.size(), ": ",
                                    absl::StrJoin(absl::MakeSpan(names).subspan(0, kListed), ", "),
                                    names.size() > kListed ? ", ..." : "")};
  };
  return {description, check, location};
}

}  // namespace

AnyGraph::AnyGraph(const GraphBuilder& builder)
    : model_(builder.ToModel(ModelKind::kGraphDef)), meta_graph_(builder.ToModel()) {}

absl::StatusOr<Model> AnyGraph::WithMetadata() const {
  if (meta_graph_) return *meta_graph_;
  GRAPHKIT_REQUIRE(!model_.ok() || model_->kind() != ModelKind::kGraphDef,
                   "it is a GraphDef, not a MetaGraph: use EqualsGraph()");
  return model_;
}

GraphMatcher EqualsGraph(const AnyGraph& expected, const DiffOptions& options, Location location) {
  return {
      {.yes = "equals the expected graph", .no = "differs from the expected graph"},
      [=](const AnyGraph& actual) { return Equality(expected.model(), actual.model(), options); },
      location};
}

GraphMatcher EqualsMetaGraph(const AnyGraph& expected, const DiffOptions& options,
                             Location location) {
  return {{.yes = "equals the expected MetaGraph", .no = "differs from the expected MetaGraph"},
          [=](const AnyGraph& actual) {
            return Equality(expected.WithMetadata(), actual.WithMetadata(), options);
          },
          location};
}

GraphMatcher ComputesSameAs(const AnyGraph& expected, const RunDiffOptions& options,
                            Location location) {
  const auto whole = [](const AnyGraph& graph) {
    return graph.WithMetadata().ok() ? graph.WithMetadata() : graph.model();
  };
  return {{.yes = "computes the same as the expected graph",
           .no = "computes something other than the expected graph"},
          [=](const AnyGraph& actual) {
            return Equality(whole(expected), whole(actual), {}, &options);
          },
          location};
}

GraphMatcher ComputesSameAs(const Recording& expected, const RunDiffOptions& options,
                            Location location) {
  const auto check = [=](const AnyGraph& actual) -> absl::StatusOr<Verdict> {
    GRAPHKIT_ASSIGN_OR_RETURN(const Model model,
                              actual.WithMetadata().ok() ? actual.WithMetadata() : actual.model());
    GRAPHKIT_ASSIGN_OR_RETURN(const Diff diff, CompareWithRecording(model, expected, options));
    if (diff.run->outputs_agree)
      return Verdict{.matches = true, .why = absl::StrJoin(diff.run->warnings, "; ")};
    return Verdict{.why =
                       Cat("which differs:\n", absl::StripTrailingAsciiWhitespace(ToText(diff)))};
  };
  return {{.yes = "computes what was recorded", .no = "computes something other than was recorded"},
          check,
          location};
}

GraphMatcher HasOps(const OpsByName& ops, Location location) {
  const auto check = [ops](const AnyGraph& graph) -> absl::StatusOr<Verdict> {
    GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<std::string> faults, Faults(graph, ops));
    return Verdict{.matches = faults.empty(),
                   .why = faults.empty() ? "" : "where\n  " + absl::StrJoin(faults, "\n  ")};
  };
  const std::string list = absl::StrJoin(ops, ", ", [](std::string* out, const auto& entry) {
    *out += Cat(Quote(entry.first), " (", entry.second, ")");
  });
  return {
      {.yes = "has the nodes " + list, .no = "lacks one of the nodes " + list}, check, location};
}

absl::StatusOr<std::map<std::string, proto::NodeDef>> FindOps(const AnyGraph& graph,
                                                              const OpsByName& ops) {
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<std::string> faults, Faults(graph, ops));
  if (!faults.empty()) return NotFound(absl::StrJoin(faults, "\n"));
  GRAPHKIT_ASSIGN_OR_RETURN(const proto::GraphDef def, MainGraphDef(*graph.model()));
  std::map<std::string, proto::NodeDef> found;
  const auto search = [&](const std::string& prefix, const auto& nodes) {
    for (const proto::NodeDef& node : nodes) {
      if (const std::string name = Cat(prefix, node.name()); ops.contains(name))
        found.emplace(name, node);
    }
  };
  search("", def.node());
  for (const proto::FunctionDef& function : def.library().function())
    search(Cat(function.signature().name(), "/"), function.node_def());
  return found;
}

absl::StatusOr<proto::NodeDef> FindNodeDef(const AnyGraph& graph, const std::string& name) {
  GRAPHKIT_ASSIGN_OR_RETURN(const auto found, FindOps(graph, {{name, ""}}));
  return found.at(name);
}

GraphMatcher ContainsOp(const std::string& op, Location location) {
  return Counting(op, ::testing::Gt(0),
                  {.yes = "contains the op " + op, .no = "does not contain the op " + op},
                  location);
}

GraphMatcher HasOpCount(const std::string& op, const ::testing::Matcher<int64_t>& count,
                        Location location) {
  const auto describe = [&](bool negated) {
    return Cat("has a number of ", op, " nodes that ",
               ::testing::DescribeMatcher<int64_t>(count, negated));
  };
  return Counting(op, count, {.yes = describe(false), .no = describe(true)}, location);
}

absl::StatusOr<std::map<std::string, int64_t>> CountOps(const AnyGraph& graph) {
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<GraphNode> nodes, internal::NodesOf(graph));
  std::map<std::string, int64_t> counts;
  for (const GraphNode& node : nodes) ++counts[std::string(node.node().op)];
  return counts;
}

}  // namespace graphkit::test
