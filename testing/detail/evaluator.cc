#include "graphkit/testing/detail/evaluator.h"

#include <algorithm>

#include "graphkit/graph/builder/call_op.h"
#include "graphkit/graph/builder/draft/trace.h"
#include "graphkit/graph/formats/tensorflow/inline.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/graph/passes/infer.h"
#include "graphkit/graph/passes/prune.h"
#include "graphkit/kernels/device/device.h"
#include "graphkit/testing/detail/tensor_comparison.h"

namespace graphkit::test::internal {
namespace {

using graphkit::internal::Context;
using graphkit::internal::Draft;
using graphkit::internal::Scope;
using graphkit::internal::Trace;

thread_local Evaluator* current = nullptr;

// Those from position `first` on, in the order of their making.
absl::Status InitializeVariables(const Session& session, const Draft& graph, const Feeds& feeds,
                                 size_t first) {
  RunOptions options;
  for (const auto& variable : absl::MakeConstSpan(graph.variables).subspan(first))
    options.targets.emplace_back(graph.graph().node(variable.initializer).name);
  return session.Run(feeds, {}, options).status();
}

// The tensors that a run always computes, and that can be fetched.
absl::StatusOr<std::vector<std::string>> IntermediatesOf(const Model& model, Request request,
                                                         const Feeds& feeds) {
  GRAPHKIT_ASSIGN_OR_RETURN(const MetaGraph* meta, model.MainGraph());
  Tensors specs;
  for (const auto& [name, value] : feeds) {
    request.feeds.push_back(name);
    specs.push_back(Tensor::Abstract(value.spec()));
  }
  GRAPHKIT_ASSIGN_OR_RETURN(Program program, Prune(*meta, request));
  GRAPHKIT_RETURN_IF_ERROR(Infer(Inference::kDTypes, specs, program));
  Graph graph = meta->graph();
  Inliner inliner(*meta, graph, FindSignature);
  std::vector<std::string> names;
  for (const NodeId id : program.order) {
    const Step& step = program.steps[id];
    if (step.kind == Step::Kind::kFeed || step.guard.node != kNoNode || step.loop_body != nullptr ||
        step.traits().kind == graphkit::OpKind::kSwitch)
      continue;
    for (int32_t port = 0; port < std::ssize(step.outputs); ++port) {
      std::string name = program.graph.TensorName({.node = id, .port = port});
      if (!IsHandle(step.outputs[port].dtype()) && inliner.FindTensor(name).ok())
        names.push_back(std::move(name));
    }
  }
  return names;
}

absl::Status ExpectUnchanged(const Expr& fed, const Tensor& value) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor has, fed.value());
  GRAPHKIT_ASSIGN_OR_RETURN(const Verdict same, CompareTensors(value, has, Tolerance{.atol = 0}));
  GRAPHKIT_REQUIRE(same.matches, "cannot feed another value to ", fed,
                   ", which was computed eagerly: give the test {.modes = {Mode::kGraph}}, or put "
                   "the value in Feed()");
  return absl::OkStatus();
}

std::vector<Endpoint> EndpointsOf(const Exprs& exprs) {
  std::vector<Endpoint> endpoints;
  for (const Expr& expr : exprs) {
    if (expr.is_node()) endpoints.push_back(expr.endpoint());
  }
  return endpoints;
}

}  // namespace

Evaluator::Evaluator() : eager_(Context::Current().eager) {}

Evaluator::Evaluator(const RunSettings& settings)
    : settings_(settings), previous_(std::exchange(current, this)) {
  if (settings.mode == Mode::kEager) {
    eager_ = std::make_shared<graphkit::internal::EagerState>(
        EagerOptions{.tracing = settings.graph, .session = settings.session});
  } else {
    graph_ = Draft::Make(settings.graph, /*is_function=*/false);
  }
  outer_scope_.emplace(Context{.draft = graph_, .eager = eager_});
  if (settings.mode != Mode::kFunction) return;
  function_ = Draft::Make(settings.graph, /*is_function=*/true);
  function_scope_.emplace(Context{.draft = function_, .outside_functions = &Context::Current()});
}

Evaluator::~Evaluator() { current = previous_; }

Evaluator& Evaluator::Current() {
  if (current != nullptr) return *current;
  thread_local Evaluator outermost;
  return outermost;
}

void Evaluator::Configure(const SessionOptions& options) {
  settings_.session = options;
  if (eager_ != nullptr) eager_->options.session = options;
  last_answer_.reset();
}

Expr Evaluator::Feed(const Tensor& value, const Shape& declared) {
  if (graph_ == nullptr) return Expr(value);
  const Scope outside({.draft = graph_});
  Expr placeholder = Placeholder("feed", value.dtype(), declared);
  if (!placeholder.ok()) return placeholder;
  fed_[placeholder.endpoint()] = value;
  return function_ == nullptr ? placeholder : function_->ExprAt(*function_->Adopt(placeholder));
}

Evaluator::Results Evaluator::Evaluate(const Exprs& fetches, const ExprFeeds& feeds) {
  last_answer_.reset();
  GRAPHKIT_RETURN_IF_ERROR(fetches.status());
  GRAPHKIT_RETURN_IF_ERROR(FindDevice(settings_.session.device).status());
  const Draft* draft = nullptr;
  const auto note_graph = [&](const Expr& node) {
    if (draft == nullptr) draft = node.draft().get();
    return draft == node.draft().get() ? absl::OkStatus()
                                       : Invalid(node, " is in another graph than the rest");
  };
  for (const Expr& fetch : fetches) {
    if (fetch.is_node()) GRAPHKIT_RETURN_IF_ERROR(note_graph(fetch));
  }
  NodeFeeds node_feeds;
  for (const auto& [fed, input] : feeds) {
    GRAPHKIT_RETURN_IF_ERROR(fed.status());
    GRAPHKIT_ASSIGN_OR_RETURN(const Expr typed, input.As(fed.dtype()), "the feed of ", fed);
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor value, typed.value(), "the feed of ", fed);
    GRAPHKIT_RETURN_IF_ERROR(fed.is_node() ? note_graph(fed) : ExpectUnchanged(fed, value));
    if (fed.is_node()) node_feeds[fed.endpoint()] = value;
  }
  std::vector<Tensor> computed;
  if (draft != nullptr) {
    GRAPHKIT_ASSIGN_OR_RETURN(computed, EvaluateNodes(*draft, EndpointsOf(fetches), node_feeds));
  }
  std::vector<Tensor> results;
  results.reserve(fetches.size());
  for (auto next = computed.begin(); const Expr& fetch : fetches)
    results.push_back(fetch.is_node() ? *next++ : fetch.tensor());
  return results;
}

Evaluator::Results Evaluator::EvaluateUnlessRepeated(const Exprs& fetches) {
  // The outermost one would keep an answer from one test to the next.
  if (graph_ == nullptr || fetches.size() == 0 || !std::ranges::all_of(fetches, &Expr::is_node))
    return Evaluate(fetches, {});
  const std::shared_ptr<Draft>& draft = fetches.begin()->draft();
  if (!last_answer_ || last_answer_->draft.lock() != draft ||
      last_answer_->fetches != EndpointsOf(fetches)) {
    Results results = Evaluate(fetches, {});
    last_answer_ = {.draft = draft, .fetches = EndpointsOf(fetches), .results = std::move(results)};
  }
  return last_answer_->results;
}

absl::Status Evaluator::RunPendingEffects() {
  if (function_ == nullptr || function_->last_effect == last_effect_run_) return absl::OkStatus();
  return CallFunction({}, {}).status();
}

absl::StatusOr<Session> Evaluator::GraphSession() {
  GRAPHKIT_ASSIGN_OR_RETURN(model_, ModelOf(*graph_, ModelKind::kGraphDef));
  GRAPHKIT_ASSIGN_OR_RETURN(session_, session_ ? session_->Extend(*model_, settings_.session)
                                               : Session::Create(*model_, settings_.session));
  GRAPHKIT_RETURN_IF_ERROR(
      InitializeVariables(*session_, *graph_, Named(*graph_, {}),
                          std::exchange(initialized_variables_, graph_->variables.size())));
  return *session_;
}

Evaluator::Results Evaluator::EvaluateNodes(const Draft& draft,
                                            const std::vector<Endpoint>& fetches,
                                            const NodeFeeds& feeds) {
  if (&draft == function_.get()) {
    Results results = CallFunction(fetches, feeds);
    if (!results.ok()) DropFailingEffects();
    return results;
  }
  GRAPHKIT_REQUIRE(!draft.is_function,
                   "a tensor of a TracedFunction, a branch or a loop has a value only while that "
                   "runs: check it with ExpectWhenRun()");
  if (!IsGraph(draft)) return RunAfresh(draft, fetches, Named(draft, feeds));
  GRAPHKIT_ASSIGN_OR_RETURN(const Session session, GraphSession());
  return Run(*model_, session, draft, fetches, Named(draft, feeds));
}

Evaluator::Results Evaluator::CallFunction(const std::vector<Endpoint>& fetches,
                                           const NodeFeeds& feeds) {
  const auto has_value = [&](Endpoint fetch) { return function_->Find(fetch) != nullptr; };
  std::vector<Endpoint> returned;
  std::ranges::copy_if(fetches, std::back_inserter(returned), has_value);
  const Trace trace = Trace::SoFar(*function_, returned);

  Draft graph = *graph_;
  GRAPHKIT_ASSIGN_OR_RETURN(const FunctionName name, trace.Define("test", graph.definitions));
  std::vector<Endpoint> arguments;
  std::vector<DType> dtypes;
  for (const Expr& capture : trace.captures()) {
    GRAPHKIT_REQUIRE(capture.draft() == graph_, "the test's function cannot use ", capture,
                     ", which was made outside it");
    arguments.push_back(capture.endpoint());
    dtypes.push_back(capture.dtype());
  }
  const std::vector<Spec> specs = trace.result_specs();
  const NodeId call =
      graph.Add(graph.UniqueName("test"), "StatefulPartitionedCall", arguments,
                {{"f", name}, {"Tin", dtypes}, {"Tout", graphkit::internal::DTypesOf(specs)}},
                graphkit::internal::KnownSpecs(specs));

  Feeds named = Named(*graph_, {});
  for (const auto& [fed, value] : feeds) {
    const auto& captured = function_->capture_arguments;
    const auto argument = std::ranges::find(captured, fed.node);
    named[argument != captured.end()
              ? graph.graph().TensorName(arguments[argument - captured.begin()])
              : Cat(graph.graph().node(call).name, "/", function_->graph().TensorName(fed))] =
        value;
  }
  // A port that the call lacks makes it a target.
  const auto no_port = static_cast<int32_t>(specs.size());
  std::vector<Endpoint> outputs;
  outputs.reserve(fetches.size() + 1);
  for (int32_t port = 0; const Endpoint fetch : fetches)
    outputs.push_back({.node = call, .port = has_value(fetch) ? port++ : no_port});
  outputs.push_back({.node = call, .port = no_port});
  GRAPHKIT_ASSIGN_OR_RETURN(std::vector<Tensor> results, RunAfresh(graph, outputs, named));
  last_effect_run_ = function_->last_effect;
  results.pop_back();
  return results;
}

// As in eager mode, a test goes on after an op that failed.
void Evaluator::DropFailingEffects() {
  while (function_->last_effect > last_effect_run_ && !RunPendingEffects().ok()) {
    const auto& earlier = function_->graph().node(function_->last_effect).controls;
    function_->last_effect = earlier.empty() ? kNoNode : std::ranges::max(earlier);
  }
}

Feeds Evaluator::Named(const Draft& graph, const NodeFeeds& feeds) const {
  Feeds named;
  for (const NodeFeeds& some : {&graph == graph_.get() ? fed_ : NodeFeeds(), feeds}) {
    for (const auto& [fed, value] : some) named[graph.graph().TensorName(fed)] = value;
  }
  return named;
}

Evaluator::Results Evaluator::RunAfresh(const Draft& graph, const std::vector<Endpoint>& fetches,
                                        const Feeds& feeds) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Model model, ModelOf(graph, ModelKind::kGraphDef));
  GRAPHKIT_ASSIGN_OR_RETURN(const Session session, Session::Create(model, settings_.session));
  GRAPHKIT_RETURN_IF_ERROR(InitializeVariables(session, graph, feeds, 0));
  return Run(model, session, graph, fetches, feeds);
}

Evaluator::Results Evaluator::Run(const Model& model, const Session& session, const Draft& graph,
                                  const std::vector<Endpoint>& fetches, const Feeds& feeds) {
  Request request;
  for (const Endpoint fetch : fetches) {
    graph.Find(fetch) != nullptr
        ? request.fetches.push_back(graph.graph().TensorName(fetch))
        : request.targets.push_back(std::string(graph.graph().node(fetch.node).name));
  }
  const size_t asked = request.fetches.size();
  if (settings_.expose_intermediates) {
    GRAPHKIT_ASSIGN_OR_RETURN(const auto more, IntermediatesOf(model, request, feeds));
    request.fetches.insert(request.fetches.end(), more.begin(), more.end());
  }
  GRAPHKIT_ASSIGN_OR_RETURN(
      const std::vector<Tensor> values,
      session.Run(feeds, request.fetches, {.targets = request.targets, .keep_on_device = true}));
  intermediates_.clear();
  for (size_t i = asked; i < values.size(); ++i) {
    GRAPHKIT_ASSIGN_OR_RETURN(intermediates_[request.fetches[i]], values[i].To(nullptr));
  }
  std::vector<Tensor> results;
  results.reserve(fetches.size());
  for (auto next = values.begin(); const Endpoint fetch : fetches)
    results.push_back(graph.Find(fetch) != nullptr ? *next++ : Tensor());
  return results;
}

}  // namespace graphkit::test::internal
