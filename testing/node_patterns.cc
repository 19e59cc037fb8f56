#include "graphkit/testing/node_patterns.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "graphkit/graph/formats/frontend.h"
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/ops/registry.h"

namespace graphkit::test {
namespace {

using internal::Verdict;

// How much it says about a node that a pattern holds.
constexpr int kDetail = 1;
constexpr int kOp = 3;
constexpr int kName = 6;

// `text` follows "a node", as in `whose op is "Relu"`.
NodePattern Pattern(const std::string& text, int weight,
                    const std::function<Verdict(const GraphNode&)>& check) {
  const auto ask = [=](const GraphNode& node) {
    Verdict verdict = check(node);
    if (verdict.matches && node.likeness != nullptr) *node.likeness += weight;
    return verdict;
  };
  return internal::MatcherOf<GraphNode>({.yes = text, .no = Cat("not (", text, ")")}, ask,
                                        Location::current());
}

std::string Text(const NodePattern& pattern) {
  return ::testing::DescribeMatcher<const GraphNode&>(pattern);
}

std::string Text(const std::vector<NodePattern>& patterns, absl::string_view separator) {
  return absl::StrJoin(patterns, separator,
                       [](std::string* out, const NodePattern& pattern) { *out += Text(pattern); });
}

std::string Text(const GraphNode& node) {
  return Cat(Quote(node.full_name()), " (", Printable(node.node().op), ")");
}

// gMock's own matchers may give no reason.
Verdict Explain(const NodePattern& pattern, const GraphNode& node) {
  Verdict verdict = internal::Ask(pattern, node);
  if (!verdict.matches && verdict.why.empty())
    verdict.why = Cat("which is no node ", Text(pattern));
  return verdict;
}

NodePattern Field(const std::string& what, int weight, absl::string_view Node::* field,
                  const TextMatcher& matcher) {
  const std::string wanted = ::testing::DescribeMatcher<const std::string&>(matcher);
  return Pattern(Cat("whose ", what, " ", wanted), weight, [=](const GraphNode& node) {
    const std::string value(node.node().*field);
    return Verdict{.matches = matcher.Matches(value),
                   .why = Cat("whose ", what, " is ", Quote(value))};
  });
}

GraphNode At(GraphNode node, Endpoint at) {
  node.at = at;
  return node;
}

// Without arguments and results. A null `function` is the main graph.
void AddNodesOf(const MetaGraph& meta, const Function* function, std::vector<GraphNode>& nodes) {
  for (GraphNode node = {.meta = &meta, .function = function, .at = {.node = 0}};
       node.at.node < node.graph().size(); ++node.at.node) {
    if (node.node().role == Node::Role::kOp) nodes.push_back(node);
  }
}

// Whether one of `candidates` fits. If none does, it tells of the nearest.
Verdict Search(const std::vector<GraphNode>& candidates, const NodePattern& pattern,
               int* likeness) {
  Verdict nearest = {.why = "there are none"};
  int best = -1;
  for (GraphNode candidate : candidates) {
    int own = 0;
    candidate.likeness = &own;
    const Verdict verdict = Explain(pattern, candidate);
    if (!verdict.matches && own <= best) continue;
    best = own;
    nearest = {.matches = verdict.matches,
               .why = verdict.matches ? Text(candidate) + " fits"
                                      : Cat("the nearest is ", Text(candidate), ", ", verdict.why)};
    if (verdict.matches) break;
  }
  if (likeness != nullptr) *likeness += std::max(best, 0);
  return nearest;
}

NodePattern Reads(const std::string& what, const NodePattern& pattern,
                  std::vector<Endpoint> (*sources)(const Node&)) {
  return Pattern(Cat("among whose ", what, " is one (", Text(pattern), ")"), kDetail,
                 [=](const GraphNode& node) {
                   std::vector<GraphNode> inputs;
                   for (const Endpoint source : sources(node.node()))
                     inputs.push_back(At(node, source));
                   Verdict verdict = Search(inputs, pattern, node.likeness);
                   verdict.why = Cat("among whose ", what, " ", verdict.why);
                   return verdict;
                 });
}

// Encoded.
std::optional<std::string> AttrOrDefault(const GraphNode& node, const std::string& name) {
  if (const Attr* attr = node.node().FindAttr(name)) {
    return attr->elements.empty() ? std::string(attr->encoded)
                                  : EncodeAttr(DecodeAttr(node.graph(), *attr).value());
  }
  const proto::OpDef* signature = node.meta->FindOpSignature(node.node().op);
  if (signature == nullptr) signature = FindSignature(node.node().op);
  if (signature == nullptr) return std::nullopt;
  for (const proto::OpDef::AttrDef& def : signature->attr()) {
    if (def.name() == name && def.has_default_value()) return SerializeBinary(def.default_value());
  }
  return std::nullopt;
}

// C++ has no way to write some kinds of attr apart from others.
bool IsSame(AttrData actual, const AttrData& expected) {
  const auto* list = std::get_if<Dims>(&expected);
  if (const auto* shape = std::get_if<Shape>(&actual); shape != nullptr && list != nullptr)
    return *shape == Shape(*list);
  const auto* whole = std::get_if<int64_t>(&expected);
  if (const auto* number = std::get_if<float>(&actual); number != nullptr && whole != nullptr)
    return *number == static_cast<float>(*whole);
  return actual.Settle(expected.kind()) && EncodeAttr(actual) == EncodeAttr(expected);
}

}  // namespace

std::string GraphNode::full_name() const {
  return function != nullptr ? Cat(function->name, "/", node().name) : std::string(node().name);
}

void PrintTo(const GraphNode& node, std::ostream* out) { *out << Text(node); }

absl::StatusOr<std::vector<GraphNode>> internal::NodesOf(const AnyGraph& graph) {
  GRAPHKIT_RETURN_IF_ERROR(graph.model().status());
  GRAPHKIT_ASSIGN_OR_RETURN(const MetaGraph* meta, graph.model()->MainGraph());
  std::vector<GraphNode> nodes;
  AddNodesOf(*meta, nullptr, nodes);
  for (const Function& function : meta->functions()) AddNodesOf(*meta, &function, nodes);
  return nodes;
}

NodePattern internal::AllHold(const std::vector<NodePattern>& patterns) {
  return Pattern(Text(patterns, " and "), 0, [patterns](const GraphNode& node) {
    std::vector<std::string> faults;
    for (const NodePattern& pattern : patterns) {
      if (const Verdict verdict = Explain(pattern, node); !verdict.matches)
        faults.push_back(verdict.why);
    }
    return Verdict{.matches = faults.empty(), .why = absl::StrJoin(faults, ", and ")};
  });
}

NodePattern internal::InputsMatch(const std::vector<NodePattern>& patterns) {
  const auto check = [patterns](const GraphNode& node) {
    const auto& inputs = node.node().inputs;
    if (inputs.size() != patterns.size())
      return Verdict{.why = "which has " + Plural(std::ssize(inputs), "input")};
    std::vector<std::string> faults;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const GraphNode input = At(node, inputs[i]);
      if (const Verdict verdict = Explain(patterns[i], input); !verdict.matches)
        faults.push_back(Cat("whose input ", i, " is ", Text(input), ", ", verdict.why));
    }
    return Verdict{.matches = faults.empty(), .why = absl::StrJoin(faults, ", and ")};
  };
  return Pattern(Cat("with the inputs (", Text(patterns, "; "), ")"), kDetail, check);
}

GraphMatcher internal::SomeNodeMatches(const NodePattern& pattern) {
  const auto check = [pattern](const AnyGraph& graph) -> absl::StatusOr<Verdict> {
    GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<GraphNode> nodes, NodesOf(graph));
    Verdict verdict = Search(nodes, pattern, nullptr);
    verdict.why.insert(0, "among whose nodes ");
    return verdict;
  };
  return {{.yes = "has a node " + Text(pattern), .no = "has no node " + Text(pattern)},
          check,
          Location::current()};
}

NodePattern internal::AttrMatches(const std::string& name, const std::string& wanted,
                                  const std::function<Verdict(AttrData)>& check) {
  const auto ask = [=](const GraphNode& node) {
    const std::optional<std::string> encoded = AttrOrDefault(node, name);
    if (!encoded) return Verdict{.why = "which has no attr " + Quote(name)};
    const absl::StatusOr<AttrData> value = DecodeAttr(Bytes::Own(*encoded));
    Verdict verdict = check == nullptr ? Verdict{.matches = true}
                      : value.ok()     ? check(*value)
                                       : Verdict{.why = std::string(value.status().message())};
    verdict.why = Continued(Cat("whose ", name, " is ", FormatAttr(*encoded)), verdict.why);
    return verdict;
  };
  return Pattern(Cat("with an attr ", name, wanted.empty() ? "" : " ", wanted), kDetail, ask);
}

NodePattern OpIs(const TextMatcher& op) { return Field("op", kOp, &Node::op, op); }
NodePattern NameIs(const TextMatcher& name) { return Field("name", kName, &Node::name, name); }
NodePattern DeviceIs(const TextMatcher& device) {
  return Field("device", kDetail, &Node::device, device);
}

NodePattern FunctionIs(const TextMatcher& name) {
  const std::string wanted = ::testing::DescribeMatcher<const std::string&>(name);
  return Pattern("whose function " + wanted, kDetail, [name](const GraphNode& node) {
    if (node.function == nullptr)
      return Verdict{.matches = name.Matches(""), .why = "which is in the main graph"};
    return Verdict{.matches = name.Matches(node.function->name),
                   .why = "whose function is " + Quote(node.function->name)};
  });
}

NodePattern IsReturned() {
  return Pattern("that its function returns", kDetail, [](const GraphNode& node) {
    for (const Node& user : node.graph().nodes()) {
      if (user.role == Node::Role::kResult && !user.inputs.empty() &&
          user.inputs[0].node == node.at.node)
        return Verdict{.matches = true, .why = "which is returned as " + Quote(user.name)};
    }
    return Verdict{.why = "which is not returned"};
  });
}

NodePattern Calls(const NodePattern& pattern) {
  const auto check = [pattern](const GraphNode& node) {
    std::vector<GraphNode> inner;
    for (const Function* body :
         Frontend::Of(*node.meta).BodiesOf(*node.meta, node.graph(), node.node()))
      AddNodesOf(*node.meta, body, inner);
    Verdict verdict = Search(inner, pattern, node.likeness);
    verdict.why.insert(0, "among the nodes that it calls ");
    return verdict;
  };
  return Pattern(Cat("that calls a node (", Text(pattern), ")"), kDetail, check);
}

NodePattern HasInput(const NodePattern& pattern) {
  return Reads("inputs", pattern, [](const Node& node) {
    return std::vector(node.inputs.begin(), node.inputs.end());
  });
}

NodePattern HasControlInput(const NodePattern& pattern) {
  return Reads("control inputs", pattern, [](const Node& node) {
    std::vector<Endpoint> sources;
    for (const NodeId id : node.controls) sources.push_back({.node = id});
    return sources;
  });
}

NodePattern PortIs(int32_t port) {
  return Pattern(Cat("read at output ", port), kDetail, [port](const GraphNode& node) {
    return Verdict{.matches = node.at.port == port,
                   .why = Cat("which is read at output ", node.graph().PortName(node.at.port))};
  });
}

NodePattern HasAttr(const std::string& name) { return internal::AttrMatches(name, "", nullptr); }

NodePattern HasAttr(const std::string& name, const AttrData& value) {
  return internal::AttrMatches(
      name, "of " + FormatAttr(EncodeAttr(value)),
      [value](AttrData actual) { return Verdict{.matches = IsSame(std::move(actual), value)}; });
}

}  // namespace graphkit::test
