// What running two models showed. graph/divergence/compare_runs.h makes it.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {

// How far a tensor b is from a. NaN equals NaN; against any other value, it is infinitely far.
struct Discrepancy {
  bool agrees() const { return outside == 0 && mismatch.empty() && failed_gate.empty(); }

  std::string mismatch;  // Their dtypes and shapes, if those rule out a comparison.
  int64_t outside = 0;   // Elements that are not within the tolerance.
  int64_t total = 0;
  double absolute = 0;  // The largest |a - b|.
  double relative = 0;  // The largest |a - b| / max(|a|, |b|), where either is above atol.
  double scaled = 0;    // `absolute` over the largest |a|.
  double cosine = 1;
  double snr = INFINITY;    // The power of a over that of b - a, in decibels.
  std::string failed_gate;  // In words, if it is short of a Gate.
};

// What an output must reach. For the first two, the worst trial or sample counts.
struct Gate {
  explicit operator bool() const { return min_cosine || min_snr || min_top1; }

  std::optional<double> min_cosine;
  std::optional<double> min_snr;  // In decibels.
  // The share of all rows, along A's last axis, whose largest element is at the same place. For
  // integers, the share that are equal.
  std::optional<double> min_top1;
};

struct RunDiff {
  // Names are those that the caller would use. One is empty if only the other model has it.
  struct Input {
    std::string a, b;
    Spec spec;
    std::optional<std::pair<double, double>> range;  // If it is numbers that were made up.
    std::string signature;                           // Empty for a model that has none.
    bool is_default = false;  // It was left to the value that each model's signature has for it.
    std::vector<double> rare_values;  // Those that were put among the random ones.
    std::string form;  // In words: what made-up strings are, or what else is among the numbers.
  };
  struct Output {
    std::string a, b;
    Spec spec;
    Discrepancy discrepancy;  // In its worst trial.
    std::string signature;
    std::optional<size_t> trial;  // That trial's place in `tried`. Nothing if B lacks the output.
    Gate gate;
    bool has_tolerances = true;  // Whether rtol and atol apply to it, beside or without a gate.
    std::optional<double> top1;  // If its gate asks for that.
  };
  // One set of inputs that both models ran.
  struct Trial {
    std::string signature;
    std::vector<Input> inputs;
    // Harder trials follow the ordinary ones if those agree, with other sizes and ranges.
    bool is_harder = false;
    std::string sample;  // Its name, if it is one of RunDiffOptions::data.
  };
  // Why a signature leaves no verdict.
  struct Failure {
    std::string signature;
    absl::Status error;
  };

  // A node that gives another result on the same inputs, with effect on an output.
  struct Cause {
    std::string a, b;                // As in a Change.
    std::string tensor_a, tensor_b;  // As a Session takes them.
    std::string op;
    Discrepancy discrepancy;
    std::vector<size_t> changes;  // Those of the Diff that explain it.
    std::string name;             // As reports print it: by its layers, and not by its function.
    // Where tensors were paired by their values: the ops since the last pair that agrees, and what
    // would explain the error. All are safe to print.
    std::vector<std::string> steps_a, steps_b;
    std::vector<std::string> hints;
  };
  // A pair of inner tensors, where a model is quantised or in half precision. Ratios of signal to
  // noise are in decibels.
  struct Layer {
    std::string name, op;
    std::string tensor_a, tensor_b;
    std::optional<double> own_snr;  // With A's inputs. Nothing if B's range could not hold those.
    double total_snr = 0;
    double clipped = 0;  // The share of its values that are beyond a quantised range.
  };
  // A pair of inner tensors, with Discrepancy::scaled for the error that it has and that it adds.
  struct Point {
    std::string a;
    double total = 0;
    double own = 0;
  };
  struct NonFinite {
    std::string node, op;
    bool is_nan = false;
  };

  // If neither this nor `outputs_agree` holds, there is no verdict, and `failures` says why.
  bool outputs_differ() const {
    return std::ranges::any_of(outputs, [](const Output& o) { return !o.discrepancy.agrees(); });
  }

  bool outputs_agree = true;
  double rtol = 0;
  double atol = 0;
  int trials = 0;  // The ordinary ones, for each signature.
  uint64_t seed = 0;
  std::vector<Input> inputs;  // Those of each signature's first trial.
  std::vector<Output> outputs;
  // Both in dataflow order. There are causes only if the outputs differ.
  std::vector<Cause> causes;
  std::vector<Point> points;
  std::optional<NonFinite> first_non_finite_a, first_non_finite_b;
  std::vector<std::string> warnings;  // Safe to print.
  std::vector<Trial> tried;
  std::vector<Failure> failures;

  // The changed nodes and variables that the verdict does not rest on, by their places in
  // Diff::changes.
  std::vector<size_t> unneeded;        // No output that was compared depends on them.
  std::vector<size_t> never_reached;   // They are in a branch or a loop that no trial entered.
  std::vector<size_t> without_effect;  // They ran, and yet the outputs agree.

  std::vector<Layer> layers;  // In dataflow order.
  std::string precision;      // Such as "B is quantised", if that chose the gates.
  // Of RunDiffOptions::data. `tried` has only the worst of them.
  int64_t samples = 0;
  int64_t differing_samples = 0;
};

}  // namespace graphkit
