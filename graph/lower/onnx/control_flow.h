// If, Loop and Scan, as TensorFlow's If and While.
#pragma once

#include "graphkit/graph/lower/writer.h"

namespace graphkit::lower::onnx {

// A node with subgraphs, and its inputs.
struct ControlNode {
  const MetaGraph& meta;
  const Graph& graph;
  const Node& node;
  Wires inputs;
};

Wires TranslateIf(Writer& out, const ControlNode& node);
Wires TranslateLoop(Writer& out, const ControlNode& node);
Wires TranslateScan(Writer& out, const ControlNode& node);

}  // namespace graphkit::lower::onnx
