// Functions of each element, and casts.
#include <cmath>

#include "graphkit/graph/lower/onnx/ops.h"
#include "graphkit/kernels/device/scalar_functions.h"

namespace graphkit::lower::onnx {
namespace {

// TensorFlow defines its functions for fewer dtypes.
template <OpName kOp>
Values AsFloats(const Site& op) {
  const Value& x = op.input(0);
  return {Apply(kOp.view(), {IsFloat(x.dtype()) ? x : Cast(x, DType::kFloat64)})};
}

bool IsUnsigned(DType dtype) { return ToString(dtype).starts_with("uint"); }

Values Abs(const Site& op) {
  return {IsUnsigned(op.input(0).dtype()) ? op.input(0) : Apply("Abs", {op.input(0)})};
}

Values Sign(const Site& op) {
  const Value& x = op.input(0);
  return {IsUnsigned(x.dtype()) ? With("Minimum", x, 1) : Apply("Sign", {x})};
}

template <OpName kOp>
Values OverAll(const Site& op) {
  Value result = op.input(0);
  for (size_t i = 1; i < op.inputs().size(); ++i) result = Apply(kOp.view(), {result, op.input(i)});
  return {result};
}

Values MeanOfAll(const Site& op) {
  return {OverAll<"AddV2">(op)[0] / static_cast<double>(op.inputs().size())};
}

Values Pow(const Site& op) {
  const Value& x = op.input(0);
  const Value& y = op.input(1);
  if (y.known().has_data() && y.size() == 1 && y.rank() <= x.rank()) {
    if (y.Float() == 2) return {x * x};
    if (y.Float() == 3) return {x * x * x};
  }
  const DType common = IsFloat(x.dtype())   ? x.dtype()
                       : IsFloat(y.dtype()) ? DType::kFloat64
                                            : DType::kInt64;
  return {Apply("Pow", {Cast(x, common), Cast(y, common)})};
}

// TensorFlow's Mod lacks the narrow integers.
Values Mod(const Site& op) {
  const Value& x = op.input(0);
  const Value& y = op.input(1);
  if (!op.Flag("fmod") || IsUnsigned(x.dtype())) return {Apply("FloorMod", {x, y})};
  const DType wide = IsFloat(x.dtype()) ? x.dtype() : DType::kInt64;
  return {Apply("Mod", {Cast(x, wide), Cast(y, wide)})};
}

// A shift by the whole width or more, or by a negative number, leaves only the sign.
Values BitShift(const Site& op) {
  const Value& x = op.input(0);
  const Value& by = op.input(1);
  const std::string direction = op.String("direction");
  Ensure(direction == "LEFT" || direction == "RIGHT", "there is no direction ", Quote(direction));
  const auto bits = static_cast<double>(8 * SizeOf(x.dtype()));
  const Value is_within =
      Apply("LogicalAnd", {With("GreaterEqual", by, 0), With("Less", by, bits)});
  const bool keeps_sign = direction == "RIGHT" && !IsUnsigned(x.dtype());
  return {Where(is_within, Apply(direction == "LEFT" ? "LeftShift" : "RightShift", {x, by}),
                keeps_sign ? With("RightShift", x, bits - 1) : Scalar(0, x.dtype()))};
}

Values IsInf(const Site& op) {
  const Value& x = op.input(0);
  const auto is = [&](absl::string_view attr, double infinity) {
    return With("Equal", x, op.Flag(attr) ? infinity : NAN);
  };
  return {Apply("LogicalOr", {is("detect_positive", INFINITY), is("detect_negative", -INFINITY)})};
}

Values Clip(const Site& op) {
  const auto bound = [&](size_t input, absl::string_view attr) {
    if (op.optional(input)) return Reshape(op.input(input), {});
    return op.Has(attr) ? Scalar(op.Float(attr), op.input(0).dtype()) : Value();
  };
  const Value low = bound(1, "min");
  const Value high = bound(2, "max");
  Value x = op.input(0);
  if (IsFloat(x.dtype()) && low.known().has_data() && high.known().has_data())
    return {Clamp(x, low.Float(), high.Float())};
  if (low) x = Apply("Maximum", {x, low});
  return {high ? Apply("Minimum", {x, high}) : x};
}

Value Swish(const Value& x, double alpha) { return x * Apply("Sigmoid", {x * alpha}); }

Value Elu(const Value& x, double alpha) {
  if (alpha == 1) return Apply("Elu", {x});
  return Where(With("Less", x, 0), Apply("Expm1", {x}) * alpha, x);
}

Value GeluOf(const Site& op) {
  const std::string approximate = op.String("approximate");
  Ensure(approximate == "none" || approximate == "tanh", "there is no approximation ",
         Quote(approximate));
  return Gelu(op.input(0), approximate == "tanh");
}

Values Shrink(const Site& op) {
  const Value x =
      Cast(op.input(0), IsFloat(op.input(0).dtype()) ? op.input(0).dtype() : DType::kFloat64);
  const double limit = op.Float("lambd");
  return {Where(With("Less", x, -limit), x + op.Float("bias"),
                Where(With("Greater", x, limit), x - op.Float("bias"), Scalar(0, x.dtype())))};
}

// Only dropping nothing gives the same numbers in every runtime.
Values Dropout(const Site& op) {
  const bool trains = op.optional(2) && op.input(2).Int() != 0;
  if (trains && (!op.optional(1) || op.input(1).Float() != 0)) Refuse("dropout in training mode");
  return {op.input(0), Filled(op.input(0).shape(), 1, DType::kBool)};
}

DType DTypeOfDropout(const TypeSite& op, int64_t port) {
  return port == 0 || op.Int(kOpset) < 10 ? op.input(0) : DType::kBool;
}

// Between numbers, the cast to the dtype of the output follows by itself.
Values CastTo(const Site& op) {
  const Value& x = op.input(0);
  const DType to = op.output_dtype();
  if (x.dtype() == to || (x.dtype() != DType::kString && to != DType::kString)) return {x};
  if (to != DType::kString)
    return {Apply("StringToNumber", {x},
                  {{"out_type", IsFloat(to) ? DType::kFloat64 : DType::kInt64}})};
  // The standard leaves the digits of a float open.
  if (!IsInteger(x.dtype())) Refuse("a cast from ", x.dtype(), " to string");
  return {Apply("AsString", {x})};
}

Values BitCast(const Site& op) {
  const Value& x = op.input(0);
  Ensure(SizeOf(x.dtype()) == SizeOf(op.output_dtype()), x.dtype(), " and ", op.output_dtype(),
         " differ in width");
  const DType to = op.output_dtype() == DType::kBool ? DType::kUInt8 : op.output_dtype();
  return {
      Apply("Bitcast", {x.dtype() == DType::kBool ? Cast(x, DType::kUInt8) : x}, {{"type", to}})};
}

}  // namespace

std::vector<NativeOp> ElementwiseOps() {
  using enum ScalarFunction;
  using S = const Site&;
  constexpr DTypeRule kBools = Gives<DType::kBool>;
  return {
      Applying(kAbs, {"Abs", Abs}),
      {"Acos", As<"Acos">},
      {"Acosh", As<"Acosh">},
      {"Asin", As<"Asin">},
      {"Asinh", As<"Asinh">},
      {"Atan", As<"Atan">},
      {"Atanh", As<"Atanh">},
      {"Ceil", As<"Ceil">},
      {"Cos", As<"Cos">},
      {"Cosh", As<"Cosh">},
      {"Erf", AsFloats<"Erf">},
      {"Exp", As<"Exp">},
      {"Expm1", As<"Expm1">},
      {"Floor", As<"Floor">},
      {"Log", As<"Log">},
      {"Log1p", As<"Log1p">},
      {"Neg", As<"Neg">},
      {"Reciprocal", As<"Reciprocal">},
      {"Round", As<"Round">},
      {"Sign", Sign},
      {"Sin", As<"Sin">},
      {"Sinh", As<"Sinh">},
      {"Sqrt", As<"Sqrt">},
      {"Tan", As<"Tan">},

      Applying(kAdd, {"Add", As<"AddV2">}),
      Applying(kClip, {"Clip", Clip}),
      {"Div", As<"Div">},
      Applying(kMax, {"Max", OverAll<"Maximum">}),
      {"Mean", MeanOfAll},
      Applying(kMin, {"Min", OverAll<"Minimum">}),
      Applying(kMod, {"Mod", Mod}),
      {"Mul", As<"Mul">},
      {"Pow", Pow},
      Applying(kSub, {"Sub", As<"Sub">}),
      {"Sum", OverAll<"AddV2">},

      {"And", As<"LogicalAnd">},
      {"Not", As<"LogicalNot">},
      {"Or", As<"LogicalOr">},
      {"Xor", As<"NotEqual">},
      {"BitShift", BitShift},
      {"BitwiseAnd", As<"BitwiseAnd">},
      {"BitwiseNot", As<"Invert">},
      {"BitwiseOr", As<"BitwiseOr">},
      {"BitwiseXor", As<"BitwiseXor">},
      Applying(kEqual, {"Equal", As<"Equal">, kBools}),
      Applying(kGreater, {"Greater", As<"Greater">, kBools}),
      Applying(kGreaterEqual, {"GreaterOrEqual", As<"GreaterEqual">, kBools}),
      Applying(kLess, {"Less", As<"Less">, kBools}),
      Applying(kLessEqual, {"LessOrEqual", As<"LessEqual">, kBools}),
      {"IsInf", IsInf, kBools},
      Applying(kIsNan, {"IsNaN", As<"IsNan">, kBools}),
      Typed(LikeInput<1>, Moving("Where", As<"SelectV2">, 0b1)),

      {"Celu",
       [](S op) { return Values{Elu(op.input(0) / op.Float("alpha"), 1) * op.Float("alpha")}; }},
      {"Dropout", Dropout, DTypeOfDropout},
      {"Elu", [](S op) { return Values{Elu(op.input(0), op.Float("alpha"))}; }},
      {"GeGLU", [](S op) { return Values{GeluOf(op) * op.input(1)}; }},
      {"Gelu", [](S op) { return Values{GeluOf(op)}; }},
      {"HardSigmoid",
       [](S op) {
         return Values{Clamp(op.input(0) * op.Float("alpha") + op.Float("beta"), 0, 1)};
       }},
      {"HardSwish", [](S op) { return Values{HardSwish(op.input(0))}; }},
      {"LeakyRelu", AsWithAttrs<"LeakyRelu">},
      {"Mish", [](S op) { return Values{op.input(0) * Apply("Tanh", As<"Softplus">(op))}; }},
      {"PRelu", [](S op) { return Values{PRelu(op.input(0), op.input(1))}; }},
      {"Relu", As<"Relu">},
      {"Selu",
       [](S op) { return Values{Elu(op.input(0), op.Float("alpha")) * op.Float("gamma")}; }},
      {"Shrink", Shrink},
      {"Sigmoid", As<"Sigmoid">},
      {"Softplus", As<"Softplus">},
      {"Softsign", As<"Softsign">},
      {"SwiGLU", [](S op) { return Values{Swish(op.input(0), op.Float("alpha")) * op.input(1)}; }},
      {"Swish", [](S op) { return Values{Swish(op.input(0), op.Float("alpha"))}; }},
      {"Tanh", As<"Tanh">},
      {"ThresholdedRelu",
       [](S op) {
         const Value& x = op.input(0);
         return Values{Where(With("Greater", x, op.Float("alpha")), x, Scalar(0, x.dtype()))};
       }},

      Typed(FromAttr<"to">, Moving("BitCast", BitCast)),
      Typed(FromAttr<"to">, Moving("Cast", CastTo, ~1U, OpKind::kCast)),
      Typed(LikeInput<1>, Moving("CastLike", CastTo, ~1U, OpKind::kCast)),
  };
}

}  // namespace graphkit::lower::onnx
