// The ops that graphkit can run, and the way to add one from outside. All of it is thread-safe.
#pragma once

#include <string>
#include <vector>

#include "graphkit/graph/ops/op.h"

namespace graphkit {
namespace proto {
class OpDef;
}

// The signature of a new op.
struct OpSignature {
  // Each is "name: dtype", where the dtype is one such as float32, or else names a type attr. A
  // list of tensors is "name: N * dtype". Attrs that are named here need no declaration.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  // The other attrs, each with its default, from which it takes its kind.
  Attrs attrs;
};

// Makes an op known to every builder and Session in the process:
//
//   RegisterOp({.name = "Scale", .shape = SameShape, .cpu = ScaleCpu},
//              {.inputs = {"x: float32"}, .outputs = {"y: float32"}, .attrs = {{"factor", 2.0}}});
//
// For an op of TensorFlow's, leave the signature out. Fails if the op has been registered before,
// or had a kernel in graphkit's first release. A kernel that graphkit has gained since yields to
// yours.
absl::Status RegisterOp(const Op& op, const OpSignature& signature = {});

// Null if graphkit cannot run the op. The result lives for ever.
const Op* FindOp(absl::string_view name);
// Of one of TensorFlow's ops or of a registered one, else null. The result lives for ever.
const proto::OpDef* FindSignature(absl::string_view name);

// Those that are built in, sorted by name.
absl::Span<const Op> BuiltinOps();

namespace internal {

// Whether each output is just the input at its position, as for Identity.
bool ForwardsInputs(const Op& op);

bool IsBuiltin(const Op& op);

// Makes known an op of another format, which has a TypeRule and no signature.
void RegisterLoweredOp(const Op& op);

}  // namespace internal
}  // namespace graphkit
