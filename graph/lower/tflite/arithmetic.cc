// Functions of two tensors.
#include "graphkit/graph/lower/tflite/eight_bits.h"
#include "graphkit/graph/lower/tflite/ops.h"
#include "graphkit/kernels/cpu/quantized.h"
#include "graphkit/kernels/device/scalar_functions.h"

namespace graphkit::lower::tflite {
namespace {

template <OpName kOp>
Values Activated(const Site& op) {
  return {Activate(op, Apply(kOp.view(), {op.input(0), op.input(1)}))};
}

// Both operands on one scale, which is finer than either's by `headroom` bits.
struct Aligned {
  Aligned(const Site& op, int headroom)
      : a(Operand::Of(op, 0)), b(Operand::Of(op, 1)), headroom(headroom) {
    const double coarse = 2.0 * std::max(a.scale(), b.scale());
    of_a = Multiplier::Of(a.scale() / coarse);
    of_b = Multiplier::Of(b.scale() / coarse);
    scale = coarse / (1 << headroom);
  }

  Values values() const {
    return {Rescale(a.Centered() * (1 << headroom), {of_a}),
            Rescale(b.Centered() * (1 << headroom), {of_b})};
  }

  Operand a, b;
  int headroom;
  Multiplier of_a, of_b;
  double scale;
};

template <OpName kOp>
Values QuantizedSum(const Site& op) {
  const Aligned both(op, op.output_dtype() == DType::kInt16 ? 15 : cpu::Addend::kHeadroom);
  const Encoding to = Encoding::Of(op);
  const Multiplier factor = Multiplier::Of(both.scale / to.scale);
  if (kOp.view() == "AddV2") {
    if (const auto sum = AddBytes(both.a, both.b, {both.of_a, both.of_b, factor}, to))
      return {*sum};
  }
  return {Rescale(Apply(kOp.view(), both.values()), {factor}, to)};
}

Values QuantizedSquaredDifference(const Site& op) {
  const Aligned both(op, op.output_dtype() == DType::kInt16 ? 0 : 7);
  const Encoding to = Encoding::Of(op);
  return {Rescale(Apply("SquaredDifference", both.values()),
                  {Multiplier::Of(both.scale * both.scale / to.scale)}, to)};
}

Values QuantizedProduct(const Site& op) {
  const Operand a = Operand::Of(op, 0);
  const Operand b = Operand::Of(op, 1);
  const Encoding to = Encoding::Of(op);
  return {
      Rescale(a.Centered() * b.Centered(), {Multiplier::Of(a.scale() * b.scale() / to.scale)}, to)};
}

template <OpName kOp>
Values Compared(const Site& op) {
  if (!Operand::Of(op, 0).is_quantized()) return As<kOp>(op);
  Values both;
  for (const Operand& x : {Operand::Of(op, 0), Operand::Of(op, 1)})
    both.push_back(Rescale(x.Centered() * 256, {Multiplier::Of(x.scale())}));
  return ApplyAll(kOp.view(), both);
}

}  // namespace

std::vector<NativeOp> ArithmeticOps() {
  using enum ScalarFunction;
  return {
      Applying(kAdd, {"ADD", Either<Activated<"AddV2">, QuantizedSum<"AddV2">>}),
      {"ADD_N", OnReals<As<"AddN">>},
      {"ATAN2", As<"Atan2">},
      {"DIV", OnReals<Activated<"Div">>},
      Applying(kFloorDiv, {"FLOOR_DIV", OnReals<As<"FloorDiv">>}),
      Applying(kFloorMod, {"FLOOR_MOD", OnReals<As<"FloorMod">>}),
      Applying(kMax, {"MAXIMUM", As<"Maximum">}),
      Applying(kMin, {"MINIMUM", As<"Minimum">}),
      {"MUL", Either<Activated<"Mul">, QuantizedProduct>},
      {"POW", OnReals<As<"Pow">>},
      {"SQUARED_DIFFERENCE", Either<As<"SquaredDifference">, QuantizedSquaredDifference>},
      Applying(kSub, {"SUB", Either<Activated<"Sub">, QuantizedSum<"Sub">>}),

      {"BITWISE_XOR", As<"BitwiseXor">},
      {"LOGICAL_AND", As<"LogicalAnd">},
      {"LOGICAL_OR", As<"LogicalOr">},
      {"RIGHT_SHIFT", As<"RightShift">},
      Applying(kEqual, {"EQUAL", Compared<"Equal">}),
      Applying(kGreater, {"GREATER", Compared<"Greater">}),
      Applying(kGreaterEqual, {"GREATER_EQUAL", Compared<"GreaterEqual">}),
      Applying(kLess, {"LESS", Compared<"Less">}),
      Applying(kLessEqual, {"LESS_EQUAL", Compared<"LessEqual">}),
      Applying(kNotEqual, {"NOT_EQUAL", Compared<"NotEqual">}),
  };
}

}  // namespace graphkit::lower::tflite
