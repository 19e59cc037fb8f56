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
// What the models were fed.
std::string Conditions(const RunDiff& run);
// The warnings, and where the first NaN is.
std::vector<std::string> Remarks(const RunDiff& run);

std::string ToString(const Discrepancy& discrepancy);
std::string CauseName(const RunDiff::Cause& cause);
std::string OwnError(const RunDiff::Cause& cause);

}  // namespace graphkit
