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

// For Scope::kServed, the model's view; otherwise the model. ServeOptions has the last two.
absl::StatusOr<Model> ViewOf(const Model& model, const DiffOptions& options, bool by_key = true,
                             const Model* peer = nullptr);

// Looks at one view only. Reads all of its weights, and so finds any damage in them. A
// missing shard is no error if all that it holds is ignored.
absl::StatusOr<std::unique_ptr<NormalForm>> Normalize(const Model& model,
                                                      std::unique_ptr<Dialect> dialect,
                                                      const DiffOptions& options, Extent extent);

}  // namespace graphkit::diff
