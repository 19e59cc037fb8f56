#pragma once

#include "graphkit/graph/report/json_document.h"

namespace graphkit::report {

// What `program` makes of some DOT, in Graphviz's format "json0".
absl::StatusOr<Json> LayOut(const std::string& program, const std::string& dot);

}  // namespace graphkit::report
