// Literals, and the dtypes that they take.
#include <algorithm>
#include <cmath>

#include "graphkit/graph/builder/array_ops.h"
#include "graphkit/graph/builder/draft/context.h"
#include "graphkit/graph/builder/variable.h"
#include "graphkit/graph/ops/core/rules.h"
#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/format.h"

namespace graphkit {
namespace {

// Nothing but rounding to a narrower float may change a literal.
absl::StatusOr<Tensor> Narrow(const Tensor& wide, DType dtype) {
  const DType plain = StorageType(dtype);
  if (wide.size() == 0) return Tensor::Allocate(dtype, wide.shape());
  const auto misfit = [&] {
    return Invalid("the literal ", FormatValues(wide), " does not fit in ", dtype);
  };
  const absl::StatusOr<Tensor> narrow = Cast(wide, plain);
  if (!narrow.ok() || (wide.dtype() == DType::kBool) != (dtype == DType::kBool)) return misfit();
  if (IsInteger(plain)) {
    // Doubles would hide the low bits of large integers, and integers a change of sign.
    for (const DType common : {wide.dtype(), DType::kFloat64}) {
      GRAPHKIT_ASSIGN_OR_RETURN(const Tensor before, Cast(wide, common));
      GRAPHKIT_ASSIGN_OR_RETURN(const Tensor after, Cast(*narrow, common));
      if (common == DType::kFloat64 ? before.ToVector<double>() != after.ToVector<double>()
                                    : ToInts(before) != ToInts(after))
        return misfit();
    }
  }
  return narrow->Bitcast(dtype, wide.shape());
}

absl::StatusOr<Tensor> StackConstants(std::initializer_list<Input> items) {
  const auto any_is = [&](DType dtype) {
    return std::ranges::any_of(items,
                               [&](const Input& item) { return item.expr().dtype() == dtype; });
  };
  using enum DType;
  const DType dtype = any_is(kString)    ? kString
                      : any_is(kFloat64) ? kFloat64
                      : any_is(kBool)    ? kBool
                                         : kInt64;
  const Shape each = items.size() == 0 ? Shape{} : items.begin()->expr().shape();
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor all,
                            Tensor::Allocate(dtype, WithNewDim(each, 0, std::ssize(items))));
  for (int64_t row = 0; const Input& item : items) {
    GRAPHKIT_REQUIRE(item.expr().shape() == each, "the rows of a literal have the shapes ", each,
                     " and ", item.expr().shape());
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor same, Narrow(item.expr().tensor(), dtype));
    Copy(same, all.Slice(0, row++, 1));
  }
  return all;
}

}  // namespace

Input::Input(const Variable& variable, Location location)
    : Input(variable.Read(location), location) {}

Input::Input(const Shape& sizes, Location location) : Input(sizes.dims(), location) {
  if (!sizes.has_rank())
    *this =
        Input(internal::Fail(Invalid("a shape without a rank is not a value"), location), location);
}

Input::Input(std::initializer_list<Input> items, Location location) : location_(location) {
  if (!std::ranges::all_of(items, &Input::is_literal)) {
    expr_ = Pack(items);
    return;
  }
  absl::StatusOr<Tensor> all = StackConstants(items);
  is_literal_ = all.ok();
  expr_ = all.ok() ? Expr(*std::move(all)) : internal::Fail(all.status(), location);
}

Input Input::Literal(Tensor value, Location location) {
  Input input(std::move(value), location);
  input.is_literal_ = true;
  return input;
}

absl::StatusOr<Expr> Input::As(DType wanted) const {
  GRAPHKIT_RETURN_IF_ERROR(expr_.status());
  if (!is_literal_) return expr_;
  const Tensor& wide = expr_.tensor();
  if (wanted == DType::kInvalid) {
    wanted = wide.dtype();
    if (IsFloat(wanted)) wanted = DType::kFloat32;
    if (IsInteger(wanted) && Narrow(wide, DType::kInt32).ok()) wanted = DType::kInt32;
  }
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor value, Narrow(wide, wanted));
  return Expr(std::move(value));
}

Inputs Inputs::And(const Input& last) const {
  Inputs all = *this;
  all.push_back(last);
  return all;
}

}  // namespace graphkit
