#pragma once

#include "graphkit/graph/divergence/trace.h"

namespace graphkit::divergence {

// Writes a.pb and b.pb, which hold only the nodes of `fault`, their inputs as files, and
// run.sh, which compares them.
absl::Status WriteRepro(const Fault& fault, const Both<const TracedRun*>& runs,
                        const Both<Feeds>& feeds, const RunDiffOptions& options);

// The same from GraphDefs that give the tensor "result".
absl::Status WriteRepro(const Both<std::string>& encoded,
                        const std::vector<std::pair<std::string, Tensor>>& inputs,
                        const RunDiffOptions& options);

// For when those nodes cannot be frozen: writes A's feeds, and a run.sh that compares the whole
// models.
absl::Status WriteWholeRepro(const Both<Model>& models, const std::string& signature,
                             const Feeds& feeds, const RunDiffOptions& options);

}  // namespace graphkit::divergence
