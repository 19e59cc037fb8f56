#pragma once

#include "graphkit/graph/divergence/experiment.h"

namespace graphkit::divergence {

// The keys of the signatures that callers use, which leaves out the init op's.
std::vector<std::string> CallableSignatures(const MetaGraph& meta);

// Divides a comparison into one for each signature, with the default signature first. Each gets the
// inputs, outputs, shapes, ranges and pairs that are meant for it. A signature that only A has goes
// into `run` as outputs that B lacks.
absl::StatusOr<std::vector<RunDiffOptions>> SplitBySignature(const Both<Model>& models,
                                                             const Both<Numerics>& numerics,
                                                             const RunDiffOptions& options,
                                                             RunDiff& run);

}  // namespace graphkit::divergence
