// Ops that reduce, scan or sort along axes.
#include "graphkit/graph/lower/onnx/ops.h"

namespace graphkit::lower::onnx {
namespace {

using Reducer = Value (*)(const Value&, const Dims&);

template <OpName kOp>
Value By(const Value& x, const Dims& axes) {
  return Reduce(kOp.view(), x, axes);
}

Value Greatest(const Value& x, const Dims& axes) {
  return Reduce(x.dtype() == DType::kBool ? "Any" : "Max", x, axes);
}
Value Least(const Value& x, const Dims& axes) {
  return Reduce(x.dtype() == DType::kBool ? "All" : "Min", x, axes);
}
Value AsFloat(const Value& x) { return IsFloat(x.dtype()) ? x : Cast(x, DType::kFloat64); }
Value SumOfSquares(const Value& x, const Dims& axes) { return Reduce("Sum", x * x, axes); }
Value L1(const Value& x, const Dims& axes) { return Reduce("Sum", Apply("Abs", {x}), axes); }
Value L2(const Value& x, const Dims& axes) {
  return Apply("Sqrt", {SumOfSquares(AsFloat(x), axes)});
}
Value LogSum(const Value& x, const Dims& axes) {
  return Apply("Log", {Reduce("Sum", AsFloat(x), axes)});
}

Value LogSumExp(const Value& given, const Dims& axes) {
  const Value x = AsFloat(given);
  const Value most = Reduce("Max", x, axes);
  const Value shift = Where(Apply("IsFinite", {most}), most, Scalar(0, x.dtype()));
  return LogSum(Apply("Exp", {x - shift}), axes) + shift;
}

template <Reducer kReduce>
Values Reducing(const Site& op) {
  const Value& x = op.input(0);
  Dims axes = ListIn(op, 1, "axes");
  if (axes.empty() && !op.Flag("noop_with_empty_axes")) axes = AxesUpTo(x.rank());
  const Value reduced = kReduce(x, axes);
  return {op.Flag("keepdims") ? reduced : WithoutAxes(reduced, axes)};
}

template <Reducer kReduce>
Values GlobalPool(const Site& op) {
  return {kReduce(op.input(0), AxesUpTo(op.input(0).rank(), 2))};
}

Values GlobalLpPool(const Site& op) {
  const auto p = static_cast<double>(op.Int("p"));
  const Value& x = op.input(0);
  return {
      With("Pow", Reduce("Sum", With("Pow", Apply("Abs", {x}), p), AxesUpTo(x.rank(), 2)), 1 / p)};
}

template <OpName kOp>
Values Locate(const Site& op) {
  const Value& x = op.input(0);
  const int axis = x.Axis(op.Int("axis"));
  const bool from_end = op.Flag("select_last_index");
  Value place = Apply(kOp.view(), {from_end ? Reverse(x, {axis}) : x, Index(axis)});
  if (from_end) place = Index(x.dim(axis) - 1) - place;
  return {op.Flag("keepdims") ? WithAxis(place, axis) : place};
}

Values TopK(const Site& op) {
  const Value x = MoveAxis(op.input(0), op.Int("axis"), -1);
  const Value k = Index(op.optional(1) ? op.input(1).Int() : op.Int("k"), DType::kInt32);
  // Both of these turn the order round, and are their own inverse.
  const auto turned = [&](const Value& y) {
    return op.Int("largest", 1) != 0 ? y : Apply(IsFloat(y.dtype()) ? "Neg" : "Invert", {y});
  };
  const Values found = ApplyAll("TopKV2", {turned(x), k});
  return {MoveAxis(turned(found[0]), -1, op.Int("axis")), MoveAxis(found[1], -1, op.Int("axis"))};
}

template <OpName kOp>
Values Cumulative(const Site& op) {
  const int64_t axis = op.optional(1) ? op.input(1).Int() : op.Int("axis");
  return ApplyAll(kOp.view(), {op.input(0), Index(axis)},
                  {{"exclusive", op.Flag("exclusive")}, {"reverse", op.Flag("reverse")}});
}

// Before opset 13 these work on all the axes from `axis` on, as if they were one.
template <Value (*kWork)(const Value&, int64_t)>
Values AlongRows(const Site& op) {
  const Value& x = op.input(0);
  const int axis = x.Axis(op.Int("axis"));
  if (OpsetOf(op) >= 13 || axis == x.rank() - 1) return {kWork(x, axis)};
  return {Reshape(kWork(AsMatrix(x, axis), 1), x.dims())};
}

template <OpName kOp>
Value Normalized(const Value& x, int64_t axis) {
  return SoftmaxAlong(kOp.view(), x, axis);
}

Value Hardmax(const Value& x, int64_t axis) {
  return Apply("Equal", {WithAxis(Apply("ArgMax", {x, Index(axis)}), axis),
                         AlongAxis(Iota(x.dim(axis)), axis, x.rank())});
}

// The inputs are the log probabilities, the labels, and perhaps a weight for each class.
Value LikelihoodLoss(const Site& op, const Value& scores) {
  const Value labels = Cast(op.input(1), DType::kInt64);
  const Value zero = Scalar(0, scores.dtype());
  const Value counts = op.Has("ignore_index")
                           ? Apply("NotEqual", {labels, Index(op.Int("ignore_index"))})
                           : Filled(labels.shape(), 1, DType::kBool);
  const Value classes = Where(counts, labels, Index(0));
  const Value weights = Where(
      counts, op.optional(2) ? Gather(op.input(2), classes, 0) : Scalar(1, scores.dtype()), zero);
  const Value picked = WithoutAxes(GatherElements(scores, WithAxis(classes, 1), 1), {1});
  Value losses = Where(counts, 0 - picked * weights, zero);
  const std::string reduction = op.String("reduction");
  if (reduction == "none") return losses;
  Ensure(reduction == "sum" || reduction == "mean", "there is no reduction ", Quote(reduction));
  const auto total = [](const Value& x) {
    return Reshape(Reduce("Sum", x, AxesUpTo(x.rank())), {});
  };
  return reduction == "sum" ? total(losses) : total(losses) / total(weights);
}

Values CrossEntropyLoss(const Site& op) {
  const Value scores = SoftmaxAlong("LogSoftmax", op.input(0), 1);
  return {LikelihoodLoss(op, scores), scores};
}

}  // namespace

Value SoftmaxAlong(absl::string_view op, const Value& x, int64_t axis) {
  const Value rows = Apply(op, {MoveAxis(x, axis, -1)});
  return x.Axis(axis) == 1 ? ToChannelsFirst(rows) : MoveAxis(rows, -1, axis);
}

std::vector<NativeOp> ReductionOps() {
  return {
      {"ArgMax", Locate<"ArgMax">, Gives<DType::kInt64>},
      {"ArgMin", Locate<"ArgMin">, Gives<DType::kInt64>},
      {"CumProd", Cumulative<"Cumprod">},
      {"CumSum", Cumulative<"Cumsum">},
      {"GlobalAveragePool", GlobalPool<By<"Mean">>},
      {"GlobalLpPool", GlobalLpPool},
      {"GlobalMaxPool", GlobalPool<Greatest>},
      {"Hardmax", AlongRows<Hardmax>},
      {"LogCumSumExp", Cumulative<"CumulativeLogsumexp">},
      {"LogSoftmax", AlongRows<Normalized<"LogSoftmax">>},
      {"NegativeLogLikelihoodLoss",
       [](const Site& op) { return Values{LikelihoodLoss(op, op.input(0))}; }},
      {"ReduceL1", Reducing<L1>},
      {"ReduceL2", Reducing<L2>},
      {"ReduceLogSum", Reducing<LogSum>},
      {"ReduceLogSumExp", Reducing<LogSumExp>},
      {"ReduceMax", Reducing<Greatest>},
      {"ReduceMean", Reducing<By<"Mean">>},
      {"ReduceMin", Reducing<Least>},
      {"ReduceProd", Reducing<By<"Prod">>},
      {"ReduceSum", Reducing<By<"Sum">>},
      {"ReduceSumSquare", Reducing<SumOfSquares>},
      {"Softmax", AlongRows<Normalized<"Softmax">>},
      {"SoftmaxCrossEntropyLoss", CrossEntropyLoss},
      {"TopK", TopK, Gives<kLikeInput, DType::kInt64>},
  };
}

}  // namespace graphkit::lower::onnx
