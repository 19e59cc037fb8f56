// Two tensors that are the same point in a computation. One is of a *subject*, which can be run
// again with other inputs, and the other of a *reference*: another model, or what a runtime
// recorded.
#pragma once

#include "graphkit/graph/divergence/align/likeness.h"
#include "graphkit/graph/divergence/align/replay.h"

namespace graphkit::divergence {

struct Tie {
  // The reference's values, in the subject's shape.
  Tensor Expected() const { return Reordered(reference(), reordering, shape); }

  Endpoint tensor;   // The subject's.
  Endpoint partner;  // The reference's, if that is a model.
  std::string partner_name;
  std::function<Tensor()> reference;  // Its real numbers. Null if the two cannot be compared.
  Reordering reordering;
  Shape shape;

  // With the reference's values in the place of all the subject's earlier ones.
  Discrepancy own;
  double error = 0;          // As RelativeError() has it.
  double allowance = 0;      // What rounding explains.
  double clipped = 0;        // The share of the values that are beyond a quantised range.
  bool is_clipping = false;  // Whether those alone explain the error.
  bool is_fault = false;
  bool is_reordered =
      false;  // An output has the right numbers, in an order that no layout explains.
  bool is_spoiled =
      false;  // An earlier tensor could not be put right, so its own error is not known.

  // Of a fault: the nodes since the last ties, in order; and the tied tensors that those read.
  struct Stretch {
    std::vector<NodeId> nodes;
    std::vector<Endpoint> sources;
  } stretch, partner_stretch;
};

// The relative error that one layer's rounding may have, before that of its inputs and its result.
double NoiseOf(Precision precision);
// A layer may make the noise that it is given larger by this much.
inline constexpr double kHeadroom = 4;

// A tensor that is constant, or of just a few elements, proves no pairing.
bool IsTelling(const Sketch& sketch, double allowance);

// Fills in the tie's errors, from what the subject computes now.
void MeasureTie(Replay& subject, Tie& tie);
// Has the subject go on from the reference's values.
void Correct(Replay& subject, const Tie& tie);

// The nodes that lead to `end`, back to the tensors for which `is_tied` holds.
Tie::Stretch StretchTo(const Replay& replay, Endpoint end,
                       absl::FunctionRef<bool(Endpoint)> is_tied);

}  // namespace graphkit::divergence
