#pragma once

#include <vector>

#include "graphkit/graph/passes/program.h"
#include "graphkit/graph/passes/shapes.h"

namespace graphkit::inputs {

// Finds sizes for the unknown axes of a program's feeds that its shape rules accept. It settles one
// axis at a time, while those after it stay unknown, and goes back when it is stuck. It does not
// look into loops and branches, so only a run proves that the sizes work.
class SizeFinder {
 public:
  // `program` is pruned. `declared` has an entry for each of its feeds.
  SizeFinder(Program program, std::vector<Spec> declared);

  // Shapes for the feeds that are close to `wanted`, and if possible make no tensor empty. Returns
  // `wanted` if it finds none.
  std::vector<Shape> Nearest(const std::vector<Shape>& wanted);

 private:
  struct Axis {
    size_t feed;
    int index;
  };

  std::optional<std::vector<Shape>> Search(const std::vector<Shape>& wanted);
  std::optional<std::vector<Shape>> SearchAlike(const std::vector<Shape>& wanted);
  Dims Candidates(size_t next, const std::vector<Shape>& wanted,
                  const std::vector<Shape>& chosen) const;
  bool Accepts(const std::vector<Shape>& shapes);
  // Fills in `known_[id]`. False if the node refuses its inputs, or makes an empty tensor of them.
  bool InferNode(NodeId id);

  Program program_;
  std::vector<Spec> declared_;
  std::vector<Axis> axes_;         // The unknown ones.
  std::vector<Knowns> known_;      // By NodeId.
  std::vector<NodeId> dependent_;  // The nodes that a feed leads to, in order.
  std::vector<bool> is_excused_;   // By NodeId: it may never run, or it objects to any sizes.
  Dims usual_sizes_;               // Sorted.
  // ONNX's and TensorFlow Lite's ops tell nothing until all sizes are settled.
  bool has_lowered_ops_ = false;
  bool allows_empty_ = false;
  int64_t budget_ = 0;  // Of nodes to infer.
};

}  // namespace graphkit::inputs
