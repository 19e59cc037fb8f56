#include "graphkit/graph/builder/expr.h"

#include "graphkit/graph/builder/array_ops.h"
#include "graphkit/graph/builder/draft/context.h"
#include "graphkit/graph/builder/math_ops.h"
#include "graphkit/kernels/tensor/format.h"

namespace graphkit {
namespace internal {

// clang-format off
Expr operator+(const Input& a, const Input& b) { return Add(a, b); }
Expr operator-(const Input& a, const Input& b) { return Sub(a, b); }
Expr operator*(const Input& a, const Input& b) { return Mul(a, b); }
Expr operator%(const Input& a, const Input& b) { return FloorMod(a, b); }
Expr operator==(const Input& a, const Input& b) { return Equal(a, b); }
Expr operator!=(const Input& a, const Input& b) { return NotEqual(a, b); }
Expr operator<(const Input& a, const Input& b) { return Less(a, b); }
Expr operator<=(const Input& a, const Input& b) { return LessEqual(a, b); }
Expr operator>(const Input& a, const Input& b) { return Greater(a, b); }
Expr operator>=(const Input& a, const Input& b) { return GreaterEqual(a, b); }
Expr operator&&(const Input& a, const Input& b) { return LogicalAnd(a, b); }
Expr operator||(const Input& a, const Input& b) { return LogicalOr(a, b); }
Expr operator-(const Input& x) { return Neg(x); }
Expr operator!(const Input& x) { return LogicalNot(x); }
// clang-format on

Expr operator/(const Input& a, const Input& b) {
  return IsInteger((a.is_literal() ? b : a).expr().dtype()) ? Div(a, b) : RealDiv(a, b);
}

}  // namespace internal

Spec Expr::spec() const {
  if (draft_ == nullptr) return value_.spec();
  const Known* known = draft_->Find(endpoint_);
  return known != nullptr ? known->spec() : Spec{};
}

absl::StatusOr<Tensor> Expr::value() const {
  GRAPHKIT_RETURN_IF_ERROR(status_);
  GRAPHKIT_REQUIRE(!is_node(), Quote(name()),
                   " is part of a graph, and has a value only when a Session runs it");
  GRAPHKIT_REQUIRE(!value_.is_null(), "there is no value");
  return value_;
}

std::string Expr::name() const { return is_node() ? draft_->graph().TensorName(endpoint_) : ""; }

Expr Expr::Named(absl::string_view name, Location location) const {
  if (!is_node()) return *this;
  const absl::Status status =
      draft_->Rename(endpoint_.node, Cat(internal::Context::Current().scope, name));
  return status.ok() ? *this : internal::Fail(status, location);
}

Expr Expr::operator[](const Input& index) const {
  const Location at = index.location();
  const Input begin({index}, at);
  return StridedSlice(Input(*this, at), begin, begin, {1}, {.shrink_axis_mask = 1});
}

std::string ToString(const Expr& expr) {
  if (!expr.ok()) return std::string(expr.status().message());
  return expr.is_node() ? Cat(expr.spec(), " ", Quote(expr.name())) : ToString(expr.tensor());
}

absl::Status Exprs::status() const {
  for (const Expr& item : items_) GRAPHKIT_RETURN_IF_ERROR(item.status());
  return absl::OkStatus();
}

Expr Exprs::operator[](size_t index) const {
  if (index < size()) return items_[index];
  const absl::Status error = status();
  return Expr(error.ok() ? Invalid("there is no result ", index, " among ", size()) : error);
}

}  // namespace graphkit
