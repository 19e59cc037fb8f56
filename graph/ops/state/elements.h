// What TensorArrays and TensorLists share: a run of tensors, some of which may be unset.
#pragma once

#include <vector>

#include "graphkit/graph/ops/op.h"

namespace graphkit {

class Elements {
 public:
  static constexpr int64_t kMaxSize = 1 << 23;

  // `spec` is what every element must fit.
  explicit Elements(Spec spec) : spec_(std::move(spec)) {}

  const Spec& spec() const { return spec_; }
  int64_t size() const { return std::ssize(items_); }
  bool is_set(int64_t index) const { return !items_[index].is_null(); }

  absl::Status Resize(int64_t size);
  absl::Status CheckIndex(int64_t index) const;
  absl::Status CheckDType(DType dtype) const;
  // From now on, elements must fit `shape` too.
  absl::Status Narrow(const Shape& shape);

  absl::Status Set(int64_t index, const Tensor& value);
  void Unset(int64_t index) { items_[index] = {}; }

  // In these three, an unset element is zeros, if `hint`, the spec or another element tells their
  // shape.
  absl::StatusOr<Tensor> Get(int64_t index, const Shape& hint) const;
  absl::StatusOr<Tensor> Stack(absl::Span<const int64_t> indices, const Shape& hint) const;
  // All of them along their first axis, and the length of each. `hint` is about the other axes, and
  // `lengths` may have the first for those that are unset.
  absl::StatusOr<Tensors> Concat(const Shape& hint, absl::Span<const int64_t> lengths) const;

  Dims AllIndices() const;

 private:
  absl::StatusOr<Tensor> StackVariants(absl::Span<const int64_t> indices) const;
  absl::Status ExpectRoomForStrings(absl::Span<const int64_t> indices) const;

  Spec spec_;
  std::vector<Tensor> items_;
};

// Views of the rows of `tensor`, which they keep alive.
absl::StatusOr<std::vector<Tensor>> Unstack(const Tensor& tensor);
// The same for runs of rows.
absl::StatusOr<std::vector<Tensor>> SplitRows(const Tensor& tensor,
                                              absl::Span<const int64_t> lengths);

// The shape that every item has, if this is a list that is known to have one.
Shape ItemShape(const Tensor& list);

// A function of one float32 item, which is quicker for a stack of them.
struct ItemMap {
  int64_t most_items;
  std::function<void(const Tensor& items, const Tensor& results)> apply;
};

// Applies `map` to one item of such a list. If the items are asked for in order, it works ahead,
// and the list keeps those results for the next calls. Thread-safe.
absl::Status MapItem(const std::shared_ptr<const ItemMap>& map, const Tensor& list, int64_t index,
                     const Tensor& result);

}  // namespace graphkit
