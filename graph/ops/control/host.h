// Running a C++ callable as an op. A node holds only a token for the callable, so a graph with such
// a node runs in the process that made it, and nowhere else.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "graphkit/graph/ops/op.h"

namespace graphkit {
namespace proto {
class OpDef;
}

// Has the attrs `token`, `Tin`, `Tout` and `output_shapes`.
inline constexpr absl::string_view kHostCallOp = "GraphkitHostCall";
const proto::OpDef& HostCallSignature();

// A token that stands for `callable` for as long as it lives.
std::shared_ptr<const std::string> MakeHostToken(HostCallable callable);

}  // namespace graphkit
