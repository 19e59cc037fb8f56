#pragma once

#include "graphkit/graph/report/text.h"

namespace graphkit {

// Each change by its node, in dataflow order, under a heading for each part of the model.
std::string ListChanges(const Diff& diff, const TextOptions& options);

}  // namespace graphkit
