// Comparing two models.
//
//   GRAPHKIT_ASSIGN_OR_RETURN(const Diff diff, Compare(before, after, {.ignore_weights = true}));
//   if (!diff.equal()) std::cout << ToText(diff);
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graphkit/graph/diff/options.h"
#include "graphkit/graph/diff/run_diff.h"
#include "graphkit/graph/model/model.h"

namespace graphkit {
namespace internal {
struct ChangeContext;
struct DiffContext;
}  // namespace internal

// How two tensors of one dtype and shape differ.
struct ElementDifferences {
  struct Element {
    Dims index;
    std::string a;
    std::string b;
  };

  int64_t count = 0;
  int64_t total = 0;
  Element first;
  Element worst;
  // The distance at `worst`. Infinite against a NaN; 0 for strings, and between 0.0 and -0.0.
  double largest = 0;
  // The Euclidean norms of b - a and of a, for real numbers. The first is infinite against a NaN.
  double distance = 0;
  double norm = 0;
};

// One way in which two things differ. The texts are safe to print.
struct Difference {
  std::string what;              // "op", "device", "input 0", "control", an attr's name, ...
  std::optional<std::string> a;  // Nothing where that side lacks it.
  std::optional<std::string> b;
  std::optional<ElementDifferences> elements;
};

// The parts that a model is made of.
enum class Part : uint8_t {
  kSignature,  // Or one of its inputs or outputs.
  kNode,       // Named "function/node" inside a function.
  kFunction,   // Or one of its arguments or results.
  kVariable,   // Named by its checkpoint key.
  kAsset,
  kMetadata,  // Tags, the saver, collections, Python objects.
};

struct Change {
  enum class Type : uint8_t { kChanged, kAdded, kRemoved };

  Type type = Type::kChanged;
  Part part = Part::kNode;
  std::string a;       // Its name in A; empty if it was added.
  std::string b;       // Its name in B; empty if it was removed.
  std::string detail;  // A node's op, or a few words on another part. Safe to print.
  std::vector<Difference> differences;
  // Code that feeds and fetches A would have to change for B.
  bool breaks_callers = false;
  // Of a variable: the nodes that hold it, in A and in B.
  std::vector<std::string> holders_a, holders_b;
  std::shared_ptr<const internal::ChangeContext> context;  // For reports. It may be null.
};

// Something that has another name in B. It may have changed as well.
struct Rename {
  Part part = Part::kNode;
  std::string a;
  std::string b;
  bool breaks_callers = false;
};

struct Diff {
  bool equal() const { return changes.empty() && renames.empty(); }

  std::string a;  // The names of the models.
  std::string b;
  std::vector<Change> changes;  // In dataflow order.
  std::vector<Rename> renames;
  // The kinds of difference that were there but did not count, such as "default attrs".
  std::vector<std::string> ignored;
  // The weights that differ but were let pass, by their names in A.
  std::vector<std::string> ignored_weights;
  // What a reader should know besides. Safe to print.
  std::vector<std::string> notes;
  // With DiffOptions::list_pairs: each node of A that has a partner in B, and that partner.
  std::optional<std::vector<std::pair<std::string, std::string>>> paired_nodes;
  std::optional<RunDiff> run;                            // From CompareRuns().
  std::shared_ptr<const internal::DiffContext> context;  // For reports. It may be null.
};

// Finds every difference, pairing the parts of the two models so that there are few. "Equal" is
// always verified edge by edge and byte by byte, and "different" means that no pairing is equal.
//
// Fails if a file cannot be read, or if there is no verdict: ResourceExhausted if the search budget
// ran out, FailedPrecondition if every node was left out, or if all that is known is equal but a
// text file has unknown fields.
absl::StatusOr<Diff> Compare(const Model& a, const Model& b, const DiffOptions& options = {});

}  // namespace graphkit
