// The internal ops that fusing makes. They are in no registry and in no file. Each says in its
// attrs all that it computes, so that a later pass can read it and the last one can pick its
// kernel.
//
//   _FusedConvolution(input[, residual])  A convolution or a product with constant weights, and
//                                         its Epilogue.
//   _ExpandedDepthwise(input)             Two of those: a 1x1 one and then a depthwise one.
//   _FusedRows(inputs...)                 A RowProgram.
//   _FusedAttention(q, k, v, operands...) An Attention.
//   _ItemProduct(list, index)             An item of a list, times constant weights.
//   _Gelu, _TanhGelu, _Swish(input)       The ScalarFunction of that name.
//
// All give one float32 tensor. Whoever puts such a call in a graph adds two more attrs: "shape",
// which is that tensor's, and "fused_ops", such as "Conv2D+BiasAdd+Relu".
#pragma once

#include "graphkit/graph/ops/core/call.h"
#include "graphkit/kernels/common/attention.h"
#include "graphkit/kernels/cpu/convolution.h"
#include "graphkit/kernels/cpu/row_program.h"

namespace graphkit {

using cpu::ConvolutionLayer;

Call FusedConvolutionCall(const ConvolutionLayer& layer);
Call ExpandedDepthwiseCall(const ConvolutionLayer& expansion, const ConvolutionLayer& depthwise);
Call FusedRowsCall(const RowProgram& program);
Call FusedAttentionCall(const Attention& attention);
Call ItemProductCall(const Tensor& weights);
Call FusedActivationCall(ScalarFunction function);

bool IsFused(const Call& call);
// Of a _FusedConvolution.
ConvolutionLayer LayerOf(const Call& call);
// What profiles and errors call a step whose node has this op: the ops that it fuses, or else `op`.
std::string LabelOf(absl::string_view op, const Call& call);

struct KernelChoice {
  WeightCache& weights;
  Target target;
  bool only_onednn = false;
};
// As Call::Prepare, but with packed weights that other plans share.
absl::StatusOr<Kernel> PrepareFused(const Call& call, const KernelChoice& choice);

}  // namespace graphkit
