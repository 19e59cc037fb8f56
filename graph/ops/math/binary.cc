// Elementwise arithmetic on two or more tensors, which broadcast.
#include <cmath>

#include "graphkit/graph/ops/core/composite.h"
#include "graphkit/graph/ops/core/elementwise.h"
#include "graphkit/graph/ops/core/families.h"
#include "graphkit/kernels/gpu/routines.h"

namespace graphkit {
namespace {

using AddTypes = NumberTypes::And<std::string>;

// Whether some element of an integer tensor passes `test`.
template <typename Test>
bool AnyInteger(const Tensor& x, Test test) {
  bool found = false;
  Dispatch<IntegerTypes>(x.dtype(), [&]<typename T>() {
    found = std::ranges::any_of(x.data<T>(), test);
  }).IgnoreError();
  return found;
}

bool HasIntegerZero(const Tensor& x) {
  return AnyInteger(x, [](auto value) { return value == 0; });
}

template <ScalarFunction kFunction, typename List>
Op Dividing(absl::string_view name) {
  return Elementwise<kFunction>(name, [](const KernelContext& c) -> absl::Status {
    GRAPHKIT_REQUIRE(c.output().size() == 0 || !HasIntegerZero(c.input(1)),
                     "integer division by zero");
    return MapScalars<kFunction, List>(c.output(), c.input(0), c.input(1));
  });
}

absl::Status PowCpu(const KernelContext& c) {
  GRAPHKIT_REQUIRE(
      c.output().size() == 0 || !AnyInteger(c.input(1), [](auto x) { return std::signbit(x); }),
      "an integer cannot be raised to a negative power");
  return MapScalars<ScalarFunction::kPow, NumberTypes>(c.output(), c.input(0), c.input(1));
}

absl::StatusOr<Shapes> AddNShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(Shape shape, SharedShape(c, 0, c.num_inputs()));
  return Shapes{std::move(shape)};
}

absl::Status AddNCpu(const KernelContext& c) {
  if (c.num_inputs() == 1) Copy(c.input(0), c.output());
  for (int i = 1; i < c.num_inputs(); ++i) {
    GRAPHKIT_RETURN_IF_ERROR((MapScalars<ScalarFunction::kAdd, AddTypes>(
        c.output(), i == 1 ? c.input(0) : c.output(), c.input(i))));
  }
  return absl::OkStatus();
}

// Halves are summed as float32, and rounded once.
absl::Status AddNGpu(const KernelContext& c) {
  const Tensor& out = c.output();
  GRAPHKIT_ASSIGN_OR_RETURN(
      const Tensor partial,
      out.dtype() == DType::kFloat16 ? c.scratch().Take(DType::kFloat32, out.shape()) : out);
  if (c.num_inputs() == 1) Copy(c.input(0), out);
  for (int i = 1; i < c.num_inputs(); ++i) {
    gpu::EnqueueMap(ScalarFunction::kAdd, {i == 1 ? &c.input(0) : &partial, &c.input(i)},
                    i + 1 == c.num_inputs() ? out : partial);
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareAddNGpu(const ShapeContext& c, const Tensors& /*outputs*/,
                                      const Target& /*target*/) {
  if (!gpu::Computes(c.dtype(0))) return gpu::ExpectFloats(c.dtype(0));
  return Kernel{.run = AddNGpu};
}

absl::StatusOr<Shapes> BiasAddShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape x, c.Ranked(0));
  const int axis = IsChannelsFirst(c.attrs()) ? 1 : x.rank() - 1;
  const std::optional<Shape> bias =
      x.rank() >= 2 ? MergeShapes(c.shape(1), {x[axis]}) : std::nullopt;
  GRAPHKIT_REQUIRE(bias, "a bias of shape ", c.shape(1), " does not suit the channels of ", x);
  return Shapes{WithDim(x, axis, (*bias)[0])};
}

// The bias, in a shape that broadcasts.
Tensor BiasPerChannel(const ShapeContext& c) {
  Dims per_channel(IsChannelsFirst(c.attrs()) ? c.shape(0).rank() - 1 : 1, 1);
  per_channel[0] = c.input(1).size();
  return c.input(1).Reshape(per_channel);
}

void ArrangeBias(const ShapeContext& c, Tensors& inputs) { inputs[1] = BiasPerChannel(c); }

Op BiasAdd(absl::string_view name, LayoutRule layout) {
  const auto cpu = [](const KernelContext& c) {
    return MapScalars<ScalarFunction::kAdd, AddTypes>(c.output(), c.input(0), BiasPerChannel(c));
  };
  return With(Elementwise<ScalarFunction::kAdd, ArrangeBias>(name, cpu, BiasAddShape),
              OpKind::kBiasAdd, layout);
}

absl::StatusOr<Shapes> ClipShape(const ShapeContext& c) {
  for (const int i : {1, 2}) {
    GRAPHKIT_REQUIRE(c.shape(i).rank() == 0 || Compatible(c.shape(i), c.shape(0)),
                     "a bound must be a scalar or have shape ", c.shape(0), ", not ", c.shape(i));
  }
  return SameShape(c);
}

// The parts of a complex number are clipped apart.
absl::Status ClipCpu(const KernelContext& c) {
  const auto parts = [](const Tensor& x) {
    return IsComplex(x.dtype())
               ? x.Bitcast(RealTypeOf(x.dtype()), WithNewDim(x.shape(), x.rank(), 2))
               : x;
  };
  const Tensor out = parts(c.output());
  GRAPHKIT_RETURN_IF_ERROR(
      (MapScalars<ScalarFunction::kMin, RealTypes>(out, parts(c.input(0)), parts(c.input(2)))));
  return MapScalars<ScalarFunction::kMax, RealTypes>(out, out, parts(c.input(1)));
}

absl::Status ExpandAccumulate(Expansion& e) { return e.Return({e.Add("AddN", e.inputs())}); }

absl::StatusOr<Shapes> CrossProductShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape shape, SharedShape(c, 0, 2));
  GRAPHKIT_REQUIRE(!shape.has_rank() || (shape.rank() > 0 && Compatible(shape[-1], 3)),
                   "the last size of ", shape, " must be 3");
  return Shapes{shape};
}

absl::Status ExpandCrossProduct(Expansion& e) {
  const auto parts = [&](int i) {
    return e.Add("Unpack", {e.input(i)}, {{"num", 3}, {"axis", -1}});
  };
  const Term a = parts(0);
  const Term b = parts(1);
  const auto minor = [&](int i, int j) {
    return e.Add("Sub", {e.Add("Mul", {a.Output(i), b.Output(j)}),
                         e.Add("Mul", {a.Output(j), b.Output(i)})});
  };
  return e.Return({e.Add("Pack", {minor(1, 2), minor(2, 0), minor(0, 1)}, {{"axis", -1}})});
}

}  // namespace

std::vector<Op> BinaryOps() {
  using enum ScalarFunction;
  return {
      Composite<ExpandAccumulate>("AccumulateNV2"),
      Elementwise<kAdd, AddTypes>("Add"),
      {.name = "AddN",
       .shape = AddNShape,
       .cpu = AddNCpu,
       .widens_half = true,
       .gpu = {.prepare = PrepareAddNGpu},
       .traits = {.layout = LayoutRule::kBroadcast, .function = kAdd}},
      Elementwise<kAdd, AddTypes>("AddV2"),
      Elementwise<kAtan2, FloatTypes>("Atan2"),
      BiasAdd("BiasAdd", LayoutRule::kImage),
      BiasAdd("BiasAddV1", LayoutRule::kNone),
      {.name = "ClipByValue",
       .shape = ClipShape,
       .cpu = ClipCpu,
       .widens_half = true,
       .gpu = {.prepare = MapOnGpu<kClip>},
       .traits = {.layout = LayoutRule::kBroadcast, .function = kClip}},
      Composite<ExpandCrossProduct>("Cross", CrossProductShape),
      Dividing<kDiv, NumberTypes>("Div"),
      Elementwise<kDivNoNan, InexactTypes>("DivNoNan"),
      Dividing<kFloorDiv, RealTypes>("FloorDiv"),
      Dividing<kFloorMod, RealTypes>("FloorMod"),
      Elementwise<kMax, RealTypes>("Maximum"),
      Elementwise<kMin, RealTypes>("Minimum"),
      Dividing<kMod, RealTypes>("Mod"),
      Elementwise<kMul, NumberTypes>("Mul"),
      Elementwise<kMulNoNan, InexactTypes>("MulNoNan"),
      Elementwise<kPow>("Pow", PowCpu),
      Dividing<kDiv, NumberTypes>("RealDiv"),
      Elementwise<kSquaredDifference, NumberTypes>("SquaredDifference"),
      Elementwise<kSub, NumberTypes>("Sub"),
      Dividing<kTruncateDiv, RealTypes>("TruncateDiv"),
      Dividing<kMod, RealTypes>("TruncateMod"),
      Elementwise<kXdivy, InexactTypes>("Xdivy"),
      Elementwise<kXlog1py, InexactTypes>("Xlog1py"),
      Elementwise<kXlogy, InexactTypes>("Xlogy"),
  };
}

}  // namespace graphkit
