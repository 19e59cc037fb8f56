#pragma once

#include "graphkit/graph/exec/session.h"
#include "graphkit/graph/ops/op.h"

namespace graphkit {

// The keys and the values of the lookup table that a tensor stands for, once the init op has run.
absl::StatusOr<Tensors> ExportTable(const Session& session, const std::string& tensor,
                                    const RunOptions& options = {});

}  // namespace graphkit
