#include "graphkit/kernels/tensor/rows.h"

#include <optional>

#include "graphkit/kernels/base/parallel.h"

namespace graphkit {
namespace {

using PerOperand = std::array<int64_t, Row::kMaxOperands>;

// For a small tensor, working out its rows takes longer than going through them. So it is one row
// if each operand is contiguous, and either a scalar or of the output's shape.
std::optional<Row> AsOneRow(absl::Span<const Tensor* const> operands) {
  constexpr int64_t kSmall = 1 << 12;
  Row row{.data = {}, .step = {}, .size = operands[0]->size()};
  if (row.size == 0 || row.size > kSmall) return std::nullopt;
  for (size_t k = 0; k < operands.size(); ++k) {
    const Tensor& operand = *operands[k];
    row.data[k] = const_cast<std::byte*>(operand.bytes());
    row.step[k] = operand.shape() == operands[0]->shape() ? 1 : 0;
    if (row.step[k] == 0 ? operand.rank() > 0 : !operand.IsContiguous()) return std::nullopt;
  }
  return row;
}

}  // namespace

MergedAxes MergeAxes(absl::Span<const Tensor* const> operands) {
  const Shape& shape = operands[0]->shape();
  std::array<Dims, Row::kMaxOperands> strides;
  for (size_t k = 0; k < operands.size(); ++k) strides[k] = BroadcastStrides(*operands[k], shape);

  MergedAxes axes;
  for (int i = shape.rank() - 1; i >= 0; --i) {
    if (shape[i] == 1) continue;
    MergedAxis axis{.size = shape[i], .stride = {}};
    bool continues = !axes.empty();
    for (size_t k = 0; k < operands.size(); ++k) {
      axis.stride[k] = strides[k][i];
      continues = continues && axis.stride[k] == axes.back().stride[k] * axes.back().size;
    }
    if (continues) {
      axes.back().size *= axis.size;
    } else {
      axes.push_back(axis);
    }
  }
  if (axes.empty()) axes.push_back({.size = 1, .stride = {1, 1, 1, 1}});
  return axes;
}

Dims BroadcastStrides(const Tensor& tensor, const Shape& shape) {
  const int added = shape.rank() - tensor.rank();
  GRAPHKIT_CHECK(added >= 0);
  Dims strides(shape.rank(), 0);
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.dim(axis) == 1) continue;
    GRAPHKIT_CHECK(tensor.dim(axis) == shape[added + axis]);
    strides[added + axis] = tensor.strides()[axis];
  }
  return strides;
}

void ForEachRow(absl::Span<const Tensor* const> operands,
                absl::FunctionRef<void(const Row&)> body) {
  GRAPHKIT_CHECK(operands.size() <= Row::kMaxOperands && !operands[0]->is_read_only() &&
                 operands[0]->device() == nullptr);
  if (const std::optional<Row> whole = AsOneRow(operands)) return body(*whole);
  const MergedAxes axes = MergeAxes(operands);
  std::array<std::byte*, Row::kMaxOperands> first{};
  PerOperand width{};
  for (size_t k = 0; k < operands.size(); ++k) {
    first[k] = const_cast<std::byte*>(operands[k]->bytes());
    width[k] = SizeOf(operands[k]->dtype());
  }

  ParallelFor(operands[0]->size(), 1, [&](int64_t begin, int64_t end) {
    Dims index(axes.size(), 0);
    PerOperand offset{};
    // Moves on by `count` elements, carrying from each axis into the next.
    const auto advance = [&](int64_t count) {
      for (size_t i = 0; i < axes.size() && count > 0; ++i) {
        const int64_t sum = index[i] + count;
        count = sum < axes[i].size ? 0 : sum == axes[i].size ? 1 : sum / axes[i].size;
        const int64_t next = sum - count * axes[i].size;
        for (int k = 0; k < Row::kMaxOperands; ++k)
          offset[k] += (next - index[i]) * axes[i].stride[k];
        index[i] = next;
      }
    };
    advance(begin);
    Row row{.data = {}, .step = axes[0].stride, .size = 0};
    while (begin < end) {
      row.size = std::min(axes[0].size - index[0], end - begin);
      // Carrying costs more than a short row does, so whole rows along the next axis go without.
      const bool is_whole = row.size == axes[0].size && axes.size() > 1;
      const int64_t rows =
          is_whole ? std::min(axes[1].size - index[1], (end - begin) / row.size) : 1;
      const PerOperand pitch = is_whole ? axes[1].stride : PerOperand{};
      for (int64_t i = 0; i < rows; ++i) {
        for (size_t k = 0; k < operands.size(); ++k)
          row.data[k] = first[k] + (offset[k] + i * pitch[k]) * width[k];
        body(row);
      }
      advance(rows * row.size);
      begin += rows * row.size;
    }
  });
}

}  // namespace graphkit
