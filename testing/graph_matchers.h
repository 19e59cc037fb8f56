// Matchers for whole graphs. node_patterns.h has those for parts of one.
//
//   EXPECT_THAT(Rewrite(graph), EqualsGraph(expected, {.ignore_names = true}));
#pragma once

#include <map>
#include <string>

#include "graphkit/graph/divergence/compare_runs.h"
#include "graphkit/graph/divergence/recording.h"
#include "graphkit/proto/meta_graph.pb.h"
#include "graphkit/testing/matcher.h"

namespace graphkit::test {

// What these matchers take, on either side: a Model, a GraphBuilder, a GraphDef or a MetaGraphDef
// (ours or TensorFlow's), the text of one, or a StatusOr of any of them.
class AnyGraph {
 public:
  // NOLINTBEGIN(google-explicit-constructor): converting is this class's job.
  AnyGraph(const Model& model) : model_(model) {}
  AnyGraph(const GraphBuilder& builder);
  AnyGraph(const google::protobuf::Message& message) : model_(Model::FromProto(message)) {}
  AnyGraph(const std::string& text) : model_(Model::Parse(text, "text")) {}
  AnyGraph(const char* text) : AnyGraph(std::string(text)) {}
  template <typename T>
  AnyGraph(const absl::StatusOr<T>& result)
      : AnyGraph(result.ok() ? AnyGraph(*result) : AnyGraph(result.status())) {}
  // NOLINTEND(google-explicit-constructor)

  // Of a GraphBuilder, its GraphDef.
  const absl::StatusOr<Model>& model() const { return model_; }
  // Fails for a mere GraphDef.
  absl::StatusOr<Model> WithMetadata() const;

 private:
  explicit AnyGraph(const absl::Status& error) : model_(error) {}

  absl::StatusOr<Model> model_;
  std::optional<absl::StatusOr<Model>> meta_graph_;  // Of a GraphBuilder.
};

using GraphMatcher = internal::MatcherOf<AnyGraph>;

// By graphdiff's rules, and with its report, from the expected graph to the actual one.
GraphMatcher EqualsGraph(const AnyGraph& expected, const DiffOptions& options = {},
                         Location location = Location::current());
// The same, where both must have signatures, collections and a saver to compare.
GraphMatcher EqualsMetaGraph(const AnyGraph& expected, const DiffOptions& options = {},
                             Location location = Location::current());

// The outputs agree, by default on seeded random inputs. A failure says where the two part.
// A GraphBuilder that has variables must be saved and loaded first, to give them values.
GraphMatcher ComputesSameAs(const AnyGraph& expected, const RunDiffOptions& options = {},
                            Location location = Location::current());
// The same against what another runtime computed.
GraphMatcher ComputesSameAs(const Recording& expected, const RunDiffOptions& options = {},
                            Location location = Location::current());

// All that follows looks into functions too. A node of one is named "function/node".

// From the names of nodes to their ops. There may be other nodes.
using OpsByName = std::map<std::string, std::string>;
GraphMatcher HasOps(const OpsByName& ops, Location location = Location::current());
// The same check, which gives the nodes.
absl::StatusOr<std::map<std::string, proto::NodeDef>> FindOps(const AnyGraph& graph,
                                                              const OpsByName& ops);
absl::StatusOr<proto::NodeDef> FindNodeDef(const AnyGraph& graph, const std::string& name);

// An op that neither TensorFlow nor the graph knows is taken for a slip, and fails the test.
GraphMatcher ContainsOp(const std::string& op, Location location = Location::current());
GraphMatcher HasOpCount(const std::string& op, const ::testing::Matcher<int64_t>& count,
                        Location location = Location::current());
absl::StatusOr<std::map<std::string, int64_t>> CountOps(const AnyGraph& graph);

// For a graph that is yet to be built, there is GraphOptions::producer_version.
inline void SetProducerVersion(proto::GraphDef& graph, int version) {
  graph.mutable_versions()->set_producer(version);
}

}  // namespace graphkit::test
