// One encoding for each value of an attr.
#pragma once

#include <map>
#include <string>

#include "absl/functional/function_ref.h"
#include "graphkit/graph/model/stored_tensor.h"

namespace graphkit::proto {
class AttrValue;
}

namespace graphkit::diff {

// Gives what is to stand for the function `name`, which is at `path`: "f", "branches[1]".
using FunctionRenamer =
    absl::FunctionRef<std::string(const std::string& path, const std::string& name)>;

// Rewrites the value of the attr `name` so that equal values serialise alike.
absl::Status Canonicalize(absl::string_view name, proto::AttrValue& value, FunctionRenamer rename);

// Whether FormatAttr() shows all that there is to the value.
bool IsPlain(const proto::AttrValue& value);

// A TensorProto that holds one string throughout.
std::string EncodeRepeatedString(const Shape& shape, const std::string& text);

// A protobuf map in a fixed order.
template <typename Map>
auto SortedByName(const Map& map) {
  std::map<absl::string_view, const typename Map::mapped_type*> sorted;
  for (const auto& [name, value] : map) sorted[name] = &value;
  return sorted;
}

}  // namespace graphkit::diff
