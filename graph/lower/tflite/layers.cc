// Convolutions and matrix products: on floats, on integers, and on floats with quantised weights.
#include "graphkit/graph/lower/tflite/eight_bits.h"
#include "graphkit/graph/lower/tflite/ops.h"

namespace graphkit::lower::tflite {
namespace {

using Product = std::function<Value(const Value&, const Value&)>;
using IntegerProduct = std::function<Value(const Value&, const Value&, DType)>;

// One op's ways to multiply its input by its weights.
struct Layer {
  Operand input;
  Operand weights;
  Operand bias;
  Product on_floats;
  IntegerProduct on_integers;
  // How floats are quantised to go with quantised weights.
  bool is_asymmetric = false;
  // Only for a plain convolution: its window, and how to turn its weights to have outputs first.
  WindowAxes axes;
  Dims filter_order;
};

Value ScalesOf(const Operand& weights) {
  const std::vector<float>& scales = weights.quantization.scales;
  return Constant(Tensor::Of(scales.size() == 1 ? Shape{} : Shape{std::ssize(scales)}, scales));
}

// The kernels for floats read the weights' bytes as signed, with no zero point.
Value SignedWeights(const Operand& weights) {
  return weights.value.dtype() == DType::kUInt8 ? Cast(weights.value, DType::kInt8) : weights.value;
}

Value HybridProduct(const Value& x, const Operand& weights, bool is_asymmetric,
                    const IntegerProduct& multiply) {
  const QuantizedRows rows(x, is_asymmetric);
  return Cast(multiply(rows.centered, SignedWeights(weights), DType::kInt32), DType::kFloat32) *
         (rows.scales * ScalesOf(weights));
}

// With the bias.
Value SumsOf(const Layer& layer) {
  const bool is_wide = layer.input.value.dtype() == DType::kInt16 &&
                       (!layer.bias.value || layer.bias.value.dtype() == DType::kInt64);
  const DType dtype = is_wide ? DType::kInt64 : DType::kInt32;
  const Value sums = layer.on_integers(layer.input.Centered(DType::kInt16),
                                       layer.weights.Centered(DType::kInt16), dtype);
  return layer.bias.value ? sums + Cast(layer.bias.value, dtype) : sums;
}

// For each of the weights' scales. The old kernels for uint8 round a product to float32 on the way.
std::vector<double> FactorsOf(const Layer& layer, const Encoding& to) {
  const float input = layer.input.scale();
  std::vector<double> factors;
  factors.reserve(layer.weights.quantization.scales.size());
  for (const float scale : layer.weights.quantization.scales)
    factors.push_back((to.dtype == DType::kUInt8 ? double{input * scale} : double{input} * scale) /
                      to.scale);
  return factors;
}

bool IsIntegerLayer(const Site& op, const Layer& layer) {
  if (layer.input.is_quantized()) {
    Ensure(layer.weights.is_quantized(), "the input is quantised, but the weights are not");
    if (SizeOf(layer.input.value.dtype()) > 2 || SizeOf(layer.weights.value.dtype()) > 2)
      Refuse("this quantisation");
  }
  return layer.input.is_quantized() && IsInteger(op.output_dtype());
}

Value RunLayer(const Site& op, const Layer& layer) {
  if (IsIntegerLayer(op, layer)) {
    const Encoding to = Encoding::Of(op);
    std::vector<Multiplier> factors;
    for (const double factor : FactorsOf(layer, to)) factors.push_back(Multiplier::Of(factor));
    if (!layer.axes.empty() && layer.weights.value.known().has_data()) {
      const Tensor filter = layer.weights.value.known().Permute(layer.filter_order);
      if (const auto y = ConvolveBytes(layer.input, filter, layer.weights.quantization,
                                       layer.bias.value, layer.axes, factors, to))
        return *y;
    }
    return Rescale(SumsOf(layer), factors, to);
  }
  const Value product =
      layer.weights.is_quantized() && !layer.input.is_quantized()
          ? HybridProduct(layer.input.value, layer.weights, layer.is_asymmetric, layer.on_integers)
          : layer.on_floats(layer.input.Real(), layer.weights.Real());
  return Activate(op, layer.bias.value ? product + layer.bias.Real() : product);
}

// The filter is [outputs, height, width, inputs of a group].
Values Conv2D(const Site& op) {
  const Operand weights = Operand::Of(op, 1);
  const Value filter = op.input(1).OfRank(4, "the filter");
  const WindowAxes axes = WindowOf(op, op.input(0).shape(), {filter.dim(1), filter.dim(2)});
  return {RunLayer(op, {Operand::Of(op, 0),
                        weights,
                        Operand::Of(op, 2),
                        [&](const Value& x, const Value& w) {
                          return Convolve(x, Rearranged(w, {1, 2, 3, 0}), axes);
                        },
                        [&](const Value& x, const Value& w, DType sums) {
                          return ConvolveIntegers(x, w, axes, sums);
                        },
                        /*is_asymmetric=*/weights.quantization.scales.size() > 1,
                        axes,
                        {0, 1, 2, 3}})};
}

// The filter is [1, height, width, outputs].
Values DepthwiseConv2D(const Site& op) {
  const Value filter = op.input(1).OfRank(4, "the filter");
  Ensure(filter.dim(0) == 1, "the filter cannot be ", filter.shape());
  const WindowAxes axes = WindowOf(op, op.input(0).shape(), {filter.dim(1), filter.dim(2)});
  return {RunLayer(op, {Operand::Of(op, 0),
                        Operand::Of(op, 1),
                        Operand::Of(op, 2),
                        [&](const Value& x, const Value& w) {
                          return Convolve(x, Reshape(w, {w.dim(1), w.dim(2), 1, w.dim(3)}), axes);
                        },
                        [&](const Value& x, const Value& w, DType sums) {
                          return ConvolveIntegers(x, Transpose(w, {3, 1, 2, 0}), axes, sums);
                        },
                        /*is_asymmetric=*/true,
                        axes,
                        {3, 1, 2, 0}})};
}

// The window of the convolution that it undoes, which takes the result and gives the input.
WindowAxes TransposedWindow(const Site& op, const Dims& sizes) {
  const Shape result = op.input(0).Ints();
  Take(result.Validate());
  WindowAxes axes = WindowOf(op, result, sizes);
  for (int64_t i = 1; WindowAxis & axis : axes)
    axis.output = op.input(2).OfRank(result.rank(), "the input").dim(i++);
  return axes;
}

// A convolution by the flipped filter, over the input with zeros between its pixels.
Value ConvolveSpread(Value x, const Value& filter, WindowAxes axes, DType sums) {
  Dims before(4, 0);
  Dims after(4, 0);
  for (int64_t i = 1; WindowAxis & axis : axes) {
    Dims dims = x.dims();
    dims[i] = MultiplySizes(dims[i], axis.stride);
    Dims gap(5, 0);
    gap[i + 1] = axis.stride - 1;
    x = Reshape(Pad(WithAxis(x, i + 1), Dims(5, 0), gap), dims);
    before[i] = axis.size - 1 - axis.pad_before;
    after[i] = axis.input + axis.pad_before - dims[i];
    axis = Settled({.input = axis.input + axis.size - 1, .size = axis.size});
    ++i;
  }
  return ConvolveIntegers(Pad(x, before, after), Reverse(filter, {1, 2}), axes, sums);
}

// The inputs are the result's shape, a filter of [outputs, height, width, inputs], and the image.
Values TransposeConv(const Site& op) {
  const Value filter = op.input(1).OfRank(4, "the filter");
  const WindowAxes axes = TransposedWindow(op, {filter.dim(1), filter.dim(2)});
  return {RunLayer(op, {Operand::Of(op, 2), Operand::Of(op, 1), Operand::Of(op, 3),
                        [&](const Value& x, const Value& w) {
                          return ConvolveTransposed(x, Transpose(w, {1, 2, 0, 3}), axes);
                        },
                        [&](const Value& x, const Value& w, DType sums) {
                          return ConvolveSpread(x, w, axes, sums);
                        },
                        /*is_asymmetric=*/true})};
}

Dims VolumeOf(const Site& op) {
  const Value filter = op.input(1).OfRank(5, "the filter");
  return {filter.dim(0), filter.dim(1), filter.dim(2)};
}

Values Conv3D(const Site& op) {
  const Value y =
      Convolve(op.input(0), op.input(1), WindowOf(op, op.input(0).shape(), VolumeOf(op)));
  return {Activate(op, op.optional(2) ? y + op.input(2) : y)};
}

Values Conv3DTranspose(const Site& op) {
  const Value y = ConvolveTransposed(op.input(2), op.input(1), TransposedWindow(op, VolumeOf(op)));
  return {Activate(op, op.optional(3) ? y + op.input(3) : y)};
}

Value ByTransposed(const Value& x, const Value& weights) { return MatMul(x, weights, false, true); }

// SumsOf() for a matrix, as a convolution of single pixels where that is quicker.
Value SumsOfMatrix(const Layer& layer) {
  const Tensor& weights = layer.weights.value.known();
  if (!weights.has_data() || !weights.IsContiguous()) return SumsOf(layer);
  const int64_t rows = layer.input.value.dim(0);
  const Operand pixels = {Reshape(layer.input.value, {rows, 1, 1, weights.dim(1)}),
                          layer.input.quantization};
  const std::optional<Value> sums =
      ConvolveBytes(pixels, weights.Reshape({weights.dim(0), 1, 1, weights.dim(1)}),
                    layer.weights.quantization, layer.bias.value, WindowAxes(2), {}, {});
  return sums ? Reshape(*sums, {rows, weights.dim(0)}) : SumsOf(layer);
}

Values FullyConnected(const Site& op) {
  if (op.String("weights_format") != "DEFAULT" || op.Has("quant_spec"))
    Refuse("this format of weights");
  const Value weights = op.input(1).OfRank(2, "the weights");
  Operand x = Operand::Of(op, 0);
  Ensure(weights.dim(1) > 0 && op.input(0).size() % weights.dim(1) == 0, "weights of shape ",
         weights.shape(), " do not suit ", x.value.shape());
  Dims dims = op.Flag("keep_num_dims") ? x.value.dims() : Dims{x.value.size() / weights.dim(1), 0};
  dims.at(dims.size() - 1) = weights.dim(0);
  x.value = Reshape(x.value, {x.value.size() / weights.dim(1), weights.dim(1)});
  const Layer layer = {x,
                       Operand::Of(op, 1),
                       Operand::Of(op, 2),
                       ByTransposed,
                       MultiplyIntegers,
                       op.Flag("asymmetric_quantize_inputs")};
  if (!IsIntegerLayer(op, layer)) return {Reshape(RunLayer(op, layer), dims)};
  // Unlike the others, this kernel scales its sums in double precision.
  const Encoding to = Encoding::Of(op);
  const std::vector<double> factors = FactorsOf(layer, to);
  return {Reshape(Encode(Cast(SumsOfMatrix(layer), DType::kFloat64) *
                             Constant(Tensor::Of({std::ssize(factors)}, factors)),
                         to),
                  dims)};
}

Values BatchMatMul(const Site& op) {
  Operand a = Operand::Of(op, 0);
  Operand b = Operand::Of(op, 1);
  if (!b.is_quantized() && IsFloat(op.input(1).dtype()))
    return {MatMul(a.value, b.value, op.Flag("adj_x"), op.Flag("adj_y"))};
  if (op.Flag("adj_x")) a.value = MoveAxis(a.value, -1, -2);
  if (!op.Flag("adj_y")) b.value = MoveAxis(b.value, -1, -2);
  if (IsFloat(a.value.dtype())) {
    Ensure(b.is_quantized(), "the weights have no scale");
    return {MultiplyByWeights(a.value, b, op.Flag("asymmetric_quantize_inputs"))};
  }
  const DType dtype = a.value.dtype() == DType::kInt16 ? DType::kInt64 : DType::kInt32;
  const Value sums = MultiplyIntegers(a.Centered(DType::kInt16), b.Centered(DType::kInt16), dtype);
  if (op.output_dtype() == DType::kInt32) return {sums};
  const Encoding to = Encoding::Of(op);
  return {Rescale(sums, {Multiplier::Of(double{a.scale() * b.scale()} / to.scale)}, to)};
}

}  // namespace

Value MultiplyByWeights(const Value& x, const Operand& weights, bool is_asymmetric) {
  if (!weights.is_quantized()) return ByTransposed(x, weights.value);
  const QuantizedRows rows(Reshape(x, {x.shape().num_elements(0, x.Axis(-1)), x.dim(-1)}),
                           is_asymmetric);
  const Value sums =
      MultiplyIntegers(Reshape(rows.centered, x.dims()), SignedWeights(weights), DType::kInt32);
  return Cast(sums, DType::kFloat32) *
         (Reshape(rows.scales, WithDim(x.shape(), x.rank() - 1, 1).dims()) * ScalesOf(weights));
}

std::vector<NativeOp> LayerOps() {
  return {
      {"BATCH_MATMUL", BatchMatMul},          {"CONV_2D", Conv2D},
      {"CONV_3D", OnReals<Conv3D>},           {"CONV_3D_TRANSPOSE", OnReals<Conv3DTranspose>},
      {"DEPTHWISE_CONV_2D", DepthwiseConv2D}, {"FULLY_CONNECTED", FullyConnected},
      {"TRANSPOSE_CONV", TransposeConv},
  };
}

}  // namespace graphkit::lower::tflite
