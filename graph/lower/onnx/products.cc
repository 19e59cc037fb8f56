// Matrix products and their like.
#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "graphkit/graph/lower/onnx/ops.h"

namespace graphkit::lower::onnx {
namespace {

Values Gemm(const Site& op) {
  const bool transposes_a = op.Flag("transA") && op.input(0).rank() > 1;
  const Value product =
      ProductOf(op.input(0), op.input(1).OfRank(2, "B"), [&](const Value& a, const Value& b) {
        return MatMul(a, b, transposes_a, op.Flag("transB"));
      });
  const bool adds = op.optional(2) && op.Float("beta") != 0;
  const bool is_whole = op.Float("alpha") == std::round(op.Float("alpha")) &&
                        op.Float("beta") == std::round(op.Float("beta"));
  const DType dtype = IsFloat(product.dtype()) || is_whole ? product.dtype() : DType::kFloat64;
  const Value scaled = Cast(product, dtype) * op.Float("alpha");
  return {adds ? scaled + Cast(op.input(2), dtype) * op.Float("beta") : scaled};
}

Values GroupedMatMul(const Site& op) {
  const Value rows = WithAxis(WithAxis(op.input(0).OfRank(2, "the input"), 1), 1);
  const Value groups = op.input(2).OfRank(2, "the indices");
  const Value products =
      WithoutAxes(MatMul(rows, Gather(op.input(1), groups, 0), false, op.Flag("transB")), {2});
  return {op.optional(3) ? products + Gather(op.input(3), groups, 0) : products};
}

// Without an arrow, the result has the letters that occur once, in alphabetical order.
std::string ImpliedResult(const std::string& inputs) {
  std::string letters;
  std::ranges::copy_if(inputs, std::back_inserter(letters), [&](char c) {
    return absl::ascii_isalpha(c) && std::ranges::count(inputs, c) == 1;
  });
  std::ranges::sort(letters);
  return (absl::StrContains(inputs, "...") ? "..." : "") + letters;
}

// TensorFlow's takes two operands at most, so they are joined one by one.
Values Einsum(const Site& op) {
  constexpr size_t kLongest = 1000;
  const std::string equation = absl::StrReplaceAll(op.String("equation"), {{" ", ""}});
  Ensure(equation.size() <= kLongest, "the equation is too long");
  const std::vector<std::string> sides = absl::StrSplit(equation, "->");
  std::vector<std::string> terms = absl::StrSplit(sides[0], ',');
  const std::string result = sides.size() > 1 ? sides[1] : ImpliedResult(sides[0]);
  Ensure(sides.size() <= 2 && terms.size() == op.inputs().size(), "the equation ", Quote(equation),
         " does not suit ", Plural(std::ssize(op.inputs()), "input"));
  // Axes that the dots stand for are summed if the result lacks them.
  const bool sums_dots = absl::StrContains(sides[0], "...") && !absl::StrContains(result, "...");
  const std::string whole = sums_dots ? "..." + result : result;

  Value product = op.input(0);
  if (terms.size() == 1)
    product = Apply("Einsum", {product}, {{"equation", Cat(terms[0], "->", whole)}});
  for (size_t i = 1; i < terms.size(); ++i) {
    const std::string both = Cat(terms[i - 1], ",", terms[i]);
    const std::string later =
        absl::StrJoin(terms.begin() + static_cast<int64_t>(i) + 1, terms.end(), "") + result;
    std::string kept = absl::StrContains(both, "...") ? "..." : "";
    for (const char c : both) {
      if (absl::ascii_isalpha(c) && absl::StrContains(later, c) && !absl::StrContains(kept, c))
        kept += c;
    }
    terms[i] = i + 1 == terms.size() ? whole : kept;
    product = Apply("Einsum", {product, op.input(i)}, {{"equation", Cat(both, "->", terms[i])}});
  }
  if (!sums_dots) return {product};
  const Dims dots = AxesUpTo(product.rank() - std::ssize(result));
  return {WithoutAxes(Reduce("Sum", product, dots), dots)};
}

}  // namespace

Value ProductOf(const Value& a, const Value& b,
                absl::FunctionRef<Value(const Value&, const Value&)> multiply) {
  const Value product =
      multiply(a.rank() == 1 ? WithAxis(a, 0) : a, b.rank() == 1 ? WithAxis(b, 1) : b);
  Dims added;
  if (a.rank() == 1) added.push_back(-2);
  if (b.rank() == 1) added.push_back(-1);
  return WithoutAxes(product, added);
}

std::vector<NativeOp> ProductOps() {
  return {
      {"Det", As<"MatrixDeterminant">},
      {"Einsum", Einsum},
      {"Gemm", Gemm},
      {"GroupedMatMul", GroupedMatMul},
      {"MatMul",
       [](const Site& op) {
         return Values{ProductOf(op.input(0), op.input(1),
                                 [](const Value& a, const Value& b) { return MatMul(a, b); })};
       }},
  };
}

}  // namespace graphkit::lower::onnx
