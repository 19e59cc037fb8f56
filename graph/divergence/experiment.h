// Which tensors of two models stand for each other, and what they are fed.
#pragma once

#include <array>

#include "graphkit/graph/divergence/compare_runs.h"
#include "graphkit/graph/divergence/measure.h"

namespace graphkit::divergence {

// Something of each model: A's, then B's.
template <typename T>
using Both = std::array<T, 2>;

// An input or an output. Its strings are empty if a model lacks it.
struct Terminal {
  std::string name;    // As the caller knows it.
  std::string tensor;  // As a Session does.
  Spec spec = {DType::kInvalid, Shape::UnknownRank()};
};

struct Stimulus {
  Both<Terminal> terminals;
  Tensor given;  // Null if it is made up, from these two.
  Spec spec;
  std::pair<double, double> range;
};

struct Experiment {
  // `diff` has its paired nodes. Adds a warning for each thing that has no partner.
  static absl::StatusOr<Experiment> Make(const Both<Model>& models, const Diff& diff,
                                         const RunDiffOptions& options,
                                         std::vector<std::string>& warnings);

  bool is_random() const;
  std::vector<std::string> Fetches(int side) const;
  // One for each of `inputs`.
  absl::StatusOr<std::vector<Tensor>> Values(uint64_t seed, int trial) const;
  // In the dtypes and the layouts that a model takes.
  absl::StatusOr<Feeds> FeedsOf(int side, const std::vector<Tensor>& values) const;

  std::vector<Stimulus> inputs;
  std::vector<Both<Terminal>> outputs;
};

}  // namespace graphkit::divergence
