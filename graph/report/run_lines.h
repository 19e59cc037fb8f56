#pragma once

#include "graphkit/graph/diff/diff.h"

namespace graphkit {

// A line that stands under the verdict of a run, in the text and on the page. Safe to print.
struct RunLine {
  enum class Kind : uint8_t {
    kSignature,  // The heading of the lines that follow, if there are several signatures.
    kConditions,
    kAgrees,
    kDiffers,
    kUndecided,  // An output that shows no difference, of a signature that leaves no verdict.
    kWarning,
    kNote,
  };

  Kind kind;
  std::string text;
  std::string detail;  // For an output: how far apart the two are.
};

// Whether a signature leaves no verdict.
bool HasFailed(const RunDiff& run, const std::string& signature);

// What was fed and what came out, for each signature, and then all that the verdict leaves open.
// Unless `all` is set, long lists are cut short.
std::vector<RunLine> RunLines(const Diff& diff, bool all);

}  // namespace graphkit
