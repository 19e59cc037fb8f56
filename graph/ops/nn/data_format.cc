#include "graphkit/graph/ops/nn/data_format.h"

#include <algorithm>
#include <numeric>

namespace graphkit {

Dims LayoutOrder(int rank, bool to_channels_first) {
  Dims order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, to_channels_first ? order.end() - 1 : order.begin() + 2,
              order.end());
  return order;
}

Dims Reordered(const Dims& list, const Dims& order) {
  if (list.size() != order.size() && list.size() != 2 * order.size()) return list;
  const int64_t each = std::ssize(list) / std::ssize(order);
  Dims reordered;
  for (const int64_t axis : order)
    reordered.insert(reordered.end(), list.begin() + axis * each, list.begin() + (axis + 1) * each);
  return reordered;
}

std::optional<AttrData> AttrInLayout(absl::string_view name, const AttrData& value, int rank,
                                     bool to_channels_first) {
  if (name == "data_format")
    return rank == 5           ? (to_channels_first ? "NCDHW" : "NDHWC")
           : to_channels_first ? "NCHW"
                               : "NHWC";
  const auto* list = std::get_if<Dims>(&value);
  if (list == nullptr ||
      (name != "strides" && name != "dilations" && name != "ksize" && name != "explicit_paddings"))
    return std::nullopt;
  return Reordered(*list, LayoutOrder(rank, to_channels_first));
}

}  // namespace graphkit
