// Losses and metrics, which graphs that were saved for evaluation end in.
#include <cmath>

#include "graphkit/graph/ops/core/composite.h"
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {
namespace {

absl::Status ExpandL2Loss(Expansion& e) {
  const Term x = e.input(0);
  const Term flat = e.Add("Reshape", {x, e.Constant(Tensor::Of<int32_t>({1}, {-1}))});
  const Term sum = e.Add("Sum", {e.Add("Square", {flat}), e.Int(0)});
  return e.Return({e.Add("Mul", {sum, e.Number(0.5, x)})});
}

Term AsMatrix(Expansion& e, Term x) {
  return e.Add("EnsureShape", {x}, {{"shape", Shape::UnknownDims(2)}});
}

// The second output is the gradient.
absl::Status ExpandCrossEntropy(Expansion& e) {
  const Term labels = e.input(1);
  const Term logits = AsMatrix(e, e.Add("AddV2", {e.input(0), e.Add("ZerosLike", {labels})}));
  const Term terms = e.Add("Mul", {labels, e.Add("Neg", {e.Add("LogSoftmax", {logits})})});
  return e.Return(
      {e.Add("Sum", {terms, e.Int(1)}), e.Add("Sub", {e.Add("Softmax", {logits}), labels})});
}

absl::Status ExpandSparseCrossEntropy(Expansion& e) {
  const Term logits = AsMatrix(e, e.input(0));
  const Term labels = e.Add("EnsureShape", {e.input(1)}, {{"shape", Shape::UnknownDims(1)}});
  const Term picked =
      e.Add("GatherV2", {e.Add("LogSoftmax", {logits}), labels, e.Int(1)}, {{"batch_dims", 1}});
  const Term classes = e.Add("Gather", {e.Add("Shape", {logits}), e.Int(1)});
  const Term hot = e.Add("OneHot", {labels, classes, e.Number(1, logits), e.Number(0, logits)});
  return e.Return({e.Add("Neg", {picked}), e.Add("Sub", {e.Add("Softmax", {logits}), hot})});
}

absl::StatusOr<Shapes> InTopKShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape predictions, c.WithRank(0, 2, "the predictions"));
  const std::optional<Shape> batch = MergeShapes(c.shape(1), {predictions[0]});
  GRAPHKIT_REQUIRE(batch, "targets of shape ", c.shape(1), " do not suit ", predictions);
  return Shapes{*batch};
}

// Ties count in the target's favour. A row that is not all finite has no top.
absl::Status InTopKCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t k,
                            c.num_inputs() > 2 ? c.IntScalar(2, "k") : c.attr<int64_t>("k"));
  const int64_t classes = c.shape(0)[1];
  for (int64_t i = 0; const int64_t target : ToInts(c.input(1))) {
    const auto row = c.input(0).data<float>().subspan(i * classes, classes);
    c.output().mutable_data<bool>()[i++] =
        target >= 0 && target < classes &&
        std::ranges::all_of(
            row, [](float x) { return std::isfinite(x); }) &&
        std::ranges::count_if(row, [&](float x) { return x > row[target]; }) < k;
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<Op> LossOps() {
  return {
      {.name = "InTopK", .shape = InTopKShape, .cpu = InTopKCpu},
      {.name = "InTopKV2", .shape = InTopKShape, .cpu = InTopKCpu},
      Composite<ExpandL2Loss>("L2Loss"),
      Composite<ExpandCrossEntropy>("SoftmaxCrossEntropyWithLogits"),
      Composite<ExpandSparseCrossEntropy>("SparseSoftmaxCrossEntropyWithLogits"),
  };
}

}  // namespace graphkit
