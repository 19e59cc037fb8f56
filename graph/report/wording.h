// The phrases that the text and the page share. All are safe to print.
#pragma once

#include "graphkit/graph/diff/diff.h"

namespace graphkit {

// "node", "variable"
const char* NounOf(Part part);
// "changed", "added" or "removed"
const char* VerbOf(Change::Type type);
// Without the ending that the key of every TensorFlow 2 variable has.
std::string ShortName(absl::string_view name);
// "x", or "x / y" if B has another name for it.
std::string PairName(const std::string& a, const std::string& b);

// A variable's name, if it has one besides its key. Otherwise the name in A, unless only B has it.
std::string RealName(const Change& change);
// With "..." in the place of what goes beyond that many bytes.
std::string Clipped(absl::string_view text, size_t most = 80);
// Two values, without a long start that they have in common.
std::pair<std::string, std::string> Contrast(const std::string& a, const std::string& b);
// "... and 12 more", and how to see them.
std::string AndMore(size_t count, absl::string_view what = "more");
// "Ignored: versions, the values of 2 weights (a, b)". Empty if there is nothing to say.
std::string IgnoredIn(const Diff& diff, bool all);

// "equal", or "2 nodes changed, 1 added; 1 variable changed"
std::string Headline(const Diff& diff);
// "The outputs agree, within rtol 0.0001 and atol 1e-05"
std::string Headline(const RunDiff& run);
// "x float32[2,4] in [-1, 1)", where `shapes` is "[2,4]".
std::string DescribeInput(const RunDiff::Input& input, const std::string& shapes);
std::string DescribeInputs(const std::vector<RunDiff::Input>& inputs);

std::string ToString(const RunDiff::Failure& failure);
std::string ToString(const Discrepancy& discrepancy);
// The same with what its gate asks about.
std::string DistanceOf(const RunDiff::Output& output);
// "31.4 dB", "2.5%"
std::string Decibels(double ratio);
std::string Percent(double share);
// Those that add noise, the worst first.
std::vector<const RunDiff::Layer*> WorstLayers(const RunDiff& run);
// The lines that set a cause's ops side by side, and its hints.
std::vector<std::string> Particulars(const RunDiff::Cause& cause);
std::string CauseName(const RunDiff::Cause& cause);
std::string OwnError(const RunDiff::Cause& cause);

}  // namespace graphkit
