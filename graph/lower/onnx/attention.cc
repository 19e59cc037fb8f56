// Attention, and the ops that go with it.
#include <cmath>

#include "graphkit/graph/lower/onnx/ops.h"

namespace graphkit::lower::onnx {
namespace {

// [batch, length, heads * size] as [batch, heads, length, size].
Value SplitHeads(const Value& x, int64_t heads) {
  x.OfRank(3, "an input with packed heads");
  Ensure(heads > 0 && x.dim(2) % heads == 0, x.shape(), " does not divide into ",
         Plural(heads, "head"));
  return Transpose(Reshape(x, {x.dim(0), x.dim(1), heads, x.dim(2) / heads}), {0, 2, 1, 3});
}

Value JoinHeads(const Value& x) {
  return Reshape(Transpose(x, {0, 2, 1, 3}), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

// Each head serves a run of neighbours.
Value RepeatHeads(const Value& x, int64_t heads) {
  if (x.dim(1) == heads) return x;
  Ensure(x.dim(1) > 0 && heads % x.dim(1) == 0, x.dim(1), " heads cannot serve ", heads);
  return Gather(x, Tabulate<int64_t>({heads}, [&](int64_t i) { return i / (heads / x.dim(1)); }),
                1);
}

// What is added to scores of [batch, heads, queries, keys]. Absent if nothing is masked.
Value BiasOf(const Site& op, const Value& scores) {
  const Value zero = Scalar(0, scores.dtype());
  const Value never = Scalar(-INFINITY, scores.dtype());
  Value bias;
  const auto add = [&](const Value& term) { bias = bias ? bias + term : term; };
  const auto allow = [&](absl::string_view comparison, const Value& a, const Value& b) {
    add(Where(Apply(comparison, {a, b}), zero, never));
  };
  if (const Value mask = op.optional(3)) {
    Dims missing(mask.rank(), 0);
    if (mask.rank() > 0) missing.back() = std::max<int64_t>(scores.dim(3) - mask.dim(-1), 0);
    add(Pad(mask.dtype() == DType::kBool ? Where(mask, zero, never) : Cast(mask, scores.dtype()),
            Dims(mask.rank(), 0), missing, never));
  }
  const Value keys = Iota(scores.dim(3));
  Value queries = WithAxis(Iota(scores.dim(2)), 1);
  if (op.optional(4)) queries = queries + Index(op.input(4).dim(2));
  if (op.optional(6)) {
    const Value lengths = AlongAxis(op.input(6), 0, 4);
    if (!op.optional(4)) queries = queries + lengths - Index(scores.dim(2));
    allow("Less", keys, lengths);
  }
  if (op.Flag("is_causal")) allow("LessEqual", keys, queries);
  if (const int64_t reach = op.Int("left_window_size", -1); reach >= 0)
    allow("LessEqual", queries - keys, Index(reach));
  if (const int64_t reach = op.Int("right_window_size", -1); reach >= 0)
    allow("LessEqual", keys - queries, Index(reach));
  return bias;
}

Values Attention(const Site& op) {
  const bool is_packed = op.input(0).rank() == 3;
  const auto heads_of = [&](size_t input, absl::string_view count) {
    return is_packed ? SplitHeads(op.input(input), op.Int(count))
                     : op.input(input).OfRank(4, "Q, K and V");
  };
  const auto with_past = [&](size_t input) {
    const Value now = heads_of(input, "kv_num_heads");
    return op.optional(input + 3) ? Concat({op.input(input + 3), now}, 2) : now;
  };
  const Value queries = heads_of(0, "q_num_heads");
  const Value keys = with_past(1);
  const Value values = with_past(2);
  const double scale =
      op.Has("scale") ? op.Float("scale") : 1 / std::sqrt(static_cast<double>(queries.dim(3)));

  const Value raw = MatMul(queries * scale, RepeatHeads(keys, queries.dim(1)), false, true);
  const double cap = op.Float("softcap");
  const Value capped = cap > 0 ? Apply("Tanh", {raw / cap}) * cap : raw;
  const Value bias = BiasOf(op, raw);
  const Value biased = bias ? capped + bias : capped;
  Value shares = Apply("Softmax", {biased});
  // A query that may see no key gives zeros.
  if (bias && bias.rank() > 0)
    shares = Where(With("Equal", Reduce("Max", bias, {-1}), -INFINITY), Scalar(0, shares.dtype()),
                   shares);
  const Value y = MatMul(shares, Cast(RepeatHeads(values, queries.dim(1)), shares.dtype()));
  return {is_packed ? JoinHeads(y) : y, keys, values,
          Values{raw, capped, biased, shares}.at(op.Int("qk_matmul_output_mode"))};
}

DType DTypeOfAttention(const TypeSite& op, int64_t port) { return op.input(port == 2 ? 2 : 0); }

Values LinearAttention(const Site& op) {
  const int64_t key_heads = op.Int("kv_num_heads");
  const int64_t heads = op.Int("v_num_heads", 0) != 0 ? op.Int("v_num_heads") : key_heads;
  const int64_t output_heads = std::max(heads, op.Int("q_num_heads"));
  const Value queries = RepeatHeads(SplitHeads(op.input(0), op.Int("q_num_heads")), output_heads);
  const Value keys = RepeatHeads(SplitHeads(op.input(1), key_heads), heads);
  const Value values = SplitHeads(op.input(2), heads);
  const std::string rule = op.String("update_rule");
  Ensure(rule == "linear" || rule == "gated" || rule == "delta" || rule == "gated_delta",
         "there is no update_rule ", Quote(rule));
  const Value decays =
      rule.starts_with("gated") ? Apply("Exp", {SplitHeads(op.input(4), heads)}) : Value();
  const Value rates =
      rule.ends_with("delta") ? SplitHeads(op.input(5), op.input(5).dim(-1)) : Value();
  const double scale =
      op.Float("scale") != 0 ? op.Float("scale") : 1 / std::sqrt(static_cast<double>(keys.dim(3)));

  const Shape shape = {keys.dim(0), heads, keys.dim(3), values.dim(3)};
  Value state = op.optional(3) ? Cast(op.input(3), keys.dtype()) : Filled(shape, 0, keys.dtype());
  Values outputs = {Filled({shape[0], output_heads, 0, shape[3]}, 0, keys.dtype())};
  Values states = {Slice(WithAxis(state, 1), 1, 0, 0)};
  for (int64_t t = 0; t < keys.dim(2); ++t) {
    const auto now = [&](const Value& x) { return Slice(x, 2, t, 1); };
    if (decays) state = state * MoveAxis(now(decays), 2, 3);
    const Value update =
        rates ? now(rates) * (now(values) - MatMul(now(keys), state)) : now(values);
    state = state + MoveAxis(now(keys), 2, 3) * update;
    outputs.push_back(MatMul(now(queries), RepeatHeads(state, output_heads)) * scale);
    if (op.num_outputs() > 2) states.push_back(WithAxis(state, 1));
  }
  return {JoinHeads(Concat(outputs, 2)), state, Concat(states, 1)};
}

DType DTypeOfLinearAttention(const TypeSite& op, int64_t port) {
  return port > 0 && op.input(3) != DType::kInvalid ? op.input(3) : op.input(0);
}

Values RotaryEmbedding(const Site& op) {
  const bool is_packed = op.input(0).rank() == 3;
  const Value x =
      is_packed ? SplitHeads(op.input(0), op.Int("num_heads")) : op.input(0).OfRank(4, "the input");
  const int64_t turned =
      op.Int("rotary_embedding_dim") != 0 ? op.Int("rotary_embedding_dim") : x.dim(3);
  const Values parts = Split(x, 3, {turned, x.dim(3) - turned});
  const auto angles = [&](size_t input) {
    const Value table = op.optional(3) ? Gather(op.input(input), op.input(3), 0) : op.input(input);
    return WithAxis(Slice(table, -1, 0, turned / 2), 1);
  };
  const Value cos = angles(1);
  const Value sin = angles(2);
  const int64_t axis = op.Flag("interleaved") ? 4 : 3;
  Dims paired = {x.dim(0), x.dim(1), x.dim(2), turned / 2};
  paired.insert(paired.begin() + axis, 2);
  const Values pair = Unstack(Reshape(parts[0], paired), axis);
  const Value rotated = Stack({pair[0] * cos - pair[1] * sin, pair[0] * sin + pair[1] * cos}, axis);
  const Value y = Concat({Reshape(rotated, parts[0].dims()), parts[1]}, 3);
  return {is_packed ? JoinHeads(y) : y};
}

}  // namespace

std::vector<NativeOp> AttentionOps() {
  return {{"Attention", Attention, DTypeOfAttention},
          {"LinearAttention", LinearAttention, DTypeOfLinearAttention},
          {"RotaryEmbedding", RotaryEmbedding}};
}

}  // namespace graphkit::lower::onnx
