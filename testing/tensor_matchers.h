// Matchers for a Tensor or a CooTensor, a StatusOr of one, a Variable, or an Expr, which they
// Evaluate().
//
//   EXPECT_THAT(y, TensorNear({{1.5, 0.0}}, {.atol = 1e-3}));
//   EXPECT_THAT(y, AllOf(HasShape({1, 2}), TensorInRange(0, 2)));
//
// An expected value is anything that an op takes. A literal has the dtype of what it is compared
// with; otherwise dtypes must be equal, and so must shapes. Strides do not count, and nor does the
// way in which a sparse tensor is stored.
#pragma once

#include <functional>
#include <string>

#include "graphkit/kernels/layout/memory_format.h"
#include "graphkit/testing/matcher.h"
#include "graphkit/testing/tolerance.h"

namespace graphkit::test {
namespace internal {

struct TensorSubject {
  explicit TensorSubject(absl::StatusOr<Tensor> tensor) : value(std::move(tensor)) {}
  explicit TensorSubject(const Tensor& tensor) : value(tensor) {}
  explicit TensorSubject(const absl::StatusOr<CooTensor>& tensor);
  explicit TensorSubject(const Expr& expr);
  explicit TensorSubject(const Variable& variable) : TensorSubject(variable.Read()) {}

  // Dense, and on the CPU. Fails unless there are elements.
  absl::StatusOr<Tensor> Elements() const;

  absl::StatusOr<Tensor> value;  // Abstract, if it is sparse.
  std::optional<CooTensor> sparse;
  bool is_evaluated = false;  // If so, gMock has not printed it.
};

}  // namespace internal

using TensorMatcher = internal::MatcherOf<internal::TensorSubject>;

// NaN equals NaN, and 0 equals -0.
TensorMatcher TensorEq(const Input& expected);
TensorMatcher TensorNear(const Input& expected, const Tolerance& tolerance = {});
// Two sparse tensors are compared without being made dense.
TensorMatcher TensorNear(const CooTensor& expected, const Tolerance& tolerance = {},
                         Location location = Location::current());
inline TensorMatcher TensorEq(const CooTensor& expected, Location location = Location::current()) {
  return TensorNear(expected, {.atol = 0}, location);
}
// Each |x - y| / (|x| + |y|), which is 0 when both are, is at most `largest`; or else |x - y| is
// below `min_absolute`.
TensorMatcher TensorWithinRelativeError(const Input& expected, double largest,
                                        double min_absolute = 0);

// Memory format, shape and data at once. `expected` may be in any format.
TensorMatcher TensorInFormat(MemoryFormat format, const Input& expected,
                             const Tolerance& tolerance = {});

// Which ends are left out of a range.
struct RangeOptions {
  bool open_low = false;
  bool open_high = false;
};
// NaN is in no range.
TensorMatcher TensorInRange(double low, double high, const RangeOptions& options = {},
                            Location location = Location::current());
// Each element equals one of `values`.
TensorMatcher TensorInSet(const Input& values);

// `check` gets a tensor of that shape, and returns what is wrong with it, or "".
TensorMatcher TensorSatisfies(const Shape& shape, std::function<std::string(const Tensor&)> check,
                              Location location = Location::current());

// -1 stands for any size. These look at the value; Expr::shape() has what was inferred.
TensorMatcher HasShape(const Shape& shape, Location location = Location::current());
TensorMatcher HasDType(DType dtype, Location location = Location::current());
// "cpu", "gpu:1", or "gpu" for any of them.
TensorMatcher IsOnDevice(const std::string& device, Location location = Location::current());

}  // namespace graphkit::test
