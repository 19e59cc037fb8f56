// The layers of neural networks. Each function is the TensorFlow op of its name, in its latest
// version.
#pragma once

#include <string>

#include "graphkit/graph/builder/call_op.h"

namespace graphkit {

inline Expr Elu(const Input& x) { return internal::Apply("Elu", x); }
inline Expr LogSoftmax(const Input& x) { return internal::Apply("LogSoftmax", x); }
inline Expr Relu(const Input& x) { return internal::Apply("Relu", x); }
inline Expr Relu6(const Input& x) { return internal::Apply("Relu6", x); }
inline Expr Selu(const Input& x) { return internal::Apply("Selu", x); }
inline Expr Sigmoid(const Input& x) { return internal::Apply("Sigmoid", x); }
inline Expr Softmax(const Input& x) { return internal::Apply("Softmax", x); }
inline Expr Softplus(const Input& x) { return internal::Apply("Softplus", x); }
inline Expr Softsign(const Input& x) { return internal::Apply("Softsign", x); }
inline Expr Tanh(const Input& x) { return internal::Apply("Tanh", x); }
inline Expr LeakyRelu(const Input& x, float alpha = 0.2F) {
  return internal::ApplyTo("LeakyRelu", {x}, {{"alpha", alpha}});
}
inline Expr BiasAdd(const Input& x, const Input& bias, const std::string& data_format = "NHWC") {
  return internal::ApplyTo("BiasAdd", {x, bias}, {{"data_format", data_format}});
}

// A list has one entry for all spatial axes, or one for each, or one for every axis of the input.
struct WindowOptions {
  Dims strides = {1};
  std::string padding = "VALID";  // Or "SAME".
  Dims dilations = {1};           // Only for convolutions.
  std::string data_format;        // By default channels come last; else "NCHW" or "NCDHW".
  Dims explicit_paddings;         // In place of `padding`: before and after for every axis.
};

// Filters are [spatial axes..., input channels, output channels], whatever the data format.
Expr Conv2D(const Input& x, const Input& filter, const WindowOptions& options = {});
Expr Conv3D(const Input& x, const Input& filter, const WindowOptions& options = {});
Expr DepthwiseConv2D(const Input& x, const Input& filter, const WindowOptions& options = {});
// The ops that TensorFlow calls Conv2DBackpropInput and Conv3DBackpropInputV2.
Expr Conv2DTranspose(const Input& x, const Input& filter, const Input& output_shape,
                     const WindowOptions& options = {});
Expr Conv3DTranspose(const Input& x, const Input& filter, const Input& output_shape,
                     const WindowOptions& options = {});

Expr AvgPool(const Input& x, const Dims& size, const WindowOptions& options = {});
Expr AvgPool3D(const Input& x, const Dims& size, const WindowOptions& options = {});
Expr MaxPool(const Input& x, const Dims& size, const WindowOptions& options = {});
Expr MaxPool3D(const Input& x, const Dims& size, const WindowOptions& options = {});

// The normalised input, then the statistics.
struct BatchNormOptions {
  float epsilon = 0.0001F;
  bool is_training = false;
  float exponential_avg_factor = 1;
  std::string data_format = "NHWC";
};
inline Exprs FusedBatchNorm(const Input& x, const Input& scale, const Input& offset,
                            const Input& mean, const Input& variance,
                            const BatchNormOptions& options = {}) {
  return internal::ApplyAll("FusedBatchNormV3", {x, scale, offset, mean, variance},
                            {{"U", DType::kFloat32},
                             {"epsilon", options.epsilon},
                             {"is_training", options.is_training},
                             {"exponential_avg_factor", options.exponential_avg_factor},
                             {"data_format", options.data_format}});
}

struct LrnOptions {
  int64_t depth_radius = 5;
  float bias = 1;
  float alpha = 1;
  float beta = 0.5F;
};
inline Expr LRN(const Input& x, const LrnOptions& options = {}) {
  return internal::ApplyTo("LRN", {x},
                           {{"depth_radius", options.depth_radius},
                            {"bias", options.bias},
                            {"alpha", options.alpha},
                            {"beta", options.beta}});
}

struct ResizeOptions {
  bool align_corners = false;
  bool half_pixel_centers = false;
};
inline Expr ResizeBilinear(const Input& images, const Input& size,
                           const ResizeOptions& options = {}) {
  return internal::ApplyTo("ResizeBilinear", {images, size},
                           {{"align_corners", options.align_corners},
                            {"half_pixel_centers", options.half_pixel_centers}});
}
inline Expr ResizeNearestNeighbor(const Input& images, const Input& size,
                                  const ResizeOptions& options = {}) {
  return internal::ApplyTo("ResizeNearestNeighbor", {images, size},
                           {{"align_corners", options.align_corners},
                            {"half_pixel_centers", options.half_pixel_centers}});
}

inline Expr DepthToSpace(const Input& x, int64_t block_size,
                         const std::string& data_format = "NHWC") {
  return internal::ApplyTo("DepthToSpace", {x},
                           {{"block_size", block_size}, {"data_format", data_format}});
}
inline Expr SpaceToDepth(const Input& x, int64_t block_size,
                         const std::string& data_format = "NHWC") {
  return internal::ApplyTo("SpaceToDepth", {x},
                           {{"block_size", block_size}, {"data_format", data_format}});
}
inline Expr BatchToSpaceND(const Input& x, const Input& block, const Input& crops) {
  return internal::ApplyTo("BatchToSpaceND", {x, block, crops});
}
inline Expr SpaceToBatchND(const Input& x, const Input& block, const Input& paddings) {
  return internal::ApplyTo("SpaceToBatchND", {x, block, paddings});
}
inline Expr DataFormatDimMap(const Input& x, const std::string& from, const std::string& to) {
  return internal::ApplyTo("DataFormatDimMap", {x}, {{"src_format", from}, {"dst_format", to}});
}
inline Expr DataFormatVecPermute(const Input& x, const std::string& from, const std::string& to) {
  return internal::ApplyTo("DataFormatVecPermute", {x}, {{"src_format", from}, {"dst_format", to}});
}

// These three take a range as its least and its greatest value.
inline Expr FakeQuantWithMinMaxVars(const Input& x, const Input& min, const Input& max,
                                    int64_t bits = 8, bool narrow_range = false) {
  return internal::ApplyTo("FakeQuantWithMinMaxVars", {x, min, max},
                           {{"num_bits", bits}, {"narrow_range", narrow_range}});
}

struct QuantizeOptions {
  std::string mode = "MIN_COMBINED";
  bool narrow_range = false;
  int64_t axis = -1;
};
inline Exprs Quantize(const Input& x, const Input& min, const Input& max, DType dtype,
                      const QuantizeOptions& options = {}) {
  return internal::ApplyAll("QuantizeV2", {x, min, max},
                            {{"T", dtype},
                             {"mode", options.mode},
                             {"narrow_range", options.narrow_range},
                             {"axis", options.axis}});
}
inline Expr Dequantize(const Input& x, const Input& min, const Input& max,
                       const QuantizeOptions& options = {}) {
  return internal::ApplyTo(
      "Dequantize", {x, min, max},
      {{"mode", options.mode}, {"narrow_range", options.narrow_range}, {"axis", options.axis}});
}

}  // namespace graphkit
