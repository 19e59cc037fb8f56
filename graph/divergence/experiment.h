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

  // Those of `recipe`, with the values of real data in their places.
  absl::StatusOr<std::vector<inputs::Sample>> SamplesOf(const Feeds& data,
                                                        const inputs::Recipe& recipe);

  std::string signature;
  std::vector<Both<Terminal>> inputs;  // Those that an output needs, in the generator's order.
  std::vector<Both<Terminal>> outputs;
  std::vector<size_t> guessed_outputs;
  Both<Program> programs;                // Pruned.
  Both<std::vector<std::string>> feeds;  // The tensors that those are fed, in their order.
  bool keeps_state = false;              // Whether a run can change the results of later ones.
  std::optional<inputs::Generator> generator;
};

// The real numbers that a terminal's value stands for.
absl::StatusOr<Tensor> RealValueOf(const Terminal& terminal, const Tensor& value);
// `value` in the dtype and the layout that an input takes.
absl::StatusOr<Tensor> FeedFor(const Terminal& input, const Tensor& value);

}  // namespace graphkit::divergence
