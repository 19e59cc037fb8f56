// Arithmetic, comparisons, reductions and products. Each function is the TensorFlow op of its name,
// in its latest version.
#pragma once

#include <string>

#include "graphkit/graph/builder/call_op.h"

namespace graphkit {

// Element by element.
inline Expr Abs(const Input& x) { return internal::Apply("Abs", x); }
inline Expr Atan(const Input& x) { return internal::Apply("Atan", x); }
inline Expr Ceil(const Input& x) { return internal::Apply("Ceil", x); }
inline Expr Cos(const Input& x) { return internal::Apply("Cos", x); }
inline Expr Erf(const Input& x) { return internal::Apply("Erf", x); }
inline Expr Erfc(const Input& x) { return internal::Apply("Erfc", x); }
inline Expr Exp(const Input& x) { return internal::Apply("Exp", x); }
inline Expr Expm1(const Input& x) { return internal::Apply("Expm1", x); }
inline Expr Floor(const Input& x) { return internal::Apply("Floor", x); }
inline Expr IsFinite(const Input& x) { return internal::Apply("IsFinite", x); }
inline Expr IsInf(const Input& x) { return internal::Apply("IsInf", x); }
inline Expr IsNan(const Input& x) { return internal::Apply("IsNan", x); }
inline Expr Log(const Input& x) { return internal::Apply("Log", x); }
inline Expr Log1p(const Input& x) { return internal::Apply("Log1p", x); }
inline Expr LogicalNot(const Input& x) { return internal::Apply("LogicalNot", x); }
inline Expr Neg(const Input& x) { return internal::Apply("Neg", x); }
inline Expr Reciprocal(const Input& x) { return internal::Apply("Reciprocal", x); }
inline Expr Rint(const Input& x) { return internal::Apply("Rint", x); }
inline Expr Round(const Input& x) { return internal::Apply("Round", x); }
inline Expr Rsqrt(const Input& x) { return internal::Apply("Rsqrt", x); }
inline Expr Sign(const Input& x) { return internal::Apply("Sign", x); }
inline Expr Sin(const Input& x) { return internal::Apply("Sin", x); }
inline Expr Sqrt(const Input& x) { return internal::Apply("Sqrt", x); }
inline Expr Square(const Input& x) { return internal::Apply("Square", x); }
inline Expr Tan(const Input& x) { return internal::Apply("Tan", x); }
inline Expr Cast(const Input& x, DType dtype) {
  return internal::ApplyTo("Cast", {x}, {{"DstT", dtype}});
}
inline Expr CheckNumerics(const Input& x, const std::string& message) {
  return internal::ApplyTo("CheckNumerics", {x}, {{"message", message}});
}

// Element by element, with broadcasting.
inline Expr Add(const Input& a, const Input& b) { return internal::Apply("AddV2", a, b); }
inline Expr Atan2(const Input& a, const Input& b) { return internal::Apply("Atan2", a, b); }
inline Expr Div(const Input& a, const Input& b) { return internal::Apply("Div", a, b); }
inline Expr DivNoNan(const Input& a, const Input& b) { return internal::Apply("DivNoNan", a, b); }
inline Expr Equal(const Input& a, const Input& b) { return internal::Apply("Equal", a, b); }
inline Expr FloorDiv(const Input& a, const Input& b) { return internal::Apply("FloorDiv", a, b); }
inline Expr FloorMod(const Input& a, const Input& b) { return internal::Apply("FloorMod", a, b); }
inline Expr Greater(const Input& a, const Input& b) { return internal::Apply("Greater", a, b); }
inline Expr GreaterEqual(const Input& a, const Input& b) {
  return internal::Apply("GreaterEqual", a, b);
}
inline Expr Less(const Input& a, const Input& b) { return internal::Apply("Less", a, b); }
inline Expr LessEqual(const Input& a, const Input& b) { return internal::Apply("LessEqual", a, b); }
inline Expr LogicalAnd(const Input& a, const Input& b) {
  return internal::Apply("LogicalAnd", a, b);
}
inline Expr LogicalOr(const Input& a, const Input& b) { return internal::Apply("LogicalOr", a, b); }
inline Expr Maximum(const Input& a, const Input& b) { return internal::Apply("Maximum", a, b); }
inline Expr Minimum(const Input& a, const Input& b) { return internal::Apply("Minimum", a, b); }
inline Expr Mod(const Input& a, const Input& b) { return internal::Apply("Mod", a, b); }
inline Expr Mul(const Input& a, const Input& b) { return internal::Apply("Mul", a, b); }
inline Expr MulNoNan(const Input& a, const Input& b) { return internal::Apply("MulNoNan", a, b); }
inline Expr NotEqual(const Input& a, const Input& b) { return internal::Apply("NotEqual", a, b); }
inline Expr Pow(const Input& a, const Input& b) { return internal::Apply("Pow", a, b); }
inline Expr RealDiv(const Input& a, const Input& b) { return internal::Apply("RealDiv", a, b); }
inline Expr SquaredDifference(const Input& a, const Input& b) {
  return internal::Apply("SquaredDifference", a, b);
}
inline Expr Sub(const Input& a, const Input& b) { return internal::Apply("Sub", a, b); }
inline Expr TruncateDiv(const Input& a, const Input& b) {
  return internal::Apply("TruncateDiv", a, b);
}
inline Expr TruncateMod(const Input& a, const Input& b) {
  return internal::Apply("TruncateMod", a, b);
}
inline Expr AddN(const Inputs& terms) { return internal::ApplyTo("AddN", terms); }
inline Expr ClipByValue(const Input& x, const Input& low, const Input& high) {
  return internal::ApplyTo("ClipByValue", {x, low, high});
}
inline Expr Select(const Input& condition, const Input& a, const Input& b) {
  return internal::ApplyTo("SelectV2", {condition, a, b});
}

// Fails the run, showing `data`, unless the scalar `condition` holds.
Expr Assert(const Input& condition, const Inputs& data);

// Complex numbers.
Expr Angle(const Input& z);
Expr ComplexAbs(const Input& z);
Expr Imag(const Input& z);
Expr Real(const Input& z);
Expr MakeComplex(const Input& real, const Input& imaginary);
inline Expr Conj(const Input& x) { return internal::Apply("Conj", x); }

namespace internal {
Input AllAxes(const Input& x);
}

// Along an axis or a list of them, or else along all.
struct ReduceOptions {
  bool keep_dims = false;
};
inline Expr All(const Input& x, const Input& axes, const ReduceOptions& options = {}) {
  return internal::ApplyTo("All", {x, axes}, {{"keep_dims", options.keep_dims}});
}
inline Expr All(const Input& x) { return All(x, internal::AllAxes(x)); }
inline Expr Any(const Input& x, const Input& axes, const ReduceOptions& options = {}) {
  return internal::ApplyTo("Any", {x, axes}, {{"keep_dims", options.keep_dims}});
}
inline Expr Any(const Input& x) { return Any(x, internal::AllAxes(x)); }
inline Expr Max(const Input& x, const Input& axes, const ReduceOptions& options = {}) {
  return internal::ApplyTo("Max", {x, axes}, {{"keep_dims", options.keep_dims}});
}
inline Expr Max(const Input& x) { return Max(x, internal::AllAxes(x)); }
inline Expr Mean(const Input& x, const Input& axes, const ReduceOptions& options = {}) {
  return internal::ApplyTo("Mean", {x, axes}, {{"keep_dims", options.keep_dims}});
}
inline Expr Mean(const Input& x) { return Mean(x, internal::AllAxes(x)); }
inline Expr Min(const Input& x, const Input& axes, const ReduceOptions& options = {}) {
  return internal::ApplyTo("Min", {x, axes}, {{"keep_dims", options.keep_dims}});
}
inline Expr Min(const Input& x) { return Min(x, internal::AllAxes(x)); }
inline Expr Prod(const Input& x, const Input& axes, const ReduceOptions& options = {}) {
  return internal::ApplyTo("Prod", {x, axes}, {{"keep_dims", options.keep_dims}});
}
inline Expr Prod(const Input& x) { return Prod(x, internal::AllAxes(x)); }
inline Expr Sum(const Input& x, const Input& axes, const ReduceOptions& options = {}) {
  return internal::ApplyTo("Sum", {x, axes}, {{"keep_dims", options.keep_dims}});
}
inline Expr Sum(const Input& x) { return Sum(x, internal::AllAxes(x)); }

inline Expr ArgMax(const Input& x, const Input& axis, DType dtype = DType::kInt64) {
  return internal::ApplyTo("ArgMax", {x, axis}, {{"output_type", dtype}});
}
inline Expr ArgMin(const Input& x, const Input& axis, DType dtype = DType::kInt64) {
  return internal::ApplyTo("ArgMin", {x, axis}, {{"output_type", dtype}});
}

struct CumsumOptions {
  bool exclusive = false;
  bool reverse = false;
};
inline Expr Cumsum(const Input& x, const Input& axis, const CumsumOptions& options = {}) {
  return internal::ApplyTo("Cumsum", {x, axis},
                           {{"exclusive", options.exclusive}, {"reverse", options.reverse}});
}

// The values, then their indices.
inline Exprs TopK(const Input& x, const Input& k) { return internal::ApplyAll("TopKV2", {x, k}); }
inline Expr SegmentSum(const Input& x, const Input& ids) {
  return internal::ApplyTo("SegmentSum", {x, ids});
}
inline Expr UnsortedSegmentSum(const Input& x, const Input& ids, const Input& segments) {
  return internal::ApplyTo("UnsortedSegmentSum", {x, ids, segments});
}

struct MatMulOptions {
  bool transpose_a = false;
  bool transpose_b = false;
};
inline Expr MatMul(const Input& a, const Input& b, const MatMulOptions& options = {}) {
  return internal::ApplyTo(
      "MatMul", {a, b},
      {{"transpose_a", options.transpose_a}, {"transpose_b", options.transpose_b}});
}
// Over the last two axes. It conjugates what it transposes.
inline Expr BatchMatMul(const Input& a, const Input& b, const MatMulOptions& options = {}) {
  return internal::ApplyTo("BatchMatMulV2", {a, b},
                           {{"adj_x", options.transpose_a}, {"adj_y", options.transpose_b}});
}
inline Expr Einsum(const std::string& equation, const Inputs& operands) {
  return internal::ApplyTo("Einsum", operands, {{"equation", equation}});
}

}  // namespace graphkit
