#pragma once

#include <memory>

#include "graphkit/graph/diff/options.h"
#include "graphkit/graph/model/model.h"

namespace graphkit::diff {

class Dialect;

// The dialect of the model's format. `options` must outlive it.
std::unique_ptr<Dialect> NewDialect(const Model& model, const DiffOptions& options);

}  // namespace graphkit::diff
