// What counts as agreement for an output: the tolerances, a gate, or both.
#pragma once

#include "graphkit/graph/divergence/measure.h"
#include "graphkit/graph/divergence/terminals.h"

namespace graphkit::divergence {

absl::Status ValidateCriteria(const RunDiffOptions& options);

class Criteria {
 public:
  // `options` must outlive this object.
  Criteria(const RunDiffOptions& options, const Both<Numerics>& numerics);

  const RunDiffOptions& options() const { return options_; }
  // The coarser of the two precisions, if the models are not expected to round alike. Otherwise
  // kFull.
  Precision noise() const { return noise_; }
  // Whether the tolerances are only the defaults, for models that other programs wrote, and so
  // leave room for rounding.
  bool allows_rounding() const { return adapts_; }
  // Whether the least change of an input can move an output by a whole quantised step.
  bool moves_in_steps() const { return moves_in_steps_; }
  // For RunDiff::precision.
  const std::string& reason() const { return reason_; }

  // Gives an output its gate, by its names and its first values in A. Returns whether that is the
  // default one.
  bool Assign(RunDiff::Output& output, absl::Span<const Tensor> values) const;
  // Fails if a gate names none of the outputs.
  absl::Status ExpectAllUsed(const std::vector<RunDiff::Output>& outputs) const;

 private:
  const RunDiffOptions& options_;
  bool keeps_tolerances_;
  bool adapts_;
  bool moves_in_steps_;
  Precision noise_ = Precision::kFull;
  Gate by_default_;
  std::string reason_;
};

// Holds one trial's discrepancy to the output's criteria, apart from top-1.
Discrepancy Gated(const RunDiff::Output& output, Discrepancy d);
// Whether `a` is the worse of two trials.
bool IsWorse(const RunDiff::Output& output, const Discrepancy& a, const Discrepancy& b);

struct Top1 {
  static absl::StatusOr<Top1> Of(const Tensor& a, const Tensor& b);

  void Add(const Top1& more) { *this = {same + more.same, rows + more.rows}; }
  double share() const {
    return rows > 0 ? static_cast<double>(same) / static_cast<double>(rows) : 0;
  }
  // Sets the output's `top1`, and fails it if that is too little.
  void Judge(RunDiff::Output& output) const;

  int64_t same = 0;
  int64_t rows = 0;
};

}  // namespace graphkit::divergence
