#include "graphkit/graph/passes/infer.h"

#include <algorithm>

#include "graphkit/graph/ops/core/bind.h"
#include "graphkit/graph/ops/core/composite.h"
#include "graphkit/graph/ops/core/resources.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/graph/passes/deduce.h"

namespace graphkit {
namespace {

// The value, if the step reads a variable that stays as it is.
std::optional<Tensor> ConstantVariable(const Step& step, TensorRefs inputs) {
  if (step.traits().kind != OpKind::kReadVariable || !inputs[0]->is_read_only())
    return std::nullopt;
  auto* cell = inputs[0]->object<VariableCell>();
  std::optional<Tensor> value = cell != nullptr ? cell->ReadAsConstant() : std::nullopt;
  return value && value->dtype() == step.call.output_dtypes[0] ? value : std::nullopt;
}

class Inferrer {
 public:
  Inferrer(Inference level, bool is_provisional, Program& program)
      : level_(level), is_provisional_(is_provisional), program_(program) {}

  absl::Status Run(const Tensors& feeds, const StopCondition& stop) {
    GRAPHKIT_REQUIRE(feeds.size() == program_.feeds.size(), "takes ",
                     Plural(std::ssize(program_.feeds), "argument"), ", but is given ",
                     feeds.size());
    for (size_t i = 0; i < feeds.size(); ++i)
      GRAPHKIT_RETURN_IF_ERROR(Feed(program_.feeds[i], feeds[i]));
    for (const NodeId id : std::exchange(program_.order, {})) {
      GRAPHKIT_RETURN_IF_ERROR(stop.Check());
      const Step::Kind kind = program_.steps[id].kind;
      if (kind != Step::Kind::kFeed && kind != Step::Kind::kConstant)
        GRAPHKIT_RETURN_IF_ERROR(Visit(id), Describe(program_.graph.node(id)));
      program_.order.push_back(id);
    }
    program_.is_bound = true;
    for (Endpoint& fetch : program_.fetches) {
      GRAPHKIT_RETURN_IF_ERROR(DTypeOf(fetch).status());
      fetch = Dereference(fetch, {});
    }
    program_.Sweep();
    return absl::OkStatus();
  }

 private:
  absl::Status Feed(const Program::Feed& feed, const Tensor& value) {
    GRAPHKIT_REQUIRE(!feed.accepts || (value.dtype() == feed.accepts->dtype &&
                                       feed.accepts->shape.Admits(value.shape())),
                     Describe(program_.graph.node(feed.node)), ": is fed ", value.spec(),
                     ", but takes ", *feed.accepts);
    Step& step = program_.steps[feed.node];
    step.outputs = {value};
    if (value.has_data()) step.kind = Step::Kind::kConstant;
    return absl::OkStatus();
  }

  absl::StatusOr<DType> DTypeOf(Endpoint endpoint) const {
    const Tensors& outputs = program_.steps[endpoint.node].outputs;
    GRAPHKIT_REQUIRE(endpoint.port < std::ssize(outputs), "there is no tensor ",
                     Quote(program_.graph.TensorName(endpoint)), ": ",
                     Describe(program_.graph.node(endpoint.node)), " has ",
                     Plural(std::ssize(outputs), "output"));
    return outputs[endpoint.port].dtype();
  }

  // A TensorFlow 1 variable is read just before each use of its value.
  Endpoint Dereference(Endpoint endpoint, Endpoint guard) {
    const DType dtype = program_.value(endpoint)->dtype();
    if (!IsReference(dtype)) return endpoint;
    const Node& source = program_.graph.node(endpoint.node);
    const NodeId id = program_.Add(
        {.name = source.name, .op = "read", .inputs = {endpoint}},
        {.call = {.op = FindOp("ReadVariableOp"), .output_dtypes = {Dereferenced(dtype)}},
         .guard = guard});
    Settle(id).IgnoreError();  // A fault in the variable shows when it is read.
    program_.order.push_back(id);
    return {.node = id};
  }

  absl::Status Bind(NodeId id) {
    DTypes dtypes;
    for (const Endpoint input : program_.graph.node(id).inputs) {
      GRAPHKIT_ASSIGN_OR_RETURN(dtypes.emplace_back(), DTypeOf(input));
    }
    // A loop is bound already, and takes references as they are.
    if (program_.steps[id].loop_body == nullptr) {
      GRAPHKIT_ASSIGN_OR_RETURN(program_.steps[id].call,
                                BindKernel(program_.graph, program_.graph.node(id), dtypes));
      for (size_t i = program_.steps[id].call.takes_reference ? 1 : 0; i < dtypes.size(); ++i) {
        const Endpoint value =
            Dereference(program_.graph.node(id).inputs[i], program_.steps[id].guard);
        program_.graph.node(id).inputs[i] = value;
      }
    }
    const Effect effect = program_.steps[id].call.op->effect;
    if (effect == Effect::kWritesVariable || effect == Effect::kOther)
      program_.targets.push_back(id);
    return absl::OkStatus();
  }

  absl::Status Visit(NodeId id) {
    if (!program_.is_bound) GRAPHKIT_RETURN_IF_ERROR(Bind(id));
    absl::Status status = Settle(id);
    if (status.ok() && level_ == Inference::kValues &&
        program_.steps[id].traits().expand != nullptr)
      status = Expand(id);
    if (absl::IsUnavailable(status)) return absl::OkStatus();  // It is expanded when it runs.
    return program_.steps[id].guard.node == kNoNode ? status : absl::OkStatus();
  }

  // Adds the steps of a composite op, which itself then only passes their results on.
  absl::Status Expand(NodeId id) {
    const Node whole = program_.graph.node(id);
    const Step step = program_.steps[id];
    GRAPHKIT_ASSIGN_OR_RETURN(
        const Expansion expansion,
        Expansion::Of(step.traits().expand, step.call.attrs, program_.InputsOf(id)));
    std::vector<NodeId> parts;
    const auto find = [&](const std::vector<Term>& terms) {
      decltype(whole.inputs) endpoints;
      for (const auto& [part, port] : terms)
        endpoints.push_back(part == Term::kInput ? whole.inputs[port]
                                                 : Endpoint{parts[part], port});
      return endpoints;
    };
    for (const auto& [call, inputs] : expansion.steps()) {
      parts.push_back(program_.Add({.name = whole.name, .op = call.name, .inputs = find(inputs)},
                                   {.call = call, .guard = step.guard}));
      GRAPHKIT_RETURN_IF_ERROR(Settle(parts.back()), "as ", call.name);
      program_.order.push_back(parts.back());
    }
    program_.graph.node(id).inputs = find(expansion.results());
    program_.steps[id].call = {
        .name = "IdentityN", .op = FindOp("IdentityN"), .output_dtypes = step.call.output_dtypes};
    return Settle(id);
  }

  // Fills in the outputs and the kind. After an error they say that nothing is known.
  absl::Status Settle(NodeId id) {
    Node& node = program_.graph.node(id);
    Step& step = program_.steps[id];
    step.outputs = step.call.UnknownOutputs();
    step.kind = Step::Kind::kDynamic;
    const OpKind kind = step.traits().kind;
    if (level_ == Inference::kDTypes && kind != OpKind::kConstant) return absl::OkStatus();

    const auto inputs = program_.InputsOf(id);
    // To fold the size of a value that is yet to be computed would drop the steps that compute it,
    // before they have checked the shapes that are still to come.
    const bool waits = is_provisional_ && step.call.op->ignores_values &&
                       !std::ranges::all_of(inputs, &Tensor::has_data);
    const bool folds = level_ == Inference::kValues && kind != OpKind::kConstant && !waits;
    GRAPHKIT_ASSIGN_OR_RETURN(Deduced deduced,
                              Deduce(step.call, inputs, folds ? Folding::kAll : Folding::kNothing));
    step.outputs = std::move(deduced.outputs);
    if (kind == OpKind::kListItem) NoteItemShape(node.inputs[0], step.outputs[0]);
    if (kind == OpKind::kConstant) {
      step.outputs = {step.call.attrs.Get<Tensor>("value")};  // Still a view of the file.
    } else if (const auto value = folds ? ConstantVariable(step, inputs) : std::nullopt) {
      step.outputs = {*value};
    } else if (!deduced.is_folded) {
      if (deduced.is_static) step.kind = Step::Kind::kStatic;
      return absl::OkStatus();
    }
    step.kind = Step::Kind::kConstant;
    node.inputs.clear();
    return absl::OkStatus();
  }

  // This is what lets the body of a recurrent layer be planned and fused.
  void NoteItemShape(Endpoint list, Tensor& item) const {
    const auto feed = std::ranges::find(program_.feeds, list.node, &Program::Feed::node);
    if (feed != program_.feeds.end())
      item = Tensor::Abstract(
          {item.dtype(), MergeShapes(item.shape(), feed->item).value_or(item.shape())});
  }

  const Inference level_;
  const bool is_provisional_;
  Program& program_;
};

}  // namespace

absl::Status Infer(Inference level, const Tensors& feeds, Program& program,
                   const StopCondition& stop) {
  return Inferrer(level, /*is_provisional=*/false, program).Run(feeds, stop);
}

absl::Status InferAhead(const Tensors& feeds, Program& program, const StopCondition& stop) {
  return Inferrer(Inference::kValues, /*is_provisional=*/true, program).Run(feeds, stop);
}

}  // namespace graphkit
