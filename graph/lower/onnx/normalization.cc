// Ops that scale values by their own statistics, or by stored ones.
#include "graphkit/graph/lower/onnx/ops.h"

namespace graphkit::lower::onnx {
namespace {

struct Moments {
  Moments(const Value& x, const Dims& axes, double epsilon)
      : mean(Reduce("Mean", x, axes)),
        centered(x - mean),
        variance(Reduce("Mean", Apply("Square", {centered}), axes)),
        factor(Apply("Rsqrt", {variance + epsilon})) {}

  Value Standardized() const { return centered * factor; }

  Value mean;
  Value centered;
  Value variance;
  Value factor;
};

Value PerChannel(const Value& vector, const Value& x) {
  return AlongAxis(Cast(vector, x.dtype()), 1, x.rank());
}

Values BatchNormalization(const Site& op) {
  const Value x = op.input(0).rank() == 1 ? WithAxis(op.input(0), 1) : op.input(0);
  if (op.Int("spatial", 1) == 0) Refuse("a batch norm that is not spatial");
  const auto stored = [&](size_t i) { return PerChannel(op.input(i), x); };
  const auto shaped = [&](const Value& y) { return Reshape(y, op.input(0).dims()); };
  if (!op.Flag("training_mode")) {
    if (op.num_outputs() > 1) Refuse("a batch norm in the training mode of opsets before 14");
    const Value factor = stored(1) / Apply("Sqrt", {stored(4) + op.Float("epsilon")});
    return {shaped((x - stored(3)) * factor + stored(2))};
  }
  Dims axes = AxesUpTo(x.rank());
  axes.erase(axes.begin() + x.Axis(1));
  const Moments moments(x, axes, op.Float("epsilon"));
  const auto running = [&](size_t i, const Value& now) {
    return Cast(op.input(i), x.dtype()) * op.Float("momentum") +
           Reshape(now, {x.dim(1)}) * (1 - op.Float("momentum"));
  };
  return {shaped(moments.Standardized() * stored(1) + stored(2)), running(3, moments.mean),
          running(4, moments.variance)};
}

DType DTypeOfBatchNorm(const TypeSite& op, int64_t port) { return op.input(port == 0 ? 0 : 3); }

Values InstanceNormalization(const Site& op) {
  const Value& x = op.input(0);
  const Value y = Moments(x, AxesUpTo(x.rank(), 2), op.Float("epsilon")).Standardized();
  return {y * PerChannel(op.input(1), x) + PerChannel(op.input(2), x)};
}

// Before opset 21 the scale and the bias are those of the groups.
Values GroupNormalization(const Site& op) {
  const Value& x = op.input(0);
  const int64_t groups = op.Int("num_groups");
  Ensure(groups > 0 && x.dim(1) % groups == 0, x.dim(1), " channels do not make ",
         Plural(groups, "group"));
  const Value grouped =
      Reshape(x, {x.dim(0), groups, x.shape().num_elements(1, x.rank()) / groups});
  Value y = Moments(grouped, {2}, op.Float("epsilon")).Standardized();
  if (OpsetOf(op) >= 21) y = Reshape(y, x.dims());
  return {Reshape(y * PerChannel(op.input(1), y) + PerChannel(op.input(2), y), x.dims())};
}

Values LayerNormalization(const Site& op) {
  const Value& x = op.input(0);
  const Moments moments(x, AxesUpTo(x.rank(), x.Axis(op.Int("axis"))), op.Float("epsilon"));
  const Value y = moments.Standardized() * op.input(1);
  return {op.optional(2) ? y + op.input(2) : y, moments.mean, moments.factor};
}

DType DTypeOfLayerNorm(const TypeSite& op, int64_t port) {
  return port == 0 ? op.input(0) : DTypeInAttr(op, "stash_type", DType::kFloat32);
}

Values RmsNormalization(const Site& op) {
  const Value& x = op.input(0);
  const Value power =
      Reduce("Mean", Apply("Square", {x}), AxesUpTo(x.rank(), x.Axis(op.Int("axis"))));
  return {x * Apply("Rsqrt", {power + op.Float("epsilon")}) * Cast(op.input(1), x.dtype())};
}

Values MeanVarianceNormalization(const Site& op) {
  constexpr double kOldEpsilon = 1e-9;
  const Moments moments(op.input(0), op.Ints("axes"), 0);
  return {moments.centered / (Apply("Sqrt", {moments.variance}) +
                              (op.Has("epsilon") ? op.Float("epsilon") : kOldEpsilon))};
}

Values LpNormalization(const Site& op) {
  const Value& x = op.input(0);
  const int64_t p = op.Int("p");
  Ensure(p == 1 || p == 2, "p must be 1 or 2, not ", p);
  const Value sum = Reduce("Sum", Apply(p == 1 ? "Abs" : "Square", {x}), {op.Int("axis")});
  return {Apply("DivNoNan", {x, p == 1 ? sum : Apply("Sqrt", {sum})})};
}

Values LocalResponseNormalization(const Site& op) {
  const Value& x = op.input(0);
  const int64_t size = op.Int("size");
  const WindowAxis channels = SamePadded({.input = x.dim(1), .size = size});
  const Value lines =
      Reshape(Apply("Square", {x}), {x.dim(0), x.dim(1), x.shape().num_elements(2, x.rank())});
  const Value power = Reshape(PaddedMean(lines, {channels}), x.dims());
  return {x / With("Pow", power * op.Float("alpha") + op.Float("bias"), op.Float("beta"))};
}

}  // namespace

std::vector<NativeOp> NormalizationOps() {
  return {
      {"BatchNormalization", BatchNormalization, DTypeOfBatchNorm},
      {"GroupNormalization", GroupNormalization},
      {"InstanceNormalization", InstanceNormalization},
      {"LRN", LocalResponseNormalization},
      {"LayerNormalization", LayerNormalization, DTypeOfLayerNorm},
      {"LpNormalization", LpNormalization},
      {"MeanVarianceNormalization", MeanVarianceNormalization},
      {"RMSNormalization", RmsNormalization, LikeInput<1>},
  };
}

}  // namespace graphkit::lower::onnx
