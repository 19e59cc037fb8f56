#pragma once

#include <cstdint>

namespace graphkit {

// What Cond() and While() add to a graph.
enum class ControlFlow : uint8_t {
  kV2,  // If and While nodes, which call functions.
  kV1,  // Switch, Merge, Enter, Exit and NextIteration nodes.
};

struct GraphOptions {
  friend bool operator==(const GraphOptions&, const GraphOptions&) = default;

  // When off, dtypes are still checked, but only constants and placeholders have a shape.
  bool infer_shapes = true;
  ControlFlow control_flow = ControlFlow::kV2;
  // The GraphDef version of TensorFlow 2.19, whose op signatures graphkit has.
  int producer_version = 2129;
};

}  // namespace graphkit
