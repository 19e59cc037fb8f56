#include "graphkit/graph/diff/match/partition.h"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace graphkit::diff {
namespace {

// Calls visit(run) for each run of items with one key, and stops if it returns false.
template <typename T, typename Key, typename Visit>
bool ForEachRun(absl::Span<const T> items, Key key, Visit visit) {
  for (size_t begin = 0, end = 0; begin < items.size(); begin = end) {
    while (end < items.size() && items[end].*key == items[begin].*key) ++end;
    if (!visit(items.subspan(begin, end - begin))) return false;
  }
  return true;
}

}  // namespace

Partition::Partition(const std::vector<const NormalForm*>& forms, Blanks blanks) {
  const ElementId size = forms[0]->size();
  for (const NormalForm* form : forms) {
    GRAPHKIT_CHECK(form->size() == size);
    std::vector<int32_t> identity(size);
    std::iota(identity.begin(), identity.end(), 0);
    sides_.push_back({.form = form,
                      .blank = blanks[sides_.size()],
                      .order = identity,
                      .position = identity,
                      .cell = std::vector(size, 0),
                      .tally = std::vector<uint64_t>(size, 0)});
  }
  if (size > 0) cells_.push_back({.start = 0, .size = size, .parent = 0, .queued = false});
}

bool Partition::Start(Color color) {
  if (cells_.empty()) return true;
  touched_.reserve(sides_.size() * cells_[0].size);
  for (size_t side = 0; side < sides_.size(); ++side) {
    for (const ElementId id : sides_[side].order) {
      touched_.push_back({.cell_start = 0,
                          .side = static_cast<Side>(side),
                          .tally = color(static_cast<Side>(side), id),
                          .id = id});
    }
  }
  Enqueue(0);
  return SplitAll() && Refine();
}

bool Partition::Individualize(ElementId a, ElementId b) {
  const int32_t start = rank(cell_of(kA, a));
  touched_ = {{.cell_start = start, .side = kA, .tally = 1, .id = a},
              {.cell_start = start, .side = kB, .tally = 1, .id = b}};
  return SplitAll() && Refine();
}

void Partition::Undo(int32_t count) {
  for (const int32_t cell : queue_) cells_[cell].queued = false;
  queue_.clear();
  for (; cell_count() > count; cells_.pop_back()) {
    const Cell& cell = cells_.back();
    for (PerSide& side : sides_) {
      for (int32_t i = cell.start; i < cell.start + cell.size; ++i)
        side.cell[side.order[i]] = cell.parent;
    }
    cells_[cell.parent].size += cell.size;
    work_ += cell.size;
  }
}

bool Partition::Refine() {
  while (!queue_.empty()) {
    const int32_t splitter = queue_.back();
    queue_.pop_back();
    cells_[splitter].queued = false;
    Gather(splitter);
    if (!SplitAll()) return false;
  }
  return true;
}

void Partition::Gather(int32_t splitter) {
  for (size_t index = 0; index < sides_.size(); ++index) {
    PerSide& side = sides_[index];
    const size_t first = touched_.size();
    const auto touch = [&](absl::Span<const Edge> edges, uint64_t direction) {
      work_ += std::ssize(edges) + 1;
      for (const auto [other, role] : edges) {
        if (other == side.blank && direction == 1) continue;
        if (side.tally[other] == 0) {
          touched_.push_back({.cell_start = rank(side.cell[other]),
                              .side = static_cast<Side>(index),
                              .tally = 0,
                              .id = other});
        }
        // With the low bits as a count, a tally cannot come back to 0.
        side.tally[other] += Mix(side.form->role(role).hash, direction) << 24 | 1;
      }
    };
    for (const ElementId id : members(static_cast<Side>(index), splitter)) {
      if (id != side.blank) touch(side.form->sources(id), 0);
      touch(side.form->users(id), 1);
    }
    for (size_t i = first; i < touched_.size(); ++i)
      touched_[i].tally = std::exchange(side.tally[touched_[i].id], 0);
  }
}

bool Partition::SplitAll() {
  std::ranges::sort(touched_, [](const Touched& x, const Touched& y) {
    return std::tie(x.cell_start, x.tally) < std::tie(y.cell_start, y.tally);
  });
  const bool balanced = ForEachRun(absl::MakeConstSpan(touched_), &Touched::cell_start,
                                   [this](absl::Span<const Touched> run) { return Split(run); });
  touched_.clear();
  return balanced;
}

// What was not touched stays in the cell, so the cost is that of what was.
bool Partition::Split(absl::Span<const Touched> touched) {
  const int32_t cell = cell_of(touched[0].side, touched[0].id);
  const int32_t first_new = cell_count();
  const bool balanced = ForEachRun(touched, &Touched::tally, [&](absl::Span<const Touched> group) {
    const int64_t count = std::ranges::count(group, kA, &Touched::side);
    if (count * std::ssize(sides_) != std::ssize(group)) return false;
    if (count < cells_[cell].size) CutOff(cell, group);
    return true;
  });

  // What a cell has split already, its largest part cannot split further once the others have.
  int32_t largest = cell;
  for (int32_t part = first_new; part < cell_count() && !cells_[cell].queued; ++part) {
    if (cells_[part].size > cells_[largest].size) largest = part;
  }
  if (largest != cell) Enqueue(cell);
  for (int32_t part = first_new; part < cell_count(); ++part) {
    if (part != largest) Enqueue(part);
  }
  return balanced;
}

void Partition::CutOff(int32_t cell, absl::Span<const Touched> group) {
  const auto size = static_cast<int32_t>(group.size() / sides_.size());
  cells_[cell].size -= size;
  const int32_t start = cells_[cell].start + cells_[cell].size;
  std::array<int32_t, 2> next = {start, start};
  for (const Touched& moved : group) {
    PerSide& side = sides_[moved.side];
    const ElementId displaced = side.order[next[moved.side]];
    std::swap(side.order[side.position[moved.id]], side.order[next[moved.side]++]);
    std::swap(side.position[moved.id], side.position[displaced]);
    side.cell[moved.id] = cell_count();
  }
  cells_.push_back({.start = start, .size = size, .parent = cell, .queued = false});
}

void Partition::Enqueue(int32_t cell) {
  if (!std::exchange(cells_[cell].queued, true)) queue_.push_back(cell);
}

}  // namespace graphkit::diff
