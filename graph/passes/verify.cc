#include "graphkit/graph/passes/verify.h"

#include <algorithm>

namespace graphkit {
namespace {

class Verifier {
 public:
  explicit Verifier(const Program& program)
      : program_(program), has_run_(program.graph.size(), false) {}

  absl::Status Run() {
    for (const NodeId id : program_.order) {
      GRAPHKIT_RETURN_IF_ERROR(CheckStep(id), Describe(program_.graph.node(id)));
      has_run_[id] = true;
    }
    for (const Endpoint fetch : program_.fetches)
      GRAPHKIT_RETURN_IF_ERROR(CheckExists(fetch), "a fetch");
    for (const NodeId id : program_.targets)
      GRAPHKIT_REQUIRE(has_run_[id], "the target ", Describe(program_.graph.node(id)), " is lost");
    return absl::OkStatus();
  }

 private:
  absl::Status CheckExists(Endpoint value) const {
    GRAPHKIT_REQUIRE(
        has_run_[value.node] && value.port < std::ssize(program_.steps[value.node].outputs),
        "needs ", Quote(program_.graph.TensorName(value)), ", which no earlier step gives");
    return absl::OkStatus();
  }

  absl::Status CheckStep(NodeId id) const {
    const Step& step = program_.steps[id];
    GRAPHKIT_REQUIRE(!has_run_[id], "runs twice");
    for (const Endpoint input : program_.graph.node(id).inputs)
      GRAPHKIT_RETURN_IF_ERROR(CheckExists(input));
    if (step.guard.node != kNoNode) GRAPHKIT_RETURN_IF_ERROR(CheckExists(step.guard), "its guard");
    GRAPHKIT_REQUIRE(
        step.kind != Step::Kind::kConstant || std::ranges::all_of(step.outputs, &Tensor::has_data),
        "is a constant without a value");
    // A copy between devices has no op.
    if (step.kind != Step::Kind::kStatic || step.call.op == nullptr) return absl::OkStatus();
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensors ruled,
                              step.call.Infer({step.call.attrs, program_.InputsOf(id)}));
    GRAPHKIT_REQUIRE(std::ranges::equal(ruled, step.outputs, {}, &Tensor::spec, &Tensor::spec),
                     "has other outputs than its shape rule gives");
    return absl::OkStatus();
  }

  const Program& program_;
  std::vector<bool> has_run_;
};

}  // namespace

absl::Status Verify(const Program& program) { return Verifier(program).Run(); }

}  // namespace graphkit
