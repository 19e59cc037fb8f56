// Several float32 ops in one pass over a matrix: elementwise maths, and means along its rows. This
// is what layer norm, GELU and an LSTM's gates come to.
#pragma once

#include <functional>
#include <variant>
#include <vector>

#include "graphkit/kernels/device/scalar_functions.h"
#include "graphkit/kernels/tensor/scratch.h"

namespace graphkit {

struct RowProgram {
  static constexpr size_t kMostSteps = 24;

  // What a value has one element for.
  enum class Extent : uint8_t { kAll, kRow, kColumn, kElement };
  struct RowMean {};
  using Function = std::variant<ScalarFunction, RowMean>;

  // Values are numbered: first the inputs, then the results of the steps.
  struct Step {
    Function function;
    Extent extent;  // kRow or kElement.
    int a, b;
  };

  int64_t rows = 0;
  int64_t columns = 0;
  std::vector<Extent> inputs;
  std::vector<Step> steps;  // The last gives the output, which may be one of the inputs.
};

using RowRoutine = std::function<absl::Status(absl::Span<const Tensor* const> inputs,
                                              const Tensor& out, Scratch&)>;

}  // namespace graphkit
