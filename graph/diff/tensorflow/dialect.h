#pragma once

#include <memory>

#include "graphkit/graph/diff/normalize/dialect.h"
#include "graphkit/graph/diff/options.h"

namespace graphkit::diff {

// `options` must outlive it.
std::unique_ptr<Dialect> NewTensorFlowDialect(const DiffOptions& options);

}  // namespace graphkit::diff
