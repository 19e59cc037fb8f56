// From ties to what a report tells. Errors are thrown.
#pragma once

#include "graphkit/graph/divergence/align/tie.h"

namespace graphkit::divergence {

struct Findings {
  // Leaves the subject as it runs by itself. `reference` is null for a recording, which is then B;
  // otherwise the subject is. `differs` has an entry for each of the subject's fetches.
  static Findings Of(Replay& subject, Replay* reference, const std::vector<Tie>& ties,
                     const std::vector<bool>& differs, bool is_noisy);

  std::vector<const Tie*> faults;  // One for each cause.
  std::vector<RunDiff::Cause> causes;
  std::vector<RunDiff::Point> points;
  std::vector<RunDiff::Layer> layers;
  std::vector<std::string> warnings;
};

// Without its calls, and without the other names that TensorFlow Lite joins to it.
std::string LayerName(const Replay& replay, NodeId id);

}  // namespace graphkit::divergence
