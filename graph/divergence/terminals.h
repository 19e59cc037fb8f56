// Which inputs and outputs of two models stand for each other.
#pragma once

#include <array>

#include "graphkit/graph/divergence/compare_runs.h"

namespace graphkit::divergence {

// Something of each model: A's, then B's.
template <typename T>
using Both = std::array<T, 2>;

// An input or an output. Its strings are empty if a model lacks it.
struct Terminal {
  std::string name;    // As the caller knows it.
  std::string tensor;  // As a Session does, by its WholeName().
  Spec spec = {DType::kInvalid, Shape::UnknownRank()};
  Tensor default_value;  // Null if a caller must feed it.
};

struct Terminals {
  std::vector<Both<Terminal>> inputs;
  std::vector<Both<Terminal>> outputs;  // Both models have each of these.
};

// One spelling for each tensor: its own name if it has one, and else "x:0" for "x".
std::string WholeName(const Graph& graph, absl::string_view tensor);

// Those of the signature in `options`. `diff` has its paired nodes. An output without a partner
// goes into `run`: as a difference if A's signature promises it, and otherwise as a warning.
absl::StatusOr<Terminals> PairTerminals(const Both<Model>& models, const Diff& diff,
                                        const RunDiffOptions& options, RunDiff& run);

}  // namespace graphkit::divergence
