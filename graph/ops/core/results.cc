#include "graphkit/graph/ops/core/results.h"

#include "graphkit/graph/ops/core/rules.h"
#include "graphkit/graph/ops/core/strings.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {

absl::StatusOr<Tensors> Results(std::initializer_list<absl::StatusOr<Tensor>> outputs) {
  Tensors results;
  for (const absl::StatusOr<Tensor>& output : outputs) {
    GRAPHKIT_RETURN_IF_ERROR(output.status());
    results.push_back(*output);
  }
  return results;
}

absl::StatusOr<Tensor> IntVectorOf(absl::Span<const int64_t> values, DType dtype) {
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor wide, Tensor::Allocate(DType::kInt64, {std::ssize(values)}));
  std::ranges::copy(values, wide.mutable_data<int64_t>().begin());
  if (dtype == DType::kInt64) return wide;
  for (const int64_t value : values) {
    GRAPHKIT_REQUIRE(value == static_cast<int32_t>(value), value, " does not fit in ", dtype);
  }
  return Cast(wide, dtype);
}

absl::StatusOr<Tensor> TakeRows(const Tensor& x, absl::Span<const int64_t> rows,
                                const Tensor& fallback) {
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor taken,
                            Tensor::Allocate(x.dtype(), WithDim(x.shape(), 0, std::ssize(rows))));
  const int64_t run = x.shape().num_elements(1, x.rank());
  StringMeter meter;
  for (int64_t to = 0; const int64_t row : rows) {
    const Tensor& source = row < 0 ? fallback : x;
    const int64_t from = std::max<int64_t>(row, 0) * run;
    for (int64_t i = 0; i < run && x.dtype() == DType::kString; ++i)
      GRAPHKIT_RETURN_IF_ERROR(meter.Count(std::ssize(source.data<std::string>()[from + i])));
    CopyRun(source, from, taken, std::exchange(to, to + run), run);
  }
  return taken;
}

absl::StatusOr<Dims> RowSplitsOf(const Tensor& splits, int64_t count) {
  GRAPHKIT_REQUIRE(splits.rank() == 1 && splits.size() > 0,
                   "the row splits must be a vector that is not empty, not ", splits.shape());
  Dims starts = ToInts(splits);
  GRAPHKIT_REQUIRE(starts[0] == 0 && std::ranges::is_sorted(starts),
                   "the row splits must start at 0, and never fall");
  GRAPHKIT_REQUIRE(starts.back() == count, "the row splits end at ", starts.back(),
                   ", but there are ", count, " values");
  return starts;
}

int64_t WidestRow(absl::Span<const int64_t> splits) {
  int64_t widest = 0;
  for (size_t i = 1; i < splits.size(); ++i) widest = std::max(widest, splits[i] - splits[i - 1]);
  return widest;
}

absl::StatusOr<SparseLayout> SparseLayout::Of(absl::Span<const Dims> nested_splits) {
  const int64_t depth = std::ssize(nested_splits);
  Dims sizes = {std::ssize(nested_splits[0]) - 1};
  for (const Dims& splits : nested_splits) sizes.push_back(WidestRow(splits));
  const int64_t count = nested_splits.back().back();
  SparseLayout layout;
  GRAPHKIT_ASSIGN_OR_RETURN(layout.dense_shape, IntVectorOf(sizes));
  GRAPHKIT_ASSIGN_OR_RETURN(layout.indices, Tensor::Allocate(DType::kInt64, {count, depth + 1}));

  int64_t* index = layout.indices.mutable_data<int64_t>().data();
  Dims rows(depth, 0);  // At each level, the row that holds the current value.
  for (int64_t value = 0; value < count; ++value, index += depth + 1) {
    int64_t child = value;
    for (int64_t level = depth - 1; level >= 0; --level) {
      const Dims& splits = nested_splits[level];
      while (splits[rows[level] + 1] <= child) ++rows[level];
      index[level + 1] = child - splits[rows[level]];
      child = rows[level];
    }
    index[0] = child;
  }
  return layout;
}

}  // namespace graphkit
