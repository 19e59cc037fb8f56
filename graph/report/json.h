// Reports for scripts. docs/cli.md lists the keys, which later releases only add to.
#pragma once

#include <string>

#include "graphkit/graph/diff/diff.h"
#include "graphkit/graph/model/summary.h"

namespace graphkit {

std::string ToJson(const Diff& diff);
std::string ToJson(const Summary& summary);
std::string ToJson(const NodeSummary& node);

}  // namespace graphkit
