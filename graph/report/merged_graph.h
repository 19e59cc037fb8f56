// The nodes of two models as one graph, in which a function's body stands where it is first called.
#pragma once

#include <array>

#include "graphkit/graph/diff/diff.h"

namespace graphkit::report {

enum class State : uint8_t { kSame, kChanged, kAdded, kRemoved, kRenamed };

// "same", "changed" and so on.
const char* NameOf(State state);
State StateOf(const Change& change);

// A node where one model has it.
struct Place {
  const Node& node() const { return graph->node(id); }

  const Graph* graph = nullptr;  // Null if the model lacks it.
  NodeId id = kNoNode;
  const Function* function = nullptr;
  std::string name;  // As in a Change.
};

struct Link {
  int vertex;
  State state;  // kSame, kAdded or kRemoved.
};

struct Vertex {
  // In B, if it is there.
  const Place& place() const { return places[places[1].graph != nullptr ? 1 : 0]; }

  std::array<Place, 2> places;
  std::string
      path;  // Its name with the scopes of the calls that it is in. Only if it is in `order`.
  State state = State::kSame;
  const Change* change = nullptr;  // Of a variable's node, it may be the variable's.
  bool is_cause = false;
  bool is_output = false;
  bool is_weight = true;     // It does not depend on an input.
  bool is_plumbing = false;  // It only passes values on.
  std::vector<Link> sources;
};

// It points into the diff and the models.
struct MergedGraph {
  static absl::StatusOr<MergedGraph> Of(const Diff& diff, const Model& a, const Model& b);
  static absl::StatusOr<MergedGraph> Of(const Model& model);

  // -1 if there is none.
  int Find(int side, const std::string& name) const;

  std::vector<Vertex> vertices;
  // Those that the outputs need, and changes that would else be unseen. Sources come first.
  std::vector<int> order;
  std::array<absl::flat_hash_map<std::string, int>, 2> by_name;
};

}  // namespace graphkit::report
