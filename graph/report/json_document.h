// What all JSON output has in common.
#pragma once

#include <string>

#include "graphkit/graph/diff/run_diff.h"
#include "graphkit/kernels/tensor/tensor.h"
#include "nlohmann/json.hpp"

namespace graphkit {

using Json = nlohmann::ordered_json;

// {"schema": 1}
Json NewDocument();
Json OutputToJson(const RunDiff& run, const RunDiff::Output& output);

// {"dtype": "float32", "shape": [null, 10]}; the shape itself is null if its rank is unknown.
Json SpecToJson(const Spec& spec);

// Indented ASCII, which is safe on a terminal. Bytes that are not UTF-8 become U+FFFD.
std::string Render(const Json& document);

}  // namespace graphkit
