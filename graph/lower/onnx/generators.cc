// Ops that make a tensor from a few numbers.
#include <bit>

#include "graphkit/graph/formats/native/conventions.h"
#include "graphkit/graph/lower/onnx/ops.h"

namespace graphkit::lower::onnx {
namespace {

Values ConstantOfShape(const Site& op) {
  const Tensor value = op.Has("value") ? op.Get<Tensor>("value") : Tensor::Scalar(0.0F);
  Ensure(value.size() == 1, "the value must be one element, not ", value.spec());
  return {Apply("Fill", {IntList(op.input(0).Ints()), Reshape(Constant(value), {})})};
}

DType DTypeOfFill(const TypeSite& op, int64_t /*port*/) {
  if (const DType* packed = op.attrs().Find<DType>(Cat("value", native::kPackedDType)))
    return *packed;
  return op.Has("value") ? op.Get<Tensor>("value").dtype() : DType::kFloat32;
}

Values Range(const Site& op) {
  Values ends;
  for (const size_t i : {0, 1, 2}) {
    const Value& end = op.input(i);
    ends.push_back(IsFloat(end.dtype()) ? Scalar(end.Float(), end.dtype()) : Index(end.Int()));
  }
  // TensorFlow refuses a step that leads away from the limit.
  if ((ends[1].Float() - ends[0].Float()) * ends[2].Float() < 0) ends[1] = ends[0];
  return ApplyAll("Range", ends);
}

Values EyeLike(const Site& op) {
  const Value x = op.input(0).OfRank(2, "the input");
  return {Apply("Equal", {Iota(x.dim(1)) - WithAxis(Iota(x.dim(0)), 1), Index(op.Int("k"))})};
}

// The standard names no generator, so these draw TensorFlow's numbers for the seed.
Attrs SeedOf(const Site& op) {
  const int64_t bits = op.Has("seed") ? std::bit_cast<uint32_t>(op.Get<float>("seed")) : 0;
  return {{"seed", bits}, {"seed2", int64_t{op.Has("seed")}}, {"dtype", DType::kFloat32}};
}

Value Draw(const Site& op, absl::string_view distribution) {
  return Apply(distribution, {IntList(op.optional(0) ? op.input(0).dims() : op.Get<Dims>("shape"))},
               SeedOf(op));
}

Values Uniform(const Site& op) {
  return {Draw(op, "RandomUniform") * (op.Float("high") - op.Float("low")) + op.Float("low")};
}

Values Normal(const Site& op) {
  return {Draw(op, "RandomStandardNormal") * op.Float("scale") + op.Float("mean")};
}

Values Bernoulli(const Site& op) {
  return {Apply("Less", {Draw(op, "RandomUniform"), Cast(op.input(0), DType::kFloat32)})};
}

Values Multinomial(const Site& op) {
  return ApplyAll("Multinomial", {op.input(0), Index(op.Int("sample_size"), DType::kInt32)},
                  SeedOf(op));
}

}  // namespace

std::vector<NativeOp> GeneratorOps() {
  const auto random = [](absl::string_view name, Lowering lower) {
    return OfKind(OpKind::kRandom, {name, lower, FromAttr<"dtype">});
  };
  return {
      {"ConstantOfShape", ConstantOfShape, DTypeOfFill},
      {"EyeLike", EyeLike, FromAttr<"dtype">},
      {"Range", Range},
      random("Bernoulli", Bernoulli),
      random("Multinomial", Multinomial),
      random("RandomNormal", Normal),
      random("RandomNormalLike", Normal),
      random("RandomUniform", Uniform),
      random("RandomUniformLike", Uniform),
  };
}

}  // namespace graphkit::lower::onnx
