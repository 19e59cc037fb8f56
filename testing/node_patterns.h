// Patterns for a node and what it reads. They are gMock matchers, so `_`, AnyOf() and Not() work.
//
//   EXPECT_THAT(graph, HasNode(OpIs("Relu"), InputsAre(NodeWith(OpIs("BiasAdd"))),
//                              HasAttr("T", DType::kFloat32)));
#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include "graphkit/graph/model/attr_data.h"
#include "graphkit/testing/graph_matchers.h"
#include "graphkit/testing/status_matchers.h"

namespace graphkit::test {

// What a pattern looks at. It is valid while the matcher is being asked.
struct GraphNode {
  const Node& node() const { return graph().node(at.node); }
  const Graph& graph() const { return function != nullptr ? function->body : meta->graph(); }
  std::string full_name() const;

  const MetaGraph* meta = nullptr;
  const Function* function = nullptr;  // Null in the main graph.
  Endpoint at;                         // For an input, the output that is read.
  int* likeness = nullptr;             // Patterns that hold add to it, to find the nearest miss.
};

void PrintTo(const GraphNode& node, std::ostream* out);

using NodePattern = ::testing::Matcher<const GraphNode&>;

namespace internal {

// Of the main graph and then of each function. They point into `graph`.
absl::StatusOr<std::vector<GraphNode>> NodesOf(const AnyGraph& graph);
NodePattern AllHold(const std::vector<NodePattern>& patterns);
NodePattern InputsMatch(const std::vector<NodePattern>& patterns);
GraphMatcher SomeNodeMatches(const NodePattern& pattern);
NodePattern AttrMatches(const std::string& name, const std::string& wanted,
                        const std::function<Verdict(AttrData)>& check);

}  // namespace internal

// Some node, in the main graph or in a function, fits all the patterns.
template <typename... Patterns>
GraphMatcher HasNode(const Patterns&... patterns) {
  return internal::SomeNodeMatches(internal::AllHold({NodePattern(patterns)...}));
}

template <typename... Patterns>
NodePattern NodeWith(const Patterns&... patterns) {
  return internal::AllHold({NodePattern(patterns)...});
}

// These take a string, or a matcher of one.
NodePattern OpIs(const TextMatcher& op);
NodePattern NameIs(const TextMatcher& name);
NodePattern DeviceIs(const TextMatcher& device);

// The function that the node is in; "" for the main graph. TensorFlow ends each name with a
// counter, so match a part of it: FunctionIs(HasSubstr("while_body")).
NodePattern FunctionIs(const TextMatcher& name);
// The node's function returns one of its outputs.
NodePattern IsReturned();
// A node fits `pattern` in a function that this one runs: as a call, a branch or a loop's body.
NodePattern Calls(const NodePattern& pattern);

// One pattern for each data input, in order.
template <typename... Patterns>
NodePattern InputsAre(const Patterns&... patterns) {
  return internal::InputsMatch({NodePattern(patterns)...});
}
// At any position.
NodePattern HasInput(const NodePattern& pattern);
NodePattern HasControlInput(const NodePattern& pattern);
// Of an input: which output of its node it is.
NodePattern PortIs(int32_t port);

// An attr that is left out has its default.
NodePattern HasAttr(const std::string& name);
NodePattern HasAttr(const std::string& name, const AttrData& value);
// With a matcher: HasAttr<int64_t>("N", Gt(2)), HasAttr<Tensor>("value", TensorNear(0.5)).
template <typename T>
NodePattern HasAttr(const std::string& name,
                    const ::testing::Matcher<const std::type_identity_t<T>&>& matcher) {
  const auto check = [matcher](AttrData value) {
    return value.Settle(AttrData(T{}).kind()) ? internal::Ask(matcher, std::get<T>(value))
                                              : internal::Verdict{.why = "of another kind"};
  };
  return internal::AttrMatches(name, "that " + ::testing::DescribeMatcher<const T&>(matcher),
                               check);
}

}  // namespace graphkit::test
