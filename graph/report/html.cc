// Gathers the data that page/page.js shows. Its types are described there.
#include "graphkit/graph/report/html.h"

#include "absl/strings/str_replace.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/summary.h"
#include "graphkit/graph/report/graphviz.h"
#include "graphkit/graph/report/histogram.h"
#include "graphkit/graph/report/picture.h"
#include "graphkit/graph/report/run_lines.h"
#include "graphkit/graph/report/wording.h"

namespace graphkit {
namespace report {
namespace {

constexpr size_t kMostEntries = 2000;
constexpr size_t kMostReasons = 12;
constexpr size_t kMostPoints = 800;
constexpr size_t kLongestValue = 300;

constexpr absl::string_view kHtml =
#include "page.html.inc"
    ;
constexpr absl::string_view kStyle =
#include "page.css.inc"
    ;
constexpr absl::string_view kScript =
#include "page.js.inc"
    ;

Json Value(const std::optional<std::string>& text) {
  return !text ? Json()
               : Json(text->size() <= kLongestValue
                          ? *text
                          : Printable(text->substr(0, kLongestValue)) + "…");
}

Json RowOf(const Difference& d) {
  if (!d.elements || d.elements->total == 1)
    return {d.what, Value(d.elements ? d.elements->worst.a : d.a),
            Value(d.elements ? d.elements->worst.b : d.b)};
  const ElementDifferences& e = *d.elements;
  return {Cat(FormatCount(e.count), " of ", Plural(e.total, "element"),
              e.count == 1 ? ", at " : "; the worst, at ", FormatDims(e.worst.index)),
          Value(e.worst.a), Value(e.worst.b)};
}

Json AttrsOf(const Vertex& vertex) {
  std::map<std::string, std::array<std::optional<std::string>, 2>> attrs;
  for (const int side : {0, 1}) {
    if (vertex.places[side].graph == nullptr) continue;
    const Node& node = vertex.places[side].node();
    attrs[" op"][side] = Printable(node.op);
    if (!node.device.empty()) attrs[" device"][side] = Printable(node.device);
    for (const Attr& attr : node.attrs)
      attrs[Printable(attr.name)][side] = FormatAttr(attr.encoded);
  }
  Json rows = Json::array();
  for (const auto& [name, values] : attrs)
    rows.push_back({name, Value(values[0]), Value(values[1])});
  return rows;
}

class Page {
 public:
  Page(MergedGraph graph, bool is_diff)
      : graph_(std::move(graph)), picture_(Collapse(graph_, is_diff)) {
    data_["isDiff"] = is_diff;
    for (const char* list : {"remarks", "entries", "boxes", "arrows"}) data_[list] = Json::array();
  }

  void Describe(const Summary& summary) {
    data_["title"] = summary.name;
    data_["headline"] =
        Cat(summary.format.kind, ": ", Plural(summary.nodes, "node"), ", ",
            Plural(summary.functions, "function"), ", ",
            FormatBytes(AddSizes(summary.constants.bytes, summary.variables.bytes)), " of weights");
    for (const int id : absl::MakeSpan(graph_.order).subspan(0, kMostEntries))
      data_["entries"][EntryOf(id)]["listed"] = true;
    NoteUnlisted(graph_.order.size());
  }

  void Describe(const Diff& diff, const Model& a, const Model& b) {
    data_["title"] = Cat(diff.a, " → ", diff.b);
    data_["headline"] = Headline(diff);
    data_["remarks"] = diff.notes;
    checkpoints_ = {a.OpenCheckpoint().value_or(std::nullopt),
                    b.OpenCheckpoint().value_or(std::nullopt)};
    for (int id = 0; id < std::ssize(graph_.vertices); ++id) {
      if (graph_.vertices[id].change != nullptr && graph_.vertices[id].change->part == Part::kNode)
        vertex_of_[graph_.vertices[id].change] = id;
    }
    for (const int id : graph_.order) vertex_of_[graph_.vertices[id].change] = id;
    if (diff.run) AddRun(diff);
    for (const Change& change : absl::MakeSpan(diff.changes).subspan(0, kMostEntries))
      AddChange(change);
    for (const Rename& rename :
         absl::MakeSpan(diff.renames)
             .subspan(0, kMostEntries - std::min(kMostEntries, diff.changes.size()))) {
      Json& entry = EntryFor(rename.part == Part::kNode ? graph_.Find(1, rename.b) : -1,
                             {rename.part, rename.b}, State::kRenamed);
      entry["differences"].push_back({"name", ShortName(rename.a), ShortName(rename.b)});
    }
    NoteUnlisted(diff.changes.size() + diff.renames.size());
  }

  std::string Render(const HtmlOptions& options) && {
    if (const absl::Status drawn = Draw(options.dot); !drawn.ok()) {
      data_["undrawn"] = Cat("There is no drawing: ", drawn.message());
      if (options.warning != nullptr)
        *options.warning = Cat("the page has no drawing: ", drawn.message());
    }
    // Without a "<", nothing in the data can end its element.
    const std::string data = absl::StrReplaceAll(
        data_.dump(-1, ' ', true, Json::error_handler_t::replace), {{"<", "\\u003c"}});
    return absl::StrReplaceAll(
        kHtml, {{"/*STYLE*/", kStyle}, {"/*DATA*/", data}, {"/*SCRIPT*/", kScript}});
  }

 private:
  void NoteUnlisted(size_t count) {
    if (count > kMostEntries)
      data_["remarks"].push_back(Cat("Only the first ", FormatCount(kMostEntries), " of ",
                                     FormatCount(static_cast<int64_t>(count)),
                                     " items are listed."));
  }

  size_t NewEntry(const std::string& name, const std::string& kind, State state) {
    data_["entries"].push_back({{"name", name},
                                {"kind", kind},
                                {"state", NameOf(state)},
                                {"box", -1},
                                {"differences", Json::array()},
                                {"attrs", Json::array()}});
    return data_["entries"].size() - 1;
  }

  size_t EntryOf(int id) {
    if (const auto found = entry_of_.find(id); found != entry_of_.end()) return found->second;
    const Vertex& vertex = graph_.vertices[id];
    const size_t position = NewEntry(Printable(vertex.place().node().name),
                                     Printable(vertex.place().node().op), vertex.state);
    Json& entry = data_["entries"][position];
    entry["attrs"] = AttrsOf(vertex);
    entry["box"] = picture_.box_of[id];
    if (const Function* function = vertex.place().function)
      entry["scope"] = "in " + Printable(function->name);
    return entry_of_[id] = position;
  }

  // One for the list. `id` is -1 if there is no vertex for it.
  Json& EntryFor(int id, const std::pair<Part, std::string>& item, State state) {
    const size_t position =
        id >= 0 ? EntryOf(id) : NewEntry(ShortName(item.second), NounOf(item.first), state);
    Json& entry = data_["entries"][position];
    entry["listed"] = true;
    return entry;
  }

  absl::StatusOr<StoredTensor> WeightsOf(const Change& change, int id, int side) const {
    if (change.part == Part::kVariable && checkpoints_[side])
      return checkpoints_[side]->Read(side == 0 ? change.a : change.b);
    const Place* place = id >= 0 ? &graph_.vertices[id].places[side] : nullptr;
    const Attr* value =
        place != nullptr && place->graph != nullptr ? place->node().FindAttr("value") : nullptr;
    const std::optional<absl::string_view> tensor =
        value != nullptr ? TensorInAttr(value->encoded) : std::nullopt;
    return tensor ? StoredTensor::Decode(place->graph->Share(*tensor))
                  : NotFound("there are no weights");
  }

  void AddChange(const Change& change) {
    const int id = vertex_of_.contains(&change) ? vertex_of_[&change] : -1;
    Json& entry =
        EntryFor(id, {change.part, change.b.empty() ? change.a : change.b}, StateOf(change));
    entry["breaks"] = change.breaks_callers;
    if (change.part == Part::kVariable)
      entry["scope"] = id >= 0 ? PairName(change.a, change.b) : change.detail;
    for (const Difference& difference : change.differences)
      entry["differences"].push_back(RowOf(difference));
    if (std::ranges::none_of(change.differences, [](const Difference& d) {
          return d.elements && d.elements->total > 1;
        }))
      return;
    const absl::StatusOr<StoredTensor> a = WeightsOf(change, id, 0);
    const absl::StatusOr<StoredTensor> b = WeightsOf(change, id, 1);
    if (const auto histogram = a.ok() && b.ok() ? DifferencesBetween(*a, *b) : std::nullopt)
      entry["histogram"] = {{"limit", histogram->limit}, {"counts", histogram->counts}};
  }

  void AddRun(const Diff& diff) {
    const RunDiff& run = *diff.run;
    const std::vector<Change>& changes = diff.changes;
    Json json = {{"agrees", run.outputs_agree},
                 {"headline", Headline(run)},
                 {"lines", Json::array()},
                 {"points", Json::array()}};
    for (const auto& [kind, text, detail] : RunLines(diff, /*all=*/false)) {
      (kind == RunLine::Kind::kWarning ? data_["remarks"] : json["lines"])
          .push_back(detail.empty() ? text : Cat(text, ": ", detail));
    }
    for (int number = 1;
         const RunDiff::Cause& cause : absl::MakeSpan(run.causes).subspan(0, kMostEntries)) {
      Json& entry = EntryFor(graph_.Find(1, cause.b), {Part::kNode, cause.b}, State::kSame);
      entry["cause"] = Cat("Cause ", number++, ": ", OwnError(cause));
      for (const size_t i : absl::MakeSpan(cause.changes).subspan(0, kMostReasons)) {
        const std::string name =
            Cat(PairName(changes[i].a, changes[i].b),
                changes[i].detail.empty() ? "" : Cat(" (", changes[i].detail, ")"));
        entry["reasons"].push_back({NameOf(StateOf(changes[i])), name, name});
      }
    }
    // Of each stretch, the point that adds most.
    const size_t step = run.points.size() / kMostPoints + 1;
    for (size_t i = 0; i < run.points.size(); i += step) {
      const auto point =
          std::ranges::max(absl::MakeSpan(run.points).subspan(i, step), {}, &RunDiff::Point::own);
      constexpr double kOffTheScale = 1e3;
      json["points"].push_back({Printable(point.a), std::min(point.total, kOffTheScale),
                                std::min(point.own, kOffTheScale)});
    }
    data_["run"] = std::move(json);
  }

  absl::Status Draw(const std::string& program) {
    GRAPHKIT_REQUIRE(!picture_.boxes.empty(), "there is no graph");
    GRAPHKIT_ASSIGN_OR_RETURN(Json layout, LayOut(program, ToDot(picture_)));
    GRAPHKIT_REQUIRE(layout["objects"].size() == picture_.boxes.size(),
                     "Graphviz left out some nodes");
    for (size_t i = 0; const Box& box : picture_.boxes) {
      Json& placed = layout["objects"][i++];
      const Json entry = box.vertex >= 0 ? Json(EntryOf(box.vertex)) : Json(-1);
      data_["boxes"].push_back({{"title", box.title},
                                {"subtitle", box.subtitle},
                                {"state", NameOf(box.state)},
                                {"cause", box.is_cause},
                                {"entry", entry},
                                {"pos", placed["pos"]},
                                {"width", placed["width"]},
                                {"height", placed["height"]}});
    }
    std::map<std::string, Json> paths;
    for (Json& edge : layout["edges"]) paths[edge.value("id", "")] = edge["pos"];
    for (int i = 0; const Arrow& arrow : picture_.arrows)
      data_["arrows"].push_back({{"state", NameOf(arrow.state)}, {"pos", paths[Cat("e", i++)]}});
    return absl::OkStatus();
  }

  const MergedGraph graph_;
  const Picture picture_;
  Json data_;
  std::map<int, size_t> entry_of_;
  absl::flat_hash_map<const Change*, int> vertex_of_;
  std::array<std::optional<Checkpoint>, 2> checkpoints_;
};

}  // namespace
}  // namespace report

using report::MergedGraph;

absl::StatusOr<std::string> ToHtml(const Diff& diff, const Model& a, const Model& b,
                                   const HtmlOptions& options) {
  GRAPHKIT_ASSIGN_OR_RETURN(MergedGraph graph, MergedGraph::Of(diff, a, b));
  report::Page page(std::move(graph), /*is_diff=*/true);
  page.Describe(diff, a, b);
  return std::move(page).Render(options);
}

absl::StatusOr<std::string> ToHtml(const Model& model, const HtmlOptions& options) {
  GRAPHKIT_ASSIGN_OR_RETURN(MergedGraph graph, MergedGraph::Of(model));
  GRAPHKIT_ASSIGN_OR_RETURN(const Summary summary, Summarize(model));
  report::Page page(std::move(graph), /*is_diff=*/false);
  page.Describe(summary);
  return std::move(page).Render(options);
}

absl::StatusOr<std::string> ToDot(const Diff& diff, const Model& a, const Model& b) {
  GRAPHKIT_ASSIGN_OR_RETURN(const MergedGraph graph, MergedGraph::Of(diff, a, b));
  return ToDot(Collapse(graph, /*is_diff=*/true));
}

absl::StatusOr<std::string> ToDot(const Model& model) {
  GRAPHKIT_ASSIGN_OR_RETURN(const MergedGraph graph, MergedGraph::Of(model));
  return ToDot(Collapse(graph, /*is_diff=*/false));
}

}  // namespace graphkit
