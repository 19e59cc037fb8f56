#include "graphkit/graph/report/picture.h"

#include <ranges>
#include <set>

#include "absl/strings/str_replace.h"

namespace graphkit::report {
namespace {

constexpr size_t kSmallGraph = 30;
constexpr size_t kMostChanges = 60;
constexpr size_t kMostBoxes = 400;
constexpr size_t kMostNeighbours = 4;
constexpr size_t kLongestLabel = 34;

// The end of a name says most.
std::string Label(absl::string_view name) {
  if (name.size() <= kLongestLabel) return Printable(name);
  name.remove_prefix(name.size() - kLongestLabel + 1);
  if (const size_t slash = name.find('/'); slash < name.size() / 2) name.remove_prefix(slash);
  while (!name.empty() && (name[0] & 0xc0) == 0x80) name.remove_prefix(1);
  return "…" + Printable(name);
}

class Collapser {
 public:
  explicit Collapser(const MergedGraph& graph)
      : vertices_(graph.vertices),
        order_(graph.order),
        users_(vertices_.size()),
        is_shown_(vertices_.size(), order_.size() <= kSmallGraph) {
    for (const int id : order_) {
      for (const Link& link : vertices_[id].sources) users_[link.vertex].push_back(id);
    }
  }

  void ShowChanges() {
    std::vector<int> news;
    std::ranges::copy_if(order_, std::back_inserter(news), [&](int id) {
      return vertices_[id].is_cause || vertices_[id].state != State::kSame;
    });
    // Many renames would hide a change.
    std::ranges::stable_partition(
        news, [&](int id) { return vertices_[id].is_cause || vertices_[id].change != nullptr; });
    for (int id : absl::MakeSpan(news).subspan(0, kMostChanges)) {
      // A weight is shown on its way to what uses it.
      for (int hops = 0; vertices_[id].is_weight && !users_[id].empty() && hops < 4; ++hops)
        is_shown_[std::exchange(id, users_[id][0])] = true;
      is_shown_[id] = true;
      for (const int user : absl::MakeSpan(users_[id]).subspan(0, kMostNeighbours))
        is_shown_[user] = true;
      for (const Link& link : absl::MakeSpan(vertices_[id].sources).subspan(0, kMostNeighbours)) {
        if (!vertices_[link.vertex].is_weight) is_shown_[link.vertex] = true;
      }
    }
  }

  void ShowEvenly() {
    const size_t count =
        std::ranges::count_if(order_, [&](int id) { return !vertices_[id].is_weight; });
    const size_t step = count <= kMostBoxes ? 1 : 2 * count / kMostBoxes + 1;
    for (size_t position = 0; const int id : order_) {
      if (!vertices_[id].is_weight && position++ % step == 0) is_shown_[id] = true;
    }
  }

  Picture Finish() {
    for (size_t ends = 0; const int id : order_) {
      const Vertex& vertex = vertices_[id];
      if ((vertex.is_output || (vertex.sources.empty() && !vertex.is_weight)) &&
          ends++ < kSmallGraph)
        is_shown_[id] = true;
    }
    Picture picture = {.box_of = std::vector(vertices_.size(), -1)};
    for (const std::vector<int>& members : Groups()) {
      for (const int id : members) picture.box_of[id] = static_cast<int>(picture.boxes.size());
      picture.boxes.push_back(BoxOf(members));
    }
    std::set<Arrow> arrows;
    for (const int id : order_) {
      for (const auto [source, state] : vertices_[id].sources) {
        const Arrow arrow = {picture.box_of[source], picture.box_of[id],
                             is_shown_[id] ? state : State::kSame};
        if (arrow.from >= 0 && arrow.to >= 0 && arrow.from != arrow.to &&
            arrows.size() < 3 * kMostBoxes)
          arrows.insert(arrow);
      }
    }
    picture.arrows.assign(arrows.begin(), arrows.end());
    return picture;
  }

 private:
  // What is not shown goes with all else that has the same last shown ancestor, which makes no
  // cycle.
  std::vector<std::vector<int>> Groups() const {
    std::map<std::pair<int, bool>, std::vector<int>> groups;
    std::vector<int> after(vertices_.size(), -1);
    for (int position = 0; const int id : order_) {
      for (const Link& link : vertices_[id].sources)
        after[id] = std::max(after[id], after[link.vertex]);
      if (is_shown_[id]) after[id] = position;
      if (is_shown_[id] || !vertices_[id].is_weight)
        groups[{after[id], !is_shown_[id]}].push_back(id);
      ++position;
    }
    const auto members = std::views::values(groups);
    return {members.begin(), members.end()};
  }

  Box BoxOf(const std::vector<int>& members) const {
    const Vertex& last = vertices_[members.back()];
    if (members.size() == 1) {
      return {.vertex = members[0],
              .state = last.state,
              .is_cause = last.is_cause,
              .title = Label(last.place().node().name),
              .subtitle = Label(last.place().node().op)};
    }
    const bool hides_change = std::ranges::any_of(members, [&](int id) { return HasChange(id); });
    return {.state = hides_change ? State::kChanged : State::kSame,
            .title = Cat(Plural(std::ssize(members), "node"), hides_change ? ", with changes" : ""),
            .subtitle = "to " + Label(last.place().node().name)};
  }

  // In itself or in its weights.
  bool HasChange(int id) const {
    std::set<int> seen;
    for (std::vector<int> pending = {id}; !pending.empty();) {
      const Vertex& vertex = vertices_[pending.back()];
      pending.pop_back();
      if (vertex.change != nullptr) return true;
      for (const auto [source, state] : vertex.sources) {
        if (vertices_[source].is_weight && !is_shown_[source] && seen.size() < kSmallGraph &&
            seen.insert(source).second)
          pending.push_back(source);
      }
    }
    return false;
  }

  const std::vector<Vertex>& vertices_;
  const std::vector<int>& order_;
  std::vector<std::vector<int>> users_;
  std::vector<bool> is_shown_;
};

// Graphviz reads backslashes and HTML's entities in a label.
std::string Escaped(absl::string_view text) {
  return absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}});
}

double InchesFor(const Box& box) {
  const auto length = [](const std::string& text) {
    return std::ranges::count_if(text, [](char c) { return (c & 0xc0) != 0x80; });
  };
  return (7.3 * static_cast<double>(std::max(length(box.title) + 2, length(box.subtitle))) + 24) /
         72;
}

}  // namespace

Picture Collapse(const MergedGraph& graph, bool is_diff) {
  Collapser collapser(graph);
  is_diff ? collapser.ShowChanges() : collapser.ShowEvenly();
  return collapser.Finish();
}

std::optional<Picture> DrawWhole(const MergedGraph& graph, size_t most_boxes) {
  constexpr size_t kMostPassedOn = 16;
  Picture picture = {.box_of = std::vector(graph.vertices.size(), -1)};
  // For a vertex without a box, the boxes whose results it passes on.
  absl::flat_hash_map<int, std::vector<int>> passes_on;
  std::set<int> homeless;
  for (const int id : graph.order) {
    const Vertex& vertex = graph.vertices[id];
    std::map<int, State> sources;
    for (const auto [source, state] : vertex.sources) {
      if (picture.box_of[source] >= 0) sources.emplace(picture.box_of[source], state);
      for (const int box : picture.box_of[source] < 0 ? passes_on[source] : std::vector<int>())
        sources.emplace(box, state);
    }
    const bool is_news =
        vertex.is_cause || (vertex.state != State::kSame && vertex.state != State::kRenamed);
    const bool is_hidden =
        vertex.is_plumbing ? !vertex.is_cause && (!is_news || vertex.place().function != nullptr ||
                                                  vertex.is_weight)
                           : vertex.is_weight && !is_news && graph.order.size() > kSmallGraph;
    if (is_hidden && !vertex.is_output && sources.size() <= kMostPassedOn) {
      for (const auto& [box, state] : sources) passes_on[id].push_back(box);
      continue;
    }
    const int box = picture.box_of[id] = static_cast<int>(picture.boxes.size());
    if (picture.boxes.size() == most_boxes) return std::nullopt;
    picture.boxes.push_back({.vertex = id,
                             .state = vertex.state,
                             .is_cause = vertex.is_cause,
                             .title = Printable(vertex.path),
                             .subtitle = Label(vertex.place().node().op)});
    for (const auto& [from, state] : sources) {
      picture.arrows.push_back({from, box, state});
      // A variable is drawn in the scope that uses it, whatever its own is called.
      if (vertex.is_weight || homeless.erase(from) == 0) continue;
      std::string& title = picture.boxes[from].title;
      const std::string& user = picture.boxes[box].title;
      title = user.substr(0, user.rfind('/') + 1) + title.substr(title.rfind('/') + 1);
    }
    if (vertex.change != nullptr && vertex.change->part == Part::kVariable) homeless.insert(box);
  }
  return picture;
}

std::string ToDot(const Picture& picture) {
  struct Look {
    const char *mark, *style, *line, *fill;
  };
  // By State.
  constexpr auto kLooks = std::to_array<Look>({{"", "solid", "#8c959f", "white"},
                                               {"~ ", "bold", "#9a6700", "#fff8c5"},
                                               {"+ ", "bold", "#1a7f37", "#dafbe1"},
                                               {"- ", "dashed", "#cf222e", "#ffebe9"},
                                               {"> ", "dotted", "#0969da", "#ddf4ff"}});
  std::string dot =
      "digraph {\n  ranksep=0.32 nodesep=0.3 nslimit=4\n  node [shape=box fixedsize=true "
      "height=0.58 "
      "fontname=monospace fontsize=12]\n  edge [arrowsize=0.6]\n";
  for (int i = 0; const Box& box : picture.boxes) {
    const Look& look = kLooks[static_cast<size_t>(box.state)];
    dot += Cat("  n", i++, " [label=\"", look.mark, Escaped(box.title), "\\n",
               Escaped(box.subtitle), "\" width=", InchesFor(box), " style=\"filled,", look.style,
               "\" color=\"", look.line, "\" fillcolor=\"", look.fill, "\"",
               box.vertex < 0 ? " shape=box3d" : "", box.is_cause ? " peripheries=2" : "", "]\n");
  }
  for (int i = 0; const Arrow& arrow : picture.arrows) {
    const Look& look = kLooks[static_cast<size_t>(arrow.state)];
    dot += Cat("  n", arrow.from, " -> n", arrow.to, " [id=e", i++, " style=", look.style,
               " color=\"", look.line, "\"]\n");
  }
  return dot + "}\n";
}

}  // namespace graphkit::report
