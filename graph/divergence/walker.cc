#include "graphkit/graph/divergence/walker.h"

#include "graphkit/graph/exec/restore.h"
#include "graphkit/graph/formats/tensorflow/functions.h"
#include "graphkit/graph/formats/tensorflow/inline.h"
#include "graphkit/graph/passes/infer.h"
#include "graphkit/graph/passes/prune.h"
#include "graphkit/kernels/base/float_mode.h"
#include "graphkit/kernels/base/parallel.h"

namespace graphkit::divergence {
namespace {

constexpr Endpoint kNoGuard;

}  // namespace

Walker::Walker(Model model, const SessionOptions& options, StopCondition stop)
    : model_(std::move(model)), options_(options), stop_(stop) {}

absl::Status Walker::Add(const Program& program) {
  GRAPHKIT_ASSIGN_OR_RETURN(meta_, model_.MainGraph());
  MarkAsRun(*(by_program_[&program] = &NewBody(program, nullptr)), kNoGuard);
  auto next = std::prev(bodies_.end());
  if (init_op_ == nullptr && HasState(*meta_, program)) {
    GRAPHKIT_ASSIGN_OR_RETURN(InitOp init, FindInitOp(model_, *meta_, stop_));
    init_op_ = &NewBody(std::move(init.program), nullptr);
    init_feeds_ = std::move(init.feeds);
    MarkAsRun(*init_op_, kNoGuard);
  }
  for (; next != bodies_.end(); ++next) {
    for (const NodeId id : next->program.order) {
      const Program* loop = next->program.steps[id].loop_body.get();
      if (loop != nullptr) by_program_[loop] = &NewBody(*loop, next->function);
      const Graph& graph = next->program.graph;
      for (const FunctionName& name : FunctionsOf(*meta_, graph, graph.node(id))) {
        if (by_function_.contains(name)) continue;
        GRAPHKIT_ASSIGN_OR_RETURN(Program body, Prune(*meta_, name, stop_));
        by_function_[name] = &NewBody(std::move(body), meta_->FindFunction(name.name));
      }
    }
  }
  return absl::OkStatus();
}

absl::Status Walker::Run(const Program& program, Tensors feeds) {
  const ThreadCountScope threads(options_.threads);
  const FlushDenormalsScope flushing;
  if (resources_ == nullptr) GRAPHKIT_RETURN_IF_ERROR(Initialize());
  return RunBody(*by_program_.at(&program), std::move(feeds)).status();
}

Reach Walker::ReachOf(const std::string& node) const {
  const auto found = reach_.find(node);
  return found != reach_.end() ? found->second : Reach::kUnneeded;
}

std::vector<std::string> Walker::NotYetRun() const {
  std::vector<std::string> names;
  for (const auto& [name, reach] : reach_) {
    if (reach == Reach::kNotYet) names.push_back(name);
  }
  std::ranges::sort(names);
  return names;
}

Walker::Body& Walker::NewBody(Program program, const Function* function) {
  Body& body = bodies_.emplace_back(Body{.program = std::move(program), .function = function});
  for (const NodeId id : body.program.order) {
    std::string name = NameBeforeInlining(*meta_, function, body.program.graph.node(id).name);
    reach_.try_emplace(name, Reach::kNotYet);
    body.waiting[body.program.steps[id].guard].push_back(std::move(name));
  }
  return body;
}

void Walker::MarkAsRun(Body& body, Endpoint guard) {
  const auto nodes = body.waiting.extract(guard);
  if (nodes.empty()) return;
  for (const std::string& name : nodes.mapped()) reach_[name] = Reach::kRan;
}

absl::Status Walker::Initialize() {
  resources_ = std::make_unique<Resources>();
  GRAPHKIT_RETURN_IF_ERROR(ConnectStorage(model_, *meta_, options_.checkpoint, *resources_));
  return init_op_ != nullptr ? RunBody(*init_op_, init_feeds_).status() : absl::OkStatus();
}

absl::Status Walker::Bind(Body& body, const Tensors& arguments) {
  Program& program = body.program;
  Tensors specs;
  for (const Tensor& argument : arguments) specs.push_back(Tensor::Abstract(argument.spec()));
  for (Program::Feed& feed : program.feeds) feed.accepts.reset();
  GRAPHKIT_RETURN_IF_ERROR(Infer(Inference::kDTypes, specs, program));
  body.uses.resize(program.graph.size());
  for (const Endpoint fetch : program.fetches) ++body.uses[fetch.node];
  for (const NodeId id : program.order) {
    for (const Endpoint input : program.graph.node(id).inputs) ++body.uses[input.node];
    if (const NodeId guard = program.steps[id].guard.node; guard != kNoNode) ++body.uses[guard];
  }
  body.is_bound = true;
  return absl::OkStatus();
}

absl::StatusOr<Tensors> Walker::RunBody(Body& body, Tensors arguments) {
  if (!body.is_bound) GRAPHKIT_RETURN_IF_ERROR(Bind(body, arguments));
  MarkAsRun(body, kNoGuard);
  const Program& program = body.program;
  std::vector<Tensors> values(program.graph.size());
  for (size_t i = 0; i < arguments.size(); ++i)
    values[program.feeds[i].node] = {std::move(arguments[i])};
  std::vector<int> uses = body.uses;
  const Position caller = current_;
  Scratch scratch;
  for (const NodeId id : program.order) {
    const Node& node = program.graph.node(id);
    const Step& step = program.steps[id];
    GRAPHKIT_RETURN_IF_ERROR(stop_.Check());
    if (step.guard != kNoGuard && values[step.guard.node][step.guard.port].is_null()) {
      values[id] = Tensors(step.outputs.size());
    } else if (step.kind == Step::Kind::kConstant) {
      values[id] = step.outputs;
    } else if (step.kind != Step::Kind::kFeed) {
      absl::InlinedVector<const Tensor*, 4> inputs;
      for (const auto [source, port] : node.inputs) inputs.push_back(&values[source][port]);
      current_ = {node.name, step.loop_body.get(), caller.depth + 1};
      GRAPHKIT_ASSIGN_OR_RETURN(values[id], step.call.Evaluate(inputs, {scratch, *this}),
                                Describe(node));
    }
    for (int32_t port = 0; Tensor & value : values[id]) {
      if (!value.is_null()) {
        GRAPHKIT_ASSIGN_OR_RETURN(value, value.Owned());
        MarkAsRun(body, {id, port});
      }
      ++port;
    }
    for (const Endpoint input : node.inputs) {
      if (--uses[input.node] == 0) values[input.node].clear();
    }
  }
  current_ = caller;
  Tensors results;
  for (const auto [node, port] : program.fetches) results.push_back(values[node][port]);
  return results;
}

absl::StatusOr<Tensors> Walker::RunFunction(const FunctionName& function, Tensors arguments) {
  GRAPHKIT_REQUIRE(current_.depth < kMaxCallDepth, "calls nest deeper than ", kMaxCallDepth);
  Body* body =
      current_.loop_body != nullptr ? by_program_[current_.loop_body] : by_function_[function];
  GRAPHKIT_REQUIRE(body != nullptr, "function ", Quote(function.name), " is not known");
  return RunBody(*body, std::move(arguments));
}

}  // namespace graphkit::divergence
