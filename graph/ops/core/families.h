// The families of built-in ops, each in the file of its name. They are listed explicitly because a
// linker drops self-registering globals from a static library.
#pragma once

#include <vector>

#include "graphkit/graph/ops/core/rules.h"

namespace graphkit {

// An op whose kernel only copies, and so runs on any device. It reads `host_inputs`, by position;
// -1 is the last.
inline Op Copying(absl::string_view name, decltype(Op::shape) shape, decltype(Op::cpu) kernel,
                  std::initializer_list<int> host_inputs = {}) {
  Op op = {.name = name,
           .shape = shape,
           .cpu = kernel,
           .gpu = {.only_copies = true},
           .traits = {.moves_elements = true}};
  for (const int i : host_inputs) op.gpu.host_inputs |= i < 0 ? GpuSupport::kLastInput : 1U << i;
  return op;
}

// An op whose outputs are its first inputs, perhaps in another shape.
inline Op ViewOp(absl::string_view name, decltype(Op::shape) shape = InputShapes) {
  return {.name = name, .shape = shape, .traits = {.moves_elements = true}};
}

inline Op With(Op op, LayoutRule layout) {
  op.traits.layout = layout;
  return op;
}
inline Op With(Op op, OpKind kind) {
  op.traits.kind = kind;
  return op;
}
inline Op With(const Op& op, OpKind kind, LayoutRule layout) {
  return With(With(op, kind), layout);
}

std::vector<Op> AudioOps();
std::vector<Op> BinaryOps();
std::vector<Op> BitwiseOps();
std::vector<Op> BytesOps();
std::vector<Op> ColorOps();
std::vector<Op> ComplexOps();
std::vector<Op> ControlOps();
std::vector<Op> ConvolutionOps();
std::vector<Op> CountOps();
std::vector<Op> CrossOps();
std::vector<Op> CsvOps();
std::vector<Op> DecodeOps();
std::vector<Op> DetectionOps();
std::vector<Op> DiagonalOps();
std::vector<Op> EinsumOps();
std::vector<Op> ExampleOps();
std::vector<Op> FakeQuantizationOps();
std::vector<Op> FourierOps();
std::vector<Op> GatherOps();
std::vector<Op> GeneratorOps();
std::vector<Op> GrapplerOps();
std::vector<Op> HashOps();
std::vector<Op> HostOps();
std::vector<Op> JoinOps();
std::vector<Op> LinearAlgebraOps();
std::vector<Op> LogicOps();
std::vector<Op> LookupOps();
std::vector<Op> LossOps();
std::vector<Op> MatMulOps();
std::vector<Op> NormalizationOps();
std::vector<Op> NumberOps();
std::vector<Op> PatchOps();
std::vector<Op> PoolingOps();
std::vector<Op> ProjectionOps();
std::vector<Op> QuantizationOps();
std::vector<Op> RaggedOps();
std::vector<Op> RaggedVariantOps();
std::vector<Op> RandomOps();
std::vector<Op> RearrangeOps();
std::vector<Op> RecurrentOps();
std::vector<Op> ReductionOps();
std::vector<Op> RegexOps();
std::vector<Op> ResampleOps();
std::vector<Op> ResizeOps();
std::vector<Op> ScatterOps();
std::vector<Op> SearchOps();
std::vector<Op> SegmentOps();
std::vector<Op> SliceOps();
std::vector<Op> SparseOps();
std::vector<Op> SpecialOps();
std::vector<Op> SplitOps();
std::vector<Op> StringOps();
std::vector<Op> TensorArrayOps();
std::vector<Op> TensorListOps();
std::vector<Op> UnaryOps();
std::vector<Op> UnicodeOps();
std::vector<Op> VariableOps();
std::vector<Op> ViewOps();

}  // namespace graphkit
