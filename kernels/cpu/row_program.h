// Several float32 ops in one pass over a matrix: elementwise maths, and means along its rows. It is
// done a block at a time, so all that lies between the ops stays in the first cache. This is what
// layer norm, GELU and an LSTM's gates come to.
#pragma once

#include <variant>
#include <vector>

#include "graphkit/kernels/cpu/vector_math.h"
#include "graphkit/kernels/tensor/scratch.h"

namespace graphkit::cpu {

struct RowProgram {
  // What a value has one element for.
  enum class Extent : uint8_t { kAll, kRow, kColumn, kElement };
  struct RowMean {};
  using Function = std::variant<ScalarFunction, RowMean>;  // The first must have a vector form.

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
RowRoutine Compile(const RowProgram& program);

}  // namespace graphkit::cpu
