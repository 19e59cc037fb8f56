// The real inputs of --data.
#pragma once

#include "graphkit/graph/divergence/compare_runs.h"

namespace graphkit::cli {

// `path` is a .npz or .npy file, whose arrays have a sample at each place along their first axis;
// or a folder with a file for each sample. An array that has no name is for the model's only input,
// and one that is for no input of either model is left out, with a note.
absl::StatusOr<decltype(RunDiffOptions::data)> OpenSamples(const std::string& path, const Model& a,
                                                           const Model& b,
                                                           const std::string& signature);

}  // namespace graphkit::cli
