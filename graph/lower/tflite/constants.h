#pragma once

#include "graphkit/graph/lower/writer.h"

namespace graphkit::lower::tflite {

// A stored tensor as the ops take it: dense, and with whole bytes for its elements.
Endpoint TranslateConstant(Writer& out, const Graph& graph, const Node& node);

}  // namespace graphkit::lower::tflite
