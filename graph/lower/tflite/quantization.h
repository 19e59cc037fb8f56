// Quantised numbers, as TensorFlow Lite's reference kernels treat them.
#pragma once

#include "graphkit/graph/lower/site.h"
#include "graphkit/kernels/cpu/fixed_point.h"

namespace graphkit::lower::tflite {

using cpu::Multiplier;

// What the attrs that give an input's quantisation begin with. The translator adds them.
std::string PrefixOfInput(size_t input);

// The real number is scale * (q - zero_point), with one of each or one for each place along an
// axis.
struct Quantization {
  // From the attrs that begin with `prefix`. It is empty if there are none.
  static Quantization Of(const Site& op, const std::string& prefix);

  explicit operator bool() const { return !scales.empty(); }
  // These need there to be just one.
  float scale() const;
  int32_t zero_point() const;

  std::vector<float> scales;
  std::vector<int32_t> zero_points;
  int64_t axis = 0;
};

struct Operand {
  static Operand Of(const Site& op, size_t input);

  bool is_quantized() const { return quantization && IsInteger(value.dtype()); }
  float scale() const { return quantization.scale(); }
  // Less its zero point.
  Value Centered(DType dtype = DType::kInt32) const;
  // As float32 if it is quantised, and else as it is.
  Value Real() const;

  Value value;
  Quantization quantization;
};

// How a result is to be stored, with the limits that its activation puts on it.
struct Encoding {
  // Of the first output, and the op's fused activation.
  static Encoding Of(const Site& op);
  // All of a dtype's range, with a scale of 1.
  static Encoding Whole(DType dtype);

  // The same, limited to the real numbers from `least` to `most`.
  Encoding Between(float least, float most) const;
  int32_t Limit(int64_t q) const { return static_cast<int32_t>(std::clamp<int64_t>(q, low, high)); }

  DType dtype = DType::kInt32;
  float scale = 1;
  int32_t zero_point = 0;
  int32_t low = 0;
  int32_t high = 0;
};

// Whether the op's first input and its first output are both quantised.
bool IsQuantized(const Site& op);

// Rounds halves away from zero, adds the zero point and limits the result.
Value Encode(const Value& steps, const Encoding& to);
// Multiplies int32 or int64 in fixed point, by one factor or by one for each place along the last
// axis. Then it adds the zero point and limits the result.
Value Rescale(const Value& x, const std::vector<Multiplier>& factors,
              const Encoding& to = Encoding::Whole(DType::kInt32));
// Applies a function of 8-bit or 16-bit integers, by a table of all its values.
Value Lookup(const Value& x, DType dtype, absl::FunctionRef<int64_t(int32_t)> function);

// The op's fused activation, on numbers that are not quantised.
Value Activate(const Site& op, const Value& x);

// Runs a lowering for floats on the real numbers, and quantises its result if the output is.
template <Lowering kLower>
Values OnReals(const Site& op) {
  Values reals;
  for (size_t i = 0; i < op.inputs().size(); ++i) reals.push_back(Operand::Of(op, i).Real());
  Values results = kLower(op.WithInputs(std::move(reals)));
  if (IsInteger(op.output_dtype()) && IsFloat(results.at(0).dtype()) &&
      Quantization::Of(op, "output.")) {
    const Encoding to = Encoding::Of(op);
    results[0] = Encode(results[0] / to.scale, to);
  }
  return results;
}

template <Lowering kPlain, Lowering kQuantized>
Values Either(const Site& op) {
  return IsQuantized(op) ? kQuantized(op) : OnReals<kPlain>(op);
}

// Floats as the kernels for quantised weights take them: each place along the first axis as 8-bit
// numbers with a scale of its own.
struct QuantizedRows {
  QuantizedRows(const Value& x, bool is_asymmetric);

  Value centered;  // int16
  Value scales;    // They broadcast with it.
};

}  // namespace graphkit::lower::tflite
