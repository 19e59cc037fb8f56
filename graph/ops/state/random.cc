// Random numbers. Each node has its own stream, which starts the same in every Session: from its
// seeds, or from its name if it has none. The numbers are not those that TensorFlow draws from the
// same seed.
#include <mutex>
#include <random>

#include "graphkit/graph/ops/core/families.h"
#include "graphkit/graph/ops/core/resources.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {
namespace {

struct Stream : Object {
  explicit Stream(const std::string& seed) {
    std::seed_seq sequence(seed.begin(), seed.end());
    engine.seed(sequence);
  }

  std::mutex mutex;
  std::mt19937_64 engine;
};

// With no more bits than `dtype` has, so that rounding cannot reach 1.
double Uniform(std::mt19937_64& engine, DType dtype) {
  using enum DType;
  const int bits = dtype == kFloat64 ? 53 : dtype == kFloat32 ? 24 : 8;
  return std::ldexp(static_cast<double>(engine() >> (64 - bits)), -bits);
}

double Normal(std::mt19937_64& engine, DType /*dtype*/) {
  return std::normal_distribution()(engine);
}

double TruncatedNormal(std::mt19937_64& engine, DType dtype) {
  while (true) {
    if (const double x = Normal(engine, dtype); std::abs(x) < 2) return x;
  }
}

absl::StatusOr<Shapes> DrawShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(Shape shape, c.ShapeValue(0, "the shape"));
  return Shapes{std::move(shape)};
}

template <double (*kDraw)(std::mt19937_64&, DType)>
absl::StatusOr<Tensors> Draw(const EvaluateContext& c) {
  const int64_t seed = c.attr<int64_t>("seed");
  const int64_t seed2 = c.attr<int64_t>("seed2");
  const std::string seeds = Cat("random ", seed, " ", seed2, " ");
  const std::string key = Cat(seeds, c.environment().node_name());
  const auto make = [&](const SavedState& /*saved*/) {
    return std::make_shared<Stream>(seed != 0 || seed2 != 0 ? seeds : key);
  };
  GRAPHKIT_ASSIGN_OR_RETURN(const auto object, c.environment().resources().FindOrMake(key, make));
  auto* stream = dynamic_cast<Stream*>(object.get());
  GRAPHKIT_REQUIRE(stream != nullptr, "another resource has the name of its random stream");

  const DType dtype = c.attr<DType>("dtype");
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor values,
                            Tensor::Allocate(DType::kFloat64, ToInts(c.input(0))));
  const std::lock_guard lock(stream->mutex);
  for (double& value : values.mutable_data<double>()) value = kDraw(stream->engine, dtype);
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor result, Cast(values, dtype));
  return Tensors{std::move(result)};
}

Op RandomOp(absl::string_view name, decltype(Op::evaluate) draw) {
  return {.name = name,
          .shape = DrawShape,
          .evaluate = draw,
          .effect = Effect::kOther,
          .traits = {.kind = OpKind::kRandom}};
}

}  // namespace

std::vector<Op> RandomOps() {
  return {
      RandomOp("RandomStandardNormal", Draw<Normal>),
      RandomOp("RandomUniform", Draw<Uniform>),
      RandomOp("TruncatedNormal", Draw<TruncatedNormal>),
  };
}

}  // namespace graphkit
