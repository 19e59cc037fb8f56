// The op functions that have an attr or an operand to work out.
#include <numeric>

#include "graphkit/graph/builder/array_ops.h"
#include "graphkit/graph/builder/draft/context.h"
#include "graphkit/graph/builder/math_ops.h"
#include "graphkit/graph/builder/nn_ops.h"
#include "graphkit/graph/builder/signal_ops.h"

namespace graphkit {
namespace {

using internal::ApplyTo;

bool IsDouble(const Input& x) {
  return !x.is_literal() &&
         (x.expr().dtype() == DType::kFloat64 || x.expr().dtype() == DType::kComplex128);
}
DType RealOf(const Input& x) { return IsDouble(x) ? DType::kFloat64 : DType::kFloat32; }
DType ComplexOf(const Input& x) { return IsDouble(x) ? DType::kComplex128 : DType::kComplex64; }

Attrs WindowAttrs(int spatial, const WindowOptions& options, const Dims* pool = nullptr) {
  const std::string format = !options.data_format.empty() ? options.data_format
                             : spatial == 2               ? "NHWC"
                                                          : "NDHWC";
  const auto for_every_axis = [&](Dims list) {
    if (list.size() == 1) list.resize(spatial, list[0]);
    if (std::ssize(list) != spatial) return list;
    list.insert(format.back() == 'C' ? list.end() : list.begin(), 1);
    list.insert(list.begin(), 1);
    return list;
  };
  Attrs attrs = {{"strides", for_every_axis(options.strides)},
                 {"data_format", format},
                 {"padding", options.explicit_paddings.empty() ? options.padding : "EXPLICIT"}};
  if (pool != nullptr) attrs.Add("ksize", for_every_axis(*pool));
  if (pool == nullptr || options.dilations != Dims{1})
    attrs.Add("dilations", for_every_axis(options.dilations));
  if (!options.explicit_paddings.empty()) attrs.Add("explicit_paddings", options.explicit_paddings);
  return attrs;
}

}  // namespace

Input internal::AllAxes(const Input& x) {
  const Shape shape = x.expr().shape();
  if (!shape.has_rank()) return Arange(0, RankOf(x));
  Dims axes(shape.rank());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Expr Assert(const Input& condition, const Inputs& data) {
  Inputs inputs = {condition};
  inputs.insert(inputs.end(), data.begin(), data.end());
  if (data.empty()) inputs.emplace_back("the condition is false");  // The op takes at least one.
  return ApplyTo("Assert", inputs);
}

Expr Angle(const Input& z) { return ApplyTo("Angle", {z}, {{"Tout", RealOf(z)}}); }
Expr ComplexAbs(const Input& z) { return ApplyTo("ComplexAbs", {z}, {{"Tout", RealOf(z)}}); }
Expr Imag(const Input& z) { return ApplyTo("Imag", {z}, {{"Tout", RealOf(z)}}); }
Expr Real(const Input& z) { return ApplyTo("Real", {z}, {{"Tout", RealOf(z)}}); }
Expr MakeComplex(const Input& real, const Input& imaginary) {
  return ApplyTo("Complex", {real, imaginary},
                 {{"Tout", ComplexOf(real.is_literal() ? imaginary : real)}});
}

Expr RFFT(const Input& x, const Input& length) {
  return ApplyTo("RFFT", {x, {length}}, {{"Tcomplex", ComplexOf(x)}});
}
Expr IRFFT(const Input& x, const Input& length) {
  return ApplyTo("IRFFT", {x, {length}}, {{"Treal", RealOf(x)}});
}

Exprs Unpack(const Input& x, int64_t axis, int64_t count) {
  const Shape shape = x.expr().shape();
  if (count < 0 && axis >= -shape.rank() && axis < shape.rank()) count = shape[axis];
  if (count < 0 && x.expr().ok())
    return internal::Fail(
        Invalid("Unpack: the size of axis ", axis, " of ", shape, " is not known"), x.location());
  return internal::ApplyAll("Unpack", {x}, {{"num", count}, {"axis", axis}});
}

Expr DynamicStitch(const Inputs& indices, const Inputs& parts) {
  Inputs inputs = indices;
  inputs.insert(inputs.end(), parts.begin(), parts.end());
  return ApplyTo("DynamicStitch", inputs, {{"N", std::ssize(indices)}});
}

Expr Conv2D(const Input& x, const Input& filter, const WindowOptions& options) {
  return ApplyTo("Conv2D", {x, filter}, WindowAttrs(2, options));
}
Expr Conv3D(const Input& x, const Input& filter, const WindowOptions& options) {
  return ApplyTo("Conv3D", {x, filter}, WindowAttrs(3, options));
}
Expr DepthwiseConv2D(const Input& x, const Input& filter, const WindowOptions& options) {
  return ApplyTo("DepthwiseConv2dNative", {x, filter}, WindowAttrs(2, options));
}
Expr Conv2DTranspose(const Input& x, const Input& filter, const Input& output_shape,
                     const WindowOptions& options) {
  return ApplyTo("Conv2DBackpropInput", {output_shape, filter, x}, WindowAttrs(2, options));
}
Expr Conv3DTranspose(const Input& x, const Input& filter, const Input& output_shape,
                     const WindowOptions& options) {
  return ApplyTo("Conv3DBackpropInputV2", {output_shape, filter, x}, WindowAttrs(3, options));
}

Expr AvgPool(const Input& x, const Dims& size, const WindowOptions& options) {
  return ApplyTo("AvgPool", {x}, WindowAttrs(2, options, &size));
}
Expr AvgPool3D(const Input& x, const Dims& size, const WindowOptions& options) {
  return ApplyTo("AvgPool3D", {x}, WindowAttrs(3, options, &size));
}
Expr MaxPool(const Input& x, const Dims& size, const WindowOptions& options) {
  return ApplyTo("MaxPool", {x}, WindowAttrs(2, options, &size));
}
Expr MaxPool3D(const Input& x, const Dims& size, const WindowOptions& options) {
  return ApplyTo("MaxPool3D", {x}, WindowAttrs(3, options, &size));
}

}  // namespace graphkit
