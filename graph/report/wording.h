// The phrases that the text and the page share. All are safe to print.
#pragma once

#include "graphkit/graph/diff/diff.h"

namespace graphkit {

// "node", "variable"
const char* NounOf(Part part);
// Without the ending that the key of every TensorFlow 2 variable has.
std::string ShortName(absl::string_view name);
// "x", or "x / y" if B has another name for it.
std::string PairName(const std::string& a, const std::string& b);

// "equal", or "2 nodes changed, 1 added; 1 variable changed"
std::string Headline(const Diff& diff);
// "The outputs agree, within rtol 0.0001 and atol 1e-05"
std::string Headline(const RunDiff& run);
// "x float32[2,4] in [-1, 1)", where `shapes` is "[2,4]".
std::string DescribeInput(const RunDiff::Input& input, const std::string& shapes);
std::string DescribeInputs(const std::vector<RunDiff::Input>& inputs);

std::string ToString(const RunDiff::Failure& failure);
std::string ToString(const Discrepancy& discrepancy);
std::string CauseName(const RunDiff::Cause& cause);
std::string OwnError(const RunDiff::Cause& cause);

}  // namespace graphkit
