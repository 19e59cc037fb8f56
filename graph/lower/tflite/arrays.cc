// Ops that make or move elements. They take quantised numbers as they are.
#include "graphkit/graph/lower/tflite/ops.h"

namespace graphkit::lower::tflite {
namespace {

// What stands for a real zero.
Value ZeroOf(const Site& op) {
  const Operand x = Operand::Of(op, 0);
  return x.is_quantized() ? Scalar(Encoding::Of(op).zero_point, x.value.dtype()) : Value();
}

Values Concatenation(const Site& op) {
  Values parts = op.inputs();
  for (size_t i = 0; i < parts.size() && IsQuantized(op); ++i) {
    const Operand part = Operand::Of(op, i);
    const Encoding to = Encoding::Of(op);
    if (part.scale() == to.scale && part.quantization.zero_point() == to.zero_point) continue;
    const float factor = part.scale() * (1 / to.scale);
    parts[i] = Encode(Cast(parts[i], DType::kFloat32) * factor +
                          static_cast<float>(-part.quantization.zero_point()) * factor,
                      to);
  }
  const Value joined = Concat(parts, op.Int("axis"));
  return {IsQuantized(op) ? joined : Activate(op, joined)};
}

// Old files give the shape as an option, in which a lone 0 means a scalar.
Values ReshapeTo(const Site& op) {
  const Value given = op.optional(1);
  if (given && given.rank() == 1 && given.dtype() == DType::kInt32)
    return {Reshape(op.input(0), given.Ints())};
  const Dims dims = op.Ints("new_shape");
  return {Reshape(op.input(0), dims == Dims{0} ? Dims() : dims)};
}

Values StridedSlice(const Site& op) {
  const Value& begin = op.input(1);
  Dims end = op.input(2).Ints();
  for (size_t i = 0; i < end.size() && op.Flag("offset"); ++i) end[i] += begin.Ints().at(i);
  return ApplyAll("StridedSlice", {op.input(0), begin, IntList(end, begin.dtype()), op.input(3)},
                  op.attrs());
}

Values PadWith(const Site& op) {
  const Value fill = op.optional(2) ? Reshape(op.input(2), {}) : ZeroOf(op);
  return fill ? ApplyAll("PadV2", {op.input(0), op.input(1), fill})
              : ApplyAll("Pad", {op.input(0), op.input(1)});
}

Values SpaceToBatch(const Site& op) {
  const Value zero = ZeroOf(op);
  if (!zero) return As<"SpaceToBatchND">(op);
  const Value centered = Cast(op.input(0), DType::kInt32) - Cast(zero, DType::kInt32);
  return {Apply("SpaceToBatchND", {centered, op.input(1), op.input(2)}) +
          Cast(zero, DType::kInt32)};
}

Values SplitEvenly(const Site& op) {
  return ApplyAll("Split", {Index(op.input(0).Int(), DType::kInt32), op.input(1)},
                  {{"num_split", op.num_outputs()}});
}

Values SplitBySizes(const Site& op) {
  return ApplyAll("SplitV", {op.input(0), op.input(1), Index(op.input(2).Int(), DType::kInt32)},
                  {{"num_split", op.num_outputs()}});
}

Values EmbeddingLookup(const Site& op) {
  const Operand table = Operand::Of(op, 1);
  if (!table.is_quantized() || !IsFloat(op.output_dtype()))
    return {Gather(table.value, op.input(0), 0)};
  const std::vector<float>& scales = table.quantization.scales;
  const Value all = Constant(Tensor::Of({std::ssize(scales)}, scales));
  const Value rows = Cast(Gather(table.value, op.input(0), 0), DType::kFloat32);
  // The kernel reads bytes as signed, and has no zero point.
  if (table.value.dtype() != DType::kInt8) Refuse("a table of ", table.value.dtype());
  return {rows * AlongAxis(scales.size() == 1 ? all : Gather(all, op.input(0), 0), 0, rows.rank())};
}

Values OneHot(const Site& op) {
  return ApplyAll(
      "OneHot",
      {op.input(0), Reshape(op.input(1), {}), Reshape(op.input(2), {}), Reshape(op.input(3), {})},
      op.attrs());
}

Values SelectRows(const Site& op) {
  const Value& condition = op.input(0);
  const int rank = op.input(1).rank();
  return {Where(condition.rank() == 1 && rank > 1 ? AlongAxis(condition, 0, rank) : condition,
                op.input(1), op.input(2))};
}

Values WhereSet(const Site& op) {
  const Value& x = op.input(0);
  return ApplyAll("Where", {x.dtype() == DType::kBool ? x : With("NotEqual", x, 0)});
}

template <OpName kOp>
Values Random(const Site& op) {
  return ApplyAll(
      kOp.view(), op.inputs(),
      {{"seed", op.Int("seed")}, {"seed2", op.Int("seed2")}, {"dtype", DType::kFloat32}});
}

}  // namespace

std::vector<NativeOp> ArrayOps() {
  using S = const Site&;
  return {
      Moving("BATCH_TO_SPACE_ND", As<"BatchToSpaceND">),
      Moving("BITCAST",
             [](S op) { return ApplyAll("Bitcast", op.inputs(), {{"type", op.output_dtype()}}); }),
      {"BROADCAST_ARGS", As<"BroadcastArgs">},
      Moving("BROADCAST_TO", As<"BroadcastTo">),
      Moving("CONCATENATION", Concatenation, 0),
      Moving("DEPTH_TO_SPACE", AsWithAttrs<"DepthToSpace">),
      Moving("DYNAMIC_UPDATE_SLICE", As<"XlaDynamicUpdateSlice">, 0b100),
      OfKind(OpKind::kEmbeddingLookup, {"EMBEDDING_LOOKUP", EmbeddingLookup}),
      Moving("EXPAND_DIMS", [](S op) { return Values{WithAxis(op.input(0), op.input(1).Int())}; }),
      Moving("FILL", As<"Fill">, 0b1),
      Moving(
          "GATHER",
          [](S op) {
            return Values{Gather(op.input(0), op.input(1), op.Int("axis"), op.Int("batch_dims"))};
          },
          ~1U, OpKind::kGather),
      Moving("GATHER_ND", As<"GatherNd">),
      Moving("MATRIX_DIAG", As<"MatrixDiag">),
      Moving("MATRIX_SET_DIAG", As<"MatrixSetDiag">, 0),
      Moving("MIRROR_PAD", AsWithAttrs<"MirrorPad">),
      OfKind(OpKind::kOneHot, {"ONE_HOT", OneHot}),
      Moving(
          "PACK", [](S op) { return Values{Stack(op.inputs(), op.Int("axis"))}; }, 0),
      Moving("PAD", PadWith),
      Moving("PADV2", PadWith),
      {"RANGE", As<"Range">},
      Moving(
          "RANK", [](S op) { return Values{Index(op.input(0).rank(), op.output_dtype())}; }, ~0U),
      Moving("RESHAPE", ReshapeTo),
      Moving("REVERSE_SEQUENCE", AsWithAttrs<"ReverseSequence">),
      Moving("REVERSE_V2", [](S op) { return Values{Reverse(op.input(0), op.input(1).Ints())}; }),
      {"SCATTER_ND", As<"ScatterNd">},
      Moving("SELECT", SelectRows, 0b1),
      Moving("SELECT_V2", As<"SelectV2">, 0b1),
      Moving(
          "SHAPE", [](S op) { return Values{IntList(op.input(0).dims(), op.output_dtype())}; },
          ~0U),
      Moving("SLICE", As<"Slice">),
      Moving("SPACE_TO_BATCH_ND", SpaceToBatch),
      Moving("SPACE_TO_DEPTH", AsWithAttrs<"SpaceToDepth">),
      {"SPARSE_TO_DENSE", AsWithAttrs<"SparseToDense">},
      Moving("SPLIT", SplitEvenly, 0b1),
      Moving("SPLIT_V", SplitBySizes),
      Moving("SQUEEZE", AsWithAttrs<"Squeeze">),
      Moving("STRIDED_SLICE", StridedSlice),
      Moving("TILE", As<"Tile">),
      Moving("TRANSPOSE",
             [](S op) {
               Dims order = op.input(1).Ints();
               for (int64_t& axis : order) axis = op.input(0).Axis(axis);
               return Values{Transpose(op.input(0), order)};
             }),
      Moving("UNPACK", [](S op) { return Unstack(op.input(0), op.Int("axis")); }),
      {"WHERE", WhereSet},
      Moving("ZEROS_LIKE", As<"ZerosLike">, ~0U),

      OfKind(OpKind::kRandom, {"MULTINOMIAL", Random<"Multinomial">}),
      OfKind(OpKind::kRandom, {"RANDOM_STANDARD_NORMAL", Random<"RandomStandardNormal">}),
      OfKind(OpKind::kRandom, {"RANDOM_UNIFORM", Random<"RandomUniform">}),
  };
}

}  // namespace graphkit::lower::tflite
