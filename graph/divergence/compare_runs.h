// Whether two models compute the same, and if not, where they part.
//
//   GRAPHKIT_ASSIGN_OR_RETURN(const Diff diff, CompareRuns(before, after));
//   if (!diff.run->outputs_agree) std::cout << ToText(diff);
#pragma once

#include <functional>

#include "graphkit/graph/diff/diff.h"
#include "graphkit/graph/exec/session.h"

namespace graphkit {

// One set of real inputs. An input that has one axis too few gets a batch of 1.
struct DataSample {
  std::string name;
  Feeds inputs;
};

// A name is a key of A's signature or a tensor of A, or else the same of B.
struct RunDiffOptions {
  std::string signature;                     // By default all that the two share.
  std::vector<std::string> outputs;          // By default all of A's.
  std::map<std::string, std::string> pairs;  // B's names for A's, where they are not evident.

  // Any input that is not given is made up. Its unknown sizes vary from trial to trial, floats are
  // in [-1, 1), and integers stay within the tables that they index, or else are 0 or 1. If unequal
  // models agree on those, harder trials vary all that `shapes` and `ranges` leave open.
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
  // Ends the runs. What has not been run by then leaves no verdict.
  std::optional<std::chrono::steady_clock::time_point> deadline;
  // Returns the Diff even if there is no verdict, with the reasons in RunDiff::failures.
  bool allow_no_verdict = false;
  // Where `ranges` go beyond [-1, 1], ordinary trials get the room for rounding that harder ones
  // do.
  bool allow_rounding_in_wide_ranges = false;

  // By output, or under "" for all. A gate takes the place of the tolerances.
  std::map<std::string, Gate> gates;
  // Unless this is set, or rtol or atol is changed, an ONNX or TensorFlow Lite model gets room for
  // rounding; and a gate, if the two differ in precision. If it is, the tolerances hold as they
  // are, and beside any gate.
  bool keep_tolerances = false;
  // Gives the next sample, or nothing at the end. They take the place of the trials, in one
  // signature, and only the worst are kept.
  std::function<absl::StatusOr<std::optional<DataSample>>()> data;
  // Once this is true, the runs end, and the comparison fails with Cancelled.
  const std::atomic<bool>* cancel = nullptr;
};

namespace internal {
inline RunOptions LimitsOf(const RunDiffOptions& options) {
  return {.deadline = options.deadline, .cancel = options.cancel};
}
}  // namespace internal

// Compare(), with Diff::run filled in. Fails if there is no verdict: no output differs, but a
// signature did not run, or an output held nothing to compare.
absl::StatusOr<Diff> CompareRuns(const Model& a, const Model& b,
                                 const RunDiffOptions& options = {});

}  // namespace graphkit
