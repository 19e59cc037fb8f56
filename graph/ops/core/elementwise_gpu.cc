// The GPU kernels of the elementwise ops. Their shape rules are with their CPU kernels.
#include <map>

#include "graphkit/graph/ops/core/call.h"
#include "graphkit/graph/ops/core/elementwise.h"
#include "graphkit/graph/ops/core/rules.h"
#include "graphkit/kernels/gpu/routines.h"

namespace graphkit {
namespace {

using gpu::Function;

// Gives the inputs shapes that broadcast to the output's.
using Arrange = void (*)(const KernelContext&, Tensors& inputs);

void ArrangeBias(const KernelContext& c, Tensors& inputs) {
  Dims per_channel(IsChannelsFirst(c.attrs()) ? c.shape(0).rank() - 1 : 1, 1);
  per_channel[0] = c.input(1).size();
  inputs[1] = inputs[1].Reshape(per_channel);
}

void ArrangeRowCondition(const KernelContext& c, Tensors& inputs) {
  Dims dims = c.shape(0).dims();
  dims.resize(c.shape(1).rank(), 1);
  inputs[0] = inputs[0].Reshape(dims);
}

absl::Status CheckDTypes(Function function, const ShapeContext& c, const Tensors& outputs) {
  for (const DType dtype : {c.inputs().back()->dtype(), outputs[0].dtype()}) {
    if (!gpu::Computes(dtype)) return gpu::ExpectFloats(dtype);
  }
  return function >= Function::kDiv ? gpu::ExpectFloats(c.dtype(0)) : absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareMap(Function function, Arrange arrange, const ShapeContext& c,
                                  const Tensors& outputs) {
  GRAPHKIT_RETURN_IF_ERROR(CheckDTypes(function, c, outputs));
  if (c.attrs().GetOr("Truncate", false) || (arrange == nullptr && !BroadcastShape(c).ok()))
    return Unimplemented("the GPU kernel does not take these attrs");
  const auto run = [function, arrange](const KernelContext& k) {
    Tensors inputs;
    for (const Tensor* input : k.inputs()) inputs.push_back(*input);
    if (arrange != nullptr) arrange(k, inputs);
    gpu::EnqueueMap(function, RefsTo(inputs), k.output(), k.attrs().GetOr("alpha", 0.0F));
    return absl::OkStatus();
  };
  return Kernel{.run = run, .reusable_inputs = ~0U};
}

template <Function kFunction, Arrange kArrange = nullptr>
absl::StatusOr<Kernel> Map(const ShapeContext& c, const Tensors& outputs, const Target& /*on*/) {
  return PrepareMap(kFunction, kArrange, c, outputs);
}

// Halves are summed as float32, and rounded once.
absl::Status Sum(const KernelContext& c) {
  const Tensor& out = c.output();
  GRAPHKIT_ASSIGN_OR_RETURN(
      const Tensor partial,
      out.dtype() == DType::kFloat16 ? c.scratch().Take(DType::kFloat32, out.shape()) : out);
  if (c.num_inputs() == 1) Copy(c.input(0), out);
  for (int i = 1; i < c.num_inputs(); ++i) {
    gpu::EnqueueMap(Function::kAdd, {i == 1 ? &c.input(0) : &partial, &c.input(i)},
                    i + 1 == c.num_inputs() ? out : partial);
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> AddN(const ShapeContext& c, const Tensors& outputs, const Target& /*on*/) {
  GRAPHKIT_RETURN_IF_ERROR(CheckDTypes(Function::kAdd, c, outputs));
  return Kernel{.run = Sum};
}

}  // namespace

GpuSupport ElementwiseOnGpu(absl::string_view name) {
  using enum Function;
  // clang-format off
  static const auto& kernels = *new std::map<absl::string_view, decltype(GpuSupport::prepare)>{
      {"Abs", Map<kAbs>}, {"Add", Map<kAdd>}, {"AddN", AddN}, {"AddV2", Map<kAdd>},
      {"BiasAdd", Map<kAdd, ArrangeBias>}, {"BiasAddV1", Map<kAdd, ArrangeBias>},
      {"Cast", Map<kIdentity>}, {"Ceil", Map<kCeil>}, {"ClipByValue", Map<kClip>},
      {"Cos", Map<kCos>}, {"Div", Map<kDiv>}, {"DivNoNan", Map<kDivNoNan>}, {"Elu", Map<kElu>},
      {"Equal", Map<kEqual>}, {"Erf", Map<kErf>}, {"Erfc", Map<kErfc>}, {"Exp", Map<kExp>},
      {"Expm1", Map<kExpm1>}, {"Floor", Map<kFloor>}, {"Greater", Map<kGreater>},
      {"GreaterEqual", Map<kGreaterEqual>}, {"Inv", Map<kReciprocal>},
      {"IsFinite", Map<kIsFinite>}, {"IsInf", Map<kIsInf>}, {"IsNan", Map<kIsNan>},
      {"LeakyRelu", Map<kLeakyRelu>}, {"Less", Map<kLess>}, {"LessEqual", Map<kLessEqual>},
      {"Log", Map<kLog>}, {"Log1p", Map<kLog1p>}, {"LogicalAnd", Map<kAnd>},
      {"LogicalNot", Map<kNot>}, {"LogicalOr", Map<kOr>}, {"Maximum", Map<kMax>},
      {"Minimum", Map<kMin>}, {"Mul", Map<kMul>}, {"MulNoNan", Map<kMulNoNan>}, {"Neg", Map<kNeg>},
      {"NotEqual", Map<kNotEqual>}, {"Pow", Map<kPow>}, {"RealDiv", Map<kDiv>},
      {"Reciprocal", Map<kReciprocal>}, {"Relu", Map<kRelu>}, {"Relu6", Map<kRelu6>},
      {"Rint", Map<kRound>}, {"Round", Map<kRound>}, {"Rsqrt", Map<kRsqrt>},
      {"Select", Map<kSelect, ArrangeRowCondition>}, {"SelectV2", Map<kSelect>},
      {"Selu", Map<kSelu>}, {"Sigmoid", Map<kSigmoid>}, {"Sign", Map<kSign>}, {"Sin", Map<kSin>},
      {"Softplus", Map<kSoftplus>}, {"Softsign", Map<kSoftsign>}, {"Sqrt", Map<kSqrt>},
      {"Square", Map<kSquare>}, {"SquaredDifference", Map<kSquaredDifference>}, {"Sub", Map<kSub>},
      {"Tanh", Map<kTanh>}};
  // clang-format on
  const auto found = kernels.find(name);
  return {.prepare = found != kernels.end() ? found->second : nullptr};
}

}  // namespace graphkit
