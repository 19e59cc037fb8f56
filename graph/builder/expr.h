// What op functions take and give. builder.h has the overview.
#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "graphkit/graph/builder/location.h"
#include "graphkit/graph/model/graph.h"
#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {

class Expr;
class Input;
class Variable;

namespace internal {

class Draft;

// As in NumPy, they work element by element and broadcast. `/` on integers rounds towards zero, and
// `%` has the sign of its right side. Only an operand that derives from this brings them into play.
struct Operators {
  friend Expr operator+(const Input& a, const Input& b);
  friend Expr operator-(const Input& a, const Input& b);
  friend Expr operator*(const Input& a, const Input& b);
  friend Expr operator/(const Input& a, const Input& b);
  friend Expr operator%(const Input& a, const Input& b);
  friend Expr operator==(const Input& a, const Input& b);
  friend Expr operator!=(const Input& a, const Input& b);
  friend Expr operator<(const Input& a, const Input& b);
  friend Expr operator<=(const Input& a, const Input& b);
  friend Expr operator>(const Input& a, const Input& b);
  friend Expr operator>=(const Input& a, const Input& b);
  friend Expr operator&&(const Input& a, const Input& b);
  friend Expr operator||(const Input& a, const Input& b);
  friend Expr operator-(const Input& x);
  friend Expr operator!(const Input& x);
};

}  // namespace internal

// The result of an op: a value if it ran eagerly, else an output of a node. If the op failed, it
// holds the error, and every op that is given it passes that on. Cheap to copy.
class Expr : internal::Operators {
 public:
  // Stands for nothing, as the result of an eager op without outputs does.
  Expr() = default;
  // Shares the tensor's elements, which must not change while it is in use.
  explicit Expr(Tensor value) : value_(std::move(value)) {}
  explicit Expr(absl::Status error) : status_(std::move(error)) {}
  Expr(std::shared_ptr<internal::Draft> draft, Endpoint endpoint)
      : draft_(std::move(draft)), endpoint_(endpoint) {}

  bool ok() const { return status_.ok(); }
  // An error begins with the file and the line of the call that failed.
  const absl::Status& status() const { return status_; }

  // As far as it is known. The dtype is kInvalid if there is an error, or no value.
  Spec spec() const;
  DType dtype() const { return draft_ == nullptr ? value_.dtype() : spec().dtype; }
  Shape shape() const { return spec().shape; }

  bool is_node() const { return draft_ != nullptr; }
  // Fails for the output of a node, which has a value only when a Session runs it.
  absl::StatusOr<Tensor> value() const;

  // "dense/MatMul:0", as a Session takes it. Empty unless this is a node.
  std::string name() const;
  // Renames the node, within the current name scope. A name that is taken gets a number.
  Expr Named(absl::string_view name, Location location = Location::current()) const;

  // The element or the row at a scalar index, which may count from the end.
  Expr operator[](const Input& index) const;

  // For the builder's own use.
  const Tensor& tensor() const { return value_; }
  const std::shared_ptr<internal::Draft>& draft() const { return draft_; }
  Endpoint endpoint() const { return endpoint_; }

 private:
  Tensor value_;
  std::shared_ptr<internal::Draft> draft_;
  Endpoint endpoint_;
  absl::Status status_;
};

// "float32[2] {1, 2}", `float32[?,10] "logits:0"`, or the error.
std::string ToString(const Expr& expr);

// Several results. If the op failed there may be none, and then any index gives the error.
class Exprs {
 public:
  Exprs() = default;
  // NOLINTBEGIN(google-explicit-constructor): a function may return one result or several.
  Exprs(std::initializer_list<Expr> items) : items_(items) {}
  Exprs(Expr item) { items_.push_back(std::move(item)); }
  Exprs(const std::vector<Expr>& items) : items_(items.begin(), items.end()) {}
  // NOLINTEND(google-explicit-constructor)

  // The first error among them.
  absl::Status status() const;
  size_t size() const { return items_.size(); }
  Expr operator[](size_t index) const;
  const Expr* begin() const { return items_.begin(); }
  const Expr* end() const { return items_.end(); }
  void push_back(Expr item) { items_.push_back(std::move(item)); }

 private:
  absl::InlinedVector<Expr, 2> items_;
};

// An operand: an Expr, a Tensor, a Variable, or a literal such as 2, 0.5, "text" or {{1}, {2}}.
// A list may hold Exprs too, and is then stacked. An Input notes where it was written.
//
// A literal takes the dtype that the op and its other operands call for, and else is int32 or
// float32. One that does not fit, such as 0.5 beside integers, is an error.
class Input {
 public:
  // NOLINTBEGIN(google-explicit-constructor): converting is this class's job.
  Input(Expr expr, Location location = Location::current())
      : expr_(std::move(expr)), location_(location) {}
  Input(Tensor tensor, Location location = Location::current())
      : expr_(std::move(tensor)), location_(location) {}
  Input(const Variable& variable, Location location = Location::current());

  template <typename T>
    requires std::is_arithmetic_v<T>
  Input(T number, Location location = Location::current())
      : Input(Literal(Tensor::Scalar<Widest<T>>(number), location)) {}
  template <typename T>
    requires std::is_arithmetic_v<T>
  Input(const std::vector<T>& numbers, Location location = Location::current())
      : Input(
            Literal(Tensor::Of<Widest<T>>({std::ssize(numbers)}, {numbers.begin(), numbers.end()}),
                    location)) {}
  Input(const Dims& numbers, Location location = Location::current())
      : Input(std::vector(numbers.begin(), numbers.end()), location) {}
  Input(const Shape& sizes, Location location = Location::current());
  Input(const char* text, Location location = Location::current())
      : Input(std::string(text), location) {}
  Input(const std::string& text, Location location = Location::current())
      : Input(Tensor::Scalar(text), location) {}
  Input(std::initializer_list<Input> items, Location location = Location::current());
  // NOLINTEND(google-explicit-constructor)

  // For the builder's own use.
  Location location() const { return location_; }
  bool is_literal() const { return is_literal_; }
  // A literal is held in the widest dtype of its kind.
  const Expr& expr() const { return expr_; }
  // As `wanted` if it is a literal. kInvalid stands for the literal's own choice.
  absl::StatusOr<Expr> As(DType wanted) const;

 private:
  template <typename T>
  using Widest = std::conditional_t<std::is_same_v<T, bool> || std::is_same_v<T, uint64_t>, T,
                                    std::conditional_t<std::is_integral_v<T>, int64_t, double>>;
  static Input Literal(Tensor value, Location location);

  Expr expr_;
  Location location_;
  bool is_literal_ = false;
};

// The operands of an op that takes a list of tensors.
class Inputs : public absl::InlinedVector<Input, 3> {
 public:
  Inputs() = default;
  // NOLINTBEGIN(google-explicit-constructor)
  Inputs(std::initializer_list<Input> items) : InlinedVector(items) {}
  Inputs(const Exprs& items, Location location = Location::current()) {
    for (const Expr& item : items) emplace_back(item, location);
  }
  Inputs(const std::vector<Expr>& items, Location location = Location::current())
      : Inputs(Exprs(items), location) {}
  // NOLINTEND(google-explicit-constructor)

  // With one more at the end.
  Inputs And(const Input& last) const;
};

}  // namespace graphkit
