// What changes about an op when its images go between channels last and channels first.
#pragma once

#include <optional>

#include "graphkit/graph/ops/attrs.h"

namespace graphkit {

// For each axis of an image of this rank in the new layout, where it was in the other one.
Dims LayoutOrder(int rank, bool to_channels_first);

// `list`, which has one or two entries for each axis, in that order. Any other list stays as it is.
Dims Reordered(const Dims& list, const Dims& order);

// The value that an attr of an op with a data_format takes in the new layout. Nothing if it stays
// as it is.
std::optional<AttrData> AttrInLayout(absl::string_view name, const AttrData& value, int rank,
                                     bool to_channels_first);

}  // namespace graphkit
