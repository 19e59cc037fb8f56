#include "graphkit/graph/exec/stepper.h"

#include "graphkit/graph/exec/restore.h"

namespace graphkit {

Stepper::Stepper(Model model, const MetaGraph& meta, Program program,
                 std::unique_ptr<Placer> placer, const RunOptions& run)
    : model_(std::move(model)),
      program_(std::move(program)),
      run_{.deadline = run.deadline, .cancel = run.cancel},
      executor_{.meta = meta,
                .level = Inference::kShapes,
                .fuses = false,
                .max_plans = SessionOptions().max_plans,
                .resources = resources_,
                .placer = std::move(placer)} {}

absl::StatusOr<std::unique_ptr<Stepper>> Stepper::Make(const Model& model,
                                                       const SessionOptions& options,
                                                       const Request& request, const Tensors& feeds,
                                                       const RunOptions& run) {
  const StopCondition stop = StopConditionOf(run);
  GRAPHKIT_ASSIGN_OR_RETURN(const MetaGraph* meta, model.MainGraph());
  GRAPHKIT_ASSIGN_OR_RETURN(std::unique_ptr<Placer> placer, PlacerFor(options));
  GRAPHKIT_ASSIGN_OR_RETURN(Program program, Prune(*meta, request, stop), model.name());
  const bool has_state = HasState(*meta, program);
  Tensors specs;
  for (const Tensor& feed : feeds) specs.push_back(Tensor::Abstract(feed.spec()));
  GRAPHKIT_RETURN_IF_ERROR(Infer(Inference::kDTypes, specs, program, stop), model.name());
  std::unique_ptr<Stepper> stepper(
      new Stepper(model, *meta, std::move(program), std::move(placer), run));
  stepper->executor_.initializes = options.initialize;
  GRAPHKIT_RETURN_IF_ERROR(ConnectStorage(model, *meta, options.checkpoint, stepper->resources_));
  if (has_state) GRAPHKIT_RETURN_IF_ERROR(RunInitOp(model, stepper->executor_, run), model.name());
  return stepper;
}

absl::StatusOr<Tensors> Stepper::Evaluate(NodeId id, TensorRefs inputs) {
  GRAPHKIT_RETURN_IF_ERROR(StopConditionOf(run_).Check(), model_.name());
  if (std::exchange(current_, id) != id) callees_.clear();
  GRAPHKIT_ASSIGN_OR_RETURN(
      Tensors results,
      program_.steps[id].call.Evaluate(inputs, {scratch_, *this, nullptr, executor_.placer.get()}),
      model_.name(), ": ", Describe(program_.graph.node(id)));
  for (Tensor& result : results) {
    if (result.is_null()) continue;
    GRAPHKIT_ASSIGN_OR_RETURN(result, result.To(nullptr));
    GRAPHKIT_ASSIGN_OR_RETURN(result, result.Owned());
  }
  return results;
}

absl::StatusOr<Tensors> Stepper::RunFunction(const FunctionName& function, Tensors arguments) {
  std::shared_ptr<Subroutine>& callee = callees_[function];
  if (callee == nullptr) {
    const Step& step = program_.steps[current_];
    const CallSite site = {node_name(), step.call.attrs, step.loop_body.get()};
    GRAPHKIT_ASSIGN_OR_RETURN(callee, caller_.Callee(site, function, {}, StopConditionOf(run_)));
  }
  return callee->Run(std::move(arguments), {.options = run_, .depth = 1});
}

}  // namespace graphkit
