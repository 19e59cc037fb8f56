// Comparing a model with what another runtime computed, such as a delegate, an accelerator or the
// PyTorch original.
#pragma once

#include "graphkit/graph/divergence/compare_runs.h"

namespace graphkit {

// The inputs of one run, its outputs and any inner tensors, under any names. Two arrays of strings,
// "(inputs)" and "(outputs)", may list those in order. They are then never paired by their values,
// and an output that the model lacks is a difference.
struct Recording {
  std::string name = "recording";
  std::map<std::string, Tensor> arrays;
};

// The feeds, and every tensor that depends on them and that the fetches need, by the model's own
// names. It is run node by node.
absl::StatusOr<Recording> Record(const Model& model, const Feeds& feeds,
                                 const std::vector<std::string>& fetches,
                                 const SessionOptions& options = {});

// As CompareRuns(), with the recording as B. Arrays are paired by `options.pairs`, by name, by
// shape, or else by their values. The options for making up inputs, and those for B, for data and
// for a repro, do not apply.
absl::StatusOr<Diff> CompareWithRecording(const Model& model, const Recording& recording,
                                          const RunDiffOptions& options = {});

}  // namespace graphkit
