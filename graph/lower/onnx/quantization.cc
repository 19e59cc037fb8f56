// Quantising, dequantising, and products of quantised numbers, with ONNX Runtime's rounding.
#include <cmath>

#include "graphkit/graph/lower/onnx/ops.h"

namespace graphkit::lower::onnx {
namespace {

// A scale or a zero point, shaped to go with `x`: for all of it, along an axis, or by blocks.
Value Spread(const Site& op, const Value& given, const Value& x) {
  const int64_t block = op.Int("block_size", 0);
  if (given.size() == 1 || block <= 0)
    return given.size() == 1 ? Reshape(given, {}) : AlongAxis(given, op.Int("axis", 1), x.rank());
  const int64_t axis = x.Axis(op.Int("axis"));
  return Gather(given, Tabulate<int64_t>({x.dim(axis)}, [&](int64_t i) { return i / block; }),
                axis);
}

// Halves go to the even neighbour.
Value Saturated(const Value& steps, const Value& zero_point, DType dtype) {
  Ensure(IsInteger(dtype) && SizeOf(dtype) <= 2, "cannot quantise to ", dtype);
  const double lowest = Lowest(dtype).Float();
  const Value rounded = Apply("Round", {steps});
  return Cast(Clamp(zero_point ? rounded + Cast(zero_point, steps.dtype()) : rounded, lowest,
                    lowest + std::exp2(8 * SizeOf(dtype)) - 1),
              dtype);
}

Value Centered(const Value& x, const Value& zero_point, DType dtype) {
  return zero_point ? Cast(x, dtype) - Cast(zero_point, dtype) : Cast(x, dtype);
}

Values QuantizeLinear(const Site& op) {
  const Value x = Cast(op.input(0), DType::kFloat32);
  const Value steps = x / Cast(Spread(op, op.input(1), x), x.dtype());
  const DType precision = DTypeInAttr(op, "precision", x.dtype());
  return {Saturated(Cast(Cast(steps, precision), x.dtype()),
                    op.optional(2) ? Spread(op, op.input(2), x) : Value(), op.output_dtype())};
}

DType DTypeOfQuantized(const TypeSite& op, int64_t /*port*/) {
  return op.input(2) != DType::kInvalid ? op.input(2)
                                        : DTypeInAttr(op, "output_dtype", DType::kUInt8);
}

Values DequantizeLinear(const Site& op) {
  const Value& x = op.input(0);
  return {Centered(x, op.optional(2) ? Spread(op, op.input(2), x) : Value(), DType::kFloat32) *
          Spread(op, op.input(1), x)};
}

DType DTypeOfDequantized(const TypeSite& op, int64_t /*port*/) {
  return DTypeInAttr(op, "output_dtype", op.input(1));
}

Values DynamicQuantizeLinear(const Site& op) {
  const Value& x = op.input(0);
  const auto bound = [&](absl::string_view reduction, absl::string_view with_zero) {
    return With(with_zero, Reshape(Reduce(reduction, x, AxesUpTo(x.rank())), {}), 0);
  };
  const Value least = bound("Min", "Minimum");
  const Value range = bound("Max", "Maximum") - least;
  const Value scale = Where(With("Equal", range, 0), Scalar(1, x.dtype()), range / 255);
  const Value zero_point = Saturated(0 - least / scale, {}, DType::kUInt8);
  return {Saturated(x / scale, zero_point, DType::kUInt8), scale, zero_point};
}

// A vector for the left operand goes with its rows.
Value ByRow(const Value& x) { return x && x.rank() == 1 && x.size() > 1 ? WithAxis(x, 1) : x; }
Value Plain(const Value& x) { return x && x.size() == 1 ? Reshape(x, {}) : x; }

Value IntegerProduct(const Value& a, const Value& a_zero, const Value& b, const Value& b_zero) {
  return ProductOf(Centered(a, Plain(ByRow(a_zero)), DType::kInt16),
                   Centered(b, Plain(b_zero), DType::kInt16), [](const Value& x, const Value& y) {
                     return MultiplyIntegers(x, MoveAxis(y, -1, -2), DType::kInt32);
                   });
}

// With channels last.
Value IntegerConvolution(const Site& op, const Value& x_zero, const Value& weights,
                         const Value& w_zero) {
  const Value& x = op.input(0);
  Ensure(MultiplySizes(weights.dim(1), op.Int("group")) == x.dim(1), "weights of shape ",
         weights.shape(), " in ", Plural(op.Int("group"), "group"), " do not suit ", x.shape());
  const Value filter =
      Centered(weights, w_zero ? AlongAxis(w_zero, 0, weights.rank()) : Value(), DType::kInt16);
  return ConvolveIntegers(Centered(ToChannelsLast(x), Plain(x_zero), DType::kInt16),
                          ToChannelsLast(filter), WindowOf(op, x, DimsFrom(weights, 2)),
                          DType::kInt32);
}

// Both QLinear ops have each operand followed by its scale and its zero point.
Value Requantized(const Site& op, const Value& sums) {
  const Value factor = Plain(ByRow(op.input(1))) * Plain(op.input(4)) / Plain(op.input(6));
  return Saturated(Cast(sums, DType::kFloat32) * factor, Plain(op.input(7)), op.output_dtype());
}

Values QLinearConv(const Site& op) {
  const Value sums = IntegerConvolution(op, op.input(2), op.input(3), op.input(5));
  return {ToChannelsFirst(Requantized(op, op.optional(8) ? sums + op.input(8) : sums))};
}

}  // namespace

std::vector<NativeOp> QuantizationOps() {
  using enum DType;
  using S = const Site&;
  return {
      {"ConvInteger",
       [](S op) {
         return Values{
             ToChannelsFirst(IntegerConvolution(op, op.optional(2), op.input(1), op.optional(3)))};
       },
       Gives<kInt32>},
      OfKind(OpKind::kCast, {"DequantizeLinear", DequantizeLinear, DTypeOfDequantized}),
      {"DynamicQuantizeLinear", DynamicQuantizeLinear, Gives<kUInt8, kFloat32, kUInt8>},
      {"MatMulInteger",
       [](S op) {
         return Values{IntegerProduct(op.input(0), op.optional(2), op.input(1), op.optional(3))};
       },
       Gives<kInt32>},
      {"QLinearConv", QLinearConv, LikeInput<7>},
      {"QLinearMatMul",
       [](S op) {
         return Values{
             Requantized(op, IntegerProduct(op.input(0), op.input(2), op.input(3), op.input(5)))};
       },
       LikeInput<7>},
      {"QuantizeLinear", QuantizeLinear, DTypeOfQuantized},
  };
}

}  // namespace graphkit::lower::onnx
