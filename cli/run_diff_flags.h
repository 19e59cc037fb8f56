// The flags of `graphdiff A B --run`.
#pragma once

#include "graphkit/cli/inputs.h"
#include "graphkit/graph/divergence/compare_runs.h"

namespace graphkit::cli {

// What outputs are held to, here and by `graphdiff run --expect`.
struct CriteriaFlags {
  void Declare(Flags flags);
  absl::Status ApplyTo(RunDiffOptions& options) const;

  double rtol = -1;  // These two are negative unless given.
  double atol = -1;
  std::vector<std::string> min_cosine, min_snr, min_top1;
};

struct RunDiffFlags {
  void Declare(Flags flags);
  // Reads the inputs. Nothing without --run.
  absl::StatusOr<std::optional<RunDiffOptions>> ToOptions() const;

  bool run = false;
  RunDiffOptions plain;  // Those that need no parsing.
  InputFlags inputs;
  int64_t max_memory = 0;
  double timeout = 0;
  CriteriaFlags criteria;
  std::string data;
  std::vector<std::string> pairs, ranges, a_with, b_with;
  bool no_optimize = false;
  std::string repro;
};

}  // namespace graphkit::cli
