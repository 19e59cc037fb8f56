#include "graphkit/graph/builder/draft/control_flow_v1.h"

#include <algorithm>

#include "graphkit/graph/builder/draft/context.h"
#include "graphkit/graph/formats/tensorflow/functions.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/edit.h"

namespace graphkit::internal {
namespace {

class Lowering {
 public:
  explicit Lowering(absl::string_view name)
      : draft_(*Context::Current().draft),
        scope_(draft_.UniqueName(Cat(Context::Current().scope, name))) {}

  const std::string& scope() const { return scope_; }
  Graph& graph() { return draft_.graph(); }

  // A node with `outputs` outputs like its first input, or else like `spec`.
  NodeId Add(absl::string_view op, const std::vector<Endpoint>& inputs, Attrs attrs = {},
             int outputs = 1, std::optional<Spec> spec = {}) {
    if (!spec) spec = draft_.Find(inputs[0])->spec();
    if (op != "LoopCond") attrs.Add("T", spec->dtype);
    return draft_.Add(draft_.UniqueName(Cat(scope_, "/", op)), op, inputs, attrs,
                      Knowns(outputs, KnownSpec(*spec)));
  }

  NodeId Merge(Endpoint a, Endpoint b, const Spec& spec) {
    return Add("Merge", {a, b}, {{"N", 2}}, 1, spec);
  }
  NodeId Switch(Endpoint value, Endpoint predicate) {
    return Add("Switch", {value, predicate}, {}, 2);
  }

  // A copy of `value` that waits for what the context says, and so makes all that follows it wait.
  absl::StatusOr<Endpoint> Admit(Endpoint value, bool is_stateful) {
    const Spec spec = draft_.Find(value)->spec();
    GRAPHKIT_ASSIGN_OR_RETURN(
        const NodeId id, AddInContext(draft_.UniqueName(scope_ + "/Identity"), "Identity", {value},
                                      {{"T", spec.dtype}}, {KnownSpec(spec)}, is_stateful));
    return Endpoint{.node = id};
  }

  // Copies the body. Nothing in it runs unless `pivot` does, and its results wait for its effects.
  absl::StatusOr<std::vector<Endpoint>> Splice(const Trace& trace, absl::string_view name,
                                               const std::vector<Endpoint>& arguments,
                                               NodeId pivot) {
    GRAPHKIT_RETURN_IF_ERROR(draft_.definitions.Merge(trace.draft().definitions));
    const Graph& body = trace.draft().graph();
    std::vector<Endpoint> ids(body.size());
    for (size_t i = 0; const NodeId argument : NodesWithRole(body, Node::Role::kArgument))
      ids[argument] = arguments[i++];
    const std::string prefix = Cat(scope_, "/", name, "/");
    CopyNodes(body, prefix, graph(), ids);
    draft_.known().resize(graph().size());
    for (const NodeId id : NodesWithRole(body, Node::Role::kOp)) {
      draft_.known()[ids[id].node] = trace.draft().known()[id];
      Node& copy = graph().node(ids[id].node);
      const auto is_argument = [&](Endpoint input) {
        return body.node(input.node).role == Node::Role::kArgument;
      };
      // One with a control input but no other is in an inner branch or loop, which has its own
      // pivot.
      if (copy.inputs.empty() ? copy.controls.empty()
                              : std::ranges::any_of(body.node(id).inputs, is_argument))
        copy.controls.push_back(pivot);
      if (const auto frame = StringAttr(copy, "frame_name"))
        SetAttr(graph(), ids[id].node, "frame_name", prefix + *frame);
    }
    done_ = trace.is_stateful() ? ids[trace.draft().last_effect].node : pivot;
    std::vector<Endpoint> results;
    for (const Endpoint result : trace.results())
      results.push_back(AfterEffects(Copied(ids, result)));
    return results;
  }

  // `value`, once the effects of the last body are done.
  Endpoint AfterEffects(Endpoint value) {
    graph().node(value.node).controls.push_back(done_);
    return value;
  }

  Exprs Finish(const std::vector<NodeId>& outputs, bool is_stateful) {
    if (is_stateful) draft_.last_effect = draft_.is_function ? outputs[0] : kNoNode;
    Exprs exprs;
    for (const NodeId id : outputs) exprs.push_back(draft_.ExprAt({.node = id}));
    return exprs;
  }

 private:
  Draft& draft_;
  const std::string scope_;
  NodeId done_ = kNoNode;
};

}  // namespace

absl::StatusOr<Exprs> LowerCond(const std::vector<Endpoint>& inputs, const Trace& if_true,
                                const Trace& if_false, const std::vector<Spec>& outputs) {
  Lowering cond("cond");
  const bool is_stateful = if_true.is_stateful() || if_false.is_stateful();
  GRAPHKIT_ASSIGN_OR_RETURN(const Endpoint predicate, cond.Admit(inputs[0], is_stateful));
  const NodeId choice = cond.Switch(predicate, predicate);
  std::vector<NodeId> switches;
  for (const Endpoint capture : absl::MakeSpan(inputs).subspan(1))
    switches.push_back(cond.Switch(capture, predicate));

  std::array<std::vector<Endpoint>, 2> results;
  for (const int32_t port : {1, 0}) {
    std::vector<Endpoint> arguments;
    arguments.reserve(switches.size());
    for (const NodeId id : switches) arguments.push_back({.node = id, .port = port});
    const NodeId pivot = cond.Add("Identity", {{.node = choice, .port = port}});
    GRAPHKIT_ASSIGN_OR_RETURN(
        results[port], cond.Splice(port == 1 ? if_true : if_false, port == 1 ? "true" : "false",
                                   arguments, pivot));
    // Without results, there must still be something to wait for.
    if (outputs.empty())
      results[port].push_back(cond.AfterEffects({.node = cond.Add("Identity", {{.node = pivot}})}));
  }
  std::vector<NodeId> merges(results[0].size());
  for (size_t i = 0; i < merges.size(); ++i)
    merges[i] =
        cond.Merge(results[0][i], results[1][i], outputs.empty() ? Spec{DType::kBool} : outputs[i]);
  if (outputs.empty()) Context::Current().draft->known()[merges[0]].clear();
  return cond.Finish(merges, is_stateful);
}

absl::StatusOr<Exprs> LowerWhile(const std::vector<Endpoint>& inputs, const Trace& condition,
                                 const Trace& body, const std::vector<Spec>& outputs) {
  Lowering loop("while");
  const bool is_stateful = condition.is_stateful() || body.is_stateful();
  std::vector<Endpoint> before_test;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool is_carried = i < outputs.size();
    GRAPHKIT_ASSIGN_OR_RETURN(const Endpoint value,
                              is_carried ? loop.Admit(inputs[i], is_stateful) : inputs[i]);
    const Endpoint enter = {.node = loop.Add("Enter", {value},
                                             {{"frame_name", loop.scope()},
                                              {"is_constant", !is_carried},
                                              {"parallel_iterations", 10}})};
    // The Merge's second input is set once there is a NextIteration.
    before_test.push_back(is_carried ? Endpoint{.node = loop.Merge(enter, enter, outputs[i])}
                                     : enter);
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const auto verdict,
                            loop.Splice(condition, "cond", before_test, before_test[0].node));
  const Endpoint goes_on = {.node = loop.Add("LoopCond", verdict)};

  std::vector<Endpoint> in_body = before_test;
  std::vector<NodeId> exits;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const NodeId choice = loop.Switch(before_test[i], goes_on);
    exits.push_back(loop.Add("Exit", {{.node = choice}}));
    in_body[i] = {.node = loop.Add("Identity", {{.node = choice, .port = 1}})};
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const auto next, loop.Splice(body, "body", in_body, in_body[0].node));
  for (size_t i = 0; i < outputs.size(); ++i) {
    const NodeId back = loop.Add("NextIteration", {next[i]});
    loop.graph().node(before_test[i].node).inputs[1] = {.node = back};
  }
  return loop.Finish(exits, is_stateful);
}

}  // namespace graphkit::internal
