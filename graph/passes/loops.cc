#include "graphkit/graph/passes/loops.h"

#include <algorithm>
#include <map>

#include "absl/container/flat_hash_set.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/topology.h"
#include "graphkit/graph/ops/control/control.h"
#include "graphkit/graph/ops/core/node_traits.h"

namespace graphkit {
namespace {

bool IsEnter(const Node& node) { return KindOf(node) == OpKind::kEnter; }

// Where a node's outputs are.
struct Nesting {
  friend bool operator==(const Nesting&, const Nesting&) = default;

  int depth = 0;
  int loop = -1;  // The outermost.
};

// The nodes of one loop.
struct Loop {
  std::string name;
  std::vector<NodeId> enters;
  std::vector<NodeId> inside;
  std::vector<NodeId> exits;
};

// Spreads forward from the nodes without inputs, which are outside every loop.
class LoopFinder {
 public:
  explicit LoopFinder(const Program& program)
      : program_(program), arrives_(program.graph.size()), places_(program.graph.size()) {}

  absl::StatusOr<std::vector<Loop>> Run() && {
    const Graph& graph = program_.graph;
    const Fanout fanout(graph);
    std::vector<bool> needed(graph.size(), false);
    std::vector<NodeId> reached;
    for (const NodeId id : program_.order) {
      needed[id] = true;
      if (graph.node(id).inputs.empty() && graph.node(id).controls.empty()) reached.push_back(id);
    }
    for (size_t next = 0; next < reached.size(); ++next) {
      const NodeId source = reached[next];
      for (const Use use : fanout.of(source)) {
        if (!needed[use.consumer]) continue;
        if (!arrives_[use.consumer]) reached.push_back(use.consumer);
        GRAPHKIT_RETURN_IF_ERROR(Arrive(use.consumer, places_[source]),
                                 Describe(graph.node(use.consumer)));
      }
    }
    for (const NodeId id : program_.order) {
      const Node& node = graph.node(id);
      GRAPHKIT_REQUIRE(arrives_[id] || (node.inputs.empty() && node.controls.empty()),
                       Describe(node), ": is on a cycle that nothing enters");
    }
    for (const Endpoint fetch : program_.fetches)
      GRAPHKIT_RETURN_IF_ERROR(ExpectOutside(fetch.node));
    for (const NodeId target : program_.targets) GRAPHKIT_RETURN_IF_ERROR(ExpectOutside(target));
    return std::move(loops_);
  }

 private:
  absl::Status Arrive(NodeId id, Nesting from) {
    if (arrives_[id]) {
      GRAPHKIT_REQUIRE(from == *arrives_[id], "has inputs from inside and from outside a loop");
      return absl::OkStatus();
    }
    const Node& node = program_.graph.node(id);
    const bool is_exit = KindOf(node) == OpKind::kExit;
    GRAPHKIT_REQUIRE(!(is_exit || IsEnter(node) || KindOf(node) == OpKind::kNextIteration) ||
                         node.inputs.size() == 1,
                     "must have one input");
    GRAPHKIT_REQUIRE(from.depth > 0 || !is_exit, "is not in a loop");
    GRAPHKIT_REQUIRE(from.depth < kMaxCallDepth, "loops nest deeper than ", kMaxCallDepth);
    arrives_[id] = from;
    Nesting& place = places_[id] = {
        .depth = from.depth + (IsEnter(node) ? 1 : 0) - (is_exit ? 1 : 0), .loop = from.loop};
    if (from.depth == 0 && place.depth == 1) {
      const std::string name = StringAttr(node, "frame_name").value_or("");
      const auto [entry, is_new] = numbers_.try_emplace(name, loops_.size());
      if (is_new) loops_.push_back({.name = name});
      loops_[place.loop = entry->second].enters.push_back(id);
    } else if (from.depth > 0) {
      loops_[from.loop].inside.push_back(id);
      if (place.depth == 0) loops_[std::exchange(place.loop, -1)].exits.push_back(id);
    }
    return absl::OkStatus();
  }

  absl::Status ExpectOutside(NodeId id) const {
    GRAPHKIT_REQUIRE(places_[id].depth == 0, Describe(program_.graph.node(id)),
                     ": is inside a loop, so it cannot be asked for");
    return absl::OkStatus();
  }

  const Program& program_;
  std::vector<std::optional<Nesting>> arrives_;
  std::vector<Nesting> places_;
  std::map<std::string, int> numbers_;
  std::vector<Loop> loops_;
};

// A value that goes round: a Merge of an Enter and a NextIteration.
struct Carried {
  NodeId merge;
  NodeId enter;
  NodeId next;
};

std::vector<Carried> FindCarried(const Graph& graph, const Loop& loop) {
  const absl::flat_hash_set<NodeId> enters(loop.enters.begin(), loop.enters.end());
  std::vector<Carried> carried;
  for (const NodeId id : loop.inside) {
    const Node& node = graph.node(id);
    if (KindOf(node) != OpKind::kMerge || node.inputs.size() != 2) continue;
    for (const int i : {0, 1}) {
      const Carried value = {
          .merge = id, .enter = node.inputs[i].node, .next = node.inputs[1 - i].node};
      if (enters.contains(value.enter) && KindOf(graph.node(value.next)) == OpKind::kNextIteration)
        carried.push_back(value);
    }
  }
  return carried;
}

// Its feeds are the carried values, then all that enters. The Exits are its first fetches, so that
// they are done with a value before the next round's work takes it over.
Program MakeBody(const Graph& graph, const Loop& loop, const std::vector<Carried>& carried) {
  Program body;
  body.graph.Retain(graph.Share({}).owner);
  absl::flat_hash_map<NodeId, NodeId> ids;
  const auto add_feed = [&](NodeId id) {
    ids[id] = body.Add({.name = graph.node(id).name, .op = "feed"}, {.kind = Step::Kind::kFeed});
    body.feeds.push_back({.node = ids[id]});
  };
  for (const Carried& value : carried) add_feed(value.merge);
  std::ranges::for_each(loop.enters, add_feed);
  for (const NodeId id : loop.inside) {
    if (!ids.contains(id)) ids.try_emplace(id, body.Add(graph.node(id)));
  }
  for (NodeId id = 0; id < body.graph.size(); ++id) {
    for (Endpoint& input : body.graph.node(id).inputs) input.node = ids.at(input.node);
    for (NodeId& control : body.graph.node(id).controls) control = ids.at(control);
  }
  for (const NodeId exit : loop.exits) body.fetches.push_back({.node = ids.at(exit)});
  for (const Carried& value : carried) body.fetches.push_back({.node = ids.at(value.next)});
  for (const Endpoint fetch : body.fetches) body.graph.node(fetch.node).op = "Identity";
  body.Order();
  return body;
}

absl::Status Extract(const Loop& loop, Program& program,
                     absl::FunctionRef<absl::Status(Program&)> finish) {
  Graph& graph = program.graph;
  const std::vector<Carried> carried = FindCarried(graph, loop);
  Program body = MakeBody(graph, loop, carried);
  GRAPHKIT_RETURN_IF_ERROR(finish(body));

  Node node = {.name = graph.Retain(loop.name), .op = FrameLoopOp().name};
  for (const Carried& value : carried) node.inputs.push_back(graph.node(value.enter).inputs[0]);
  for (const NodeId id : loop.enters) {
    const Node& enter = graph.node(id);
    node.inputs.push_back(enter.inputs[0]);
    node.controls.insert(node.controls.end(), enter.controls.begin(), enter.controls.end());
  }
  Step step = {.call = {.op = &FrameLoopOp(), .attrs = {{"carried", std::ssize(carried)}}},
               .loop_body = std::make_shared<const Program>(std::move(body))};
  for (const NodeId id : loop.exits) {
    const std::optional<DType> dtype = TypeAttr(graph.node(id), "T");
    GRAPHKIT_REQUIRE(dtype, Describe(graph.node(id)), ": attr \"T\" is missing");
    step.call.output_dtypes.push_back(*dtype);
  }
  const NodeId whole = program.Add(std::move(node), std::move(step));
  for (int32_t port = 0; const NodeId id : loop.exits) {
    Node& exit = graph.node(id);
    exit.op = "Identity";
    exit.inputs = {{.node = whole, .port = port++}};
    exit.controls.clear();
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ExtractLoops(Program& program, absl::FunctionRef<absl::Status(Program&)> finish) {
  if (std::ranges::none_of(program.order,
                           [&](NodeId id) { return IsEnter(program.graph.node(id)); }))
    return absl::OkStatus();
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Loop> loops, LoopFinder(program).Run());
  for (const Loop& loop : loops) GRAPHKIT_RETURN_IF_ERROR(Extract(loop, program, finish));
  program.Order();
  return absl::OkStatus();
}

}  // namespace graphkit
