// From wire bytes to a Graph that points into them.
#pragma once

#include "absl/functional/function_ref.h"
#include "graphkit/graph/model/graph.h"

namespace graphkit {
namespace proto {
class FunctionDef;
class OpDef;
}  // namespace proto

// `node_defs` are encoded NodeDefs that `owner` keeps alive. They get the first ids, in order.
// Fails for damaged bytes and for a name that is absent or used twice.
absl::StatusOr<Graph> IndexGraph(absl::Span<const absl::string_view> node_defs,
                                 std::shared_ptr<const void> owner);

// The same for a function, whose other fields are in `header`. Its arguments and results become
// nodes too. `find_signature` returns an op's signature, or null.
absl::StatusOr<Graph> IndexFunction(
    absl::Span<const absl::string_view> node_defs, std::shared_ptr<const void> owner,
    const std::shared_ptr<const proto::FunctionDef>& header,
    absl::FunctionRef<const proto::OpDef*(absl::string_view)> find_signature);

}  // namespace graphkit
