// What one trial shows of each output.
#pragma once

#include "graphkit/graph/divergence/gates.h"
#include "graphkit/graph/divergence/trials.h"

namespace graphkit::divergence {

struct Assessment {
  Measurement measured;
  Discrepancy discrepancy;  // With the gate applied, and without what rounding explains.
  bool is_rounded_apart = false;
  Top1 top1;  // If the gate asks for that.
};

// `outputs` are those of the trial's signature. It may run A again, to see how far rounding can
// move them.
absl::StatusOr<std::vector<Assessment>> Assess(const Trial& trial,
                                               absl::Span<const RunDiff::Output> outputs,
                                               const Criteria& criteria, TrialRunner& runner);

// Outputs that neither their names nor their shapes tell apart are paired by their values in the
// experiment's first trial.
void SettleGuesses(Experiment& experiment, absl::Span<Trial> trials,
                   std::vector<std::string>& warnings);

// Of any number of samples, keeps the worst for each output.
class WorstSamples {
 public:
  void Add(Trial trial, const std::vector<Assessment>& seen,
           absl::Span<const RunDiff::Output> outputs);
  // The worst of all comes first.
  std::vector<Trial> Take() &&;

  int64_t count = 0;
  int64_t differing = 0;
  int64_t blank = 0;  // Those whose outputs hold nothing to compare.

 private:
  struct Kept {
    // Lower is worse.
    auto rank() const { return std::tuple(discrepancy.agrees(), is_blank, top1); }

    std::shared_ptr<const Trial> trial;
    Discrepancy discrepancy;
    bool is_blank = false;
    double top1 = 1;
  };
  std::vector<Kept> by_output_;
};

}  // namespace graphkit::divergence
