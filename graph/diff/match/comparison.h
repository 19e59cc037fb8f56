#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "graphkit/graph/diff/diff.h"
#include "graphkit/graph/diff/match/matching.h"

namespace graphkit::diff {

// How two labels differ.
struct LabelVerdict {
  std::vector<Difference> differences;
  std::set<Noise> noise;
  std::vector<absl::string_view> noteworthy;  // Attrs that do not count, but that may matter.
  bool weights_ignored = false;
};

// Two forms and the rules by which their elements are equal. Not thread-safe.
class Comparison {
 public:
  Comparison(const NormalForm& a, const NormalForm& b, const DiffOptions& options);

  const NormalForm& form(Side side) const { return side == kA ? a_ : b_; }
  const DiffOptions& options() const { return options_; }
  // Weights can then be equal although their digests are not, and equality is not transitive.
  bool has_tolerance() const {
    return !options_.ignore_weights && (options_.weight_rtol > 0 || options_.weight_atol > 0);
  }

  // The same for any two labels that are equal.
  Digest Identity(Side side, ElementId id) const;
  // Goes by the digests where it can, so it serves the search and not the verdict.
  bool LabelsSeemEqual(ElementId a, ElementId b);
  // Byte by byte. Remembered for each pair of labels.
  const LabelVerdict& CompareLabels(ElementId a, ElementId b);

  // Whether the two refer to paired elements, in the same roles. Members are not looked at.
  bool SameSources(ElementId a, ElementId b, const Matching& matching) const;
  bool IsUnchanged(ElementId a, ElementId b, const Matching& matching) {
    return SameSources(a, b, matching) && LabelsSeemEqual(a, b);
  }
  // Whether the pairing parts a node from its weights, which is seldom what happened.
  bool IsTorn(ElementId a, const Matching& matching) const;
  bool CanPair(ElementId a, ElementId b, const Matching& matching) const;

  // While this is on, CanPair() holds an element to the one of its name and op in the other model,
  // if there is one. It may then only take a name that differs in its numbers, as when a new layer
  // shifts those of the others.
  void KeepNamesakes(bool on);

  // An error met while reading a value.
  const absl::Status& status() const { return status_; }

 private:
  void CompareProperties(const Property* a, const Property* b, LabelVerdict& verdict);
  void CompareTensors(const Property& a, const Property& b, LabelVerdict& verdict);

  const NormalForm& a_;
  const NormalForm& b_;
  const DiffOptions& options_;
  std::vector<RoleId> role_in_b_;
  // By side and element, while KeepNamesakes() is on.
  struct Naming {
    uint64_t stem;  // A hash of the name without its numbers.
    bool has_namesake;
  };
  std::array<std::vector<Naming>, 2> namings_;
  absl::node_hash_map<std::pair<LabelId, LabelId>, LabelVerdict> verdicts_;
  absl::Status status_;
};

// A property's value for a report. Safe to print.
std::string FormatProperty(const NormalForm& form, const Property& property);

}  // namespace graphkit::diff
