// Checks attrs, and the dtypes of inputs, against the signature of an op.
#pragma once

#include "graphkit/graph/model/graph.h"
#include "graphkit/graph/ops/core/call.h"

namespace graphkit {
namespace proto {
class OpDef;
}

// The attr by which a call to an op that has a TypeRule knows which op that is.
inline constexpr absl::string_view kOwnName = "(op)";

// An attr that is not given is taken from the inputs or from the signature's default. Attrs that
// the signature does not declare are dropped. A reference will do for its value.
absl::StatusOr<Call> Bind(const proto::OpDef& signature, const Attrs& given,
                          absl::Span<const DType> inputs);

// The same for a node of `graph`.
absl::StatusOr<Call> Bind(const proto::OpDef& signature, const Graph& graph, const Node& node,
                          absl::Span<const DType> inputs);

// The same with the signature that is registered for the node's op. Fails unless the call can run.
absl::StatusOr<Call> BindKernel(const Graph& graph, const Node& node,
                                absl::Span<const DType> inputs);

// Fails unless there is a kernel, and the inputs and the outputs are of kinds that it can work
// with.
absl::Status CheckRunnable(const Call& call, absl::Span<const DType> inputs);

// For each of `count` inputs, the position of the argument in `signature` that it belongs to.
absl::StatusOr<std::vector<int>> AssignArguments(const proto::OpDef& signature, const Attrs& given,
                                                 int64_t count);

// The inputs or the outputs of a bound call that one argument stands for. There are none if the
// signature has no such argument.
struct ArgumentRange {
  int first = 0;
  int count = 0;
};
ArgumentRange InputsNamed(const proto::OpDef& signature, const Attrs& attrs,
                          absl::string_view name);
ArgumentRange OutputsNamed(const proto::OpDef& signature, const Attrs& attrs,
                           absl::string_view name);

}  // namespace graphkit
