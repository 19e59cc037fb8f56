#include "graphkit/kernels/sparse/values.h"

#include "graphkit/kernels/tensor/cast.h"
#include "graphkit/kernels/tensor/dispatch.h"
#include "graphkit/kernels/tensor/format.h"
#include "graphkit/kernels/tensor/rows.h"
#include "graphkit/kernels/tensor/scatter_rows.h"

namespace graphkit::sparse {
namespace {

template <typename T>
T Combined(Operation operation, T a, T b) {
  if (operation == Operation::kAdd) return static_cast<T>(a + b);
  if constexpr (std::is_integral_v<T>) {
    // Wraps, where the promotion to int would overflow or the division would trap.
    if (operation == Operation::kMultiply || (std::is_signed_v<T> && b == static_cast<T>(-1)))
      return static_cast<T>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
  }
  return static_cast<T>(operation == Operation::kMultiply ? a * b : a / b);
}

}  // namespace

DType WorkingType(DType dtype) {
  using enum DType;
  return dtype == kFloat16 || dtype == kBFloat16 ? kFloat32 : dtype == kBool ? kInt64 : dtype;
}

absl::StatusOr<Tensor> ScalarOf(const Number& number, DType dtype) {
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor scalar, Cast(number.value, WorkingType(dtype)));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor given, Cast(number.value, DType::kComplex128));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor held, Cast(scalar, DType::kComplex128));
  const Complex128 wanted = given.data<Complex128>()[0];
  GRAPHKIT_REQUIRE(IsComplex(dtype) ||
                       (IsFloat(dtype) ? wanted.imag() == 0 : wanted == held.data<Complex128>()[0]),
                   FormatValues(number.value), " is not a value of ", dtype);
  return scalar;
}

absl::StatusOr<Tensor> Apply(Operation operation, const Tensor& a, const Tensor& b) {
  const DType working = WorkingType(a.dtype());
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor x, Cast(a, working));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor y, Cast(b, working));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor out, Tensor::Allocate(working, a.shape()));
  GRAPHKIT_RETURN_IF_ERROR(Dispatch<NumberTypes>(working, [&]<typename T>() {
    ForEachRow({&out, &x, &y}, [operation](const Row& row) {
      for (int64_t i = 0; i < row.size; ++i)
        row.at<T>(0, i) = Combined(operation, row.at<T>(1, i), row.at<T>(2, i));
    });
  }));
  return Cast(out, a.dtype());
}

absl::StatusOr<Tensor> AddBlocks(const Tensor& target, absl::Span<const int64_t> positions,
                                 const Tensor& blocks) {
  const DType working = WorkingType(target.dtype());
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor sums,
                            working == target.dtype() ? target.Clone() : Cast(target, working));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor terms, Cast(blocks, working));
  if (terms.size() > 0) {
    const int64_t block = terms.size() / std::ssize(positions);
    GRAPHKIT_RETURN_IF_ERROR(
        ScatterRows(Combine::kAdd, positions, terms, sums.Reshape({sums.size() / block, block})));
  }
  return Cast(sums, target.dtype());
}

absl::StatusOr<std::vector<int64_t>> NonzeroBlocks(const Tensor& x, int64_t count) {
  std::vector<int64_t> found;
  if (x.size() == 0) return found;
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor numbers, Cast(x, WorkingType(x.dtype())));
  const int64_t block = x.size() / count;
  GRAPHKIT_RETURN_IF_ERROR(Dispatch<NumberTypes>(numbers.dtype(), [&]<typename T>() {
    const T* first = numbers.data<T>().data();
    for (int64_t i = 0; i < count; ++i, first += block) {
      if (std::any_of(first, first + block, [](T value) { return value != T{}; }))
        found.push_back(i);
    }
  }));
  return found;
}

}  // namespace graphkit::sparse
