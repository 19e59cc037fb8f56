// Random numbers. An op is a distribution, drawn from one of three sources of bits.
#include <cmath>
#include <mutex>
#include <numeric>

#include "graphkit/graph/ops/core/families.h"
#include "graphkit/graph/ops/core/resources.h"
#include "graphkit/graph/ops/core/results.h"
#include "graphkit/graph/ops/random/philox.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/text/hash.h"

namespace graphkit {
namespace {

// A stateful op moves its stream on by this many blocks for each number, whatever it uses.
constexpr uint64_t kBlocksPerNumber = 256;
constexpr int32_t kPhilox = 1;
constexpr int32_t kAnyAlgorithm = 3;

// Gives the stream to draw from, and moves it on by so many blocks if it has state.
using Source = absl::StatusOr<Philox> (*)(const EvaluateContext&, int first_input, uint64_t blocks);

struct Stream : Object {
  explicit Stream(const Philox& start) : next(start) {}

  std::mutex mutex;
  Philox next;
};

// Each node has its own stream, which starts the same in every Session: from its seeds, or from its
// name if it has none.
absl::StatusOr<Philox> FromNode(const EvaluateContext& c, int /*first_input*/, uint64_t blocks) {
  const uint64_t seed = c.attr<int64_t>("seed");
  const uint64_t seed2 = c.attr<int64_t>("seed2");
  const std::string key = Cat("random ", seed, " ", seed2, " ", c.environment().node_name());
  const auto make = [&](const SavedState& /*saved*/) {
    return std::make_shared<Stream>(
        Philox(seed != 0 || seed2 != 0 ? seed : Fingerprint64(key), {0, seed2}));
  };
  GRAPHKIT_ASSIGN_OR_RETURN(const auto object, c.environment().resources().FindOrMake(key, make));
  auto* stream = dynamic_cast<Stream*>(object.get());
  GRAPHKIT_REQUIRE(stream != nullptr, "another resource has the name of its random stream");
  const std::lock_guard lock(stream->mutex);
  return std::exchange(stream->next, stream->next.Skipped(blocks));
}

absl::StatusOr<Philox> FromSeeds(const EvaluateContext& c, int first_input, uint64_t /*blocks*/) {
  GRAPHKIT_REQUIRE(c.shape(first_input) == Shape{2}, "the seed must have shape [2], not ",
                   c.shape(first_input));
  const Dims seeds = ToInts(c.input(first_input));
  return Philox::Scrambled(seeds[0], seeds[1]);
}

absl::Status ExpectPhilox(const ShapeContext& c, int i) {
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t algorithm, c.IntScalar(i, "the algorithm"));
  GRAPHKIT_REQUIRE(algorithm == kPhilox || algorithm == kAnyAlgorithm, "algorithm ", algorithm,
                   " is not Philox, which is the only one that TensorFlow has without XLA");
  return absl::OkStatus();
}

absl::StatusOr<Philox> FromKeyAndCounter(const EvaluateContext& c, int first_input,
                                         uint64_t /*blocks*/) {
  const Tensor& key = c.input(first_input);
  const Tensor& counter = c.input(first_input + 1);
  GRAPHKIT_REQUIRE(key.shape() == Shape{1} && counter.rank() == 1 && counter.size() >= 2,
                   "the key must have shape [1] and the counter [2], not ", key.shape(), " and ",
                   counter.shape());
  GRAPHKIT_RETURN_IF_ERROR(ExpectPhilox(c, first_input + 2));
  return Philox(key.data<uint64_t>()[0],
                {counter.data<uint64_t>()[0], counter.data<uint64_t>()[1]});
}

absl::StatusOr<Shapes> DrawShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(Shape shape, c.ShapeValue(0, "the shape"));
  return Shapes{std::move(shape)};
}

using Distribution = absl::Status (*)(const EvaluateContext&, const Philox&, const Tensor& out);

template <absl::Status (*kDraw)(const Philox&, const Tensor&)>
absl::Status Plain(const EvaluateContext& /*c*/, const Philox& stream, const Tensor& out) {
  return kDraw(stream, out);
}

absl::Status AnyIntegers(const EvaluateContext& /*c*/, const Philox& stream, const Tensor& out) {
  return DrawIntegers(stream, 0, 0, out);
}

// The last two inputs are the bounds.
absl::Status BoundedIntegers(const EvaluateContext& c, const Philox& stream, const Tensor& out) {
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t low, c.IntScalar(c.num_inputs() - 2, "minval"));
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t high, c.IntScalar(c.num_inputs() - 1, "maxval"));
  const bool is_ordered = out.dtype() == DType::kUInt64
                              ? static_cast<uint64_t>(low) < static_cast<uint64_t>(high)
                              : low < high;
  GRAPHKIT_REQUIRE(is_ordered || out.size() == 0, "the range from ", low, " to ", high,
                   " is empty");
  return DrawIntegers(stream, low, high - low, out);
}

Op Drawing(absl::string_view name, Source source, decltype(Op::shape) shape,
           decltype(Op::evaluate) evaluate) {
  const bool has_state = source == FromNode;
  return {.name = name,
          .shape = shape,
          .evaluate = evaluate,
          .effect = has_state ? Effect::kOther : Effect::kNone,
          .traits = {.kind = has_state ? OpKind::kRandom : OpKind::kOther}};
}

template <Source kSource, Distribution kDistribution>
Op Numbers(absl::string_view name) {
  return Drawing(name, kSource, DrawShape, [](const EvaluateContext& c) -> absl::StatusOr<Tensors> {
    const DType dtype = c.attrs().GetOr("dtype", c.attrs().GetOr("Tout", DType::kInvalid));
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor out, Tensor::Allocate(dtype, ToInts(c.input(0))));
    GRAPHKIT_ASSIGN_OR_RETURN(const Philox stream, kSource(c, 1, out.size() * kBlocksPerNumber));
    GRAPHKIT_RETURN_IF_ERROR(kDistribution(c, stream, out));
    return Tensors{out};
  });
}

template <Source kSource>
Op Shuffling(absl::string_view name) {
  return Drawing(name, kSource, SameShape, [](const EvaluateContext& c) -> absl::StatusOr<Tensors> {
    const Tensor& x = c.input(0);
    if (x.size() <= 1) return Tensors{x};
    GRAPHKIT_REQUIRE(!IsHandle(x.dtype()), "a ", x.dtype(), " cannot be shuffled");
    Dims rows(x.dim(0));
    std::iota(rows.begin(), rows.end(), 0);
    GRAPHKIT_ASSIGN_OR_RETURN(Philox stream, kSource(c, 1, (rows.size() + 2) / 4));
    for (size_t i = 0; i + 1 < rows.size(); ++i)
      std::swap(rows[i], rows[i + stream.Next() % (rows.size() - i)]);
    return Results({TakeRows(x, rows)});
  });
}

absl::StatusOr<Shapes> MultinomialShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape logits, c.WithRank(0, 2, "the logits"));
  GRAPHKIT_REQUIRE(logits[1] != 0, "there must be a class");
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t count, c.SizeValue(1, "the number of samples"));
  return Shapes{Shape{logits[0], count}};
}

// Turns logits into running totals of their weights. One that is not finite has none.
void Accumulate(absl::Span<double> logits) {
  double largest = -INFINITY;
  for (const double x : logits) largest = std::isfinite(x) ? std::max(largest, x) : largest;
  double total = 0;
  for (double& x : logits) x = total += std::isfinite(x) ? std::exp(x - largest) : 0;
}

// TensorFlow's numbers depend on how it shares the rows among its threads. These are the ones that
// it gives with enough threads: each row that is worth one starts afresh, and others draw in turn.
template <Source kSource>
absl::StatusOr<Tensors> Multinomial(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor picks,
                            Tensor::Allocate(DType::kInt64, MultinomialShape(c)->front()));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor totals, Tensor::Allocate(DType::kFloat64, c.shape(0)));
  GRAPHKIT_RETURN_IF_ERROR(CastInto(c.input(0), totals));
  // A row counts as a multiple of four samples, and a sample, being a double, as two numbers.
  const int64_t reserved = (picks.dim(1) + 3) / 4 * 8;
  GRAPHKIT_ASSIGN_OR_RETURN(Philox stream,
                            kSource(c, 2, picks.dim(0) * reserved * kBlocksPerNumber));
  constexpr int64_t kClassesForAThread = 4000;
  const Philox start = stream;
  for (int64_t i = 0; i < picks.dim(0); ++i) {
    if (totals.dim(1) >= kClassesForAThread) stream = start.Skipped(i * (picks.dim(1) + 3) / 4);
    const absl::Span<double> row = totals.Slice(0, i, 1).mutable_data<double>();
    Accumulate(row);
    for (int64_t& pick : picks.Slice(0, i, 1).mutable_data<int64_t>())
      pick = std::ranges::upper_bound(row, stream.NextDouble() * row.back()) - row.begin();
  }
  return Results({Cast(picks, c.attr<DType>("output_dtype"))});
}

template <bool kAlgorithm>
Op KeyAndCounter(absl::string_view name) {
  const auto shape = [](const ShapeContext& /*c*/) -> absl::StatusOr<Shapes> {
    return kAlgorithm ? Shapes{{1}, {2}, Shape{}} : Shapes{{1}, {2}};
  };
  const auto evaluate = [](const EvaluateContext& c) -> absl::StatusOr<Tensors> {
    GRAPHKIT_ASSIGN_OR_RETURN(const Philox stream, FromSeeds(c, 0, 0));
    Tensors results = {Tensor::Of<uint64_t>({1}, {stream.key()}),
                       Tensor::Of<uint64_t>({2}, {stream.counter()[0], stream.counter()[1]})};
    if (kAlgorithm) results.push_back(Tensor::Scalar(kPhilox));
    return results;
  };
  return {.name = name, .shape = shape, .evaluate = evaluate};
}

absl::Status AlgorithmCpu(const KernelContext& c) {
  c.output().mutable_data<int32_t>()[0] = kPhilox;
  return absl::OkStatus();
}

// tf.random.Generator keeps the counter and then the key in a variable.
absl::StatusOr<Tensors> ReadAndSkip(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(VariableCell * cell, ObjectOf<VariableCell>(c, 0, "a variable"));
  GRAPHKIT_RETURN_IF_ERROR(ExpectPhilox(c, 1));
  GRAPHKIT_ASSIGN_OR_RETURN(const uint64_t count, c.IntScalar(2, "the number to skip"));
  Tensor before;
  GRAPHKIT_RETURN_IF_ERROR(cell->Update([&](const Tensor& old) -> absl::StatusOr<Tensor> {
    GRAPHKIT_REQUIRE(old.dtype() == DType::kInt64 && old.rank() == 1 && old.size() >= 3, "is ",
                     old.spec(), ", which is not the state of a generator");
    before = old.Slice(0, 0, 3);
    GRAPHKIT_ASSIGN_OR_RETURN(Tensor after, old.Clone());
    const auto state = after.Bitcast(DType::kUInt64, after.shape()).mutable_data<uint64_t>();
    std::ranges::copy(Philox(0, {state[0], state[1]}).Skipped(count * kBlocksPerNumber).counter(),
                      state.begin());
    return after;
  }));
  return Tensors{before};
}

}  // namespace

std::vector<Op> RandomOps() {
  return {
      Drawing("Multinomial", FromNode, MultinomialShape, Multinomial<FromNode>),
      Shuffling<FromNode>("RandomShuffle"),
      Numbers<FromNode, Plain<DrawNormal>>("RandomStandardNormal"),
      Numbers<FromNode, Plain<DrawUniform>>("RandomUniform"),
      Numbers<FromNode, BoundedIntegers>("RandomUniformInt"),
      Numbers<FromNode, Plain<DrawTruncatedNormal>>("TruncatedNormal"),

      Drawing("StatelessMultinomial", FromSeeds, MultinomialShape, Multinomial<FromSeeds>),
      Numbers<FromSeeds, Plain<DrawNormal>>("StatelessRandomNormal"),
      Numbers<FromSeeds, Plain<DrawUniform>>("StatelessRandomUniform"),
      Numbers<FromSeeds, AnyIntegers>("StatelessRandomUniformFullInt"),
      Numbers<FromSeeds, BoundedIntegers>("StatelessRandomUniformInt"),
      Numbers<FromSeeds, Plain<DrawTruncatedNormal>>("StatelessTruncatedNormal"),

      Numbers<FromKeyAndCounter, Plain<DrawNormal>>("StatelessRandomNormalV2"),
      Numbers<FromKeyAndCounter, AnyIntegers>("StatelessRandomUniformFullIntV2"),
      Numbers<FromKeyAndCounter, BoundedIntegers>("StatelessRandomUniformIntV2"),
      Numbers<FromKeyAndCounter, Plain<DrawUniform>>("StatelessRandomUniformV2"),
      Shuffling<FromKeyAndCounter>("StatelessShuffle"),
      Numbers<FromKeyAndCounter, Plain<DrawTruncatedNormal>>("StatelessTruncatedNormalV2"),

      {.name = "RngReadAndSkip", .evaluate = ReadAndSkip, .effect = Effect::kWritesVariable},
      {.name = "StatelessRandomGetAlg", .shape = ScalarShape, .cpu = AlgorithmCpu},
      KeyAndCounter<false>("StatelessRandomGetKeyCounter"),
      KeyAndCounter<true>("StatelessRandomGetKeyCounterAlg"),
  };
}

}  // namespace graphkit
