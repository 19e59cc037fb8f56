// Single steps for the layers that 8-bit models spend their time in. Each gives nothing for what
// its kernel does not suit, and else exactly what the general lowering would.
#pragma once

#include "graphkit/graph/lower/tflite/quantization.h"
#include "graphkit/graph/lower/windows.h"

namespace graphkit::lower::tflite {

// `filter` is the weights as [outputs, height, width, inputs of a group]. Without factors, and
// without groups, it gives the int32 sums.
std::optional<Value> ConvolveBytes(const Operand& input, const Tensor& filter,
                                   const Quantization& of_filter, const Value& bias,
                                   const WindowAxes& axes, const std::vector<Multiplier>& factors,
                                   const Encoding& to);

// As Encode().
std::optional<Value> EncodeBytes(const Value& steps, const Encoding& to);

// The factors are those of the two operands, with cpu::Addend's headroom, and of their sum.
std::optional<Value> AddBytes(const Operand& a, const Operand& b,
                              const std::vector<Multiplier>& factors, const Encoding& to);

}  // namespace graphkit::lower::tflite
