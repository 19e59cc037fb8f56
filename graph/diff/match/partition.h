#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "graphkit/graph/diff/match/matching.h"

namespace graphkit::diff {

// Colour refinement, in Hopcroft's manner and so in O(edges log elements): splits the elements into
// cells until those in one cell have the same edges into every other. Neither the cells nor their
// order depend on how the elements are numbered.
//
// With two forms, each cell holds as many elements of the one as of the other. A split that would
// break that proves that no isomorphism respects the cells, and is reported as a failure.
class Partition {
 public:
  using Color = absl::FunctionRef<uint64_t(Side, ElementId)>;

  // One form, or two of the same size.
  explicit Partition(const std::vector<const NormalForm*>& forms, Blanks blanks = kNoBlanks);

  // Starts from a cell for each colour, and refines.
  bool Start(Color color);
  // Gives `a` and `b`, which share a cell, one of their own, and refines.
  bool Individualize(ElementId a, ElementId b);

  // Cells are numbered as they are made. Undo() goes back to when there were `count`.
  int32_t cell_count() const { return static_cast<int32_t>(cells_.size()); }
  void Undo(int32_t count);

  int32_t cell_of(Side side, ElementId id) const { return sides_[side].cell[id]; }
  absl::Span<const ElementId> members(Side side, int32_t cell) const {
    return absl::MakeConstSpan(sides_[side].order).subspan(cells_[cell].start, cells_[cell].size);
  }
  int32_t rank(int32_t cell) const { return cells_[cell].start; }
  // The cell that this one was split from.
  int32_t parent(int32_t cell) const { return cells_[cell].parent; }
  // The edges and elements visited so far.
  int64_t work() const { return work_; }

 private:
  // A range of positions in the order of each side.
  struct Cell {
    int32_t start;
    int32_t size;
    int32_t parent;
    bool queued;
  };
  struct PerSide {
    const NormalForm* form;
    ElementId blank;
    std::vector<ElementId> order;
    std::vector<int32_t> position;
    std::vector<int32_t> cell;
    std::vector<uint64_t> tally;  // A hash of the edges to the current splitter; else 0.
  };
  struct Touched {
    int32_t cell_start;
    Side side;
    uint64_t tally;
    ElementId id;
  };

  bool Refine();
  void Gather(int32_t splitter);
  bool SplitAll();
  bool Split(absl::Span<const Touched> touched);
  void CutOff(int32_t cell, absl::Span<const Touched> group);
  void Enqueue(int32_t cell);

  std::vector<PerSide> sides_;
  std::vector<Cell> cells_;
  std::vector<int32_t> queue_;
  std::vector<Touched> touched_;
  int64_t work_ = 0;
};

}  // namespace graphkit::diff
