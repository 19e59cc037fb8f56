// Which layer each node belongs to, and which layers of two models are the same one.
#pragma once

#include <map>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "graphkit/graph/diff/match/comparison.h"

namespace graphkit::diff {

// Without its inner parts if it is very long, since the work on a scope grows with its square.
std::string BoundedScope(absl::string_view scope);

// Whether the node merely hands on a value or a wait.
bool IsPlumbing(const NormalForm& form, ElementId id);

// Looks at a graph or a function only when it is asked about one of its nodes.
class Layers {
 public:
  struct Place {
    ElementId trace = kNoElement;  // The function, in B, or kNoElement for the main graph.
    std::string layer;
    std::string name;
    std::string old_layer;
    bool is_whole = false;
    bool is_in_root = false;
    bool is_uncalled = false;
  };

  Layers(const Comparison& comparison, const Matching& matching);

  // A node's layer in its own model. One that has no scope is a layer by itself.
  std::string LayerOf(Side side, ElementId id) const;
  // The same by B's name for the layer; or if the other model lacks it, the widest scope that it
  // lacks. See ChangeContext.
  Place PlaceOf(Side side, ElementId id);
  // The idiom that a node is part of, or null.
  const Idiom* IdiomOf(Side side, ElementId id) const;

 private:
  // The layers of one pair of graphs.
  struct Survey {
    std::array<absl::flat_hash_map<std::string, std::string>, 2> partners;
    std::array<absl::flat_hash_set<std::string>, 2> shared_scopes;
    std::array<std::string, 2> roots;
  };

  const NormalForm& form(Side side) const { return comparison_.form(side); }
  ElementId OwnerOf(Side side, ElementId id) const;
  ElementId CallerOf(Side side, ElementId function) const;
  std::string ScopeInFunction(Side side, ElementId id) const;
  std::vector<ElementId> NodesIn(Side side, ElementId scope) const;
  // Whether it computes, and has a partner of the same name and op.
  bool IsKept(Side side, ElementId id) const;
  const Survey& SurveyOf(ElementId scope_in_b);

  const Comparison& comparison_;
  const Matching& matching_;
  std::array<std::vector<Idiom>, 2> idioms_;
  std::array<absl::flat_hash_map<ElementId, size_t>, 2> idiom_of_;
  absl::node_hash_map<ElementId, Survey> surveys_;
};

}  // namespace graphkit::diff
