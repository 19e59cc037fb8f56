// What a Review needs to know of the two models, beyond the exact list of changes. It comes from
// names and other conventions, so it never has a part in a verdict.
#pragma once

#include <array>

#include "graphkit/graph/diff/diff.h"

namespace graphkit::internal {

// Follows the size of a blob, where a Difference has that in the place of its bytes.
inline constexpr absl::string_view kOpaque = " of opaque data ";

// What a changed thing is to a reader.
enum class Subject : uint8_t {
  kPlumbing,     // It only passes values on, or describes the model.
  kComputation,  // A node that computes.
  kConstant,     // A setting of one, such as an axis or an epsilon.
  kEntries,      // A table, or a text asset.
  kWeight,
  // State that is no weight.
  kRandomState,
  kCounter,
  kOptimizerState,
  kMetric,
};

// A node's op, or the idiom that it is part of.
struct Computation {
  std::string name;       // Empty if that side has no such node.
  std::string op;         // Empty for a constant.
  int64_t instance = -1;  // The same for all nodes of one idiom, in one model.
};

// Names are B's, unless only A has the thing. Text that is not a name is safe to print.
struct ChangeContext {
  Subject subject = Subject::kPlumbing;
  // It merely follows from other changes, as when a call passes one more weight.
  bool is_implied = false;
  std::string trace;      // Tells apart the functions that a layer was traced into.
  std::string layer;      // As far as that trace tells: "ffn" in one, "encoder/ffn" in another.
  std::string name;       // Within the layer.
  std::string old_layer;  // If A has another name for it.
  bool is_whole_layer = false;  // The other model lacks all of `layer`.
  bool is_in_root = false;      // The first part of `layer` is the model's own name.
  bool is_uncalled =
      false;            // It is in a layer's own function, which one model has and no node calls.
  std::string follows;  // For a whole layer: the layer that it reads.
  std::array<Computation, 2> computes;
  std::vector<Difference> differences;  // Those that follow from no other change.
  bool is_rewired = false;              // Some of those are to its inputs.
  std::string entries;                  // What happened to a table or to a list of strings.
};

struct DiffContext {
  bool has_graph = false;                    // As against a bare checkpoint.
  std::vector<std::string> ignored_weights;  // The real names of Diff::ignored_weights.
  // "layer/name" for each weight of B, changed or not.
  std::vector<std::string> weights;
  std::vector<std::pair<std::string, std::string>> renamed_layers;
  // If what they serve was compared: those views, which have the nodes that the changes name.
  std::vector<Model> views;
  // For two kinds of model, that comparison. Reports tell it in the place of the exact one.
  std::optional<Diff> as_served;
  // The same where calls were rewired. Reports take from it which layers read something else.
  std::optional<Diff> inlined;

  // Between two formats, or against a recording, no node has a partner. The changes are then told
  // as they are.
  struct Overview {
    std::string headline;
    std::vector<std::string> alike;  // The inputs and outputs that are no change.
  };
  std::optional<Overview> overview;
};

// As `as_served` if `is_told`, and else as `inlined`.
void AttachServed(Diff served, bool is_told, Diff& diff);

}  // namespace graphkit::internal
