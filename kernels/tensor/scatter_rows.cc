#include "graphkit/kernels/tensor/scatter_rows.h"

#include "graphkit/kernels/tensor/dispatch.h"

namespace graphkit {

absl::Status ScatterRows(Combine combine, absl::Span<const int64_t> rows, const Tensor& updates,
                         const Tensor& target, bool drops_negative) {
  const int64_t run = target.dim(1);
  GRAPHKIT_CHECK(updates.size() == std::ssize(rows) * run);
  for (const int64_t row : rows) {
    GRAPHKIT_REQUIRE((row >= 0 || drops_negative) && row < target.dim(0), "index ", row,
                     " is not in [0, ", target.dim(0), ")");
  }
  const auto for_each_run = [&](auto visit) {
    for (int64_t i = 0; i < std::ssize(rows); ++i) {
      if (rows[i] >= 0) visit(i * run, rows[i] * run);
    }
  };
  if (combine == Combine::kReplace) {
    for_each_run([&](int64_t from, int64_t to) { CopyRun(updates, from, target, to, run); });
    return absl::OkStatus();
  }
  return Dispatch<NumberTypes>(target.dtype(), [&]<typename T>() {
    const T* in = updates.data<T>().data();
    T* out = target.mutable_data<T>().data();
    for_each_run([&](int64_t from, int64_t to) {
      for (int64_t k = 0; k < run; ++k)
        combine == Combine::kAdd ? out[to + k] += in[from + k] : out[to + k] -= in[from + k];
    });
  });
}

}  // namespace graphkit
