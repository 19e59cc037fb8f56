// What `graphdiff run` prints.
#pragma once

#include <string>
#include <vector>

#include "graphkit/graph/diff/run_diff.h"
#include "graphkit/graph/exec/run_options.h"
#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit::cli {

struct RunReport {
  struct Output {
    std::string name;  // As the user gave it.
    std::string tensor;
    std::string file;
    Tensor value;
  };

  std::vector<Output> outputs;
  std::vector<std::string> plans;
  double load_ms = 0;
  double first_run_ms = 0;
  std::vector<double> repeat_ms;
  std::vector<StepProfile> steps;  // Each with its best time.
  std::optional<RunDiff> checked;  // Against --expect.
};

std::string ToText(const RunReport& report);
std::string ToJson(const RunReport& report);
// The steps, one after the other, for Perfetto or chrome://tracing.
std::string ToChromeTrace(const RunReport& report);

}  // namespace graphkit::cli
