#include "graphkit/testing/tensor_matchers.h"

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "graphkit/kernels/device/device.h"
#include "graphkit/kernels/tensor/format.h"
#include "graphkit/testing/detail/tensor_comparison.h"
#include "graphkit/testing/evaluate.h"
#include "graphkit/testing/sparse.h"

namespace graphkit::test {
namespace {

using internal::Criterion;
using internal::Number;
using internal::TensorSubject;
using internal::Verdict;
using Check = std::function<absl::StatusOr<Verdict>(const Tensor&)>;

TensorMatcher Matching(const std::string& yes, const std::string& no, const Check& check,
                       Location location, bool needs_elements = true) {
  const auto ask = [check,
                    needs_elements](const TensorSubject& subject) -> absl::StatusOr<Verdict> {
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor actual, subject.sparse && !needs_elements
                                                       ? subject.value
                                                       : subject.Elements());
    GRAPHKIT_ASSIGN_OR_RETURN(Verdict verdict, check(actual));
    if (subject.is_evaluated)
      verdict.why = internal::Continued(Cat("which gives ", actual), verdict.why);
    return verdict;
  };
  return {{.yes = yes, .no = no}, ask, location};
}

// The expected value, taken now: a node might give another later.
Input Settled(const Input& input) {
  if (!input.expr().is_node()) return input;
  const absl::StatusOr<Tensor> value = Evaluate(input.expr());
  return {value.ok() ? Expr(*value) : Expr(value.status()), input.location()};
}

std::string Describe(const Input& input) {
  if (!input.is_literal()) return ToString(input.expr());
  const Tensor& value = input.expr().tensor();
  return Cat(value.rank() > 1 ? Cat(value.shape(), " ") : "", FormatValues(value));
}

// A literal that does not fit `dtype` keeps its own, and so differs.
absl::StatusOr<Tensor> ValueOf(const Input& input, DType dtype) {
  absl::StatusOr<Expr> typed = input.As(dtype);
  if (!typed.ok()) typed = input.As(DType::kInvalid);
  GRAPHKIT_RETURN_IF_ERROR(typed.status(), "the expected value");
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor value, TensorSubject(typed->value()).Elements(),
                            "the expected value");
  return value;
}

Check Comparing(const Input& expected, const Criterion& criterion) {
  return [=](const Tensor& actual) -> absl::StatusOr<Verdict> {
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor value, ValueOf(expected, actual.dtype()));
    return internal::CompareTensors(actual, value, criterion);
  };
}

TensorMatcher Relation(const std::string& relation, const Input& given, const std::string& detail,
                       const Criterion& criterion) {
  const Input expected = Settled(given);
  const std::string text = Cat(relation, " ", Describe(expected), detail);
  return Matching("is " + text, "is not " + text, Comparing(expected, criterion), given.location());
}

std::string Describe(const Tolerance& tolerance) {
  std::vector<std::string> parts;
  if (tolerance.rtol) parts.push_back(Cat("rtol ", *tolerance.rtol));
  if (tolerance.atol) parts.push_back(Cat("atol ", *tolerance.atol));
  if (tolerance.ulps) parts.push_back(Plural(*tolerance.ulps, "ULP"));
  if (!tolerance.nan_equals_nan) parts.emplace_back("no NaN");
  return parts.empty() ? "" : Cat(" (", absl::StrJoin(parts, ", "), ")");
}

Verdict CountOutside(const Tensor& actual, absl::FunctionRef<bool(int64_t offset)> is_inside) {
  int64_t count = 0;
  int64_t first = 0;
  for (int64_t i = 0; i < actual.size(); ++i) {
    if (!is_inside(i) && count++ == 0) first = i;
  }
  if (count == 0) return {.matches = true};
  return {.why = Cat("where ", FormatCount(count), " of ", Plural(actual.size(), "element"),
                     count == 1 ? " is" : " are", " outside; the first is ",
                     internal::DescribeElement(actual, first))};
}

Verdict CheckShape(const Tensor& actual, const Shape& shape) {
  return {.matches = shape.Admits(actual.shape()), .why = Cat("whose shape is ", actual.shape())};
}

}  // namespace

TensorSubject::TensorSubject(const Expr& expr) : is_evaluated(expr.is_node()) {
  const absl::StatusOr<std::vector<Tensor>> values = EvaluateForMatcher(expr);
  value = values.ok() ? absl::StatusOr<Tensor>(values->front()) : values.status();
}

TensorSubject::TensorSubject(const absl::StatusOr<CooTensor>& tensor) {
  if (tensor.ok()) sparse = *tensor;
  value = sparse ? absl::StatusOr<Tensor>(Tensor::Abstract(sparse->spec(), sparse->device()))
                 : tensor.status();
}

absl::StatusOr<Tensor> TensorSubject::Elements() const {
  GRAPHKIT_RETURN_IF_ERROR(value.status());
  if (sparse) return PlainToDense(*sparse);
  GRAPHKIT_REQUIRE(!value->is_null(), "there is no value");
  GRAPHKIT_REQUIRE(value->has_data() && !IsHandle(value->dtype()), "a tensor of ", value->spec(),
                   " has no elements to look at");
  return value->To(nullptr);
}

TensorMatcher TensorEq(const Input& expected) {
  return Relation("equal to", expected, "", Tolerance{.atol = 0});
}

TensorMatcher TensorNear(const Input& expected, const Tolerance& tolerance) {
  return Relation("near", expected, Describe(tolerance), tolerance);
}

TensorMatcher TensorNear(const CooTensor& expected, const Tolerance& tolerance, Location location) {
  const auto check = [=](const TensorSubject& subject) -> absl::StatusOr<Verdict> {
    if (subject.sparse && subject.sparse->spec() != expected.spec())
      return Verdict{.why = Cat("which is ", subject.sparse->spec(), ", not ", expected.spec())};
    if (!subject.sparse || subject.sparse->sparse_dim() != expected.sparse_dim()) {
      GRAPHKIT_ASSIGN_OR_RETURN(const Tensor actual, subject.Elements());
      return internal::CompareTensors(actual, PlainToDense(expected), tolerance);
    }
    const auto [x, y] = internal::Aligned(*subject.sparse, expected);
    return internal::CompareEntries(x, y, tolerance);
  };
  const std::string text = Cat("near ", expected, Describe(tolerance));
  return {{.yes = "is " + text, .no = "is not " + text}, check, location};
}

TensorMatcher TensorWithinRelativeError(const Input& expected, double largest,
                                        double min_absolute) {
  return Relation(
      "near", expected,
      Cat(" (relative error ", largest, ", from an absolute error of ", min_absolute, ")"),
      internal::RelativeError{.largest = largest, .min_absolute = min_absolute});
}

TensorMatcher TensorInFormat(MemoryFormat format, const Input& expected,
                             const Tolerance& tolerance) {
  const Input settled = Settled(expected);
  const auto check = [format, compare = Comparing(settled, tolerance)](
                         const Tensor& actual) -> absl::StatusOr<Verdict> {
    GRAPHKIT_ASSIGN_OR_RETURN(Verdict data, compare(actual));
    if (HasMemoryFormat(actual, format)) return data;
    const std::optional<MemoryFormat> found = MemoryFormatOf(actual);
    return Verdict{
        .why = internal::Continued(Cat("which is ", found ? ToString(*found) : "in no format",
                                       " with the strides ", FormatDims(actual.strides())),
                                   data.matches ? "though its values match" : data.why)};
  };
  const std::string text = Cat(format, " and near ", Describe(settled), Describe(tolerance));
  return Matching("is " + text, "is not both " + text, check, expected.location());
}

TensorMatcher TensorInRange(double low, double high, const RangeOptions& options,
                            Location location) {
  const auto check = [=](const Tensor& actual) -> absl::StatusOr<Verdict> {
    GRAPHKIT_REQUIRE(!IsComplex(actual.dtype()), "complex numbers have no order");
    GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Number> numbers, internal::NumbersOf(actual));
    return CountOutside(actual, [&](int64_t i) {
      const long double x = numbers[i].real();
      return (options.open_low ? x > low : x >= low) && (options.open_high ? x < high : x <= high);
    });
  };
  const std::string range =
      Cat(options.open_low ? "(" : "[", low, ", ", high, options.open_high ? ")" : "]");
  return Matching("has all its elements in " + range, "has an element outside " + range, check,
                  location);
}

TensorMatcher TensorInSet(const Input& values) {
  const Input settled = Settled(values);
  const auto check = [=](const Tensor& actual) -> absl::StatusOr<Verdict> {
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor set, ValueOf(settled, actual.dtype()));
    if (set.dtype() != actual.dtype())
      return Verdict{.why = Cat("whose dtype is ", actual.dtype(), ", not ", set.dtype())};
    // Text tells all values apart, and has one spelling for NaN.
    const auto key = [](const Tensor& tensor, int64_t i) {
      const std::string text = tensor.dtype() == DType::kString ? tensor.data<std::string>()[i]
                                                                : FormatElement(tensor, i);
      return IsFloat(tensor.dtype()) && text == "-0" ? "0" : text;
    };
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor members, set.Contiguous());
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor elements, actual.Contiguous());
    absl::flat_hash_set<std::string> keys;
    for (int64_t i = 0; i < members.size(); ++i) keys.insert(key(members, i));
    return CountOutside(actual, [&](int64_t i) { return keys.contains(key(elements, i)); });
  };
  return Matching("has all its elements among " + Describe(settled),
                  "has an element that is not among " + Describe(settled), check,
                  values.location());
}

TensorMatcher TensorSatisfies(const Shape& shape, std::function<std::string(const Tensor&)> check,
                              Location location) {
  const auto ask = [shape, check = std::move(check)](const Tensor& actual) {
    if (!shape.Admits(actual.shape())) return CheckShape(actual, shape);
    const std::string fault = check(actual.ReadOnly());
    return Verdict{.matches = fault.empty(), .why = fault.empty() ? "" : "where " + fault};
  };
  return Matching(Cat("has the shape ", shape, " and passes the check"),
                  Cat("does not have the shape ", shape, ", or fails the check"), ask, location);
}

TensorMatcher HasShape(const Shape& shape, Location location) {
  return Matching(
      Cat("has the shape ", shape), Cat("does not have the shape ", shape),
      [shape](const Tensor& actual) { return CheckShape(actual, shape); }, location,
      /*needs_elements=*/false);
}

TensorMatcher HasDType(DType dtype, Location location) {
  const auto check = [dtype](const Tensor& actual) {
    return Verdict{.matches = actual.dtype() == dtype,
                   .why = Cat("whose dtype is ", actual.dtype())};
  };
  return Matching(Cat("has the dtype ", dtype), Cat("does not have the dtype ", dtype), check,
                  location, /*needs_elements=*/false);
}

TensorMatcher IsOnDevice(const std::string& device, Location location) {
  const auto check = [device](const TensorSubject& subject) -> absl::StatusOr<Verdict> {
    GRAPHKIT_RETURN_IF_ERROR(subject.value.status());
    const std::string actual = DeviceName(subject.value->device());
    return Verdict{.matches = device == "gpu" ? actual != "cpu" : actual == device,
                   .why = "which is on " + actual};
  };
  return {{.yes = "is on " + device, .no = "is not on " + device}, check, location};
}

}  // namespace graphkit::test
