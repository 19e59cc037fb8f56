// One model's normal form, printed or hashed. Models that Compare() calls equal with the same
// options give the same result. Tolerances and `like_tensorflow` do not apply.
#pragma once

#include <string>

#include "graphkit/graph/diff/options.h"
#include "graphkit/graph/model/model.h"

namespace graphkit {

// Line-oriented text in a stable order, made for `git diff`. A large tensor is its shape,
// statistics and a digest. The layout may improve between releases, so store ModelHash() instead.
absl::StatusOr<std::string> CanonicalText(const Model& model, const DiffOptions& options = {});

// "gk1:" and 32 hexadecimal digits. The prefix stands for the rules and the op defaults behind the
// digest: a hash with that prefix will always be computed in the same way.
//
// It guards against accidents, not against forgery. With `ignore_names`, two graphs that colour
// refinement cannot tell apart hash alike even if they differ; Compare() is exact.
absl::StatusOr<std::string> ModelHash(const Model& model, const DiffOptions& options = {});

}  // namespace graphkit
