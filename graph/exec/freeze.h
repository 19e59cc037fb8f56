#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "graphkit/graph/model/model.h"

namespace graphkit {

struct FreezeOptions {
  // The tensors that are to be computed, and any inputs to keep though nothing needs them.
  std::vector<std::string> keep;
  // The prefix of a checkpoint to take the values from, in place of the model's own.
  std::filesystem::path checkpoint;

  // A placeholder that is to stand in for a tensor, so that what computes that is left out.
  struct Cut {
    std::string tensor;
    NamedTensor placeholder;
  };
  std::vector<Cut> cuts;
};

// A GraphDef with just what `keep` needs, in which calls are inlined and each variable is a
// constant. Tensors keep their names. Branches, loops and calls that TensorFlow must compile with
// XLA stay, and take values in place of variables. Fails if what is kept changes a variable or uses
// a lookup table.
absl::StatusOr<Model> Freeze(const Model& model, const FreezeOptions& options);

}  // namespace graphkit
