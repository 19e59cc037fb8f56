#pragma once

#include "graphkit/graph/diff/normalize/normal_form.h"
#include "graphkit/graph/diff/options.h"

namespace graphkit::diff {

// How much of a model there is to compare.
enum class Extent : uint8_t {
  kWhole,
  kGraph,      // The main graph and its functions, as against a bare GraphDef.
  kVariables,  // As against a bare checkpoint.
};

// Looks at one model only. Reads all of its weights, and so finds any damage in them. A
// missing shard is no error if all that it holds is ignored.
absl::StatusOr<std::unique_ptr<NormalForm>> Normalize(const Model& model,
                                                      std::unique_ptr<Dialect> dialect,
                                                      const DiffOptions& options, Extent extent);

}  // namespace graphkit::diff
