// A Diff as a person would tell it: by layer, with copies folded and plumbing left out.
//
// The text, the Markdown and the page all render this. It goes by names and conventions, so it
// never decides a verdict. All of its strings are safe to print.
#pragma once

#include "graphkit/graph/diff/diff.h"

namespace graphkit {

struct Review {
  struct Entry {
    // In the order in which they are told.
    enum class Kind : uint8_t { kInterface, kLayer, kEntries, kWeights, kRename };

    Kind kind = Kind::kLayer;
    Change::Type type = Change::Type::kChanged;
    std::string name;
    std::vector<std::string> facts;    // "GELU -> Relu"
    std::vector<std::string> remarks;  // "in 9 traced copies"
    bool breaks_callers = false;
    int64_t layers = 1;  // More if it stands for several with the same edit.
    int64_t copies = 1;
    std::optional<double> moved;  // For weights: the norm of their change, over their old norm.
    std::vector<size_t> changes;  // Those behind it, by their places in `told`.
  };

  // The diff that it was made from, or that one's comparison of what the models serve.
  const Diff* told = nullptr;
  std::string headline;
  // If there are none although `told` has changes, only a list of those can say what they are.
  std::vector<Entry> entries;
  std::vector<std::string> asides;  // Whole sentences on what the entries leave out.
};

// It points into `diff`.
Review MakeReview(const Diff& diff);

// The entries for only some of the changes.
std::vector<Review::Entry> ReviewChanges(const Diff& diff, absl::Span<const size_t> changes);

// "GELU -> Relu; 2 weights", with at most that many facts.
std::string FactsOf(const Review::Entry& entry, size_t most = SIZE_MAX);

}  // namespace graphkit
