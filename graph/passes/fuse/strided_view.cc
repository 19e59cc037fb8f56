#include "graphkit/graph/passes/fuse/strided_view.h"

namespace graphkit {

StridedView StridedView::Dense(const Shape& shape) {
  Dims strides(shape.rank());
  for (int axis = 0; axis < shape.rank(); ++axis)
    strides[axis] = shape[axis] > 1 ? shape.num_elements(axis + 1, shape.rank()) : 0;
  return {shape, strides};
}

StridedView StridedView::Permuted(const Dims& order) const {
  Dims sizes;
  Dims moved;
  for (const int64_t axis : order) {
    sizes.push_back(shape[axis]);
    moved.push_back(strides[axis]);
  }
  return {sizes, moved};
}

StridedView StridedView::BroadcastTo(const Shape& wider) const {
  Dims all = strides;
  all.insert(all.begin(), wider.rank() - shape.rank(), 0);
  return {wider, all};
}

std::optional<StridedView> StridedView::Reshaped(const Shape& other) const {
  StridedView result = {other, Dims(other.rank(), 0)};
  // The part of the old axes, from the last, that no new one has taken yet, as one even run.
  int64_t size = 1;
  int64_t stride = 0;
  for (int axis = other.rank() - 1, old = shape.rank() - 1; axis >= 0; --axis) {
    for (; size % other[axis] != 0; size *= shape[old--]) {
      if (size == 1) stride = strides[old];
      if (shape[old] > 1 && strides[old] != stride * size) return std::nullopt;
    }
    if (other[axis] > 1) result.strides[axis] = stride;
    size /= other[axis];
    stride *= other[axis];
  }
  return result;
}

std::optional<StridedView> StridedView::Arranged(absl::string_view labels, absl::string_view wanted,
                                                 const Shape& sizes) const {
  StridedView result = {sizes, Dims(wanted.size(), 0)};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    const size_t place = wanted.find(labels[axis]);
    if (place == absl::string_view::npos || sizes.dims()[place] != shape[axis]) return std::nullopt;
    result.strides[place] = strides[axis];
  }
  return result;
}

}  // namespace graphkit
