// Whether two models compute the same, and if not, where they part.
//
//   GRAPHKIT_ASSIGN_OR_RETURN(const Diff diff, CompareRuns(before, after));
//   if (!diff.run->outputs_agree) std::cout << ToText(diff);
#pragma once

#include <functional>

#include "graphkit/graph/diff/diff.h"
#include "graphkit/graph/exec/session.h"

namespace graphkit {

// A name is a key of A's signature or a tensor of A, or else the same of B.
struct RunDiffOptions {
  std::string
      signature;  // By default "serving_default". It is for the models that have signatures.
  std::vector<std::string> outputs;          // By default all that the two have in common.
  std::map<std::string, std::string> pairs;  // B's names for A's, where they are not evident.

  // Any input that is not given is made up. An unknown size is then 1, floats are in [-1, 1), and
  // integers stay within the tables that they index, or else are 0 or 1.
  Feeds inputs;
  std::map<std::string, Shape> shapes;
  std::map<std::string, std::pair<double, double>> ranges;
  uint64_t seed = 0;
  int trials = 3;  // There is only one if nothing is made up.

  // Floats agree if |a - b| <= atol + rtol * |a|. All else must be equal.
  double rtol = 1e-4;
  double atol = 1e-5;

  SessionOptions a;
  SessionOptions b;
  DiffOptions structure;
  // Whether to look inside the models too, for causes.
  bool trace = true;
  // If there is a cause, this new or empty folder gets the least part of each model that shows it.
  std::filesystem::path repro;
  // Is told of each stage as it begins.
  std::function<void(absl::string_view)> progress;
};

// Compare(), with Diff::run filled in. Fails if either model does not run.
absl::StatusOr<Diff> CompareRuns(const Model& a, const Model& b,
                                 const RunDiffOptions& options = {});

}  // namespace graphkit
