#pragma once

#include "graphkit/graph/divergence/measure.h"
#include "graphkit/graph/divergence/terminals.h"
#include "graphkit/graph/inputs/generator.h"

namespace graphkit::divergence {

// What it takes to run one signature of two models on the same inputs.
struct Experiment {
  // `options` are that signature's. Adds a warning for each input that only one model uses.
  static absl::StatusOr<Experiment> Make(const Both<Model>& models, Terminals terminals,
                                         const RunDiffOptions& options,
                                         std::vector<std::string>& warnings);

  bool is_random() const;
  std::vector<std::string> Fetches(int side) const;
  // `samples` in the dtypes and the layouts that a model takes.
  absl::StatusOr<Feeds> FeedsOf(int side, const std::vector<inputs::Sample>& samples) const;

  std::string signature;
  std::vector<Both<Terminal>> inputs;  // Those that an output needs, in the generator's order.
  std::vector<Both<Terminal>> outputs;
  Both<Program> programs;                // Pruned.
  Both<std::vector<std::string>> feeds;  // The tensors that those are fed, in their order.
  bool keeps_state = false;              // Whether a run can change the results of later ones.
  std::optional<inputs::Generator> generator;
};

}  // namespace graphkit::divergence
