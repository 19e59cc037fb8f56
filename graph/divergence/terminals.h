// Which inputs and outputs of two models stand for each other.
#pragma once

#include <array>

#include "graphkit/graph/diff/across_formats.h"
#include "graphkit/graph/divergence/compare_runs.h"
#include "graphkit/graph/divergence/measure.h"
#include "graphkit/graph/lower/numerics.h"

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
  // If it has one and is made of integers, its spec is that of the real numbers, and `is_stored` is
  // set.
  std::optional<Quantizer> quantizer;
  bool is_stored = false;
  Arrangement layout =
      Arrangement::kSame;  // Of one of B's: from A's, as far as their declared shapes tell.
};

// By their places in an ONNX or TensorFlow Lite file, and otherwise by their keys.
std::vector<std::pair<std::string, NamedTensor>> InFileOrder(
    const MetaGraph& meta, const std::map<std::string, NamedTensor>& tensors);

Terminal WithQuantizer(Terminal terminal, const Numerics& numerics);

struct Terminals {
  std::vector<Both<Terminal>> inputs;
  std::vector<Both<Terminal>> outputs;  // Both models have each of these.
  // The places of those outputs whose partners are only a guess, until their values are known.
  std::vector<size_t> guessed_outputs;
};

// Whether the keys of the two models' signatures need not correspond: they are in two formats, or
// one has only the keys that graphkit made up.
bool HaveLooseKeys(const Both<const MetaGraph*>& metas, const Both<Numerics>& numerics);

// One spelling for each tensor: its own name if it has one, and else "x:0" for "x".
std::string WholeName(const Graph& graph, absl::string_view tensor);

// Those of the signature in `options`. `diff` has its paired nodes. An output without a partner
// goes into `run`: as a difference if A's signature promises it, and otherwise as a warning.
absl::StatusOr<Terminals> PairTerminals(const Both<Model>& models, const Both<Numerics>& numerics,
                                        const Diff& diff, const RunDiffOptions& options,
                                        RunDiff& run);

}  // namespace graphkit::divergence
