// The language in which lowerings are written. It is like NumPy's, but each call adds a step to the
// expansion that this thread is making:
//
//   Values Softsign(const Site& op) { return {op.input(0) / (Apply("Abs", {op.input(0)}) + 1)}; }
//
// Shapes are known. Asking for a value that is not known yet puts the expansion off until the op
// runs. Errors are thrown.
#pragma once

#include <vector>

#include "graphkit/graph/ops/core/composite.h"
#include "graphkit/kernels/base/throwing.h"

namespace graphkit::lower {

class Value {
 public:
  // An optional input that is absent.
  Value() = default;
  Value(Term term, Tensor known) : term_(term), known_(std::move(known)) {}

  explicit operator bool() const { return !known_.is_null(); }
  Term term() const { return term_; }
  // It has data only if the value is a constant.
  const Tensor& known() const { return known_; }
  DType dtype() const { return known_.dtype(); }

  const Shape& shape() const;
  const Dims& dims() const { return shape().dims(); }
  int rank() const { return shape().rank(); }
  int64_t size() const { return shape().num_elements(); }
  // A negative axis counts from the end.
  int64_t dim(int64_t axis) const { return dims()[Axis(axis)]; }
  int Axis(int64_t axis) const { return static_cast<int>(Take(ResolveAxis(axis, rank()))); }
  // This value, which must have that rank. `what` names it in the error.
  const Value& OfRank(int wanted, absl::string_view what) const;

  // The elements. Int() and Float() need there to be just one.
  Tensor Elements() const;
  Dims Ints() const;
  int64_t Int() const;
  std::vector<double> Floats() const;
  double Float() const;

 private:
  Term term_;
  Tensor known_;
};

using Values = std::vector<Value>;

// Makes an expansion the one that this thread adds to, until the end of the scope.
class ExpansionScope {
 public:
  explicit ExpansionScope(Expansion& expansion);
  ExpansionScope(const ExpansionScope&) = delete;
  ExpansionScope& operator=(const ExpansionScope&) = delete;
  ~ExpansionScope();

 private:
  Expansion* outer_;
};

// Any of TensorFlow's ops. Apply() gives its first output.
Values ApplyAll(absl::string_view op, const Values& inputs, const Attrs& attrs = {});
Value Apply(absl::string_view op, const Values& inputs, const Attrs& attrs = {});
// An op that only lowerings use, and so has no signature. Its shape rule is GivenShapes.
Values Compute(const Op& op, const Values& inputs, Attrs attrs, const std::vector<Spec>& outputs);
absl::StatusOr<Shapes> GivenShapes(const ShapeContext& c);

// Constants.

Value Constant(const Tensor& value);
Value Scalar(double number, DType dtype);
Value Index(int64_t number, DType dtype = DType::kInt64);
Value IntList(const Dims& numbers, DType dtype = DType::kInt64);
// Each element is `at` its row-major position.
template <typename T, typename At>
Value Tabulate(const Shape& shape, const At& at) {
  const Tensor table = Take(Tensor::Allocate(kDTypeOf<T>, shape));
  for (int64_t i = 0; T & element : table.mutable_data<T>()) element = static_cast<T>(at(i++));
  return Constant(table);
}
Value Filled(const Shape& shape, double number, DType dtype);
// 0 to `count` - 1, as int64.
Value Iota(int64_t count);
// 0 to `rank` - 1, or those from `first` on.
Dims AxesUpTo(int64_t rank, int64_t first = 0);

// Arithmetic, which broadcasts. A number takes the dtype of the other operand.

Value operator+(const Value& a, const Value& b);
Value operator-(const Value& a, const Value& b);
Value operator*(const Value& a, const Value& b);
Value operator/(const Value& a, const Value& b);
Value operator+(const Value& a, double b);
Value operator-(const Value& a, double b);
Value operator*(const Value& a, double b);
Value operator/(const Value& a, double b);
Value operator-(double a, const Value& b);
// Such as With("Less", x, 0).
Value With(absl::string_view op, const Value& a, double b);
Value Clamp(const Value& x, double low, double high);
Value Where(const Value& condition, const Value& yes, const Value& no);
Value Cast(const Value& x, DType dtype);
// Over the last two axes.
Value MatMul(const Value& a, const Value& b, bool transpose_a = false, bool transpose_b = false);
// By "Sum", "Mean", "Max" and so on. The axes stay, with a size of 1.
Value Reduce(absl::string_view op, const Value& x, const Dims& axes);
Value Gelu(const Value& x, bool by_tanh);
Value HardSwish(const Value& x);
Value PRelu(const Value& x, const Value& slope);

// Moving elements.

Value Reshape(const Value& x, const Dims& dims);
Value WithAxis(const Value& x, int64_t axis);
Value WithoutAxes(const Value& x, const Dims& axes);
// A vector, shaped to broadcast along `axis` of something of that rank. One element stays a scalar.
Value AlongAxis(const Value& vector, int64_t axis, int64_t rank);
Value BroadcastTo(const Value& x, const Dims& dims);
Value Transpose(const Value& x, const Dims& order);
// The same for a kernel's weights. If they are constant, they stay a view of the file.
Value Rearranged(const Value& weights, const Dims& order);
Value MoveAxis(const Value& x, int64_t from, int64_t to);
Value Slice(const Value& x, int64_t axis, int64_t start, int64_t count, int64_t step = 1);
Value Reverse(const Value& x, const Dims& axes);
Value Gather(const Value& x, const Value& indices, int64_t axis, int64_t batch_dims = 0);
Value Concat(const Values& parts, int64_t axis);
Value Stack(const Values& parts, int64_t axis);
Values Unstack(const Value& x, int64_t axis);
Values Split(const Value& x, int64_t axis, const Dims& sizes);
// By as much before and after each axis, with zeros if `fill` is absent. A negative size cuts off.
Value Pad(const Value& x, const Dims& before, const Dims& after, const Value& fill = {});

}  // namespace graphkit::lower
