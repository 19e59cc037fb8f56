#include "graphkit/graph/lower/tflite/eight_bits.h"

#include "graphkit/graph/ops/nn/window.h"
#include "graphkit/kernels/cpu/gemm.h"
#include "graphkit/kernels/cpu/quantized.h"

namespace graphkit::lower::tflite {
namespace {

bool IsByte(DType dtype) { return dtype == DType::kInt8 || dtype == DType::kUInt8; }

// Whether they are bytes with one zero point, which a byte can hold.
bool AreBytes(DType dtype, const std::vector<int32_t>& zeros) {
  return IsByte(dtype) && std::ranges::count(zeros, zeros[0]) == std::ssize(zeros) &&
         Encoding::Whole(dtype).Limit(zeros[0]) == zeros[0];
}

Attrs AttrsOf(const std::vector<Multiplier>& factors, const Encoding& to, Dims zero_points) {
  Dims mantissas;
  Dims shifts;
  for (const Multiplier& factor : factors) {
    mantissas.push_back(factor.mantissa);
    shifts.push_back(factor.shift);
  }
  return {{"mantissas", mantissas},
          {"shifts", shifts},
          {"low", to.low},
          {"high", to.high},
          {"zero_point", to.zero_point},
          {"input_zero_points", zero_points}};
}

cpu::Requantization RequantizationOf(const ShapeContext& c) {
  const auto number = [&](const char* name) { return static_cast<int32_t>(c.attr<int64_t>(name)); };
  cpu::Requantization to = {
      .zero_point = number("zero_point"), .low = number("low"), .high = number("high")};
  for (size_t i = 0; const int64_t mantissa : c.attr<Dims>("mantissas"))
    to.factors.push_back(
        {static_cast<int32_t>(mantissa), static_cast<int>(c.attr<Dims>("shifts")[i++])});
  return to;
}

int32_t ZeroOfInput(const ShapeContext& c, int i) {
  return static_cast<int32_t>(c.attr<Dims>("input_zero_points")[i]);
}

absl::StatusOr<Kernel> PrepareConvolution(const ShapeContext& c, const Shapes& /*outputs*/) {
  const auto* bias = c.attrs().Find<Tensor>("bias");
  const cpu::QuantizedLayer layer = {
      .window = ReadWindow(c.attrs()),
      .input_dtype = c.dtype(0),
      .input_zero = ZeroOfInput(c, 0),
      .filter = c.attr<Tensor>("filter"),
      .filter_zero = ZeroOfInput(c, 1),
      .bias = bias != nullptr ? bias->ToVector<int32_t>() : std::vector<int32_t>(),
      .output = RequantizationOf(c)};
  GRAPHKIT_ASSIGN_OR_RETURN(Kernel kernel, KernelOf(cpu::QuantizedConvolution(layer), 0, 0));
  kernel.flops = layer.window.flops();
  return kernel;
}

absl::Status EncodeCpu(const KernelContext& c) {
  cpu::EncodeBytes(c.input(0), RequantizationOf(c), c.output());
  return absl::OkStatus();
}

absl::Status AddCpu(const KernelContext& c) {
  cpu::Requantization to = RequantizationOf(c);
  const std::vector<Multiplier> factors = std::exchange(to.factors, {to.factors[2]});
  cpu::AddQuantized(c.input(0), {ZeroOfInput(c, 0), factors[0]}, c.input(1),
                    {ZeroOfInput(c, 1), factors[1]}, to, c.output());
  return absl::OkStatus();
}

}  // namespace

std::optional<Value> ConvolveBytes(const Operand& input, const Tensor& filter,
                                   const Quantization& of_filter, const Value& bias,
                                   const WindowAxes& axes, const std::vector<Multiplier>& factors,
                                   const Encoding& to) {
  static const Op kOp = {
      .name = "_QuantizedConvolution", .shape = GivenShapes, .prepare = PrepareConvolution};
  const Value& x = input.value;
  if (filter.size() == 0 || x.size() == 0 || x.dim(3) % filter.dim(3) != 0 ||
      !AreBytes(x.dtype(), input.quantization.zero_points) ||
      !AreBytes(filter.dtype(), of_filter.zero_points) || (!factors.empty() && !IsByte(to.dtype)))
    return std::nullopt;
  const int64_t outputs = filter.dim(0);
  const Window window = {.batch = x.dim(0),
                         .in_channels = x.dim(3),
                         .out_channels = outputs,
                         .groups = x.dim(3) / filter.dim(3),
                         .axes = {axes.begin(), axes.end()}};
  if ((bias &&
       (!bias.known().has_data() || bias.known().spec() != Spec{DType::kInt32, {outputs}})) ||
      (factors.size() > 1 && std::ssize(factors) != outputs) ||
      !cpu::SuitsQuantizedConvolution(window))
    return std::nullopt;
  Attrs attrs = AttrsOf(factors, to, {input.quantization.zero_point(), of_filter.zero_point()});
  WriteWindow(window, attrs);
  attrs.Add("filter", filter);
  if (bias) attrs.Add("bias", bias.known());
  return Compute(kOp, {x}, std::move(attrs), {{to.dtype, window.output_shape()}})[0];
}

std::optional<Value> EncodeBytes(const Value& steps, const Encoding& to) {
  static const Op kOp = {.name = "_Encode", .shape = GivenShapes, .cpu = EncodeCpu};
  // Only then does a NaN come to the zero point in both forms.
  if (cpu::GemmLanes() == 0 || steps.dtype() != DType::kFloat32 || !IsByte(to.dtype) ||
      to.Limit(to.zero_point) != to.zero_point)
    return std::nullopt;
  return Compute(kOp, {steps}, AttrsOf({}, to, {}), {{to.dtype, steps.shape()}})[0];
}

std::optional<Value> AddBytes(const Operand& a, const Operand& b,
                              const std::vector<Multiplier>& factors, const Encoding& to) {
  static const Op kOp = {
      .name = "_QuantizedSum", .shape = GivenShapes, .cpu = AddCpu, .elementwise = true};
  if (cpu::GemmLanes() == 0 || a.value.shape() != b.value.shape() || !IsByte(to.dtype) ||
      !AreBytes(a.value.dtype(), a.quantization.zero_points) ||
      !AreBytes(b.value.dtype(), b.quantization.zero_points))
    return std::nullopt;
  return Compute(kOp, {a.value, b.value},
                 AttrsOf(factors, to, {a.quantization.zero_point(), b.quantization.zero_point()}),
                 {{to.dtype, a.value.shape()}})[0];
}

}  // namespace graphkit::lower::tflite
